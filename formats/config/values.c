/* Reads the kinds of value that the sections of berth.cfg share. */
#include "formats/config/config.h"

#include "formats/kubernetes/kubernetes.h"

#include <string.h>

identity config_begin_entry(reader *r, const node *entry, const char *noun, const char *const *keys) {
    r->subject = NULL;
    const char *name = node_name(r, node_get(r, entry, "name"), NULL);
    r->subject = name ? berth_format(r->arena, "%s \"%s\"", noun, name) : NULL;
    node_refuse_unknown(r, entry, keys);
    return (identity){.at = entry, .name = node_need_name(r, entry, "name"), .exclusive = true};
}

berth_time config_positive_duration(reader *r, const node *value, berth_time fallback) {
    berth_time span = node_duration(r, value, fallback);
    if (value && !span) node_fail(r, value, "%s must be more than 0", value->key);
    return span;
}

const char *config_path(reader *r, const node *value) {
    const char *path = node_text(r, value, NULL);
    if (!path) return NULL;
    g_autofree char *folder = g_path_get_dirname(r->file);
    g_autofree char *current = g_get_current_dir();
    if (g_path_is_absolute(path)) return path;
    g_autofree char *joined = g_build_filename(g_path_is_absolute(folder) ? "/" : current,
                                               g_str_equal(folder, ".") ? "" : folder, path, NULL);
    return berth_format(r->arena, "%s", joined);
}

berth_amounts config_amounts(reader *r, const node *value) {
    berth_amounts amounts = {0};
    berth_error cause;
    if (value && quantity_parse_list(node_text(r, value, ""), r->arena, &amounts, &cause))
        node_fail(r, value, "%s: %s", value->key, cause.message);
    return amounts;
}

/* Ends the text at the separator, and returns a lasting copy of what followed it, or NULL. */
static const char *cut(reader *r, char *text, char separator) {
    char *found = strchr(text, separator);
    if (!found) return NULL;
    *found = '\0';
    return berth_format(r->arena, "%s", g_strstrip(found + 1));
}

berth_labels config_labels(reader *r, const node *value) {
    berth_labels labels = {0};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(GStrv) entries = g_strsplit(node_text(r, value, ""), ",", CONFIG_MAX_LABELS + 2);
    for (char **entry = entries; *entry && !r->failed; entry++) {
        const char *text = cut(r, *entry, '=');
        const char *key = berth_format(r->arena, "%s", g_strstrip(*entry));
        if (!text || !*key) node_fail(r, value, "%s: \"%.64s\" is not KEY=VALUE", value->key, key);
        if (!g_hash_table_add(seen, (char *)key)) node_fail(r, value, "%s: %.64s is given twice", value->key, key);
        if (labels.count == CONFIG_MAX_LABELS) node_fail(r, value, "more than %d labels", CONFIG_MAX_LABELS);
        BERTH_PUSH(r->arena, labels, (berth_label){key, text});
    }
    return labels;
}

/* KEY[=VALUE][:EFFECT], as kubectl writes a taint. */
static berth_taint read_taint(reader *r, const node *item) {
    g_autofree char *text = g_strdup(node_text(r, item, ""));
    berth_taint taint = {.effect = cut(r, text, ':')};
    taint.value = cut(r, text, '=');
    taint.key = berth_format(r->arena, "%s", g_strstrip(text));
    if (!*taint.key || (taint.effect && !g_strv_contains(manifest_effects, taint.effect)))
        node_fail(r, item, "%s: \"%.64s\" is not KEY[=VALUE][:NoSchedule|NoExecute|PreferNoSchedule]", item->key,
                  node_text(r, item, ""));
    return taint;
}

berth_taint_list config_taints(reader *r, const node *list) {
    berth_taint_list taints = {0};
    NODE_EACH(r, item, node_items(r, list)) {
        berth_taint *taint = BERTH_ADD(r->arena, taints);
        *taint = read_taint(r, item);
        if (!taint->effect) taint->effect = "NoSchedule";
    }
    return taints;
}

berth_toleration_list config_tolerations(reader *r, const node *list) {
    berth_toleration_list tolerations = {0};
    NODE_EACH(r, item, node_items(r, list)) {
        berth_taint taint = read_taint(r, item);
        *BERTH_ADD(r->arena, tolerations) = (berth_toleration){
            .key = taint.key,
            .operator_ = taint.value ? BERTH_TOLERATION_OPERATOR_EQUAL : BERTH_TOLERATION_OPERATOR_EXISTS,
            .value = taint.value,
            .effect = taint.effect};
    }
    return tolerations;
}

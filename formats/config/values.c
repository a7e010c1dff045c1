/* Reads the kinds of value that the sections of berth.cfg share. */
#include "formats/config/sections.h"

#include "formats/kubernetes/kubernetes.h"

#include <string.h>

object_identity config_begin_entry(reader *r, const datum *entry, const char *noun, const char *const *keys) {
    r->subject = NULL;
    const char *name = datum_name(r, datum_get(r, entry, "name"), NULL);
    r->subject = name ? berth_format(r->arena, "%s \"%s\"", noun, name) : NULL;
    datum_refuse_unknown(r, entry, keys);
    return (object_identity){.at = entry, .name = datum_need_name(r, entry, "name"), .exclusive = true};
}

berth_time config_positive_duration(reader *r, const datum *value, berth_time fallback) {
    berth_time span = datum_duration(r, value, fallback);
    if (value && !span) datum_fail(r, value, "%s must be more than 0", value->key);
    return span;
}

const char *config_path(reader *r, const datum *value) {
    const char *path = datum_text(r, value, NULL);
    if (!path) return NULL;
    g_autofree char *folder = g_path_get_dirname(r->file);
    g_autofree char *current = g_get_current_dir();
    if (g_path_is_absolute(path)) return path;
    g_autofree char *joined = g_build_filename(g_path_is_absolute(folder) ? "/" : current,
                                               g_str_equal(folder, ".") ? "" : folder, path, NULL);
    return berth_format(r->arena, "%s", joined);
}

/* Ends the text at the separator, and returns a lasting copy of what followed it, or NULL. */
static const char *cut(reader *r, char *text, char separator) {
    char *found = strchr(text, separator);
    if (!found) return NULL;
    *found = '\0';
    return berth_format(r->arena, "%s", g_strstrip(found + 1));
}

berth_labels config_labels(reader *r, const datum *value) {
    berth_labels labels = {0};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(GStrv) entries = g_strsplit(datum_text(r, value, ""), ",", INPUT_MAX_LABELS + 2);
    for (char **entry = entries; *entry && !r->failed; entry++) {
        const char *text = cut(r, *entry, '=');
        const char *key = berth_format(r->arena, "%s", g_strstrip(*entry));
        if (!text || !*key) datum_fail(r, value, "%s: \"%.64s\" is not KEY=VALUE", value->key, key);
        if (!g_hash_table_add(seen, (char *)key)) datum_fail(r, value, "%s: %.64s is given twice", value->key, key);
        if (labels.count == INPUT_MAX_LABELS) datum_fail(r, value, "more than %d labels", INPUT_MAX_LABELS);
        BERTH_PUSH(r->arena, labels, (berth_label){key, text});
    }
    return labels;
}

/* KEY[=VALUE][:EFFECT], as kubectl writes a taint. */
static berth_taint read_taint(reader *r, const datum *item) {
    g_autofree char *text = g_strdup(datum_text(r, item, ""));
    berth_taint taint = {.effect = cut(r, text, ':')};
    taint.value = cut(r, text, '=');
    taint.key = berth_format(r->arena, "%s", g_strstrip(text));
    if (!*taint.key || (taint.effect && !g_strv_contains(manifest_effects, taint.effect)))
        datum_fail(r, item, "%s: \"%.64s\" is not KEY[=VALUE][:NoSchedule|NoExecute|PreferNoSchedule]", item->key,
                   datum_text(r, item, ""));
    return taint;
}

berth_taint_list config_taints(reader *r, const datum *list) {
    berth_taint_list taints = {0};
    DATUM_EACH(r, item, datum_items(r, list)) {
        berth_taint *taint = BERTH_ADD(r->arena, taints);
        *taint = read_taint(r, item);
        if (!taint->effect) taint->effect = "NoSchedule";
    }
    return taints;
}

berth_toleration_list config_tolerations(reader *r, const datum *list) {
    berth_toleration_list tolerations = {0};
    DATUM_EACH(r, item, datum_items(r, list)) {
        berth_taint taint = read_taint(r, item);
        *BERTH_ADD(r->arena, tolerations) = (berth_toleration){
            .key = taint.key,
            .operator_ = taint.value ? BERTH_TOLERATION_OPERATOR_EQUAL : BERTH_TOLERATION_OPERATOR_EXISTS,
            .value = taint.value,
            .effect = taint.effect};
    }
    return tolerations;
}

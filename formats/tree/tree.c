/* Typed access to a parsed file. Messages quote users' text, so control characters in them are escaped here. */
#include "formats/tree/tree.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_NAME = 253, MAX_WARNINGS = 1000 };

const char *node_source(reader *r, const node *at) {
    g_autofree char *file = g_utf8_make_valid(r->file, -1);
    return berth_format(r->arena, "%s:%u", file, at ? at->line : 1);
}

static BERTH_PRINTF(3, 0) const char *describe(reader *r, const node *at, const char *format, va_list arguments) {
    g_autoptr(GString) raw = g_string_new(node_source(r, at));
    g_string_append(raw, ": ");
    if (r->subject) g_string_append_printf(raw, "%s: ", r->subject);
    g_string_append_vprintf(raw, format, arguments);
    g_autofree char *valid = g_utf8_make_valid(raw->str, -1);
    g_autoptr(GString) shown = g_string_new(NULL);
    for (const char *next = valid; *next; next = g_utf8_next_char(next)) {
        gunichar letter = g_utf8_get_char(next);
        if (g_unichar_iscntrl(letter))
            g_string_append_printf(shown, "\\x%02x", letter);
        else
            g_string_append_unichar(shown, letter);
    }
    return berth_format(r->arena, "%s", shown->str);
}

void node_fail(reader *r, const node *at, const char *format, ...) {
    if (r->failed) return;
    r->failed = true;
    va_list arguments;
    va_start(arguments, format);
    berth_fail(r->err, "%s", describe(r, at, format, arguments));
    va_end(arguments);
}

void node_warn(reader *r, const node *at, const char *format, ...) {
    uint32_t count = r->in->warnings.count;
    if (r->failed || count > MAX_WARNINGS) return;
    va_list arguments;
    va_start(arguments, format);
    const char *text = count < MAX_WARNINGS
                           ? describe(r, at, format, arguments)
                           : berth_format(r->arena, "%s: further warnings are not shown", node_source(r, at));
    va_end(arguments);
    BERTH_PUSH(r->arena, r->in->warnings, text);
}

static const char *title(const node *value) { return value->key ? value->key : "the document"; }

/* Whether there is a value to read. One of another kind fails the reader. */
static bool holds(reader *r, const node *value, node_kind kind) {
    static const char *const kinds[] = {"nothing", "a single value", "a list", "keys with values"};
    if (r->failed || !value || (value->kind == NODE_NULL && kind != NODE_MAP)) return false;
    if (value->kind != kind)
        node_fail(r, value, "%.64s: expected %s, found %s", title(value), kinds[kind], kinds[value->kind]);
    return !r->failed;
}

nodes node_items(reader *r, const node *list) { return holds(r, list, NODE_LIST) ? list->children : (nodes){0}; }

nodes node_items_up_to(reader *r, const node *list, uint32_t most) {
    nodes items = node_items(r, list);
    if (items.count > most) node_fail(r, list, "%s has more than %u entries", title(list), most);
    return items;
}

nodes node_entries(reader *r, const node *map) { return holds(r, map, NODE_MAP) ? map->children : (nodes){0}; }

const node *node_get(reader *r, const node *map, const char *key) {
    NODE_EACH(r, entry, node_entries(r, map)) {
        if (g_str_equal(entry->key, key)) return entry->kind == NODE_NULL ? NULL : entry;
    }
    return NULL;
}

const node *node_path(reader *r, const node *map, const char *const *keys) {
    for (; *keys; keys++) map = node_get(r, map, *keys);
    return map;
}

const node *node_need(reader *r, const node *map, const char *key) {
    const node *value = node_get(r, map, key);
    if (map && !value) node_fail(r, map, "%.64s has no \"%s\"", title(map), key);
    return value;
}

static const char *listed(reader *r, const char *const *words) {
    g_autofree char *text = g_strjoinv(", ", (char **)words);
    return berth_format(r->arena, "%s", text);
}

const node *node_warn_unknown(reader *r, const node *map, const char *const *known) {
    NODE_EACH(r, entry, node_entries(r, map)) {
        if (!g_strv_contains(known, entry->key) && r->in->warnings.count <= MAX_WARNINGS)
            node_warn(r, entry, "unknown key \"%.64s\" is ignored (known: %s)", entry->key, listed(r, known));
    }
    return map;
}

const node *node_refuse_unknown(reader *r, const node *map, const char *const *known) {
    NODE_EACH(r, entry, node_entries(r, map)) {
        if (!g_strv_contains(known, entry->key))
            node_fail(r, entry, "unknown key \"%.64s\" (known: %s)", entry->key, listed(r, known));
    }
    return map;
}

void node_refuse_together(reader *r, const node *list, const node *single) {
    if (list && single)
        node_fail(r, single, "\"%s\" cannot be given beside \"%s\"; move it inside", single->key, list->key);
}

void node_unsupported(reader *r, const node *setting, const char *consequence) {
    if (setting && (setting->children.count || (setting->text && !g_strv_contains(WORDS("", "false"), setting->text))))
        node_warn(r, setting, "%s is not honoured: %s", title(setting), consequence);
}

const char *node_text(reader *r, const node *value, const char *fallback) {
    return holds(r, value, NODE_SCALAR) ? berth_format(r->arena, "%s", value->text) : fallback;
}

const char *node_name(reader *r, const node *value, const char *fallback) {
    if (!holds(r, value, NODE_SCALAR) || !*value->text) return fallback;
    size_t length = strspn(value->text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.");
    if (!g_ascii_isalnum(*value->text) || value->text[length] || length > MAX_NAME)
        node_fail(r, value,
                  "%s: \"%.64s\" is not a valid name (up to %d letters, digits, '-', '_' and '.', starting with a "
                  "letter or digit)",
                  title(value), value->text, MAX_NAME);
    return node_text(r, value, fallback);
}

const char *node_need_name(reader *r, const node *map, const char *key) {
    const node *value = node_need(r, map, key);
    const char *name = node_name(r, value, "");
    if (value && !*name) node_fail(r, value, "%s is empty", key);
    return name;
}

static bool is_path(const node *value) {
    return value && value->text && g_str_has_prefix(value->text, "root.") &&
           !value->text[strspn(value->text, NODE_PATH_LETTERS ".")];
}

const char *node_queue_name(reader *r, const node *value, const char *fallback) {
    return is_path(value) ? node_text(r, value, fallback) : node_name(r, value, fallback);
}

const char *node_need_queue_name(reader *r, const node *map, const char *key) {
    const node *value = node_get(r, map, key);
    return is_path(value) ? node_text(r, value, "") : node_need_name(r, map, key);
}

int node_word(reader *r, const node *value, const char *const *words, int fallback) {
    if (!holds(r, value, NODE_SCALAR) || !*value->text) return fallback;
    for (int i = 0; words[i]; i++)
        if (g_str_equal(words[i], value->text)) return i;
    node_fail(r, value, "%s: \"%.64s\" is not one of %s", title(value), value->text, listed(r, words));
    return fallback;
}

/* Kubernetes reads YAML 1.1, which has all of these spellings. */
berth_optional node_truth(const char *text) {
    g_autofree char *word = g_ascii_strdown(text, -1);
    const bool yes = g_strv_contains(WORDS("true", "yes", "on"), word);
    return (berth_optional){yes || g_strv_contains(WORDS("false", "no", "off"), word), yes};
}

bool node_boolean(reader *r, const node *value, bool fallback) {
    if (!holds(r, value, NODE_SCALAR)) return fallback;
    const berth_optional truth = node_truth(value->text);
    if (!truth.set) node_fail(r, value, "%s: \"%.64s\" is not true or false", title(value), value->text);
    return truth.value;
}

int64_t node_integer(reader *r, const node *value, int64_t least, int64_t most, int64_t fallback) {
    gint64 number = 0;
    if (!holds(r, value, NODE_SCALAR)) return fallback;
    if (g_ascii_string_to_signed(value->text, 10, least, most, &number, NULL)) return number;
    node_fail(r, value, "%s: \"%.64s\" is not a whole number from %" PRId64 " to %" PRId64, title(value), value->text,
              least, most);
    return fallback;
}

berth_optional node_priority(reader *r, const node *value) {
    return (berth_optional){value != NULL, node_integer(r, value, INT32_MIN, INT32_MAX, 0)};
}

static void fail_with(reader *r, const node *value, const berth_error *cause) {
    node_fail(r, value, "%.64s: %s", title(value), cause->message);
}

berth_time node_duration(reader *r, const node *value, berth_time fallback) {
    berth_error cause;
    berth_time span = fallback;
    if (holds(r, value, NODE_SCALAR) && berth_duration_parse(value->text, &span, &cause)) fail_with(r, value, &cause);
    return span;
}

berth_time node_time(reader *r, const node *value) {
    berth_error cause;
    berth_time time = 0;
    if (holds(r, value, NODE_SCALAR) && timestamp_parse(value->text, &time, &cause)) fail_with(r, value, &cause);
    return time;
}

quantity_exact node_quantity(reader *r, const node *value) {
    berth_error cause;
    quantity_exact exact = 0;
    if (holds(r, value, NODE_SCALAR) && quantity_parse_exact(value->text, &exact, &cause)) fail_with(r, value, &cause);
    return exact;
}

void node_warn_millibytes(reader *r, const node *value, const char *resource) {
    if (value && value->kind == NODE_SCALAR && quantity_is_millibytes(resource, value->text))
        node_warn(r, value, "%s: " QUANTITY_MILLIBYTES, resource, value->text);
}

berth_amount node_amount(reader *r, const node *value, const char *resource) {
    berth_error cause;
    berth_amount amount = 0;
    if (holds(r, value, NODE_SCALAR) && quantity_parse(resource, value->text, &amount, &cause))
        fail_with(r, value, &cause);
    node_warn_millibytes(r, value, resource);
    return amount;
}

double node_number(reader *r, const node *value, double fallback) {
    return value ? (double)node_quantity(r, value) / QUANTITY_ONE : fallback;
}

const char *node_resource(reader *r, const node *at, const char *name) {
    if (!quantity_is_resource_name(name)) node_fail(r, at, "\"%.64s\" is not a resource name", name);
    return berth_format(r->arena, "%s", name);
}

berth_strings node_strings(reader *r, const node *list) {
    berth_strings strings = {0};
    NODE_EACH(r, item, node_items(r, list)) { BERTH_PUSH(r->arena, strings, node_text(r, item, "")); }
    return strings;
}

berth_labels node_labels(reader *r, const node *map) {
    berth_labels labels = {0};
    NODE_EACH(r, entry, node_entries(r, map)) {
        BERTH_PUSH(r->arena, labels, (berth_label){berth_format(r->arena, "%s", entry->key), node_text(r, entry, "")});
    }
    return labels;
}

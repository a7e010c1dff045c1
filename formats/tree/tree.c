/* Typed access to a parsed file. Messages quote users' text, so control characters in them are escaped here. */
#include "formats/tree/tree.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_NAME = 253, MAX_WARNINGS = 1000 };

const char *datum_source(reader *r, const datum *at) {
    if (!r->file) return NULL;
    g_autofree char *file = g_utf8_make_valid(r->file, -1);
    return berth_format(r->arena, "%s:%u", file, at ? at->line : 1);
}

static BERTH_PRINTF(3, 0) const char *describe(reader *r, const datum *at, const char *format, va_list arguments) {
    g_autoptr(GString) raw = g_string_new(datum_source(r, at));
    if (r->file) g_string_append(raw, ": ");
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

void datum_fail(reader *r, const datum *at, const char *format, ...) {
    if (r->failed) return;
    r->failed = true;
    va_list arguments;
    va_start(arguments, format);
    berth_fail(r->err, "%s", describe(r, at, format, arguments));
    va_end(arguments);
}

static bool takes_warnings(const reader *r) { return !r->failed && r->warnings && r->warnings->count <= MAX_WARNINGS; }

void datum_warn(reader *r, const datum *at, const char *format, ...) {
    if (!takes_warnings(r)) return;
    va_list arguments;
    va_start(arguments, format);
    const char *text = r->warnings->count < MAX_WARNINGS
                           ? describe(r, at, format, arguments)
                           : berth_format(r->arena, "%s: further warnings are not shown", datum_source(r, at));
    va_end(arguments);
    BERTH_PUSH(r->arena, *r->warnings, text);
}

static const char *title(const datum *value) { return value->key ? value->key : "the document"; }

/* Whether there is a value to read. One of another kind fails the reader. */
static bool holds(reader *r, const datum *value, datum_kind kind) {
    static const char *const kinds[] = {"nothing", "a single value", "a list", "keys with values"};
    if (r->failed || !value || (value->kind == DATUM_NULL && kind != DATUM_MAP)) return false;
    if (value->kind != kind)
        datum_fail(r, value, "%.64s: expected %s, found %s", title(value), kinds[kind], kinds[value->kind]);
    return !r->failed;
}

datum_list datum_items(reader *r, const datum *list) {
    return holds(r, list, DATUM_LIST) ? list->children : (datum_list){0};
}

datum_list datum_items_up_to(reader *r, const datum *list, uint32_t most) {
    datum_list items = datum_items(r, list);
    if (items.count > most) datum_fail(r, list, "%s has more than %u entries", title(list), most);
    return items;
}

datum_list datum_entries(reader *r, const datum *map) {
    return holds(r, map, DATUM_MAP) ? map->children : (datum_list){0};
}

const datum *datum_get(reader *r, const datum *map, const char *key) {
    DATUM_EACH(r, entry, datum_entries(r, map)) {
        if (g_str_equal(entry->key, key)) return entry->kind == DATUM_NULL ? NULL : entry;
    }
    return NULL;
}

const datum *datum_path(reader *r, const datum *map, const char *const *keys) {
    for (; *keys; keys++) map = datum_get(r, map, *keys);
    return map;
}

const datum *datum_need(reader *r, const datum *map, const char *key) {
    const datum *value = datum_get(r, map, key);
    if (map && !value) datum_fail(r, map, "%.64s has no \"%s\"", title(map), key);
    return value;
}

static const char *listed(reader *r, const char *const *words) {
    g_autofree char *text = g_strjoinv(", ", (char **)words);
    return berth_format(r->arena, "%s", text);
}

const datum *datum_warn_unknown(reader *r, const datum *map, const char *const *known) {
    DATUM_EACH(r, entry, datum_entries(r, map)) {
        if (!g_strv_contains(known, entry->key) && takes_warnings(r))
            datum_warn(r, entry, "unknown key \"%.64s\" is ignored (known: %s)", entry->key, listed(r, known));
    }
    return map;
}

const datum *datum_refuse_unknown(reader *r, const datum *map, const char *const *known) {
    DATUM_EACH(r, entry, datum_entries(r, map)) {
        if (!g_strv_contains(known, entry->key))
            datum_fail(r, entry, "unknown key \"%.64s\" (known: %s)", entry->key, listed(r, known));
    }
    return map;
}

void datum_refuse_together(reader *r, const datum *list, const datum *single) {
    if (list && single)
        datum_fail(r, single, "\"%s\" cannot be given beside \"%s\"; move it inside", single->key, list->key);
}

void datum_unsupported(reader *r, const datum *setting, const char *consequence) {
    if (setting && (setting->children.count || (setting->text && !g_strv_contains(WORDS("", "false"), setting->text))))
        datum_warn(r, setting, "%s is not honoured: %s", title(setting), consequence);
}

const char *datum_text(reader *r, const datum *value, const char *fallback) {
    return holds(r, value, DATUM_SCALAR) ? berth_format(r->arena, "%s", value->text) : fallback;
}

const char *datum_name(reader *r, const datum *value, const char *fallback) {
    if (!holds(r, value, DATUM_SCALAR) || !*value->text) return fallback;
    size_t length = strspn(value->text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.");
    if (!g_ascii_isalnum(*value->text) || value->text[length] || length > MAX_NAME)
        datum_fail(r, value,
                   "%s: \"%.64s\" is not a valid name (up to %d letters, digits, '-', '_' and '.', starting with a "
                   "letter or digit)",
                   title(value), value->text, MAX_NAME);
    return datum_text(r, value, fallback);
}

const char *datum_need_name(reader *r, const datum *map, const char *key) {
    const datum *value = datum_need(r, map, key);
    const char *name = datum_name(r, value, "");
    if (value && !*name) datum_fail(r, value, "%s is empty", key);
    return name;
}

static bool is_path(const datum *value) {
    return value && value->text && g_str_has_prefix(value->text, "root.") &&
           !value->text[strspn(value->text, DATUM_PATH_LETTERS ".")];
}

const char *datum_queue_name(reader *r, const datum *value, const char *fallback) {
    return is_path(value) ? datum_text(r, value, fallback) : datum_name(r, value, fallback);
}

const char *datum_need_queue_name(reader *r, const datum *map, const char *key) {
    const datum *value = datum_get(r, map, key);
    return is_path(value) ? datum_text(r, value, "") : datum_need_name(r, map, key);
}

int datum_word(reader *r, const datum *value, const char *const *words, int fallback) {
    if (!holds(r, value, DATUM_SCALAR) || !*value->text) return fallback;
    for (int i = 0; words[i]; i++)
        if (g_str_equal(words[i], value->text)) return i;
    datum_fail(r, value, "%s: \"%.64s\" is not one of %s", title(value), value->text, listed(r, words));
    return fallback;
}

/* Kubernetes reads YAML 1.1, which has all of these spellings. */
berth_optional datum_truth(const char *text) {
    g_autofree char *word = g_ascii_strdown(text, -1);
    const bool yes = g_strv_contains(WORDS("true", "yes", "on"), word);
    return (berth_optional){yes || g_strv_contains(WORDS("false", "no", "off"), word), yes};
}

bool datum_boolean(reader *r, const datum *value, bool fallback) {
    if (!holds(r, value, DATUM_SCALAR)) return fallback;
    const berth_optional truth = datum_truth(value->text);
    if (!truth.set) datum_fail(r, value, "%s: \"%.64s\" is not true or false", title(value), value->text);
    return truth.value;
}

int64_t datum_integer(reader *r, const datum *value, int64_t least, int64_t most, int64_t fallback) {
    gint64 number = 0;
    if (!holds(r, value, DATUM_SCALAR)) return fallback;
    if (g_ascii_string_to_signed(value->text, 10, least, most, &number, NULL)) return number;
    datum_fail(r, value, "%s: \"%.64s\" is not a whole number from %" PRId64 " to %" PRId64, title(value), value->text,
               least, most);
    return fallback;
}

berth_optional datum_priority(reader *r, const datum *value) {
    return (berth_optional){value != NULL, datum_integer(r, value, INT32_MIN, INT32_MAX, 0)};
}

static void fail_with(reader *r, const datum *value, const berth_error *cause) {
    datum_fail(r, value, "%.64s: %s", title(value), cause->message);
}

berth_time datum_duration(reader *r, const datum *value, berth_time fallback) {
    berth_error cause;
    berth_time span = fallback;
    if (holds(r, value, DATUM_SCALAR) && berth_duration_parse(value->text, &span, &cause)) fail_with(r, value, &cause);
    return span;
}

berth_time datum_time(reader *r, const datum *value) {
    berth_error cause;
    berth_time time = 0;
    if (holds(r, value, DATUM_SCALAR) && berth_time_parse(value->text, &time, &cause)) fail_with(r, value, &cause);
    return time;
}

quantity_exact datum_quantity(reader *r, const datum *value) {
    berth_error cause;
    quantity_exact exact = 0;
    if (holds(r, value, DATUM_SCALAR) && quantity_parse_exact(value->text, &exact, &cause)) fail_with(r, value, &cause);
    return exact;
}

void datum_warn_millibytes(reader *r, const datum *value, const char *resource) {
    if (value && value->kind == DATUM_SCALAR && quantity_is_millibytes(resource, value->text))
        datum_warn(r, value, "%s: " QUANTITY_MILLIBYTES, resource, value->text);
}

berth_amount datum_amount(reader *r, const datum *value, const char *resource) {
    berth_error cause;
    berth_amount amount = 0;
    if (holds(r, value, DATUM_SCALAR) && quantity_parse(resource, value->text, &amount, &cause))
        fail_with(r, value, &cause);
    datum_warn_millibytes(r, value, resource);
    return amount;
}

berth_amounts datum_amounts(reader *r, const datum *value) {
    berth_amounts amounts = {0};
    berth_error cause;
    if (value && quantity_parse_list(datum_text(r, value, ""), r->arena, &amounts, &cause))
        datum_fail(r, value, "%s: %s", value->key, cause.message);
    return amounts;
}

double datum_number(reader *r, const datum *value, double fallback) {
    return value ? (double)datum_quantity(r, value) / QUANTITY_ONE : fallback;
}

const char *datum_resource(reader *r, const datum *at, const char *name) {
    if (!quantity_is_resource_name(name)) datum_fail(r, at, "\"%.64s\" is not a resource name", name);
    return berth_format(r->arena, "%s", name);
}

berth_strings datum_strings(reader *r, const datum *list) {
    berth_strings strings = {0};
    DATUM_EACH(r, item, datum_items(r, list)) { BERTH_PUSH(r->arena, strings, datum_text(r, item, "")); }
    return strings;
}

berth_labels datum_labels(reader *r, const datum *map) {
    berth_labels labels = {0};
    DATUM_EACH(r, entry, datum_entries(r, map)) {
        BERTH_PUSH(r->arena, labels, (berth_label){berth_format(r->arena, "%s", entry->key), datum_text(r, entry, "")});
    }
    return labels;
}

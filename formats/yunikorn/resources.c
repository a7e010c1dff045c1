/* The resources of queues.yaml. Its quantities are stricter than Kubernetes': whole numbers, with `m` for vcore alone.
 * Two maps are compared only on the types that both name. */
#include "formats/yunikorn/parts.h"

#include <string.h>

enum { LEAST_LIKELY_MEMORY = 4 << 20 };

/* To YuniKorn `cpu` is just another type, so it must not be taken for vcore. */
static const char literal_cpu[] = "yunikorn.apache.org/cpu";

/* How many of Berth's units one of the suffix is, or 0 if the resource has no such suffix. */
static quantity_exact unit_of(const char *resource, const char *suffix) {
    static const char *const decimal[] = {"", "k", "M", "G", "T", "P", "E"};
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
    quantity_exact one = berth_resource_scale(resource), thousands = one;
    for (size_t i = 0; i < G_N_ELEMENTS(decimal); i++, thousands *= 1000) {
        if (g_str_equal(suffix, decimal[i])) return thousands;
        if (g_str_equal(suffix, binary[i])) return one << (10 * i);
    }
    return g_str_equal(suffix, "m") && g_str_equal(resource, "cpu");
}

static berth_amount read_quantity(reader *r, const datum *entry, const char *resource) {
    g_autofree char *text = g_strstrip(g_strdup(datum_text(r, entry, "")));
    size_t length = strspn(text, G_CSET_DIGITS);
    quantity_exact unit = unit_of(resource, text + length + strspn(text + length, " \t"));
    if (!length || !unit)
        datum_fail(r, entry,
                   "%s: \"%.64s\" is not a whole number with an optional unit (k M G T P E, Ki Mi Gi Ti Pi Ei, or m "
                   "for vcore)",
                   entry->key, text);
    g_autofree char *digits = g_strndup(text, length);
    gint64 number = 0;
    berth_amount amount = 0;
    if (!g_ascii_string_to_signed(digits, 10, 0, INT64_MAX, &number, NULL) ||
        __builtin_mul_overflow(number, unit, &amount))
        datum_fail(r, entry, "%s: \"%.64s\" is too large", entry->key, text);
    return amount;
}

berth_amounts yunikorn_amounts(reader *r, const datum *map) {
    berth_amounts amounts = {0};
    datum_list entries = datum_entries(r, map);
    if (entries.count > YUNIKORN_MAX_TYPES) datum_fail(r, map, "more than %d resource types", YUNIKORN_MAX_TYPES);
    DATUM_EACH(r, entry, entries) {
        const char *resource = datum_resource(r, entry, entry->key);
        if (g_str_equal(entry->key, "cpu")) resource = literal_cpu;
        if (g_str_equal(entry->key, "vcore")) resource = "cpu";
        if (berth_amount_of(&amounts, resource)) datum_fail(r, entry, "%s is given twice", resource);
        BERTH_PUSH(r->arena, amounts, (berth_named_amount){resource, read_quantity(r, entry, resource)});
    }
    return amounts;
}

bool yunikorn_any_positive(const berth_amounts *amounts) {
    for (uint32_t i = 0; i < amounts->count; i++)
        if (amounts->items[i].value) return true;
    return false;
}

void yunikorn_add(berth_arena *arena, berth_amounts *sum, const berth_amounts *more) {
    for (uint32_t i = 0; i < more->count; i++) {
        berth_amount *known = (berth_amount *)berth_amount_of(sum, more->items[i].name);
        if (known)
            *known = berth_add(*known, more->items[i].value);
        else
            BERTH_PUSH(arena, *sum, more->items[i]);
    }
}

void yunikorn_check_within(reader *r, const datum *at, const char *what, const berth_amounts *amounts,
                           const char *whose, const berth_amounts *bounds) {
    for (uint32_t i = 0; i < amounts->count; i++) {
        berth_named_amount each = amounts->items[i];
        const berth_amount *bound = berth_amount_of(bounds, each.name);
        if (bound && each.value > *bound)
            datum_fail(r, at, "%s (%s %s) is more than %s (%s)", what,
                       g_str_equal(each.name, "cpu") ? "vcore" : each.name,
                       berth_amount_text(r->arena, each.name, each.value), whose,
                       berth_amount_text(r->arena, each.name, *bound));
    }
}

static void check_maxima(reader *r, const datum *at, const char *what, const berth_amounts *amounts,
                         const yunikorn_queue *from) {
    for (const yunikorn_queue *above = from; above; above = above->parent) {
        g_autofree char *whose = g_strdup_printf("the max of \"%s\"", above->path);
        yunikorn_check_within(r, at, what, amounts, whose, &above->max);
    }
}

static berth_amounts read_map(yunikorn_file *file, const datum *map) {
    reader *r = file->r;
    berth_amounts amounts = yunikorn_amounts(r, map);
    for (uint32_t i = 0; i < amounts.count; i++) g_hash_table_add(file->types, (char *)amounts.items[i].name);
    if (g_hash_table_size(file->types) > YUNIKORN_MAX_TYPES)
        datum_fail(r, map, "the file names more than %d resource types", YUNIKORN_MAX_TYPES);
    const datum *cpu = datum_get(r, map, "cpu");
    if (cpu && g_hash_table_add(file->warned, (char *)literal_cpu))
        datum_warn(r, cpu, "cpu is not vcore in this file, so it is read as %s; write vcore for processors",
                   literal_cpu);
    const berth_amount *memory = berth_amount_of(&amounts, "memory");
    if (memory && *memory && *memory < LEAST_LIKELY_MEMORY && g_hash_table_add(file->warned, (char *)"memory"))
        datum_warn(r, map,
                   "memory is in bytes, which makes this too little for a pod; if the file is for a YuniKorn "
                   "before 1.0, write M after memory and m after vcore");
    return amounts;
}

void yunikorn_read_resources(yunikorn_file *file, yunikorn_queue *queue) {
    reader *r = file->r;
    const datum *resources = datum_refuse_unknown(r, datum_get(r, queue->at, "resources"), WORDS("guaranteed", "max"));
    const datum *guaranteed = datum_get(r, resources, "guaranteed"), *max = datum_get(r, resources, "max");
    if (!queue->parent && (guaranteed || max))
        datum_fail(r, resources, "the root cannot have resources, since it has whatever the nodes have");
    queue->guaranteed = read_map(file, guaranteed);
    queue->max = read_map(file, max);
    yunikorn_check_within(r, guaranteed, "guaranteed", &queue->guaranteed, "its max", &queue->max);
    check_maxima(r, max, "max", &queue->max, queue->parent);
}

void yunikorn_check_children(reader *r, const yunikorn_queue *queue, const berth_amounts *sum) {
    const char *what = "the sum of its children's guarantees";
    yunikorn_check_within(r, queue->at, what, sum, "its own guarantee", &queue->guaranteed);
    check_maxima(r, queue->at, what, sum, queue);
}

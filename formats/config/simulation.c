/* Reads the `simulation` section of berth.cfg. */
#include "formats/config/sections.h"

#include "model/core/core.h"

enum { MAX_ENTRIES = 1000, MAX_RATE = 60, TERMINATION_LEAD = 30 * 60 * 1000 };

static double read_number(reader *r, const datum *value, int most) {
    const char *text = datum_text(r, value, "0");
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    if (end == text || *end || !(number >= 0 && number <= most))
        datum_fail(r, value, "%s must be a number from 0 to %d, not \"%.64s\"", value->key, most, text);
    return number;
}

static bool is_date(reader *r, const datum *value) { return strchr(datum_text(r, value, ""), '-') != NULL; }

static berth_period *read_period(reader *r, const datum *entry) {
    const datum *start = datum_need(r, entry, "start"), *end = datum_need(r, entry, "end");
    berth_period *period = berth_alloc(r->arena, sizeof *period);
    if (is_date(r, start) != is_date(r, end))
        datum_fail(r, entry, "start and end must both be dates, or both be spans from the simulation's start");
    if (is_date(r, start)) {
        *period = (berth_period){.start = datum_time(r, start), .end = datum_time(r, end)};
    } else {
        *period = (berth_period){.start = datum_duration(r, start, 0), .end = datum_duration(r, end, 0)};
        BERTH_PUSH(r->arena, r->in->simulation.relative, period);
    }
    if (period->end <= period->start) datum_fail(r, entry, "end must be after start");
    return period;
}

/* Names the entry in messages. */
static const char *read_name(reader *r, const datum *entry, const char *noun, const char *key, GHashTable *seen) {
    r->subject = NULL;
    const char *name = datum_text(r, datum_need(r, entry, key), "");
    r->subject = berth_format(r->arena, "simulated %s \"%.128s\"", noun, name);
    if (!g_hash_table_add(seen, (char *)r->subject)) datum_fail(r, entry, "defined twice");
    return name;
}

static void read_type(reader *r, const datum *entry, berth_simulated_type *type) {
    datum_refuse_unknown(r, entry, WORDS("name", "capacity"));
    type->capacity = datum_amounts(r, datum_need(r, entry, "capacity"));
    if (!type->capacity.count) datum_fail(r, entry, "capacity must name a resource, as in \"cpu=8,memory=32Gi\"");
}

static void read_pool(reader *r, const datum *entry, berth_simulated_pool *pool) {
    datum_refuse_unknown(r, entry, WORDS("name", "boot_time", "sold_out", "sell_out_chance", "interruption_rate"));
    pool->source = datum_source(r, entry);
    pool->boot_time = datum_duration(r, datum_get(r, entry, "boot_time"), CONFIG_BOOT_TIME);
    pool->sell_out_chance = read_number(r, datum_get(r, entry, "sell_out_chance"), 1);
    pool->interruption_rate = read_number(r, datum_get(r, entry, "interruption_rate"), MAX_RATE);
    DATUM_EACH(r, window, datum_items_up_to(r, datum_get(r, entry, "sold_out"), MAX_ENTRIES)) {
        berth_period *period = read_period(r, datum_refuse_unknown(r, window, WORDS("start", "end")));
        BERTH_PUSH(r->arena, pool->sold_out, period);
    }
}

static void read_block(reader *r, const datum *entry, berth_simulated_block *block) {
    datum_refuse_unknown(r, entry, WORDS("id", "size", "start", "end", "termination_lead"));
    block->source = datum_source(r, entry);
    block->size = datum_integer(r, datum_need(r, entry, "size"), 1, POOL_MAX_NODES, 1);
    block->period = read_period(r, entry);
    block->termination_lead = datum_duration(r, datum_get(r, entry, "termination_lead"), TERMINATION_LEAD);
}

void config_read_simulation(reader *r, const datum *section) {
    berth_simulated_cloud *cloud = &r->in->simulation.cloud;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    datum_refuse_unknown(r, section, WORDS("seed", "types", "pools", "blocks"));
    cloud->seed = datum_integer(r, datum_get(r, section, "seed"), 0, INT32_MAX, 0);
    DATUM_EACH(r, entry, datum_items_up_to(r, datum_get(r, section, "types"), MAX_ENTRIES)) {
        berth_simulated_type *type = BERTH_ADD(r->arena, cloud->types);
        type->name = read_name(r, entry, "type", "name", seen);
        read_type(r, entry, type);
    }
    DATUM_EACH(r, entry, datum_items_up_to(r, datum_get(r, section, "pools"), MAX_ENTRIES)) {
        berth_simulated_pool *pool = BERTH_ADD(r->arena, cloud->pools);
        pool->name = read_name(r, entry, "pool", "name", seen);
        read_pool(r, entry, pool);
    }
    DATUM_EACH(r, entry, datum_items_up_to(r, datum_get(r, section, "blocks"), MAX_ENTRIES)) {
        berth_simulated_block *block = BERTH_ADD(r->arena, cloud->blocks);
        block->id = read_name(r, entry, "block", "id", seen);
        read_block(r, entry, block);
    }
    r->subject = NULL;
}

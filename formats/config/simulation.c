/* Reads the `simulation` section of berth.cfg. */
#include "formats/config/config.h"

#include "model/core/core.h"

enum { MAX_ENTRIES = 1000, MAX_RATE = 60, TERMINATION_LEAD = 30 * 60 * 1000 };

static double read_number(reader *r, const node *value, int most) {
    const char *text = node_text(r, value, "0");
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    if (end == text || *end || !(number >= 0 && number <= most))
        node_fail(r, value, "%s must be a number from 0 to %d, not \"%.64s\"", value->key, most, text);
    return number;
}

static bool is_date(reader *r, const node *value) { return strchr(node_text(r, value, ""), '-') != NULL; }

static berth_period *read_period(reader *r, const node *entry) {
    const node *start = node_need(r, entry, "start"), *end = node_need(r, entry, "end");
    berth_period *period = berth_alloc(r->arena, sizeof *period);
    if (is_date(r, start) != is_date(r, end))
        node_fail(r, entry, "start and end must both be dates, or both be spans from the simulation's start");
    if (is_date(r, start)) {
        *period = (berth_period){.start = node_time(r, start), .end = node_time(r, end)};
    } else {
        *period = (berth_period){.start = node_duration(r, start, 0), .end = node_duration(r, end, 0)};
        BERTH_PUSH(r->arena, r->in->simulation.relative, period);
    }
    if (period->end <= period->start) node_fail(r, entry, "end must be after start");
    return period;
}

/* Names the entry in messages. */
static const char *read_name(reader *r, const node *entry, const char *noun, const char *key, GHashTable *seen) {
    r->subject = NULL;
    const char *name = node_text(r, node_need(r, entry, key), "");
    r->subject = berth_format(r->arena, "simulated %s \"%.128s\"", noun, name);
    if (!g_hash_table_add(seen, (char *)r->subject)) node_fail(r, entry, "defined twice");
    return name;
}

static void read_type(reader *r, const node *entry, berth_simulated_type *type) {
    node_refuse_unknown(r, entry, WORDS("name", "capacity"));
    type->capacity = config_amounts(r, node_need(r, entry, "capacity"));
    if (!type->capacity.count) node_fail(r, entry, "capacity must name a resource, as in \"cpu=8,memory=32Gi\"");
}

static void read_pool(reader *r, const node *entry, berth_simulated_pool *pool) {
    node_refuse_unknown(r, entry, WORDS("name", "boot_time", "sold_out", "sell_out_chance", "interruption_rate"));
    pool->source = node_source(r, entry);
    pool->boot_time = node_duration(r, node_get(r, entry, "boot_time"), CONFIG_BOOT_TIME);
    pool->sell_out_chance = read_number(r, node_get(r, entry, "sell_out_chance"), 1);
    pool->interruption_rate = read_number(r, node_get(r, entry, "interruption_rate"), MAX_RATE);
    NODE_EACH(r, window, node_items_up_to(r, node_get(r, entry, "sold_out"), MAX_ENTRIES)) {
        berth_period *period = read_period(r, node_refuse_unknown(r, window, WORDS("start", "end")));
        BERTH_PUSH(r->arena, pool->sold_out, period);
    }
}

static void read_block(reader *r, const node *entry, berth_simulated_block *block) {
    node_refuse_unknown(r, entry, WORDS("id", "size", "start", "end", "termination_lead"));
    block->source = node_source(r, entry);
    block->size = node_integer(r, node_need(r, entry, "size"), 1, POOL_MAX_NODES, 1);
    block->period = read_period(r, entry);
    block->termination_lead = node_duration(r, node_get(r, entry, "termination_lead"), TERMINATION_LEAD);
}

void config_read_simulation(reader *r, const node *section) {
    berth_simulated_cloud *cloud = &r->in->simulation.cloud;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    node_refuse_unknown(r, section, WORDS("seed", "types", "pools", "blocks"));
    cloud->seed = node_integer(r, node_get(r, section, "seed"), 0, INT32_MAX, 0);
    NODE_EACH(r, entry, node_items_up_to(r, node_get(r, section, "types"), MAX_ENTRIES)) {
        berth_simulated_type *type = BERTH_ADD(r->arena, cloud->types);
        type->name = read_name(r, entry, "type", "name", seen);
        read_type(r, entry, type);
    }
    NODE_EACH(r, entry, node_items_up_to(r, node_get(r, section, "pools"), MAX_ENTRIES)) {
        berth_simulated_pool *pool = BERTH_ADD(r->arena, cloud->pools);
        pool->name = read_name(r, entry, "pool", "name", seen);
        read_pool(r, entry, pool);
    }
    NODE_EACH(r, entry, node_items_up_to(r, node_get(r, section, "blocks"), MAX_ENTRIES)) {
        berth_simulated_block *block = BERTH_ADD(r->arena, cloud->blocks);
        block->id = read_name(r, entry, "block", "id", seen);
        read_block(r, entry, block);
    }
    r->subject = NULL;
}

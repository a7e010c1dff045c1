/* Reads the reservations of berth.cfg. The ledger checks what they name. */
#include "formats/config/reservations.h"

enum { MOST_ENTRIES = 1024 };

static bool is_date(reader *r, const datum *value) { return strchr(datum_text(r, value, ""), '-') != NULL; }

static void read_dates(reader *r, const datum *entry, input_reservation *given) {
    const datum *start = datum_need(r, entry, "start"), *end = datum_get(r, entry, "end");
    berth_reservation *wanted = given->wanted;
    given->is_relative = !is_date(r, start);
    if (end && is_date(r, end) == given->is_relative)
        datum_fail(r, entry, "start and end must both be dates, or both be spans from the start of a simulation");
    wanted->start = given->is_relative ? datum_duration(r, start, 0) : datum_time(r, start);
    wanted->end = given->is_relative ? datum_duration(r, end, 0) : datum_time(r, end);
    if (end && wanted->end <= wanted->start) datum_fail(r, end, "end must be after start");
}

static void read_entry(reader *r, const datum *entry, GHashTable *sources) {
    const object_identity id =
        config_begin_entry(r, entry, "reservation",
                           WORDS("name", "start", "end", "nodes", "flavor", "count", "gpus", "maintenance", "queues",
                                 "cohorts", "users", "reason", "force"));
    input_reservation given = {.wanted = berth_alloc(r->arena, sizeof *given.wanted),
                               .source = datum_source(r, entry),
                               .force = datum_boolean(r, datum_get(r, entry, "force"), false)};
    const char *earlier = g_hash_table_lookup(sources, id.name);
    if (earlier) datum_fail(r, entry, "defined twice, first at %s", earlier);
    g_hash_table_insert(sources, (char *)id.name, (char *)given.source);
    *given.wanted = (berth_reservation){.name = id.name,
                                        .nodes = datum_strings(r, datum_get(r, entry, "nodes")),
                                        .flavor = datum_name(r, datum_get(r, entry, "flavor"), NULL),
                                        .count = datum_integer(r, datum_get(r, entry, "count"), 1, INT32_MAX, 0),
                                        .gpus = datum_integer(r, datum_get(r, entry, "gpus"), 1, INT32_MAX, 0),
                                        .maintenance = datum_boolean(r, datum_get(r, entry, "maintenance"), false),
                                        .queues = datum_strings(r, datum_get(r, entry, "queues")),
                                        .cohorts = datum_strings(r, datum_get(r, entry, "cohorts")),
                                        .users = datum_strings(r, datum_get(r, entry, "users")),
                                        .reason = datum_text(r, datum_get(r, entry, "reason"), NULL)};
    read_dates(r, entry, &given);
    BERTH_PUSH(r->arena, r->in->reservations, given);
}

void config_read_reservations(reader *r, const datum *list) {
    g_autoptr(GHashTable) sources = g_hash_table_new(g_str_hash, g_str_equal);
    DATUM_EACH(r, entry, datum_items_up_to(r, list, MOST_ENTRIES)) { read_entry(r, entry, sources); }
    r->subject = NULL;
}

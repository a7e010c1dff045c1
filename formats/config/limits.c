/* Reads the limits of a queue or a cohort in berth.cfg. */
#include "formats/config/sections.h"

enum { MOST_LIMITS = 1000 };

static berth_optional read_count(reader *r, const datum *value) {
    return (berth_optional){value != NULL, datum_integer(r, value, 0, INT64_MAX, 0)};
}

static berth_strings read_names(reader *r, const datum *list) {
    const berth_strings names = datum_strings(r, list);
    if (list && !names.count)
        datum_fail(r, list, "%s is empty; leave it out for a limit on everybody together", list->key);
    return names;
}

berth_limit_list config_read_limits(reader *r, const datum *list) {
    berth_limit_list limits = {0};
    DATUM_EACH(r, item, datum_items_up_to(r, list, MOST_LIMITS)) {
        datum_refuse_unknown(r, item, WORDS("users", "groups", "resources", "running", "waiting"));
        berth_limit *limit = BERTH_ADD(r->arena, limits);
        *limit = (berth_limit){.users = read_names(r, datum_get(r, item, "users")),
                               .groups = read_names(r, datum_get(r, item, "groups")),
                               .resources = datum_amounts(r, datum_get(r, item, "resources")),
                               .running = read_count(r, datum_get(r, item, "running")),
                               .waiting = read_count(r, datum_get(r, item, "waiting"))};
        if (!limit->resources.count && !limit->running.set && !limit->waiting.set)
            datum_fail(r, item, "a limit needs resources, running or waiting");
    }
    return limits;
}

void config_read_time_limits(reader *r, const datum *entry, berth_queue_spec *queue) {
    const datum *usual = datum_get(r, entry, "default_time_limit");
    queue->default_time_limit = config_positive_duration(r, usual, 0);
    queue->max_time_limit = config_positive_duration(r, datum_get(r, entry, "max_time_limit"), 0);
    if (queue->max_time_limit && queue->default_time_limit > queue->max_time_limit)
        datum_fail(r, usual, "default_time_limit is longer than max_time_limit");
}

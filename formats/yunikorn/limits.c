/* Reads a queue's `limits` and `maxapplications`. An application is a job here. */
#include "formats/yunikorn/parts.h"

static berth_optional read_applications(reader *r, const datum *map) {
    const int64_t most = datum_integer(r, datum_get(r, map, "maxapplications"), 0, INT64_MAX, 0);
    return (berth_optional){most > 0, most};
}

static berth_strings read_names(reader *r, const datum *list) {
    berth_strings names = {0};
    DATUM_EACH(r, name, datum_items(r, list)) BERTH_PUSH(r->arena, names, datum_text(r, name, ""));
    return names;
}

berth_limit_list yunikorn_read_limits(reader *r, const yunikorn_queue *queue) {
    berth_limit_list limits = {0};
    const berth_optional in_all = read_applications(r, queue->at);
    if (in_all.set) *BERTH_ADD(r->arena, limits) = (berth_limit){.running = in_all};
    DATUM_EACH(r, item, datum_items(r, queue->limits)) {
        datum_refuse_unknown(r, item, WORDS("limit", "users", "groups", "maxresources", "maxapplications"));
        const berth_limit limit = {.users = read_names(r, datum_get(r, item, "users")),
                                   .groups = read_names(r, datum_get(r, item, "groups")),
                                   .resources = yunikorn_amounts(r, datum_get(r, item, "maxresources")),
                                   .running = read_applications(r, item)};
        /* One that is for nobody or sets nothing gets its warning among YuniKorn's rules. */
        if ((limit.users.count || limit.groups.count) && (limit.running.set || yunikorn_any_positive(&limit.resources)))
            *BERTH_ADD(r->arena, limits) = limit;
    }
    return limits;
}

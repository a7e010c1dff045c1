/* A launch and its tags as JSON, which scripts and the simulated cloud read. */
#include "support/providers/providers.h"

#include <stdlib.h>

json_t *tags_as_json(const berth_labels *tags) {
    json_t *object = json_object();
    for (uint32_t i = 0; i < tags->count; i++)
        json_object_set_new(object, tags->items[i].name, json_string(tags->items[i].value));
    return object;
}

berth_labels tags_from_json(json_t *object, berth_arena *arena) {
    berth_labels tags = {0};
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *value = json_string_value(json_object_iter_value(at));
        if (value)
            BERTH_PUSH(
                arena, tags,
                (berth_label){berth_format(arena, "%s", json_object_iter_key(at)), berth_format(arena, "%s", value)});
    }
    return tags;
}

bool tags_include(const berth_labels *tags, const berth_labels *wanted) {
    for (uint32_t i = 0; i < wanted->count; i++)
        if (g_strcmp0(berth_label_of(tags, wanted->items[i].name), wanted->items[i].value)) return false;
    return true;
}

const char *order_as_json(const berth_provider_order *order, berth_arena *arena, berth_error *err) {
    json_auto_t *object = json_pack("{ss ss sI sb ss* so}", "token", order->token, "pool", order->pool->name, "count",
                                    (json_int_t)order->count, "all_or_nothing", order->all_or_nothing, "reservation",
                                    order->pool->block, "tags", tags_as_json(&order->tags));
    g_autofree char *text = json_dumps(object, JSON_COMPACT);
    if (!text) berth_fail(err, "a name of the pool is not UTF-8 text");
    return text ? berth_format(arena, "%s", text) : NULL;
}

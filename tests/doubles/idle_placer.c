/* A placer that has no settings, and keeps the places that it is given. */
#include <berth/plugin.h>

static int on_decisions(berth_plugin *self, const berth_round_decisions *decisions, berth_error *err) {
    return berth_publish(self, BERTH_ROUND_PLACEMENTS, &(berth_round_placements){.stamp = decisions->stamp}, err);
}

BERTH_PLUGIN(.name = "idle-placer", .kind = BERTH_PLUGIN_KIND_DECIDES,
             .handlers = BERTH_HANDLERS(BERTH_ON(round_decisions, on_decisions)));

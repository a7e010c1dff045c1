/* A preemptor that names the job of its setting as the victim of every search. */
#include <berth/plugin.h>

#include <stdlib.h>

static int on_search(berth_plugin *self, const berth_round_search *search, berth_error *err) {
    berth_round_victims answer = {.stamp = search->stamp};
    for (uint32_t i = 0; i < search->searches.count; i++) {
        berth_finding *finding = BERTH_ADD(berth_scratch(self), answer.findings);
        *BERTH_ADD(berth_scratch(self), finding->victims) =
            (berth_victim){.job = strtoll(berth_setting(self, "victim", "1"), NULL, 10), .reason = "InClusterQueue"};
    }
    return berth_publish(self, BERTH_ROUND_VICTIMS, &answer, err);
}

BERTH_PLUGIN(.name = "slanderer", .kind = BERTH_PLUGIN_KIND_DECIDES, .settings = BERTH_SETTINGS("victim"),
             .handlers = BERTH_HANDLERS(BERTH_ON(round_search, on_search)));

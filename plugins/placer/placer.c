/* Answers a round's decisions with the places that the chosen policy prefers. Keeps nothing between rounds. */
#include "improve.h"
#include "policies.h"

#include <berth/plugin.h>
#include <glib.h>

typedef struct {
    const char *name;
    berth_placing (*prepare)(berth_state *state, berth_arena *arena); /* NULL for the library's own */
} policy;

static const policy policies[] = {
    {"best-fit", NULL},
    {"spread", place_spread},
    {"fragmentation", place_unfragmented},
};

static bool has_places(const berth_state *state, const berth_admission_list *admissions) {
    for (uint32_t i = 0; i < admissions->count; i++)
        if (berth_needs_places(state, &admissions->items[i]->pod_sets)) return true;
    return false;
}

static int on_decisions(berth_plugin *self, const berth_round_decisions *decisions, berth_error *err) {
    const policy *chosen = berth_data(self);
    berth_state *state = berth_replica(self);
    berth_round_placements answer = {.stamp = decisions->stamp};
    if (decisions->packed && !chosen->prepare) return berth_publish(self, BERTH_ROUND_PLACEMENTS, &answer, err);
    answer.admissions = decisions->admissions;
    if (has_places(state, &decisions->admissions)) {
        berth_placing how = chosen->prepare ? chosen->prepare(state, berth_scratch(self)) : (berth_placing){0};
        answer.admissions = improve_places(state, decisions, &how, berth_scratch(self));
    }
    return berth_publish(self, BERTH_ROUND_PLACEMENTS, &answer, err);
}

static const policy *read_policy(const berth_plugin *self, berth_error *err) {
    const char *name = berth_setting(self, "policy", policies[0].name);
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++)
        if (g_str_equal(name, policies[i].name)) return &policies[i];
    berth_fail(err, "policy \"%s\" is not known (known: best-fit, spread, fragmentation)", name);
    return NULL;
}

static int check(berth_plugin *self, berth_error *err) { return read_policy(self, err) ? 0 : -1; }

static int start(berth_plugin *self, berth_error *err) {
    berth_set_data(self, (void *)read_policy(self, err));
    return berth_data(self) ? 0 : -1;
}

BERTH_PLUGIN(.name = "placer", .provides = BERTH_PROVIDES_PLACEMENT, .kind = BERTH_PLUGIN_KIND_DECIDES,
             .settings = BERTH_SETTINGS("policy"), .check = check, .start = start,
             .handlers = BERTH_HANDLERS(BERTH_ON(round_decisions, on_decisions)));

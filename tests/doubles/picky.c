/* An order that puts the latest job first, and fails on a job whose name says how. */
#include <berth/visit.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int compare(const berth_bid *a, const berth_bid *b) { return -berth_bid_compare(a, b); }

static const berth_ordering latest_first = {.compare = compare};

static int on_open(berth_plugin *self, const berth_round_open *open, berth_error *err) {
    if (!berth_setting(self, "own_heads", NULL)) return berth_visit_open(self, open, err);
    berth_round_heads heads = {.stamp = open->stamp};
    BERTH_ADD(berth_scratch(self), heads.heads)->job = berth_job_number(berth_next_job(berth_replica(self), NULL));
    return berth_publish(self, BERTH_ROUND_HEADS, &heads, err);
}

static int on_proposals(berth_plugin *self, const berth_round_proposals *proposals, berth_error *err) {
    for (uint32_t i = 0; i < proposals->proposals.count; i++) {
        const char *name = berth_job_name(berth_find_job(berth_replica(self), proposals->proposals.items[i]->job));
        if (strcmp(name, "error") == 0) return berth_fail(err, "it cannot stand this job");
        if (strcmp(name, "mute") == 0) return 0;
        if (strcmp(name, "crash") == 0) _exit(3);
        while (strcmp(name, "hang") == 0) pause();
    }
    return berth_visit_proposals(self, &latest_first, proposals, err);
}

BERTH_PLUGIN(.name = "picky", .kind = BERTH_PLUGIN_KIND_DECIDES, .settings = BERTH_SETTINGS("own_heads"),
             .handlers = BERTH_HANDLERS(BERTH_ON(round_open, on_open), BERTH_ON(round_proposals, on_proposals)));

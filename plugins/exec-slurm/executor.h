/* The state of exec-slurm, and its two halves. Each poll tends the nodes and then the jobs. */
#pragma once

#include "command_json.h"
#include "text.h"

typedef struct {
    berth_plugin *plugin;
    berth_arena *arena; /* lasts until the plugin stops */
    settings config;
    int release; /* Slurm's, such as 2411 */
    command_runner *commands;
    struct slurm_nodes *nodes;
    struct slurm_jobs *jobs;
    bool nodes_known; /* the host has Slurm's nodes; until then no job is adopted or released */
    bool polling;
    berth_time next_poll;
} executor;

/* Brings the next poll forward to `time`, unless it is due sooner. */
void poll_by(executor *self, berth_time time);
/* Ends the poll that is under way. */
void poll_done(executor *self);

int nodes_start(executor *self, berth_error *err);
void nodes_stop(executor *self);
/* Begins each poll, and goes on with the jobs. */
void nodes_tend(executor *self);

/* The inside of the indexes of possible victims. They are caches: a state that is never searched has none. */
#pragma once

#include <berth/victims.h>
#include <glib.h>

typedef struct clearing_index clearing_index;
typedef struct leaving_index leaving_index;

typedef struct {
    GHashTable *orders; /* by queue, a GPtrArray with a GTree of jobs for each slot that has been asked about */
    clearing_index *nodes;
    leaving_index *leaving;
} victim_indexes;

/* victim_order.c */
/* A job leaves the indexes before an event about it, and enters them again afterwards. */
void victims_leave(berth_job *job);
void victims_enter(berth_job *job);
/* Drops them, as is needed when queues or the numbers of resources change. */
void victims_forget(victim_indexes *self);

/* victim_nodes.c */
/* Notes that the job's pods, or those of its claim, come to their nodes (1) or go (-1). */
void clearing_index_note(clearing_index *self, berth_job *job, int change);
/* Notes that the node's description has changed. */
void clearing_index_touch(clearing_index *self, berth_node *node);
void clearing_index_free(clearing_index *self);

/* victim_leaving.c */
void leaving_index_note(const leaving_index *self, berth_job *job, int change);
void leaving_index_free(leaving_index *self);

/* match.c */
/* Whether it is not preemptible, or has not had its minimum run time. */
bool job_is_protected(const berth_job *job);
/* What the waiting job's queue says about evicting jobs of that one. */
berth_preemption eviction_policy(const berth_job *waiting, const berth_queue *theirs);

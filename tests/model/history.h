/* A state that tests build from events, with one flavor, "f". */
#pragma once

#include "model/core/core.h"
#include "tests/unit/unit.h"

/* A list of these items, which lasts as long as the block around it. */
#define LIST(type, ...)                                                                                                \
    { (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type), 0 }

/* In place of a limit. */
enum { NO_LIMIT = -1 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(berth_state, state_free)

/* Numbers the event, and applies it at the state's time. */
berth_event happen(berth_state *state, berth_topic topic, void *body);
/* Adds the flavor to the configuration. */
berth_state *state_with(berth_config config);
berth_queue_spec *cpu_queue(const char *name, const char *parent, berth_amount nominal, berth_amount borrowing_limit,
                            berth_amount lending_limit);
berth_slot cpu_slot(const berth_state *state);
/* Of one pod. */
berth_job_spec *cpu_spec(const char *queue, berth_amount cpu);
berth_job *submit(berth_state *state, berth_job_spec *spec, int64_t priority);
/* The cpu of each pod set comes from the flavor. `node` may be NULL. */
berth_event admit(berth_job *job, const char *node);
/* Takes it a random step towards its end, or back into line. */
void move_on(berth_job *job, const char *node);
/* One of the latest jobs. */
berth_job *any_job(const berth_state *state);
/* The state that a snapshot of this one gives. */
berth_state *restored(const berth_state *state, snapshot_scope scope);

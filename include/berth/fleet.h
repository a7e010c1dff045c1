/* Pools of machines, and blocks, which are dated reservations of them. docs/operators/fleet.md has the rules.
 *
 * A pool is a fixed set of nodes, of which those that are off have no machine. Jobs are placed on them like on any
 * other, and wait in `provisioning` until their nodes are ready. So a pool can never have more machines than nodes.
 * Pools that share a block share one set of nodes, which belongs to the first of them by name. */
#ifndef BERTH_FLEET_H
#define BERTH_FLEET_H

#include <berth/nodes.h>

/* These lists are by name; their items are the state's. */
BERTH_API berth_pool_spec_list berth_all_pools(const berth_state *state, berth_arena *arena);
BERTH_API berth_launch_list berth_all_launches(const berth_state *state, berth_arena *arena);
/* Every node that is not off, even if its pool has shrunk or is gone. Such a machine has `terms`, and its node is
 * drained and in no pool's list. */
BERTH_API berth_instance_list berth_all_instances(const berth_state *state, berth_arena *arena);

/* Each is NULL if there is none, nothing is known yet, or the name is NULL. */
BERTH_API const berth_pool_spec *berth_find_pool(const berth_state *state, const char *name);
BERTH_API const berth_pool_status *berth_find_pool_status(const berth_state *state, const char *pool);
BERTH_API const berth_block *berth_find_block(const berth_state *state, const char *id);
BERTH_API const berth_pool_spec *berth_node_pool(const berth_node *node);
BERTH_API const berth_instance *berth_node_instance(const berth_node *node);

/* The nodes that belong to the pool, by number. The first `min_nodes` are kept even when idle. Empty if
 * there is no such pool. */
BERTH_API const berth_nodes *berth_pool_nodes(const berth_state *state, const char *pool);
/* Whether it is not paused and, if it has a block, that takes jobs. If not, `why`, unless NULL, says so. */
BERTH_API bool berth_pool_may_launch(const berth_state *state, const berth_pool_spec *pool, berth_error *why);

/* When the job must be told to stop for its budgets to hold, if no other starts or ends until then: `now` at the
 * earliest, or BERTH_NEVER. 0 if it draws on none. An executor whose jobs outlive the host should see to that. */
BERTH_API berth_time berth_job_funded_until(const berth_job *job, berth_time now);

/* For deciding. The time is that of the round. */

/* Whether a pool of the flavor has a block that takes jobs. */
BERTH_API bool berth_flavor_is_prepaid(const berth_state *state, const char *flavor);
/* Whether all of the flavor's nodes would have to be paid for by the hour. */
BERTH_API bool berth_flavor_is_bought(const berth_state *state, const char *flavor);
/* What keeps the flavor's pools from the job: a pause, an unknown shape, or a block that is not open or does not last
 * long enough. NULL if the flavor has no pool, or one that is free of all that. */
BERTH_API const char *berth_pool_obstacle(const berth_job *job, const char *flavor, berth_arena *arena);
/* The block that starts within the job's `block_wait` and could run it, or NULL. */
BERTH_API const berth_block *berth_awaited_block(const berth_job *job, berth_arena *arena);

#endif

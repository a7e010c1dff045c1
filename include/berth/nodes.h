/* Nodes, and finding places for pods on them. docs/operators/nodes.md has the rules.
 *
 * A pod set needs places if one of its flavors has nodes. Its pods then take, from a node that backs all such flavors,
 * the resources assigned to them. Everything here counts trial changes and claims. */
#ifndef BERTH_NODES_H
#define BERTH_NODES_H

#include <berth/model.h>

typedef struct berth_node berth_node;
typedef BERTH_LIST(berth_node *) berth_nodes;

/* A resource that some node has. The numbers differ between copies of the state. */
typedef int32_t berth_resource;
#define BERTH_NO_RESOURCE (-1)

/* The amount of one whole GPU. */
#define BERTH_DEVICE 1000

/* Whatever their states: fixed nodes by name, then those of pools. */
BERTH_API const berth_nodes *berth_all_nodes(const berth_state *state);
/* Empty for a flavor that is quota only. */
BERTH_API const berth_nodes *berth_flavor_nodes(const berth_state *state, const char *flavor);
/* NULL or BERTH_NO_RESOURCE if there is no such thing. */
BERTH_API berth_node *berth_find_node(const berth_state *state, const char *name);
BERTH_API berth_resource berth_find_resource(const berth_state *state, const char *name);

/* Where it stands among all nodes. */
BERTH_API uint32_t berth_node_position(const berth_node *node);
/* As it is configured or reported, or as its pool makes it. */
BERTH_API const berth_node_spec *berth_node_config(const berth_node *node);
/* The worse of what its description and an administrator say, and at best drained if no executor of its flavors can
 * reach it. berth_node_instance says whether it has a machine. */
BERTH_API berth_node_state berth_node_status(const berth_node *node);
/* Whether it is the host's own machine. */
BERTH_API bool berth_node_is_local(const berth_node *node);
/* Both are 0 for a resource that it lacks. What is available is negative while claims overlap their victims. */
BERTH_API berth_amount berth_node_capacity(const berth_node *node, berth_resource resource);
BERTH_API berth_amount berth_node_available(const berth_node *node, berth_resource resource);
/* What is used of each GPU, from 0 to BERTH_DEVICE. */
BERTH_API const berth_integers *berth_node_devices(const berth_node *node);
/* The admitted jobs with pods on it, each once, trial-removed ones too, in an order that no decision may depend on. */
BERTH_API const berth_jobs *berth_node_jobs(const berth_node *node);
/* The sum of the capacities of all nodes. */
BERTH_API berth_amount berth_total_capacity(const berth_state *state, berth_resource resource);

typedef struct {
    berth_resource resource;
    berth_amount amount;
} berth_need;

/* What one pod of a set needs of a node. */
typedef struct {
    const berth_job_spec *spec;
    const berth_pod_set *set;
    const berth_labels *flavors;
    BERTH_LIST(berth_need) needs; /* none of them 0; BERTH_NO_RESOURCE for one that no node has */
    berth_amount gpu;             /* the GPU amount among them: whole devices, or a share of one */
    berth_strings backed;         /* its flavors that have nodes; empty if it needs no place */
    void *reserved[4];
} berth_pod;

/* A pod of `set`, which is one of the spec's, on the flavors of `given`. It points into all three. */
BERTH_API berth_pod berth_pod_of(const berth_state *state, const berth_job_spec *spec, const berth_pod_set *set,
                                 const berth_assignment *given, berth_arena *arena);
/* The largest fraction that the pod takes of what all nodes have of a resource. The largest pods are placed first. */
BERTH_API double berth_pod_size(const berth_state *state, const berth_pod *pod);
/* Whether the node is ready, backs the pod's flavors and passes its selectors and tolerations. A pool's node must also
 * be able to have a machine for as long as the job needs it. */
BERTH_API bool berth_node_suits(const berth_node *node, const berth_pod *pod);
/* Whether it passes the selectors of the set, whatever its state. */
BERTH_API bool berth_node_is_selected(const berth_node *node, const berth_pod_set *set);
/* How many such pods it has room for now, or would have if it were `empty`. At most 1 if they must be apart. */
BERTH_API int64_t berth_node_room(const berth_node *node, const berth_pod *pod, bool empty);
/* Each holds positions in a list of admissions, in rising order. */
typedef BERTH_LIST(berth_integers) berth_admission_groups;
/* Those that can want the same nodes form a group, and one that concerns no node is in none. A placer that places each
 * group apart decides the same with any number of replicas. */
BERTH_API berth_admission_groups berth_group_admissions(const berth_state *state,
                                                        const berth_admission_list *admissions, berth_arena *arena);
/* Whether any of the assignments needs places. */
BERTH_API bool berth_needs_places(const berth_state *state, const berth_assignment_list *pod_sets);

/* None of these four visits every node. */

/* Some nodes, in the order of all, that include each one that suits the pod and, unless `label` is NULL, has that value
 * of it: the fewest that one of its flavors, one of its node selectors or the label leaves. */
BERTH_API berth_nodes berth_likely_nodes(berth_state *state, const berth_pod *pod, const char *label,
                                         const char *value);
/* The nodes that suit the pod and have room for one, in an order that no decision may depend on. */
BERTH_API berth_nodes berth_nodes_with_room(berth_state *state, const berth_pod *pod, berth_arena *arena);
/* No node that suits the pod would have room for more than this many if it were empty. */
BERTH_API int64_t berth_most_room(const berth_state *state, const berth_pod *pod);

/* It is asked once for all nodes that are alike in capacity and use, so the result must depend on nothing else. */
typedef bool berth_node_test(const void *context, const berth_node *node);

/* Whether a node that suits the pod has the need's resource, has less of it free than the amount, and passes the test.
 * Of GPUs, those that are unused count as free or, if there are none, the largest share of one. */
BERTH_API bool berth_any_node_lacks(berth_state *state, const berth_pod *pod, berth_need need, berth_node_test *test,
                                    const void *context);

/* The pods that ask for the same amounts, a GPU among them. */
typedef struct {
    berth_amounts requests;
    int64_t pods;
} berth_gpu_request;

typedef BERTH_LIST(berth_gpu_request) berth_gpu_requests;

/* Those of the jobs that the state holds, ended ones too, for GPUs that some node has: at most `most` of them, the
 * commonest first. After the first call, it costs no more for more jobs. */
BERTH_API berth_gpu_requests berth_gpu_census(berth_state *state, uint32_t most, berth_arena *arena);

/* Rates a node that has room for the pod; the lowest wins, and then the first. Nodes that would have to be
 * bought or launched are only rated if no other has room. For a share of a GPU it may change `device`, which starts as
 * the fullest that has room, to another that has. Nodes that are alike in capacity and use are rated once for all, so
 * the result must depend on nothing else. */
typedef double berth_rate_fn(void *context, const berth_node *node, const berth_pod *pod, int64_t *device);

typedef struct {
    berth_rate_fn *rate; /* NULL for best fit */
    void *context;
    void *reserved[4];
} berth_placing;

/* Finds places for all pods of the job's first pod sets, or for none, honouring its topology. `placed` is then a copy
 * of the assignments with those places, which are occupied as a trial change. `how` may be NULL. */
BERTH_API bool berth_place_job(const berth_job *job, const berth_assignment_list *pod_sets, const berth_placing *how,
                               berth_arena *arena, berth_assignment_list *placed);
/* Occupies room for one pod on a node that has it, as a trial change, and returns that place. */
BERTH_API berth_place *berth_trial_place(berth_node *node, const berth_pod *pod, berth_arena *arena);
/* Occupies the places that the assignments name, as a trial change, if they are complete, suitable and free. Otherwise
 * it changes nothing and fails. */
BERTH_API int berth_trial_occupy(const berth_job *job, const berth_assignment_list *pod_sets, berth_arena *arena,
                                 berth_error *err);
/* Occupies them whether or not they are free (`sign` 1), or gives them back (-1). */
BERTH_API void berth_trial_shift(const berth_job *job, const berth_assignment_list *pod_sets, int sign,
                                 berth_arena *arena);
/* Whether the pods would find places if every ready node were empty. Each pod set is judged alone. */
BERTH_API bool berth_could_place(const berth_job *job, const berth_assignment_list *pod_sets, berth_arena *arena);

#endif

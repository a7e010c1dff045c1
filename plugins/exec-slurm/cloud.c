/* Joins the machines of pools to Slurm, and takes them out again.
 *
 * A node is never powered up: Slurm would then wait for a boot later than that call, and the machine has booted
 * already. Its slurmd registers while it is powered down, which Slurm accepts. A node is set down only after a listing
 * has shown it drained, since a job that had started in between would fail for good. */
#include "nodes.h"

#include <inttypes.h>
#include <string.h>

/* Keeps a list of names well within the size of one argument. */
enum { BATCH = 500 };
enum { NODE_OFF = NODE_POWER_DOWN_ASKED | NODE_POWERING_DOWN | NODE_POWERED_DOWN };

/* What one poll is to do. */
typedef struct {
    executor *owner;
    berth_arena *arena;
    berth_strings drain, down, power_down, resume, delete, addressed, addresses;
    berth_request_instance_report report;
} changes;

berth_pool_spec_list cloud_pools(const executor *self) {
    berth_pool_spec_list all = berth_all_pools(berth_replica(self->plugin), berth_scratch(self->plugin)), ours = {0};
    for (uint32_t i = 0; i < all.count; i++)
        if (berth_executes_flavor(self->plugin, all.items[i]->flavor))
            BERTH_PUSH(berth_scratch(self->plugin), ours, all.items[i]);
    return ours;
}

/* These two take and give NULL for no match. */
static const char *after(const char *text, const char *prefix) {
    return text && g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

static const char *after_kind(const char *text) { return after(text, "-st-") ? text + 4 : after(text, "-dy-"); }

const berth_pool_spec *cloud_pool_of(const berth_pool_spec_list *pools, const char *node) {
    for (uint32_t i = 0; i < pools->count; i++) {
        const char *number =
            after(after(after_kind(after(node, pools->items[i]->queue)), pools->items[i]->resource), "-");
        if (number && *number && !number[strspn(number, "0123456789")]) return pools->items[i];
    }
    return NULL;
}

static berth_instance *report(changes *plan, const berth_instance *instance, berth_instance_phase phase) {
    berth_instance *next = BERTH_ADD(plan->arena, plan->report.instances);
    *next = (berth_instance){.node = instance->node, .id = instance->id, .phase = phase};
    return next;
}

static berth_amount capacity_of(const berth_node_spec *shape, const char *resource) {
    const berth_amount *amount = berth_amount_of(&shape->capacity, resource);
    return amount ? *amount / berth_resource_scale(resource) : 0;
}

static berth_amount gpus_of(const berth_node_spec *shape) {
    for (uint32_t i = 0; i < shape->capacity.count; i++)
        if (berth_resource_is_gpu(shape->capacity.items[i].name)) return shape->capacity.items[i].value / BERTH_DEVICE;
    return 0;
}

static berth_amount megabytes_of(const berth_node_spec *shape) { return capacity_of(shape, "memory") >> 20; }

/* scontrol would also delete a node of slurm.conf, so only a dynamic one counts as created. */
static bool was_created(const slurm_node *node) {
    return node->flags & NODE_DYNAMIC && berth_label_of(&node->labels, CREATED_FEATURE);
}

/* Whether it was created for other instance types than its pool has now. Slurm cannot resize a node. */
static bool needs_recreating(const changes *plan, const slurm_node *node) {
    const berth_node *ours = berth_find_node(berth_replica(plan->owner->plugin), node->name);
    const berth_node_spec *shape = ours ? berth_node_config(ours) : NULL;
    if (!shape || !capacity_of(shape, "cpu") || !was_created(node) || !(node->flags & NODE_POWERED_DOWN)) return false;
    return node->total.cpu != capacity_of(shape, "cpu") * berth_resource_scale("cpu") ||
           node->total.memory >> 20 != MAX(1, megabytes_of(shape)) || node->total.gpu != gpus_of(shape) * BERTH_DEVICE;
}

static bool is_busy(const slurm_node *node) { return node->allocated.cpu || node->flags & NODE_COMPLETING; }

/* Takes the next step out of service, and returns whether no job can be on the node any more. */
static bool retire(changes *plan, const slurm_node *node, bool wait) {
    if (node->flags & NODE_OFF && !is_busy(node)) return true;
    if (!(node->flags & (NODE_DRAIN | NODE_DOWN))) {
        BERTH_PUSH(plan->arena, plan->drain, node->name);
        return false;
    }
    if (wait) return false;
    if (!(node->flags & NODE_DOWN)) BERTH_PUSH(plan->arena, plan->down, node->name);
    if (node->flags & NODE_CLOUD)
        BERTH_PUSH(plan->arena, plan->power_down, node->name);
    else if (node->flags & NODE_DYNAMIC)
        BERTH_PUSH(plan->arena, plan->delete, node->name);
    return true;
}

/* A dead machine never finishes completing, so this waits only until Berth's jobs have been requeued. A node that is
 * still powering down would ignore its next slurmd, hence the resume. */
static void forget_machine(changes *plan, const slurm_node *node) {
    if (!retire(plan, node, node->allocated.cpu && node->had_jobs) || node->flags & NODE_POWER_DOWN_ASKED) return;
    if (node->flags & NODE_POWERING_DOWN || (node->flags & NODE_POWERED_DOWN && node->flags & (NODE_DOWN | NODE_DRAIN)))
        BERTH_PUSH(plan->arena, plan->resume, node->name);
}

static void join(changes *plan, const slurm_node *node, const berth_instance *instance) {
    bool addressed = instance->address && g_str_equal(node->address, instance->address);
    if (instance->address && !addressed) {
        BERTH_PUSH(plan->arena, plan->addressed, node->name);
        BERTH_PUSH(plan->arena, plan->addresses, instance->address);
    }
    bool registered = node->slurmd_started >= instance->launched - instance->launched % 1000;
    if (!registered && needs_recreating(plan, node))
        BERTH_PUSH(plan->arena, plan->delete, node->name);
    else if (node->flags & NODE_OFF || (node->slurmd_started && !registered))
        forget_machine(plan, node);
    else if (!registered || !addressed || node->flags & NODE_INVALID)
        return;
    else if (node->flags & (NODE_DOWN | NODE_DRAIN))
        BERTH_PUSH(plan->arena, plan->resume, node->name);
    else if (instance->phase == BERTH_INSTANCE_PHASE_RUNNING &&
             !(node->flags & (NODE_UNKNOWN | NODE_SILENT | NODE_POWERING_UP)))
        report(plan, instance, BERTH_INSTANCE_PHASE_READY)->needs_drain = true;
}

static void check_health(changes *plan, const slurm_node *node, const berth_instance *instance) {
    const char *state = !node                                        ? "deleted"
                        : node->flags & NODE_DOWN                    ? "down"
                        : node->flags & NODE_POWERED_DOWN            ? "powered down"
                        : node->flags & NODE_DRAIN && !is_busy(node) ? "drained"
                                                                     : NULL;
    if (state)
        report(plan, instance, BERTH_INSTANCE_PHASE_TERMINATING)->reason =
            berth_format(plan->arena, "its node is %s in Slurm%s%s", state, node && *node->reason ? ": " : "",
                         node ? node->reason : "");
}

static void follow_instance(changes *plan, const slurm_node *node, const berth_instance *instance) {
    if (instance->phase == BERTH_INSTANCE_PHASE_READY) {
        check_health(plan, node, instance);
    } else if (instance->phase != BERTH_INSTANCE_PHASE_TERMINATING) {
        if (node) join(plan, node, instance);
    } else if ((!node || retire(plan, node, is_busy(node))) && instance->needs_drain && !instance->drained) {
        report(plan, instance, BERTH_INSTANCE_PHASE_TERMINATING)->drained = true;
    }
}

/* The machines of a pool that has been removed are known to be Slurm's by their names alone. */
static void follow_instances(changes *plan, GHashTable *with_machine) {
    berth_plugin *plugin = plan->owner->plugin;
    berth_instance_list instances = berth_all_instances(berth_replica(plugin), plan->arena);
    for (uint32_t i = 0; i < instances.count; i++) {
        const berth_instance *instance = instances.items[i];
        const berth_pool_spec *pool = berth_find_pool(berth_replica(plugin), instance->pool);
        const slurm_node *node = g_hash_table_lookup(plan->owner->nodes->listing.by_name, instance->node);
        if (pool ? !berth_executes_flavor(plugin, pool->flavor) : !node) continue;
        g_hash_table_add(with_machine, (char *)instance->node);
        follow_instance(plan, node, instance);
    }
}

static void follow_empty_node(changes *plan, const slurm_node *node, const berth_pool_spec_list *pools) {
    bool created = was_created(node);
    const berth_pool_spec *pool = cloud_pool_of(pools, node->name);
    bool is_dropped = created && !berth_find_node(berth_replica(plan->owner->plugin), node->name);
    if ((is_dropped || needs_recreating(plan, node)) && !is_busy(node))
        BERTH_PUSH(plan->arena, plan->delete, node->name);
    else if (created || pool)
        forget_machine(plan, node);
}

/* `Key=a,b,c` for the batch that starts at `first`. */
static const char *batch(const changes *plan, const char *key, const berth_strings *values, uint32_t first) {
    berth_strings part = {.items = values->items + first, .count = MIN(values->count - first, BATCH)};
    return berth_format(plan->arena, "%s=%s", key, list_join(&part, plan->arena));
}

static void set_state(const changes *plan, const berth_strings *names, const char *state, const char *reason) {
    for (uint32_t i = 0; i < names->count; i += BATCH)
        nodes_control(plan->owner, ARGV("scontrol", "update", batch(plan, "NodeName", names, i), state, reason));
}

static const char *features_of(berth_arena *arena, const berth_labels *labels) {
    const char *text = "Features=" CREATED_FEATURE;
    for (uint32_t i = 0; i < labels->count; i++)
        if (g_str_equal(labels->items[i].value, "true") &&
            g_regex_match_simple("^[\\w.-]+\\z", labels->items[i].name, 0, 0))
            text = berth_format(arena, "%s,%s", text, labels->items[i].name);
    return text;
}

/* All of them, before any has a machine, because sbatch refuses a job that no defined node could run. */
static void create_missing(const changes *plan, const berth_nodes *nodes) {
    berth_strings missing = {0};
    const berth_node_spec *shape = NULL;
    for (uint32_t i = 0; i < nodes->count; i++) {
        const berth_node_spec *each = berth_node_config(nodes->items[i]);
        const berth_instance *machine = berth_node_instance(nodes->items[i]);
        if ((machine && machine->terms && machine->terms->outdated) ||
            g_hash_table_contains(plan->owner->nodes->listing.by_name, each->name))
            continue;
        BERTH_PUSH(plan->arena, missing, each->name);
        shape = each;
    }
    if (!shape || !capacity_of(shape, "cpu")) return;
    berth_amount gpus = gpus_of(shape), megabytes = megabytes_of(shape);
    for (uint32_t i = 0; i < missing.count; i += BATCH)
        nodes_control(plan->owner, ARGV("scontrol", "create", batch(plan, "NodeName", &missing, i), "State=CLOUD",
                                        berth_format(plan->arena, "CPUs=%" PRId64, capacity_of(shape, "cpu")),
                                        berth_format(plan->arena, "RealMemory=%" PRId64, megabytes),
                                        features_of(plan->arena, &shape->labels),
                                        gpus ? berth_format(plan->arena, "Gres=gpu:%" PRId64, gpus) : NULL));
}

static void carry_out(const changes *plan) {
    set_state(plan, &plan->drain, "State=DRAIN", "Reason=berth: its machine is leaving");
    set_state(plan, &plan->down, "State=DOWN", "Reason=berth: its machine has left");
    set_state(plan, &plan->power_down, "State=POWER_DOWN_FORCE", NULL);
    set_state(plan, &plan->resume, "State=RESUME", NULL);
    for (uint32_t i = 0; i < plan->addressed.count; i += BATCH)
        nodes_control(plan->owner, ARGV("scontrol", "update", batch(plan, "NodeName", &plan->addressed, i),
                                        batch(plan, "NodeAddr", &plan->addresses, i),
                                        batch(plan, "NodeHostname", &plan->addresses, i)));
    for (uint32_t i = 0; i < plan->delete.count; i += BATCH)
        nodes_control(plan->owner, ARGV("scontrol", "delete", batch(plan, "NodeName", &plan->delete, i)));
    if (plan->report.instances.count)
        berth_request(plan->owner->plugin, BERTH_REQUEST_INSTANCE_REPORT, &plan->report, NULL, NULL);
}

void cloud_tend(executor *self) {
    const node_listing *listing = &self->nodes->listing;
    berth_pool_spec_list pools = cloud_pools(self);
    changes plan = {.owner = self, .arena = berth_scratch(self->plugin)};
    g_autoptr(GHashTable) with_machine = g_hash_table_new(g_str_hash, g_str_equal);
    follow_instances(&plan, with_machine);
    for (uint32_t i = 0; i < listing->all.count; i++)
        if (!g_hash_table_contains(with_machine, listing->all.items[i]->name))
            follow_empty_node(&plan, listing->all.items[i], &pools);
    for (uint32_t i = 0; i < pools.count; i++)
        create_missing(&plan, berth_pool_nodes(berth_replica(self->plugin), pools.items[i]->name));
    carry_out(&plan);
}

/* Describes this machine afresh at every start. What is made here is known later by its `source`. */
#include "host/serve/machine/local_node.h"

#include <berth/machine.h>
#include <sched.h>
#include <unistd.h>

/* The kernel refuses a mask with fewer bits than it was built for. */
enum { MASK_BITS = 1 << 16 };

static berth_amount usable_cpus(void) {
    cpu_set_t mask[MASK_BITS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask)) return g_get_num_processors();
    return CPU_COUNT_S(sizeof mask, mask);
}

/* In a container, the root of the cgroup tree is the container's own group. A part of a CPU counts as a whole one, or
 * a job of the default size would never fit. */
static berth_amount cpus_within_quota(berth_amount cpus) {
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/sys/fs/cgroup/cpu.max", &text, NULL, NULL)) return cpus;
    char *rest = NULL;
    const gint64 quota = g_ascii_strtoll(text, &rest, 10), period = g_ascii_strtoll(rest, NULL, 10);
    return quota > 0 && period > 0 ? MIN(cpus, (quota + period - 1) / period) : cpus;
}

static berth_amount usable_memory(void) {
    berth_amount memory = (berth_amount)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    g_autofree char *limit = NULL;
    if (g_file_get_contents("/sys/fs/cgroup/memory.max", &limit, NULL, NULL))
        (void)g_ascii_string_to_signed(g_strchomp(limit), 10, 1, memory, &memory, NULL);
    return memory;
}

static void add_gpus(input *in, berth_node_spec *node) {
    const berth_gpus gpus = berth_machine_gpus(in->arena, &in->warnings);
    if (!gpus.count) return;
    bool alike = true;
    for (uint32_t i = 0; i < gpus.count; i++) {
        alike &= g_str_equal(gpus.items[0].product, gpus.items[i].product);
        BERTH_PUSH(in->arena, node->device_ids, gpus.items[i].uuid);
    }
    BERTH_PUSH(in->arena, node->capacity,
               (berth_named_amount){"nvidia.com/gpu", (berth_amount)gpus.count * BERTH_DEVICE});
    if (alike) BERTH_PUSH(in->arena, node->labels, (berth_label){"nvidia.com/gpu.product", gpus.items[0].product});
}

static berth_node_spec *survey_machine(input *in) {
    berth_node_spec *node = berth_alloc(in->arena, sizeof *node);
    *node = (berth_node_spec){.name = g_get_host_name(), .source = LOCAL_SOURCE};
    BERTH_PUSH(in->arena, node->labels, (berth_label){"kubernetes.io/hostname", node->name});
    BERTH_PUSH(in->arena, node->capacity,
               (berth_named_amount){"cpu", cpus_within_quota(usable_cpus()) * berth_resource_scale("cpu")});
    BERTH_PUSH(in->arena, node->capacity, (berth_named_amount){"memory", usable_memory()});
    add_gpus(in, node);
    return node;
}

static const berth_node *stored_node(const berth_state *state) {
    const berth_nodes *nodes = berth_all_nodes(state);
    for (uint32_t i = 0; i < nodes->count; i++)
        if (!g_strcmp0(nodes->items[i]->spec->source, LOCAL_SOURCE)) return nodes->items[i];
    return NULL;
}

static bool is_described_by_user(const input *in, const berth_state *state, const char *name) {
    for (uint32_t i = 0; i < in->config.nodes.count; i++)
        if (g_str_equal(in->config.nodes.items[i]->name, name)) return true;
    const berth_node_spec *stored = state_object(state, BERTH_OBJECT_KIND_NODE, NULL, name);
    return stored && g_strcmp0(stored->source, LOCAL_SOURCE) != 0;
}

static void add_machine(input *in, const berth_state *state, bool forced) {
    const berth_node *stored = stored_node(state);
    berth_node_spec *node = survey_machine(in);
    /* A container gets a new host name each time, and a new name would evict the node's jobs. */
    if (stored) node->name = stored->name;
    if (!forced && (!stored || stored->spec->flavors.count)) BERTH_PUSH(in->arena, node->flavors, DEFAULT_NAME);
    if (!is_described_by_user(in, state, node->name)) BERTH_PUSH(in->arena, in->config.nodes, node);
}

static bool is_the_only_choice(const input *in, const berth_state *state) {
    if (in->config.queues.count || in->config.nodes.count) return false;
    return stored_node(state) || (!g_hash_table_size(state->queues) && !berth_all_nodes(state)->count);
}

bool local_node_describe(input *in, const berth_state *state, bool forced) {
    const bool on_engine = !forced && in->settings.has_engine;
    const bool is_node = forced || (!on_engine && is_the_only_choice(in, state));
    if (is_node) add_machine(in, state, forced);
    default_queue_describe(in, state, on_engine);
    return is_node;
}

int local_node_retire(ledger *books, input *in, berth_error *err) {
    const berth_node *stored = stored_node(books->state);
    if (!stored) return 0;
    if (stored->jobs.count) {
        BERTH_PUSH(in->arena, in->warnings,
                   berth_format(in->arena,
                                "this machine stays node \"%s\", since jobs run on it; `berth delete node` removes it",
                                stored->name));
        return 0;
    }
    berth_object *object = &(berth_object){.kind = BERTH_OBJECT_KIND_NODE, .name = stored->name};
    return ledger_delete(books, &(berth_object_list){&object, 1, 0}, &(berth_strings){0}, err);
}

/* The new node comes first, so that its flavor is never without one. */
int local_node_follow(ledger *books, berth_error *err) {
    const berth_node *stored = stored_node(books->state);
    if (!stored || g_str_equal(stored->name, g_get_host_name())) return 0;
    input in = {.arena = books->scratch};
    berth_object *old =
        &(berth_object){.kind = BERTH_OBJECT_KIND_NODE, .name = berth_format(in.arena, "%s", stored->name)};
    berth_node_spec *node = survey_machine(&in);
    if (stored->spec->flavors.count) BERTH_PUSH(in.arena, node->flavors, DEFAULT_NAME);
    if (!is_described_by_user(&in, books->state, node->name)) BERTH_PUSH(in.arena, in.config.nodes, node);
    default_queue_describe(&in, books->state, false);
    if (ledger_apply(books, &in.config, &in.warnings, err)) return -1;
    return ledger_delete(books, &(berth_object_list){&old, 1, 0}, &in.warnings, err);
}

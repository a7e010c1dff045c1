/* Describes this machine afresh at every start. What is made here is known later by its `source`. */
#include "host/local_node.h"

#include <sched.h>
#include <unistd.h>

#define SOURCE "this machine"
#define DEFAULT "default"

/* The kernel refuses a mask with fewer bits than it was built for. */
enum { MASK_BITS = 1 << 16 };

static berth_amount usable_cpus(void) {
    cpu_set_t mask[MASK_BITS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask)) return g_get_num_processors();
    return CPU_COUNT_S(sizeof mask, mask);
}

/* In a container, the root of the cgroup tree is the container's own group. */
static berth_amount usable_memory(void) {
    berth_amount memory = (berth_amount)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    g_autofree char *limit = NULL;
    if (g_file_get_contents("/sys/fs/cgroup/memory.max", &limit, NULL, NULL))
        (void)g_ascii_string_to_signed(g_strchomp(limit), 10, 1, memory, &memory, NULL);
    return memory;
}

static berth_node_spec *survey_machine(input *in) {
    berth_node_spec *node = berth_alloc(in->arena, sizeof *node);
    *node = (berth_node_spec){.name = g_get_host_name(), .source = SOURCE};
    BERTH_PUSH(in->arena, node->labels, (berth_label){"kubernetes.io/hostname", node->name});
    BERTH_PUSH(in->arena, node->capacity, (berth_named_amount){"cpu", usable_cpus() * berth_resource_scale("cpu")});
    BERTH_PUSH(in->arena, node->capacity, (berth_named_amount){"memory", usable_memory()});
    local_gpus_add(in, node);
    return node;
}

static const berth_node *stored_node(const berth_state *state) {
    const berth_nodes *nodes = berth_all_nodes(state);
    for (uint32_t i = 0; i < nodes->count; i++)
        if (!g_strcmp0(nodes->items[i]->spec->source, SOURCE)) return nodes->items[i];
    return NULL;
}

static bool is_described_by_user(const input *in, const berth_state *state, const char *name) {
    for (uint32_t i = 0; i < in->config.nodes.count; i++)
        if (g_str_equal(in->config.nodes.items[i]->name, name)) return true;
    const berth_node_spec *stored = state_object(state, BERTH_OBJECT_KIND_NODE, NULL, name);
    return stored && g_strcmp0(stored->source, SOURCE) != 0;
}

static void add_flavor(input *in, const berth_state *state) {
    for (uint32_t i = 0; i < in->config.flavors.count; i++)
        if (g_str_equal(in->config.flavors.items[i]->name, DEFAULT)) return;
    if (!berth_find_flavor(state, DEFAULT)) BERTH_ADD(in->arena, in->config.flavors)->name = DEFAULT;
}

/* The nodes that are given, and the stored ones that these do not replace, less this machine. */
static berth_node_spec_list all_nodes(input *in, const berth_state *state) {
    berth_node_spec_list nodes = {0};
    g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < in->config.nodes.count; i++) {
        BERTH_PUSH(in->arena, nodes, in->config.nodes.items[i]);
        g_hash_table_add(given, (char *)in->config.nodes.items[i]->name);
    }
    const berth_nodes *stored = berth_all_nodes(state);
    for (uint32_t i = 0; i < stored->count; i++) {
        const berth_node_spec *spec = stored->items[i]->spec;
        if (g_strcmp0(spec->source, SOURCE) != 0 && !g_hash_table_contains(given, spec->name))
            BERTH_PUSH(in->arena, nodes, (berth_node_spec *)spec);
    }
    return nodes;
}

static berth_amounts *quota_of(berth_arena *arena, berth_resource_group *group, const char *flavor) {
    for (uint32_t i = 0; i < group->flavors.count; i++)
        if (g_str_equal(group->flavors.items[i]->flavor, flavor)) return &group->flavors.items[i]->nominal;
    berth_flavor_quota *quota = BERTH_ADD(arena, group->flavors);
    quota->flavor = flavor;
    return &quota->nominal;
}

static berth_amount *amount_of(berth_arena *arena, berth_amounts *amounts, const char *name) {
    for (uint32_t i = 0; i < amounts->count; i++)
        if (g_str_equal(amounts->items[i].name, name)) return &amounts->items[i].value;
    BERTH_PUSH(arena, *amounts, (berth_named_amount){name, 0});
    return &amounts->items[amounts->count - 1].value;
}

/* `pods` is left out, for a node that does not list it takes any number. */
static void add_capacity(berth_arena *arena, berth_amounts *sum, const berth_node_spec *node) {
    for (uint32_t i = 0; i < node->capacity.count; i++) {
        if (g_str_equal(node->capacity.items[i].name, "pods")) continue;
        berth_amount *total = amount_of(arena, sum, node->capacity.items[i].name);
        if (__builtin_add_overflow(*total, node->capacity.items[i].value, total)) *total = INT64_MAX;
    }
}

static void add_queue(input *in, const berth_node_spec_list *nodes) {
    berth_queue_spec *queue = BERTH_ADD(in->arena, in->config.queues);
    *queue = (berth_queue_spec){.name = DEFAULT, .weight = 1, .strategy = BERTH_STRATEGY_BACKFILL, .source = SOURCE};
    berth_resource_group *group = BERTH_ADD(in->arena, queue->groups);
    berth_amounts all = {0};
    for (uint32_t i = 0; i < nodes->count; i++) {
        const berth_node_spec *node = nodes->items[i];
        const char *flavor = node->flavors.count ? node->flavors.items[0] : DEFAULT;
        add_capacity(in->arena, quota_of(in->arena, group, flavor), node);
        add_capacity(in->arena, &all, node);
    }
    for (uint32_t i = 0; i < all.count; i++) {
        BERTH_PUSH(in->arena, group->resources, all.items[i].name);
        for (uint32_t k = 0; k < group->flavors.count; k++)
            amount_of(in->arena, &group->flavors.items[k]->nominal, all.items[i].name);
    }
}

static void add_machine(input *in, const berth_state *state, bool forced) {
    const berth_node *stored = stored_node(state);
    berth_node_spec *node = survey_machine(in);
    /* A container gets a new host name each time, and a new name would evict the node's jobs. */
    if (stored) node->name = stored->name;
    if (!forced && (!stored || stored->spec->flavors.count)) BERTH_PUSH(in->arena, node->flavors, DEFAULT);
    if (!is_described_by_user(in, state, node->name)) BERTH_PUSH(in->arena, in->config.nodes, node);
}

/* An engine's nodes are not known yet, and come and go, so they alone limit the queue. */
static void add_open_queue(input *in, const berth_state *state) {
    static const char *const resources[] = {"cpu", "memory", "nvidia.com/gpu", "ephemeral-storage"};
    const berth_amount plenty = INT64_C(1000000000000000000);
    berth_node_spec everything = {0}, *each = &everything;
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++)
        BERTH_PUSH(in->arena, everything.capacity, (berth_named_amount){resources[i], plenty});
    add_flavor(in, state);
    add_queue(in, &(berth_node_spec_list){&each, 1, 0});
}

bool local_node_describe(input *in, const berth_state *state, bool forced) {
    const berth_queue_spec *stored_queue = state_object(state, BERTH_OBJECT_KIND_QUEUE, NULL, DEFAULT);
    const bool no_queues = !g_hash_table_size(state->queues),
               bare = !in->config.queues.count && !in->config.nodes.count;
    const bool wants_queue =
        !in->config.queues.count && (no_queues || (stored_queue && !g_strcmp0(stored_queue->source, SOURCE)));
    if (!forced && g_strv_contains((const char *const[]){"slurm", "kubernetes", NULL}, in->settings.executor)) {
        if (wants_queue) add_open_queue(in, state);
        return false;
    }
    const bool wants_node = forced || (bare && (stored_node(state) || (no_queues && !berth_all_nodes(state)->count)));
    if (wants_node) add_machine(in, state, forced);
    const berth_node_spec_list nodes = wants_queue ? all_nodes(in, state) : (berth_node_spec_list){0};
    if (nodes.count) {
        add_flavor(in, state);
        add_queue(in, &nodes);
    }
    return wants_node;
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

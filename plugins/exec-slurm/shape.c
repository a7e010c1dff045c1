/* Turns what a Slurm job asks for into equal pods, one for each node. Where Slurm may divide a total unevenly, each pod
 * gets the share rounded up. The `node_count` of a waiting job is a guess, and is not read. */
#include "nodes.h"
#include "tracking.h"

#include <berth/nodes.h>
#include <string.h>

enum { MEBIBYTE = 1 << 20, LONGEST_NAME = 250 };

typedef struct {
    int64_t count;
    const char *type;
} gpus;

static int64_t share(int64_t total, int64_t parts) { return parts > 0 ? (total + parts - 1) / parts : 0; }

berth_amounts shape_largest_node(const executor *self, berth_arena *arena) {
    const node_listing *nodes = &self->nodes->listing;
    berth_amount cpu = 0, gpu = 0;
    for (uint32_t i = 0; i < nodes->all.count; i++) {
        cpu = MAX(cpu, nodes->all.items[i]->total.cpu);
        gpu = MAX(gpu, nodes->all.items[i]->total.gpu);
    }
    berth_amounts largest = {0};
    BERTH_PUSH(arena, largest, (berth_named_amount){"cpu", cpu});
    BERTH_PUSH(arena, largest, (berth_named_amount){self->config.gpu, gpu});
    return largest;
}

/* A list such as "gres:gpu:a100:2,gres:nic". Both the type and the count may be missing. */
static gpus read_gpus(const json_t *record, const char *key, berth_arena *arena) {
    gpus found = {0};
    g_auto(GStrv) items = g_strsplit(member_text(record, key), ",", -1);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) words = g_strsplit_set(*item, ":/=", -1);
        guint length = g_strv_length(words);
        if (length < 2 || !g_str_equal(words[1], "gpu")) continue;
        gint64 count = 1;
        if (g_ascii_string_to_signed(words[length - 1], 10, 0, INT32_MAX, &count, NULL)) length--;
        found.count += count;
        if (length > 2) found.type = berth_format(arena, "%s", words[2]);
    }
    return found;
}

/* An amount of "cpu=4,mem=1.50G,node=2", with memory in MiB. */
static int64_t requested(const json_t *record, const char *prefix) {
    g_auto(GStrv) items = g_strsplit(member_text(record, "tres_req_str"), ",", -1);
    for (char **item = items; *item; item++) {
        if (!g_str_has_prefix(*item, prefix)) continue;
        char *unit = NULL;
        double amount = g_ascii_strtod(*item + strlen(prefix), &unit);
        const char *const units = "MGTP", *power = *unit ? strchr(units, *unit) : NULL;
        return (int64_t)(power ? amount * (double)(INT64_C(1) << 10 * (power - units)) : amount);
    }
    return 0;
}

static int64_t largest_of(const berth_amounts *largest, const char *resource) {
    return *berth_amount_of(largest, resource) / berth_resource_scale(resource);
}

static void select_label(berth_pod_set *pods, const char *name, const char *value, berth_arena *arena) {
    if (value && !berth_label_of(&pods->node_selector, name))
        BERTH_PUSH(arena, pods->node_selector, (berth_label){name, value});
}

static int read_constraint(const json_t *record, berth_pod_set *pods, berth_arena *arena, berth_error *err) {
    const char *text = member_text(record, "features");
    if (strpbrk(text, "[]()*"))
        return berth_fail(err, "its constraint has brackets or counts; use only features joined by & and |");
    if (strchr(text, '|') && strpbrk(text, "&,"))
        return berth_fail(err, "its constraint has both & and |; use only one of them");
    g_auto(GStrv) features = g_strsplit_set(text, "&,|", -1);
    for (char **feature = features; *feature; feature++) {
        const char *equals = strchr(*feature, '=');
        const char *name = berth_format(arena, "%.*s", (int)strcspn(*feature, "="), *feature);
        const char *value = berth_format(arena, "%s", equals ? equals + 1 : "true");
        if (!strchr(text, '|')) {
            select_label(pods, name, value, arena);
            continue;
        }
        berth_selector *choice = BERTH_ADD(arena, pods->affinity);
        berth_requirement *test = BERTH_ADD(arena, choice->requirements);
        *test = (berth_requirement){.key = name, .operator_ = BERTH_LABEL_OPERATOR_IN};
        BERTH_PUSH(arena, test->values, value);
    }
    return 0;
}

/* Slurm gives every job CPUs and memory, asked for or not, so a queue that has no quota of them must not refuse it. */
static void request(berth_pod_set *pods, const berth_queue *queue, const char *resource, berth_amount amount,
                    berth_arena *arena) {
    if (amount && (!queue || berth_queue_group(queue, resource) >= 0))
        BERTH_PUSH(arena, pods->requests, (berth_named_amount){resource, amount});
}

static void read_size(const executor *self, const json_t *record, const berth_amounts *largest,
                      const berth_queue *queue, berth_pod_set *pods, berth_arena *arena) {
    const gpus on_node = read_gpus(record, "tres_per_node", arena), in_job = read_gpus(record, "tres_per_job", arena),
               of_task = read_gpus(record, "tres_per_task", arena);
    const int64_t fewest = MAX(1, requested(record, "node=")), most = member_number(record, "max_nodes");
    const int64_t tasks = MAX(1, member_number(record, "tasks")), task_cpus = share(requested(record, "cpu="), tasks);
    int64_t nodes = MAX(fewest, share(in_job.count, largest_of(largest, self->config.gpu)));
    nodes = MAX(nodes, share(tasks, largest_of(largest, "cpu") / MAX(1, task_cpus)));
    nodes = MAX(nodes, share(tasks, of_task.count ? largest_of(largest, self->config.gpu) / of_task.count : 0));
    pods->count = most ? MIN(nodes, MAX(most, fewest)) : nodes;

    const int64_t node_tasks = MAX(share(tasks, pods->count), member_number(record, "tasks_per_node"));
    const int64_t devices = MAX(MAX(on_node.count, share(in_job.count, pods->count)), of_task.count * node_tasks);
    int64_t cpus = member_number(record, "tasks_per_node") ? share(requested(record, "cpu="), pods->count)
                                                           : node_tasks * task_cpus;
    cpus = MAX(cpus, member_number(record, "minimum_cpus_per_node"));
    cpus = MAX(cpus, devices * read_gpus(record, "cpus_per_tres", arena).count);
    if (g_str_equal(member_text(record, "shared"), "none")) cpus = MAX(cpus, largest_of(largest, "cpu"));
    int64_t memory = devices * read_gpus(record, "memory_per_tres", arena).count;
    if (!memory) memory = member_number(record, "memory_per_node");
    if (!memory) memory = berth_multiply(member_number(record, "memory_per_cpu"), cpus);
    if (!memory) memory = share(requested(record, "mem="), fewest);

    request(pods, devices ? queue : NULL, "cpu", berth_multiply(cpus, berth_resource_scale("cpu")), arena);
    request(pods, queue, "memory", berth_multiply(memory, MEBIBYTE), arena);
    request(pods, NULL, self->config.gpu, berth_multiply(devices, BERTH_DEVICE), arena);
    select_label(pods, "gpu-type", on_node.type ? on_node.type : in_job.type ? in_job.type : of_task.type, arena);
}

static int check_supported(const json_t *record, berth_error *err) {
    bool pinned_by_berth = g_str_has_prefix(member_text(record, "admin_comment"), "Berth job ");
    if (member_number(record, "het_job_id")) return berth_fail(err, "it is heterogeneous; submit its parts separately");
    if (*member_text(record, "excluded_nodes") || (*member_text(record, "required_nodes") && !pinned_by_berth))
        return berth_fail(err, "Berth chooses the nodes; use --constraint instead of --nodelist or --exclude");
    if (*member_text(record, "tres_per_socket")) return berth_fail(err, "use --gpus-per-node, not --gpus-per-socket");
    return 0;
}

berth_submission *shape_read(const executor *self, const json_t *record, const berth_amounts *largest,
                             berth_arena *arena, berth_error *err) {
    const char *account = self->config.queue_from_partition ? "" : member_text(record, "account");
    const char *partitions = member_text(record, "partition"), *name = member_text(record, "name");
    berth_job_spec *spec = berth_alloc(arena, sizeof *spec);
    *spec = (berth_job_spec){.namespace_ = "default",
                             .queue = *account ? account
                                               : berth_format(arena, "%.*s", (int)strcspn(partitions, ","), partitions),
                             .time_limit = berth_multiply(member_number(record, "time_limit"), 60000),
                             .non_preemptible = !json_is_true(json_object_get(record, "batch_flag")),
                             .apart = true};
    berth_pod_set *pods = BERTH_ADD(arena, spec->pod_sets);
    pods->name = "main";
    if (check_supported(record, err) < 0 || read_constraint(record, pods, arena, err) < 0) return NULL;
    read_size(self, record, largest, berth_find_queue(berth_replica(self->plugin), spec->queue), pods, arena);

    g_autofree char *cut = g_utf8_make_valid(name, (gssize)MIN(strlen(name), (size_t)LONGEST_NAME));
    berth_submission *job = berth_alloc(arena, sizeof *job);
    *job = (berth_submission){.name = *cut ? berth_format(arena, "%s", cut) : NULL,
                              .spec = spec,
                              .queued = berth_multiply(member_number(record, "submit_time"), 1000)};
    return job;
}

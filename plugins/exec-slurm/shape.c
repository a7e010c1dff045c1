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

/* The most that any node in the partitions has of each resource. */
static node_amounts largest_node(const executor *self, const berth_strings *partitions) {
    const node_listing *nodes = &self->nodes->listing;
    node_amounts largest = {0};
    for (uint32_t i = 0; i < nodes->all.count; i++) {
        if (!node_in_any(nodes->all.items[i], partitions)) continue;
        largest.cpu = MAX(largest.cpu, nodes->all.items[i]->total.cpu);
        largest.gpu = MAX(largest.gpu, nodes->all.items[i]->total.gpu);
    }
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

/* 22.05 loses the count of a job that names a partition which its owner may not use. */
static int64_t fewest_nodes(const json_t *record) {
    const int64_t count = requested(record, "node=");
    return count > 0 && count < INT32_MAX ? count : MAX(1, member_number(record, "max_nodes"));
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

/* Of each pod, in CPUs, GPUs and MiB. */
typedef struct {
    int64_t cpus, devices, megabytes;
} pod_size;

static int64_t memory_for(const json_t *record, const pod_size *size, berth_arena *arena) {
    int64_t memory = size->devices * read_gpus(record, "memory_per_tres", arena).count;
    if (!memory) memory = member_number(record, "memory_per_node");
    if (!memory) memory = berth_multiply(member_number(record, "memory_per_cpu"), size->cpus);
    return memory ? memory : share(requested(record, "mem="), fewest_nodes(record));
}

static pod_size read_size(const json_t *record, node_amounts largest, int64_t named, berth_pod_set *pods,
                          berth_arena *arena) {
    const gpus on_node = read_gpus(record, "tres_per_node", arena), in_job = read_gpus(record, "tres_per_job", arena),
               of_task = read_gpus(record, "tres_per_task", arena);
    const int64_t most_cpus = largest.cpu / berth_resource_scale("cpu"), most_gpus = largest.gpu / BERTH_DEVICE;
    const int64_t fewest = fewest_nodes(record), most = member_number(record, "max_nodes");
    const int64_t tasks = MAX(1, member_number(record, "tasks")), task_cpus = share(requested(record, "cpu="), tasks);
    /* Where no `max_nodes` was given, later releases fill in what the CPUs need, without regard to GPUs. */
    int64_t nodes = MIN(share(tasks, most_cpus / MAX(1, task_cpus)), most ? most : INT64_MAX);
    nodes = MAX(MAX(nodes, MAX(fewest, named)), share(in_job.count, most_gpus));
    pods->count = MAX(nodes, share(tasks, of_task.count ? most_gpus / of_task.count : 0));

    const int64_t node_tasks = MAX(share(tasks, pods->count), member_number(record, "tasks_per_node"));
    pod_size size = {.devices = MAX(MAX(on_node.count, share(in_job.count, pods->count)), of_task.count * node_tasks),
                     .cpus = member_number(record, "tasks_per_node") ? share(requested(record, "cpu="), pods->count)
                                                                     : node_tasks * task_cpus};
    size.cpus = MAX(size.cpus, member_number(record, "minimum_cpus_per_node"));
    size.cpus = MAX(size.cpus, size.devices * read_gpus(record, "cpus_per_tres", arena).count);
    size.megabytes = memory_for(record, &size, arena);
    select_label(pods, "gpu-type", on_node.type ? on_node.type : in_job.type ? in_job.type : of_task.type, arena);
    return size;
}

static int64_t count_members(const executor *self, const char *partition) {
    return row_number(partition_find(self, partition), "TotalNodes").value;
}

/* Those of the named ones that would run it. Its pods must all be in one, so a job of several gets only the largest. */
static int choose_partitions(const executor *self, const berth_strings *named, const partition_use *use,
                             berth_strings *allowed, berth_arena *arena, berth_error *err) {
    berth_fail(err, "it names no partition");
    for (uint32_t i = 0; i < named->count; i++) {
        const char *name = named->items[i];
        const berth_labels *partition = partition_find(self, name);
        const char *objection = partition ? partition_objection(partition, use, arena) : NULL;
        if (!partition)
            berth_fail(err, "Slurm does not list its partition %s", name);
        else if (objection)
            berth_fail(err, "the %s of partition %s does not allow it", objection, name);
        else if (use->nodes == 1 || !allowed->count)
            BERTH_PUSH(arena, *allowed, name);
        else if (count_members(self, name) > count_members(self, allowed->items[0]))
            allowed->items[0] = name;
    }
    return allowed->count ? 0 : -1;
}

static bool is_exclusive(const executor *self, const json_t *record, const berth_strings *partitions) {
    for (uint32_t i = 0; i < partitions->count; i++)
        if (g_str_equal(row_text(partition_find(self, partitions->items[i]), "OverSubscribe"), "EXCLUSIVE"))
            return true;
    return member_has(record, "shared", "none");
}

/* Whether the node backs a flavor of the queue's, and would take such pods if it were ready. */
static bool is_candidate(const executor *self, const berth_queue *queue, const berth_pod_set *pods, const char *name) {
    const berth_state *state = berth_replica(self->plugin);
    const berth_node *node = berth_find_node(state, name);
    if (!node || !berth_node_is_selected(node, pods)) return false;
    const berth_queue_spec *spec = queue ? berth_queue_config(queue) : NULL;
    for (uint32_t i = 0; spec && i < spec->groups.count; i++) {
        for (uint32_t k = 0; k < spec->groups.items[i]->flavors.count; k++) {
            const berth_nodes *backers = berth_flavor_nodes(state, spec->groups.items[i]->flavors.items[k]->flavor);
            for (uint32_t n = 0; n < backers->count; n++)
                if (backers->items[n] == node) return true;
        }
    }
    return !spec || !spec->groups.count;
}

static int compare_sizes(const void *left, const void *right) {
    const slurm_node *a = *(slurm_node *const *)left, *b = *(slurm_node *const *)right;
    const berth_amount difference =
        a->total.gpu != b->total.gpu ? a->total.gpu - b->total.gpu : a->total.cpu - b->total.cpu;
    return (difference > 0) - (difference < 0);
}

/* An exclusive job gets all the CPUs and GPUs of its nodes, and is charged for them. So it is kept to one size of
 * node: the smallest of which there are enough, or that of the nodes that it names. */
static int take_whole_nodes(const executor *self, const berth_queue *queue, const berth_strings *named,
                            berth_pod_set *pods, pod_size *size, berth_arena *arena, berth_error *err) {
    const node_listing *listing = &self->nodes->listing;
    const berth_amount cpu = berth_resource_scale("cpu");
    g_autoptr(GPtrArray) fit = g_ptr_array_new();
    for (uint32_t i = 0; i < listing->all.count; i++) {
        slurm_node *node = listing->all.items[i];
        if (node->total.cpu / cpu >= size->cpus && node->total.gpu / BERTH_DEVICE >= size->devices &&
            node->total.memory >> 20 >= size->megabytes && is_candidate(self, queue, pods, node->name))
            g_ptr_array_add(fit, node);
    }
    g_ptr_array_sort(fit, compare_sizes);
    for (guint first = 0, next = 0; first < fit->len; first = next) {
        berth_strings alike = {0};
        int64_t of_named = 0;
        for (; next < fit->len && !compare_sizes(&fit->pdata[first], &fit->pdata[next]); next++) {
            BERTH_PUSH(arena, alike, ((const slurm_node *)fit->pdata[next])->name);
            of_named += list_has(named, alike.items[alike.count - 1]);
        }
        if (alike.count < pods->count || of_named < MIN(named->count, pods->count)) continue;
        size->cpus = ((const slurm_node *)fit->pdata[first])->total.cpu / cpu;
        size->devices = ((const slurm_node *)fit->pdata[first])->total.gpu / BERTH_DEVICE;
        eligible_by_name(pods, BERTH_LABEL_OPERATOR_IN, alike, arena);
        return 0;
    }
    return berth_fail(err, "it is exclusive, and its queue has too few nodes of one size that suit it");
}

static int check_supported(const json_t *record, berth_error *err) {
    if (member_number(record, "het_job_id")) return berth_fail(err, "it is heterogeneous; submit its parts separately");
    if (*member_text(record, "tres_per_socket")) return berth_fail(err, "use --gpus-per-node, not --gpus-per-socket");
    return 0;
}

static int read_pods(const executor *self, const json_t *record, berth_job_spec *spec, berth_arena *arena,
                     berth_error *err) {
    const berth_queue *queue = berth_find_queue(berth_replica(self->plugin), spec->queue);
    const berth_strings partitions = list_split(member_text(record, "partition"), arena),
                        named = hostlist_expand(member_text(record, "required_nodes"), arena);
    berth_pod_set *pods = BERTH_ADD(arena, spec->pod_sets);
    pods->name = "main";
    if (check_supported(record, err) < 0 || read_constraint(record, pods, arena, err) < 0) return -1;
    pod_size size = read_size(record, largest_node(self, &partitions), named.count, pods, arena);
    const partition_use use = {.uid = member_number(record, "user_id"),
                               .account = *member_text(record, "account") ? member_text(record, "account") : NULL,
                               .qos = *member_text(record, "qos") ? member_text(record, "qos") : NULL,
                               .time_limit = spec->time_limit,
                               .nodes = pods->count,
                               .cpus = size.cpus,
                               .megabytes = size.megabytes};
    berth_strings allowed = {0};
    if (choose_partitions(self, &partitions, &use, &allowed, arena, err) < 0) return -1;
    eligible_by_partition(self, pods, &allowed, berth_multiply(size.megabytes, MEBIBYTE), arena);
    eligible_by_name(pods, BERTH_LABEL_OPERATOR_NOT_IN, hostlist_expand(member_text(record, "excluded_nodes"), arena),
                     arena);
    if (is_exclusive(self, record, &allowed) && take_whole_nodes(self, queue, &named, pods, &size, arena, err) < 0)
        return -1;
    eligible_by_reservation(self, record, pods, arena);
    request(pods, size.devices ? queue : NULL, "cpu", berth_multiply(size.cpus, berth_resource_scale("cpu")), arena);
    request(pods, queue, "memory", berth_multiply(memory_for(record, &size, arena), MEBIBYTE), arena);
    request(pods, NULL, self->config.gpu, berth_multiply(size.devices, BERTH_DEVICE), arena);
    eligible_by_nodelist(spec, named, arena);
    return 0;
}

/* Each word KEY=VALUE becomes a label, as far as it can be one, and the whole text an annotation. The gate's marks at
 * the end of a comment are no part of either. */
static void read_tags(const json_t *record, const char *field, berth_submission *job, berth_arena *arena) {
    enum { MOST_LABELS = 32, LONGEST_TEXT = 4096 };
    const char *text = member_text(record, field), *marks = strstr(text, "[berth-");
    const size_t length = marks ? (size_t)(marks - text) : strlen(text);
    g_autofree char *own = g_strstrip(g_utf8_make_valid(text, (gssize)MIN(length, (size_t)LONGEST_TEXT / 3)));
    if (!*own) return;
    BERTH_PUSH(arena, job->annotations,
               (berth_label){berth_format(arena, "slurm/%s", field), berth_format(arena, "%s", own)});
    g_auto(GStrv) words = g_strsplit_set(own, " ,", 0);
    for (char **word = words; *word && job->labels.count < MOST_LABELS; word++) {
        const size_t end = strspn(*word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_./");
        const char *name = berth_format(arena, "%.*s", (int)end, *word);
        if (end && (*word)[end] == '=' && strlen(*word) <= LONGEST_NAME && !berth_label_of(&job->labels, name))
            BERTH_PUSH(arena, job->labels, (berth_label){name, berth_format(arena, "%s", *word + end + 1)});
    }
}

berth_submission *shape_read(const executor *self, const json_t *record, berth_arena *arena, berth_error *err) {
    const char *account = self->config.queue_from_partition ? "" : member_text(record, "account");
    const char *partitions = member_text(record, "partition"), *name = member_text(record, "name");
    berth_job_spec *spec = berth_alloc(arena, sizeof *spec);
    *spec = (berth_job_spec){.namespace_ = "default",
                             .queue = *account ? account
                                               : berth_format(arena, "%.*s", (int)strcspn(partitions, ","), partitions),
                             .time_limit = berth_multiply(member_number(record, "time_limit"), 60000),
                             .non_preemptible = !json_is_true(json_object_get(record, "batch_flag")),
                             .apart = true};
    if (read_pods(self, record, spec, arena, err) < 0) return NULL;

    g_autofree char *cut = g_utf8_make_valid(name, (gssize)MIN(strlen(name), (size_t)LONGEST_NAME));
    berth_submission *job = berth_alloc(arena, sizeof *job);
    *job = (berth_submission){.name = *cut ? berth_format(arena, "%s", cut) : NULL,
                              .spec = spec,
                              .queued = berth_multiply(member_number(record, "submit_time"), 1000)};
    read_tags(record, "extra", job, arena);
    read_tags(record, "comment", job, arena);
    return job;
}

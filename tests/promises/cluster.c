/* Random clusters and jobs. Every job can run once the others have ended, so a run must end them all. */
#include "formats/config/config.h"
#include "tests/promises/world.h"

#include <inttypes.h>
#include <stdio.h>

void cluster_invent(world *self) {
    for (int i = 0; i < QUEUES; i++) {
        team *each = &self->teams[i];
        each->tree = roll(self, 4) == 0;
        each->nested = roll(self, 2);
        each->flavors = 1 + roll(self, FLAVORS);
        each->quota[CPUS] = (berth_amount)UNIT * (4 + roll(self, 12));
        each->quota[GPUS] = (berth_amount)UNIT * (2 + roll(self, 6));
        each->borrowing = PICK(self, int, NO_LIMIT, NO_LIMIT, 0, 3 * UNIT);
        each->lending = PICK(self, int, NO_LIMIT, NO_LIMIT, 0, 2 * UNIT);
    }
    for (int i = 0; i < NODES; i++) {
        self->machines[i].name = berth_format(self->arena, "n%d", i);
        self->machines[i].capacity[CPUS] = (berth_amount)UNIT * PICK(self, int, 4, 8, 16);
        self->machines[i].capacity[GPUS] = (berth_amount)UNIT * PICK(self, int, 2, 4, MOST_DEVICES);
    }
    if (self->has_cloud) cloud_invent(self);
}

machine *cluster_machine(world *self, const char *name) {
    for (int i = 0; i < NODES + POOL_NODES; i++)
        if (!g_strcmp0(self->machines[i].name, name)) return &self->machines[i];
    broken(self, 1, "there is no node %s", name);
}

void cluster_write_file(const world *self, const char *name, const char *text) {
    g_autofree char *path = g_build_filename(self->folder, name, NULL);
    (void)remove(path); /* A new file is written without waiting for the disk. */
    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                                  0600, NULL))
        broken(self, 0, "cannot write %s", path);
}

static void write_amounts(GString *text, const char *key, berth_amount cpus, berth_amount gpus) {
    if (cpus != NO_LIMIT)
        g_string_append_printf(text, "%s = \"cpu=%" PRId64 "," GPU "=%" PRId64 "\"; ", key, cpus / UNIT, gpus / UNIT);
}

static void write_choice(GString *text, const char *key, const char *value) {
    g_string_append_printf(text, "%s = \"%s\"; ", key, value);
}

static void write_queue(world *self, GString *text, int index) {
    const team *each = &self->teams[index];
    g_string_append_printf(text, "%s{ name = \"q%d\"; parent = \"%s%d\"; weight = %d; flavors = (", index ? ",\n" : "",
                           index, each->nested ? "branch" : "root", each->tree, 1 + roll(self, 3));
    for (int flavor = 0; flavor < each->flavors; flavor++) {
        g_string_append_printf(text, "%s{ name = \"f%d\"; ", flavor ? ", " : "", flavor);
        write_amounts(text, "quota", each->quota[CPUS], each->quota[GPUS]);
        write_amounts(text, "borrowing_limit", each->borrowing, each->borrowing);
        write_amounts(text, "lending_limit", each->lending, each->lending);
        g_string_append(text, "}");
    }
    g_string_append(text, "); ");
    write_choice(text, "strategy", PICK(self, const char *, "Backfill", "Backfill", "BestEffortFIFO", "StrictFIFO"));
    write_choice(text, "preempt", PICK(self, const char *, "Never", "LowerPriority", "LowerOrNewerEqualPriority"));
    write_choice(text, "reclaim", PICK(self, const char *, "Any", "LowerPriority", "Never"));
    write_choice(text, "min_runtime", PICK(self, const char *, "0", "0", "1m"));
    g_string_append_printf(text, "%s}", people_limits(self, false));
}

static void write_cluster(world *self, GString *text) {
    if (self->has_executor) write_choice(text, "executor", "simulated");
    write_choice(text, "order", PICK(self, const char *, "priority", "fair-sharing", "guarantee", "history"));
    g_string_append_printf(
        text,
        "\nround_timeout = \"1h\"; plugin_timeout = \"1h\"; max_failed_starts = 3; max_node_failures = 0;\n"
        "flavors = ({ name = \"f0\"; }, { name = \"f1\"; });\n"
        "cohorts = ({ name = \"root0\"; %s}, { name = \"branch0\"; parent = \"root0\"; },\n"
        "{ name = \"root1\"; %s}, { name = \"branch1\"; parent = \"root1\"; });\nnodes = (",
        people_limits(self, true), people_limits(self, true));
    for (int i = 0; i < NODES; i++) {
        g_string_append_printf(text, "%s{ name = \"n%d\"; flavor = \"f0\"; ", i ? ",\n" : "", i);
        write_amounts(text, "capacity", self->machines[i].capacity[CPUS], self->machines[i].capacity[GPUS]);
        g_string_append(text, "}");
    }
    g_string_append(text, ");\nqueues = (");
    for (int i = 0; i < QUEUES; i++) write_queue(self, text, i);
    g_string_append(text, ");\n");
}

input *cluster_input(world *self) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *path = g_build_filename(self->folder, "berth.cfg", NULL);
    write_cluster(self, text);
    if (self->has_cloud) cloud_write(self, text);
    cluster_write_file(self, "berth.cfg", text->str);
    input *in = input_new();
    berth_error err;
    if (input_read_config(in, path, &err) || input_finish(in, &err)) broken(self, 0, "%s", err.message);
    in->settings.executor = self->has_executor ? "simulated" : NULL;
    if (self->replaces_plugins) in->settings.snapshot_events = 10;
    return in;
}

static int64_t most_pods(const world *self, const team *owner, berth_amount cpus, berth_amount gpus) {
    int64_t places = 0;
    for (int i = 0; i < NODES; i++)
        places += MIN(self->machines[i].capacity[CPUS] / cpus, self->machines[i].capacity[GPUS] / MAX(gpus, 1));
    return MIN(places, MIN(owner->quota[CPUS] / cpus, owner->quota[GPUS] / MAX(gpus, 1)));
}

void cluster_submit(world *self) {
    ledger *books = self->host.ledger;
    berth_arena *arena = books->scratch;
    int owner = roll(self, QUEUES);
    berth_amount cpus = PICK(self, int, 500, 1000, 2000, 4000);
    berth_amount gpus = PICK(self, int, 0, 250, 500, 1000, 1000, 2000);
    int64_t count = PICK(self, int, 1, 1, 2, 3, 6);
    berth_job_spec spec = {.namespace_ = "default", .queue = berth_format(arena, "q%d", owner)};
    berth_pod_set *pods = BERTH_ADD(arena, spec.pod_sets);
    *pods = (berth_pod_set){.name = "main", .count = MIN(count, most_pods(self, &self->teams[owner], cpus, gpus))};
    BERTH_PUSH(arena, pods->requests, (berth_named_amount){"cpu", cpus});
    if (gpus) BERTH_PUSH(arena, pods->requests, (berth_named_amount){GPU, gpus});
    spec.duration = PICK(self, int, 5000, 60000, 900000);
    spec.time_limit = PICK(self, int, 0, 120000, 1800000);
    if (self->has_cloud) spec.checkpoints = roll(self, 2);
    if (self->has_cloud) spec.block_wait = PICK(self, int, 0, 0, 600000);
    berth_submission job = {.name = "job", .spec = &spec, .priority.set = true}, *each = &job;
    job.priority.value = roll(self, 3);
    job.copies = 1 + roll(self, 3);
    const char *user = people_adorn(self, &job);
    berth_error err;
    if (ledger_submit(books, &(berth_request_job_submit){.submissions = {&each, 1, 0}}, &(submitter){.user = user},
                      &(berth_reply_submitted){0}, &err))
        broken(self, 0, "a sound job was refused: %s", err.message);
}

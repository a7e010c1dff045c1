/* berth plan: says what the scheduler would do with some files. The JSON is an interface that other tools rely on. */
#include "base/clock.h"
#include "base/table.h"
#include "base/terminal.h"
#include "cli/common/common.h"
#include "formats/tree/tree.h"
#include "host/serve/serve.h"

#include <inttypes.h>

static void add_places(json_t *pod_set, const berth_place_list *places) {
    json_t *nodes = json_array(), *devices = json_array();
    for (uint32_t i = 0; i < places->count; i++) {
        const berth_place *place = places->items[i];
        json_t *own = json_array();
        for (uint32_t k = 0; k < place->devices.count; k++)
            json_array_append_new(own, json_integer(place->devices.items[k]));
        json_array_append_new(nodes, json_string(place->node));
        json_array_append_new(devices, own);
    }
    json_object_set_new(pod_set, "nodes", nodes);
    json_object_set_new(pod_set, "devices", devices);
}

static json_t *pod_sets_json(const plan_admission *admission) {
    json_t *pod_sets = json_array();
    for (uint32_t i = 0; i < admission->pod_sets.count; i++) {
        const berth_assignment *given = admission->pod_sets.items[i];
        json_t *flavors = json_object();
        for (uint32_t k = 0; k < given->flavors.count; k++)
            json_object_set_new(flavors, given->flavors.items[k].name, json_string(given->flavors.items[k].value));
        json_t *pod_set = json_pack("{ss sI so}", "name", admission->spec->pod_sets.items[i]->name, "count",
                                    (json_int_t)given->count, "flavors", flavors);
        add_places(pod_set, &given->places);
        json_array_append_new(pod_sets, pod_set);
    }
    return pod_sets;
}

static json_t *reasons_json(const char *reason) {
    json_t *reasons = json_array();
    g_auto(GStrv) parts = g_strsplit(reason ? reason : "", "; ", 0);
    for (char **part = parts; *part; part++) json_array_append_new(reasons, json_string(*part));
    return reasons;
}

static void print_json(const plan *result) {
    json_t *admitted = json_array(), *preempted = json_array(), *pending = json_array(), *queues = json_array();
    for (uint32_t i = 0; i < result->admitted.count; i++) {
        const plan_admission *each = &result->admitted.items[i];
        json_array_append_new(
            admitted, json_pack("{ss ss so}", "job", each->job, "queue", each->queue, "podSets", pod_sets_json(each)));
    }
    for (uint32_t i = 0; i < result->preempted.count; i++) {
        const plan_eviction *each = &result->preempted.items[i];
        json_array_append_new(preempted,
                              json_pack("{ss ss? ss}", "job", each->job, "by", each->by, "reason", each->reason));
    }
    for (uint32_t i = 0; i < result->pending.count; i++) {
        const plan_wait *each = &result->pending.items[i];
        json_array_append_new(pending, json_pack("{ss so}", "job", each->job, "reasons", reasons_json(each->reason)));
    }
    for (uint32_t i = 0; i < result->queues.count; i++) {
        const berth_queue_view *each = result->queues.items[i];
        json_array_append_new(queues, json_pack("{ss sb so}", "name", each->name, "cohort", each->cohort, "share",
                                                codec_json_number(each->share)));
    }
    output_line(
        json_pack("{so so so so}", "admitted", admitted, "preempted", preempted, "pending", pending, "queues", queues));
}

static void add_admission(table *rows, const plan_admission *admission) {
    g_autoptr(GString) detail = g_string_new(NULL);
    g_string_printf(detail, "to %s", admission->queue);
    for (uint32_t i = 0; i < admission->pod_sets.count; i++) {
        const berth_assignment *given = admission->pod_sets.items[i];
        g_string_append_printf(detail, "%s %" PRId64 " x %s", i ? ";" : ":", given->count,
                               admission->spec->pod_sets.items[i]->name);
        for (uint32_t k = 0; k < given->flavors.count; k++)
            g_string_append_printf(detail, ", %s from %s", given->flavors.items[k].name, given->flavors.items[k].value);
        g_autofree char *nodes = phrase_nodes(&(berth_assignment_list){&admission->pod_sets.items[i], 1, 0});
        if (*nodes) g_string_append_printf(detail, ", on %s", nodes);
    }
    table_text(rows, admission->job);
    table_text(rows, "admitted");
    table_text(rows, detail->str);
}

static void print_table(const plan *result) {
    g_autoptr(table) rows = table_new("JOB DECISION DETAIL");
    for (uint32_t i = 0; i < result->admitted.count; i++) add_admission(rows, &result->admitted.items[i]);
    for (uint32_t i = 0; i < result->preempted.count; i++) {
        const plan_eviction *each = &result->preempted.items[i];
        table_text(rows, each->job);
        table_text(rows, "preempted");
        table_format(rows, "%s%s%s", each->reason, each->by ? ", for " : "", each->by ? each->by : "");
    }
    for (uint32_t i = 0; i < result->pending.count; i++) {
        table_text(rows, result->pending.items[i].job);
        table_text(rows, "pending");
        table_text(rows, result->pending.items[i].reason);
    }
    table_print(rows);
}

static int run(cli *self) {
    const char *rounds_text = NULL, *now_text = NULL;
    gboolean isolate = false;
    const GOptionEntry options[] = {
        OPTION_TEXT("rounds", 0, &rounds_text, "N", "Stop after N rounds (default: when nothing changes)"),
        OPTION_TEXT("now", 0, &now_text, "TIME", "The time, such as 2026-01-01T00:00:00Z (default: the present)"),
        OPTION_FLAG("isolate", 0, &isolate, "Run each plugin in a child process"),
        {0}};
    int64_t rounds = 0;
    berth_time now = clock_wall();
    if (cli_parse(self, options) || cli_integer(self, "--rounds", rounds_text, 1, &rounds)) return -1;
    if (now_text && berth_time_parse(now_text, &now, self->err))
        return cli_usage(self, "--now: %s", self->err->message);
    if (!self->config && !self->files) return cli_usage(self, "-f FILE or -c FILE is needed");
    if (cli_read_files(self, self->config, self->files)) return -1;

    const host_options host = {.input = self->input, .isolate = isolate, .ignore_image = true};
    plan result = {0};
    const int status = replay_plan(&host, now, rounds, &result, self->err);
    terminal_warn(&self->input->warnings);
    if (status == 0) (self->json ? print_json : print_table)(&result);
    return status;
}

const command command_plan = {
    .name = "plan",
    .summary = "Say what would be admitted and evicted, without a host",
    .details = "Runs the real scheduler on the queues and jobs in the files. Nothing is started or stored.",
    .examples = "berth plan -f queues.yaml -f jobs.yaml\n"
                "berth plan -f cluster.json --rounds 1 --now 2026-01-01T00:00:00Z -o json",
    .has_json = true,
    .offline = true,
    .configured = true,
    .run = run,
};

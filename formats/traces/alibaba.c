/* Reads the pod list and the node list of Alibaba's 2023 GPU trace. */
#include "formats/traces/reader.h"

enum { MEBIBYTE = 1 << 20, WHOLE_GPU = 1000, MAX_GPUS = 1024 };

static int64_t amount(trace_table *rows, const char *column, int64_t most) {
    return trace_cell_integer(rows, column, 0, most, TRACE_NEEDED);
}

static void allow_models(berth_arena *arena, berth_pod_set *pods, const char *models) {
    berth_selector *selector = BERTH_ADD(arena, pods->affinity);
    berth_requirement *model = BERTH_ADD(arena, selector->requirements);
    *model = (berth_requirement){.key = TRACE_MODEL_LABEL, .operator_ = BERTH_LABEL_OPERATOR_IN};
    g_auto(GStrv) names = g_strsplit(models, "|", 0);
    for (char **name = names; *name; name++) BERTH_PUSH(arena, model->values, berth_format(arena, "%s", *name));
}

/* A pod that was never scheduled was wanted from its creation to its deletion, so it runs for that long. */
void trace_read_alibaba(trace_table *rows) {
    trace_reader *self = rows->from;
    trace_table_need(rows, WORDS("cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "creation_time", "deletion_time"));
    while (trace_table_next(rows)) {
        const berth_time created = trace_cell_span(rows, "creation_time", TRACE_NEEDED);
        const berth_time started = trace_cell_span(rows, "scheduled_time", created);
        const berth_time deleted = trace_cell_span(rows, "deletion_time", BERTH_NEVER);
        if (deleted == BERTH_NEVER) {
            trace_leave_out(self, "had not ended");
            continue;
        }
        if (deleted < started) trace_cell_refuse(rows, "deletion_time", "no earlier than the pod's start");
        berth_submission *job = trace_add(self, created, deleted - started, trace_cell(rows, "name"), NULL, NULL);
        trace_ask(self, job, "cpu", amount(rows, "cpu_milli", INT32_MAX));
        trace_ask(self, job, "memory", amount(rows, "memory_mib", INT32_MAX) * MEBIBYTE);
        trace_ask(self, job, TRACE_GPU, amount(rows, "num_gpu", MAX_GPUS) * amount(rows, "gpu_milli", WHOLE_GPU));
        const char *models = trace_cell(rows, "gpu_spec");
        if (models) allow_models(self->base.arena, trace_pods(job), models);
    }
}

static void read_node(trace_table *rows, const char *gpu, berth_node_spec *machine) {
    reader *r = &rows->from->base;
    const datum name = {
        .kind = DATUM_SCALAR, .line = rows->from->place.line, .key = "sn", .text = trace_cell(rows, "sn")};
    if (!name.text) trace_cell_refuse(rows, "sn", "the node's name");
    *machine = (berth_node_spec){.name = datum_name(r, name.text ? &name : NULL, ""), .source = datum_source(r, &name)};
    const int64_t cpu = amount(rows, "cpu_milli", INT32_MAX), memory = amount(rows, "memory_mib", INT32_MAX);
    const int64_t gpus = amount(rows, "gpu", MAX_GPUS);
    BERTH_PUSH(r->arena, machine->capacity, (berth_named_amount){"cpu", cpu});
    BERTH_PUSH(r->arena, machine->capacity, (berth_named_amount){"memory", memory * MEBIBYTE});
    if (gpus) BERTH_PUSH(r->arena, machine->capacity, (berth_named_amount){gpu, gpus * WHOLE_GPU});
    const char *model = trace_cell(rows, "model");
    if (model)
        BERTH_PUSH(r->arena, machine->labels, (berth_label){TRACE_MODEL_LABEL, berth_format(r->arena, "%s", model)});
}

int trace_read_nodes(input *in, const char *path, berth_error *err) {
    g_autofree char *text = trace_text(path, err);
    if (!text) return -1;
    trace_reader self = trace_begin(in, path, err);
    trace_table rows = trace_table_open(&self, text);
    trace_table_need(&rows, WORDS("sn", "cpu_milli", "memory_mib", "gpu"));
    const char *gpu = trace_gpu_name(&in->config);
    berth_node_spec_list *all = &in->config.nodes;
    const uint32_t before = all->count;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < all->count; i++) g_hash_table_add(names, (char *)all->items[i]->name);
    while (trace_table_next(&rows)) {
        berth_node_spec *machine = BERTH_ADD(in->arena, *all);
        read_node(&rows, gpu, machine);
        if (!g_hash_table_add(names, (char *)machine->name))
            trace_fail(&self, "node \"%s\" is defined twice", machine->name);
        if (all->count > INPUT_MAX_NODES) trace_fail(&self, "more than %d nodes in all", INPUT_MAX_NODES);
    }
    if (all->count == before) trace_fail(&self, "the file lists no node");
    return self.base.failed ? -1 : 0;
}

/* Puts a recording to a configuration: tenants become queues, and resources get the names that it has for them. */
#include "formats/traces/reader.h"
#include "model/core/core.h"

#include <math.h>

typedef struct {
    input *in;
    const trace_fitting *how;
    bool foreign, merged;
    bool invented; /* the only queue is not the user's */
    const char *gpu;
    GHashTable *covered; /* the resources that queues have quota for */
    berth_strings ignored;
    bool covers_all;    /* as an elastic queue does */
    GHashTable *queues; /* the names of queues, and NAMESPACE/NAME of local queues */
} fitter;

static bool listed(const berth_strings *names, const char *name) {
    for (uint32_t i = 0; i < names->count; i++)
        if (g_str_equal(names->items[i], name)) return true;
    return false;
}

const char *trace_gpu_name(const berth_config *config) {
    for (uint32_t i = 0; i < config->queues.count; i++) {
        const berth_resource_group_list *groups = &config->queues.items[i]->groups;
        for (uint32_t g = 0; g < groups->count; g++)
            for (uint32_t k = 0; k < groups->items[g]->resources.count; k++)
                if (berth_resource_is_gpu(groups->items[g]->resources.items[k]))
                    return groups->items[g]->resources.items[k];
    }
    for (uint32_t i = 0; i < config->nodes.count; i++) {
        const berth_amounts *capacity = &config->nodes.items[i]->capacity;
        for (uint32_t k = 0; k < capacity->count; k++)
            if (berth_resource_is_gpu(capacity->items[k].name)) return capacity->items[k].name;
    }
    return TRACE_GPU;
}

/* Queues that have shares of pools name no resource, and nor does any node. */
static const char *gpu_name(const input *in) {
    const char *name = trace_gpu_name(&in->config);
    const berth_simulated_type_list *types = &in->simulation.cloud.types;
    for (uint32_t i = 0; g_str_equal(name, TRACE_GPU) && i < types->count; i++)
        for (uint32_t k = 0; k < types->items[i]->capacity.count; k++)
            if (berth_resource_is_gpu(types->items[i]->capacity.items[k].name))
                name = types->items[i]->capacity.items[k].name;
    return name;
}

berth_time trace_scale_span(berth_time span, double factor) {
    return (berth_time)fmin(ceil((double)span * factor), (double)TRACE_MAX_SPAN);
}

static int add_default_queue(input *in, berth_error *err) {
    berth_config *config = &in->config;
    if (!config->nodes.count || config->flavors.count)
        return berth_fail(err, "no queue is defined; give queues with -c or -f, or nodes alone with --nodes");
    BERTH_ADD(in->arena, config->flavors)->name = "default";
    berth_queue_spec *queue = BERTH_ADD(in->arena, config->queues);
    *queue = (berth_queue_spec){.name = "default", .weight = 1};
    berth_resource_group *group = BERTH_ADD(in->arena, queue->groups);
    berth_flavor_quota *quota = BERTH_ADD(in->arena, group->flavors);
    quota->flavor = "default";
    for (uint32_t i = 0; i < config->nodes.count; i++)
        for (uint32_t k = 0; k < config->nodes.items[i]->capacity.count; k++) {
            const berth_named_amount *each = &config->nodes.items[i]->capacity.items[k];
            if (!listed(&group->resources, each->name)) {
                if (group->resources.count == QUANTITY_MAX_RESOURCES)
                    return berth_fail(err, "the nodes have more than %d resources, so they need queues of your own",
                                      QUANTITY_MAX_RESOURCES);
                BERTH_PUSH(in->arena, group->resources, each->name);
                BERTH_PUSH(in->arena, quota->nominal, (berth_named_amount){each->name, 0});
            }
            berth_amount *sum = (berth_amount *)berth_amount_of(&quota->nominal, each->name);
            *sum = berth_add(*sum, each->value);
        }
    return 0;
}

static void survey(fitter *self) {
    const berth_config *config = &self->in->config;
    for (uint32_t i = 0; i < config->queues.count; i++) {
        const berth_queue_spec *queue = config->queues.items[i];
        g_hash_table_add(self->queues, g_strdup(queue->name));
        self->covers_all |= queue->elastic;
        self->covers_all |= shares_cover_flavor(queue);
        for (uint32_t g = 0; g < queue->groups.count; g++)
            for (uint32_t k = 0; k < queue->groups.items[g]->resources.count; k++)
                g_hash_table_add(self->covered, (char *)queue->groups.items[g]->resources.items[k]);
    }
    for (uint32_t i = 0; i < config->local_queues.count; i++) {
        const berth_local_queue *local = config->local_queues.items[i];
        g_hash_table_add(self->queues, g_strjoin("/", local->namespace_, local->name, NULL));
    }
}

static bool is_queue(const fitter *self, const char *namespace_, const char *name) {
    if (g_hash_table_contains(self->queues, name)) return true;
    g_autofree char *local = g_strjoin("/", namespace_, name, NULL);
    return g_hash_table_contains(self->queues, local);
}

static const char *queue_names(const input *in) {
    berth_strings names = {0};
    for (uint32_t i = 0; i < in->config.queues.count; i++)
        BERTH_PUSH(in->arena, names, in->config.queues.items[i]->name);
    return name_list(in->arena, &names);
}

static int check_choice(const fitter *self, const char *option, const char *queue, berth_error *err) {
    if (!queue || is_queue(self, "default", queue)) return 0;
    return berth_fail(err, "%s: there is no queue \"%s\" (queues: %s)", option, queue, queue_names(self->in));
}

static const char *queue_of(fitter *self, const char *namespace_, const char *tenant) {
    const berth_queue_spec_list *queues = &self->in->config.queues;
    const char *mapped = tenant ? berth_label_of(&self->how->queues, tenant) : NULL;
    if (mapped || self->how->queue) return mapped ? mapped : self->how->queue;
    if (tenant && is_queue(self, namespace_, tenant)) return tenant;
    if (queues->count == 1 && (!tenant || self->foreign || self->invented)) {
        self->merged |= tenant != NULL;
        return queues->items[0]->name;
    }
    return !tenant && is_queue(self, namespace_, "default") ? "default" : NULL;
}

static int choose_queue(fitter *self, berth_submission *job, berth_error *err) {
    berth_job_spec *spec = job->spec;
    const char *tenant = spec->local_queue ? spec->local_queue : spec->queue;
    spec->local_queue = NULL;
    spec->queue = queue_of(self, spec->namespace_, tenant);
    if (spec->queue) return 0;
    if (!tenant)
        return berth_fail(err, "%s: the job names no queue; choose one with -q (queues: %s)", job->source,
                          queue_names(self->in));
    return berth_fail(err,
                      "%s: there is no queue \"%.100s\" (queues: %s); define it, or give --map %.100s=QUEUE, or -q "
                      "QUEUE for all",
                      job->source, tenant, queue_names(self->in), tenant);
}

/* Other schedulers record CPUs and memory whether or not anyone shares those out. */
static bool ignores(fitter *self, const char *resource) {
    if (!self->foreign || self->covers_all || berth_resource_is_gpu(resource) ||
        g_hash_table_contains(self->covered, resource))
        return false;
    if (!listed(&self->ignored, resource)) BERTH_PUSH(self->in->arena, self->ignored, resource);
    return true;
}

/* A pod keeps its last request, and so waits: without any, it would start at once. */
static void fit_requests(fitter *self, berth_amounts *requests) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < requests->count; i++) {
        berth_named_amount each = requests->items[i];
        if (g_str_equal(each.name, TRACE_GPU) && !g_hash_table_contains(self->covered, TRACE_GPU))
            each.name = self->gpu;
        if (!ignores(self, each.name)) requests->items[kept++] = each;
    }
    if (kept) requests->count = kept;
}

static void warn(const fitter *self) {
    input *in = self->in;
    for (uint32_t i = 0; i < self->ignored.count; i++)
        BERTH_PUSH(in->arena, in->warnings,
                   berth_format(in->arena, "no queue has quota for %s, so it is ignored in jobs that ask for more",
                                self->ignored.items[i]));
    if (self->merged && !self->invented)
        BERTH_PUSH(in->arena, in->warnings,
                   berth_format(in->arena, "all tenants of the trace share the only queue, \"%s\"", queue_names(in)));
}

int trace_fit(input *in, const recording *recorded, const trace_fitting *how, trace *result, berth_error *err) {
    const bool invented = !in->config.queues.count;
    if (invented && add_default_queue(in, err)) return -1;
    g_autoptr(GHashTable) queues = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) covered = g_hash_table_new(g_str_hash, g_str_equal);
    fitter self = {.in = in,
                   .how = how,
                   .invented = invented,
                   .foreign = recorded->foreign,
                   .gpu = gpu_name(in),
                   .covered = covered,
                   .queues = queues};
    survey(&self);
    if (check_choice(&self, "--queue", how->queue, err)) return -1;
    for (uint32_t i = 0; i < how->queues.count; i++)
        if (check_choice(&self, "--map", how->queues.items[i].value, err)) return -1;
    *result = (trace){.start = recorded->load.start};
    for (uint32_t i = 0; i < recorded->load.arrivals.count; i++) {
        arrival each = recorded->load.arrivals.items[i];
        each.job = codec_copy(in->arena, &codec_submission, each.job);
        berth_job_spec *spec = each.job->spec;
        if (choose_queue(&self, each.job, err)) return -1;
        for (uint32_t k = 0; k < spec->pod_sets.count; k++) fit_requests(&self, &spec->pod_sets.items[k]->requests);
        if (how->time_limits >= 0) spec->time_limit = trace_scale_span(spec->duration, how->time_limits);
        BERTH_PUSH(in->arena, result->arrivals, each);
    }
    warn(&self);
    return 0;
}

/* The table of the kinds of object that are jobs, and the JobKind objects by which a site adds rows to it. */
#include "formats/kubernetes/kinds.h"

#include <string.h>

#define PODS(...)                                                                                                      \
    .pods = (const berth_pod_source[]){__VA_ARGS__},                                                                   \
    .pod_count = sizeof((const berth_pod_source[]){__VA_ARGS__}) / sizeof(berth_pod_source)

static const berth_job_kind built_in[] = {
    {.kind = "Job",
     .api_version = "batch/v1",
     .resource = "jobs",
     PODS({.template_ = "spec.template", .parallelism = "spec.parallelism", .completions = "spec.completions"}),
     .suspend = "spec.suspend",
     .succeeded = WORDS("Complete"),
     .failed = WORDS("Failed"),
     .ending = WORDS("SuccessCriteriaMet", "FailureTarget"),
     .suspended = WORDS("Suspended"),
     .deadline = "spec.activeDeadlineSeconds",
     .ttl = "spec.ttlSecondsAfterFinished",
     .managed_by = "spec.managedBy",
     .controller = "kubernetes.io/job-controller"},
    {.kind = "JobSet",
     .api_version = "jobset.x-k8s.io/v1alpha2",
     .resource = "jobsets",
     PODS({.each = "spec.replicatedJobs",
           .name = "name",
           .template_ = "template.spec.template",
           .replicas = "replicas",
           .parallelism = "template.spec.parallelism",
           .completions = "template.spec.completions"}),
     .suspend = "spec.suspend",
     .succeeded = WORDS("Completed"),
     .failed = WORDS("Failed"),
     .suspended = WORDS("Suspended"),
     .ttl = "spec.ttlSecondsAfterFinished",
     .managed_by = "spec.managedBy",
     .controller = "jobset.sigs.k8s.io/jobset-controller"},
    {.kind = "PyTorchJob",
     .api_version = "kubeflow.org/v1",
     .resource = "pytorchjobs",
     PODS({.each = "spec.pytorchReplicaSpecs", .template_ = "template", .replicas = "replicas"}),
     .suspend = "spec.runPolicy.suspend",
     .succeeded = WORDS("Succeeded"),
     .failed = WORDS("Failed"),
     .suspended = WORDS("Suspended"),
     .refused = WORDS("spec.elasticPolicy.metrics"),
     .deadline = "spec.runPolicy.activeDeadlineSeconds",
     .ttl = "spec.runPolicy.ttlSecondsAfterFinished",
     .managed_by = "spec.runPolicy.managedBy",
     .controller = "kubeflow.org/training-operator"},
    /* Its pod templates are in its runtime, so it must give its own size, and it is admitted by a patch of them. */
    {.kind = "TrainJob",
     .api_version = "trainer.kubeflow.org/v1alpha1",
     .resource = "trainjobs",
     PODS({.name = "node",
           .template_ = "trainingRuntimeSpec.template.spec.replicatedJobs.0.template.spec.template",
           .resources = "spec.trainer.resourcesPerNode",
           .replicas = "spec.trainer.numNodes"}),
     .suspend = "spec.suspend",
     .succeeded = WORDS("Complete"),
     .failed = WORDS("Failed"),
     .suspended = WORDS("Suspended"),
     .managed_by = "spec.managedBy",
     .controller = "trainer.kubeflow.org/trainjob-controller",
     .patches = "spec.runtimePatches",
     .patch =
         "{\"manager\": \"berth/admission\", \"trainingRuntimeSpec\": {\"template\": {\"spec\": {"
         "\"replicatedJobs\": [{\"name\": \"node\", \"template\": {\"spec\": {\"template\": {\"spec\": {}}}}}]}}}}"},
    /* Its time to live keeps its cluster, not the object, so it is not held back. */
    {.kind = "RayJob",
     .api_version = "ray.io/v1",
     .resource = "rayjobs",
     PODS({.name = "head", .template_ = "spec.rayClusterSpec.headGroupSpec.template"},
          {.each = "spec.rayClusterSpec.workerGroupSpecs",
           .name = "groupName",
           .template_ = "template",
           .replicas = "replicas",
           .parallelism = "numOfHosts"},
          {.name = "submitter", .template_ = "spec.submitterPodTemplate", .optional = true}),
     .suspend = "spec.suspend",
     .succeeded = WORDS("status.jobDeploymentStatus=Complete"),
     .failed = WORDS("status.jobDeploymentStatus=Failed", "status.jobDeploymentStatus=ValidationFailed"),
     .suspended = WORDS("status.jobDeploymentStatus=Suspended"),
     .refused =
         WORDS("!spec.shutdownAfterJobFinishes", "spec.clusterSelector", "spec.rayClusterSpec.enableInTreeAutoscaling"),
     .message = "status.message",
     .deadline = "spec.activeDeadlineSeconds",
     .managed_by = "spec.managedBy",
     .controller = "ray.io/kuberay-operator"},
};

const berth_job_kind *const manifest_batch_job = built_in;

/* Another project's kind may have the same name, as Volcano's Job does, so the API group must match as well. */
bool manifest_same_group(const char *version, const char *other) {
    return strncmp(version, other, strcspn(version, "/") + 1) == 0;
}

static bool is_kind(const berth_job_kind *row, const char *kind, const char *version) {
    return g_str_equal(row->kind, kind) && manifest_same_group(row->api_version, version);
}

const berth_job_kind *manifest_job_kind(const input *in, const char *kind, const char *version) {
    for (uint32_t i = in->job_kinds.count; i--;)
        if (is_kind(in->job_kinds.items[i], kind, version)) return in->job_kinds.items[i];
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        if (is_kind(&built_in[i], kind, version)) return &built_in[i];
    return NULL;
}

static const char *path_in(reader *r, const datum *value) {
    const char *path = datum_text(r, value, NULL);
    if (path && !g_regex_match_simple("^[\\w-]+(\\.[\\w-]+)*$", path, G_REGEX_DOLLAR_ENDONLY, 0))
        datum_fail(r, value, "%s must be keys joined by dots, such as spec.template", value->key);
    return path;
}

static const char *const *tests_in(reader *r, const datum *list) {
    berth_strings tests = datum_strings(r, list);
    BERTH_PUSH(r->arena, tests, NULL);
    return tests.items;
}

static void read_pods(reader *r, const datum *list, berth_job_kind *row) {
    BERTH_LIST(berth_pod_source) pods = {0};
    DATUM_EACH(r, map, datum_items_up_to(r, list, MANIFEST_MAX_ENTRIES)) {
        datum_refuse_unknown(r, map,
                             WORDS("each", "name", "template", "replicas", "parallelism", "completions", "optional"));
        const berth_pod_source source = {.each = path_in(r, datum_get(r, map, "each")),
                                         .name = path_in(r, datum_get(r, map, "name")),
                                         .template_ = path_in(r, datum_need(r, map, "template")),
                                         .replicas = path_in(r, datum_get(r, map, "replicas")),
                                         .parallelism = path_in(r, datum_get(r, map, "parallelism")),
                                         .completions = path_in(r, datum_get(r, map, "completions")),
                                         .optional = datum_boolean(r, datum_get(r, map, "optional"), false)};
        BERTH_PUSH(r->arena, pods, source);
    }
    if (!pods.count) datum_fail(r, list, "pods is empty");
    row->pods = pods.items;
    row->pod_count = pods.count;
}

static const berth_job_kind *read_row(reader *r, const datum *root) {
    const datum *spec =
        datum_refuse_unknown(r, datum_need(r, root, "spec"),
                             WORDS("apiVersion", "kind", "resource", "pods", "suspend", "succeeded", "failed", "ending",
                                   "suspended", "refused", "message", "deadline", "ttl", "managedBy", "controller"));
    berth_job_kind *row = berth_alloc(r->arena, sizeof *row);
    *row = (berth_job_kind){.api_version = datum_text(r, datum_need(r, spec, "apiVersion"), ""),
                            .kind = datum_need_name(r, spec, "kind"),
                            .resource = datum_need_name(r, spec, "resource"),
                            .suspend = path_in(r, datum_need(r, spec, "suspend")),
                            .succeeded = tests_in(r, datum_need(r, spec, "succeeded")),
                            .failed = tests_in(r, datum_need(r, spec, "failed")),
                            .ending = tests_in(r, datum_get(r, spec, "ending")),
                            .suspended = tests_in(r, datum_need(r, spec, "suspended")),
                            .refused = tests_in(r, datum_get(r, spec, "refused")),
                            .message = path_in(r, datum_get(r, spec, "message")),
                            .deadline = path_in(r, datum_get(r, spec, "deadline")),
                            .ttl = path_in(r, datum_get(r, spec, "ttl")),
                            .managed_by = path_in(r, datum_get(r, spec, "managedBy")),
                            .controller = datum_text(r, datum_get(r, spec, "controller"), "")};
    read_pods(r, datum_need(r, spec, "pods"), row);
    if (!g_regex_match_simple("^[a-z0-9.-]+/[a-z0-9]+$", row->api_version, G_REGEX_DOLLAR_ENDONLY, 0))
        datum_fail(r, datum_get(r, spec, "apiVersion"), "apiVersion must be GROUP/VERSION, such as kubeflow.org/v1");
    if (is_kind(manifest_batch_job, row->kind, row->api_version))
        datum_fail(r, spec, "the row of batch/v1 Job cannot be replaced");
    return row;
}

void manifest_read_job_kind(reader *r, const manifest *m) {
    BERTH_PUSH(r->arena, r->in->job_kinds, read_row(r, m->root));
}

typedef struct {
    reader r; /* first, since yaml_read hands back nothing else */
    berth_job_kind_list *kinds;
} kinds_file;

static void read_document(reader *r, const datum *root) {
    berth_job_kind_list *kinds = ((kinds_file *)r)->kinds;
    if (!manifest_says(r, root, "apiVersion", JOB_KIND_VERSION) || !manifest_says(r, root, "kind", "JobKind"))
        datum_fail(r, root, "expected an object of kind JobKind and apiVersion " JOB_KIND_VERSION);
    const berth_job_kind *row = read_row(r, root);
    uint32_t place = 0;
    while (place < kinds->count && !is_kind(kinds->items[place], row->kind, row->api_version)) place++;
    if (place == kinds->count) BERTH_PUSH(r->arena, *kinds, row);
    kinds->items[place] = row;
}

int berth_job_kinds(const char *file, berth_arena *arena, berth_job_kind_list *kinds, berth_error *err) {
    *kinds = (berth_job_kind_list){0};
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++) BERTH_PUSH(arena, *kinds, &built_in[i]);
    kinds_file own = {{.arena = arena, .file = file, .err = err}, kinds};
    if (file) yaml_read(&own.r, file, read_document);
    return own.r.failed ? -1 : 0;
}

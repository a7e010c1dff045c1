/* Lets the pods of a job from `berth submit` find one another. The pods of an indexed Job are named after their index,
 * and a headless Service puts those names into the cluster's DNS. The Job owns it, so it goes with the Job. */
#include "executor.h"
#include "pod_template.h"

#include <inttypes.h>

#define INDEX_FIELD "metadata.annotations['batch.kubernetes.io/job-completion-index']"

/* A pod has ports of its own, and gets PyTorch's. With hostNetwork it gets one below those of Services. */
enum { USUAL_PORT = 29500, FIRST_PORT = 20000, PORTS = 10000 };
/* Linux starts no program with a longer variable. */
enum { LONGEST_HOSTS = (128 << 10) - 32 };

static const char *service_prefix(const executor *self, berth_job_id job) {
    return berth_format(berth_scratch(self->plugin), "berth-%s-", executor_tag(self, job));
}

/* Whether all of its pods run at once, whatever it is admitted with, and can have an index. */
static bool is_gang(const json_t *spec, const berth_pod_set *pods) {
    const char *mode = JSON_TEXT(spec, "completionMode");
    return pods->count > 1 && (!pods->min_count || pods->min_count == pods->count) &&
           json_integer_value(JSON_AT(spec, "completions")) == pods->count && (!mode || g_str_equal(mode, "Indexed"));
}

static void add_number(json_t *object, const char *name, int64_t value) {
    template_add_variable(object, name, json_pack("{s:o}", "value", json_sprintf("%" PRId64, value)));
}

static int add_hosts(json_t *object, const char *domain, int64_t count, berth_error *err) {
    g_autoptr(GString) hosts = g_string_new(NULL);
    for (int64_t rank = 0; rank < count && hosts->len <= LONGEST_HOSTS; rank++) {
        g_string_append_printf(hosts, "%s%s-%" PRId64 ".%s", rank ? "," : "", JSON_TEXT(object, "metadata", "name"),
                               rank, domain);
        if (!rank) template_add_variable(object, "MASTER_ADDR", template_text(hosts->str));
    }
    if (!template_add_variable(object, "BERTH_HOSTS", template_text(hosts->str)) || hosts->len <= LONGEST_HOSTS)
        return 0;
    return berth_fail(err, "--pods: BERTH_HOSTS would exceed 128 KiB; give a shorter --name, or --env BERTH_HOSTS=");
}

/* The attempt keeps the name apart from that of an earlier Job's Service, which may not be gone yet. */
int gang_prepare(const executor *self, const berth_job *job, json_t *object, berth_error *err) {
    const berth_pod_set *pods = berth_job_wants(job)->pod_sets.items[0];
    json_t *spec = JSON_AT(object, "spec"), *pod = JSON_AT(spec, "template", "spec");
    if (!is_gang(spec, pods)) return 0;
    JOB_PUT(spec, json_string("Indexed"), "completionMode");
    if (!JSON_TEXT(pod, "subdomain"))
        JOB_PUT(pod, json_sprintf("%s%" PRId64, service_prefix(self, berth_job_number(job)), berth_job_attempt(job)),
                "subdomain");
    const bool shares_ports = json_is_true(JSON_AT(pod, "hostNetwork"));
    if (shares_ports && !JSON_AT(pod, "dnsPolicy")) JOB_PUT(pod, json_string("ClusterFirstWithHostNet"), "dnsPolicy");
    template_add_variable(object, "RANK", template_field(INDEX_FIELD));
    template_add_variable(object, "NODE_RANK", template_field(INDEX_FIELD));
    add_number(object, "WORLD_SIZE", pods->count);
    add_number(object, "BERTH_SIZE", pods->count);
    add_number(object, "MASTER_PORT", shares_ports ? FIRST_PORT + berth_job_number(job) % PORTS : USUAL_PORT);
    return add_hosts(object, JSON_TEXT(pod, "subdomain"), pods->count, err);
}

static void on_created(void *context, const api_reply *reply) {
    tie *self = context;
    if (reply->stopping) return;
    if (reply->failure && reply->status != 409) {
        work_refused(self, "its Service cannot be created", reply);
        return;
    }
    self->has_service = true;
    work_done(self);
}

/* Pods meet before they are ready, so their names must resolve before that. */
bool gang_has_service(tie *self) {
    const char *name = JSON_TEXT(self->object, "spec", "template", "spec", "subdomain");
    if (self->has_service || !name || !g_str_has_prefix(name, service_prefix(self->owner, self->job))) return true;
    const json_t *metadata = JSON_AT(self->object, "metadata");
    const char *uid = JSON_TEXT(metadata, "uid");
    json_auto_t *service = json_pack(
        "{s:{s:s, s:[{s:s, s:s, s:s, s:s}]}, s:{s:s, s:b, s:{s:s}}}", "metadata", "name", name, "ownerReferences",
        "apiVersion", "batch/v1", "kind", "Job", "name", JSON_TEXT(metadata, "name"), "uid", uid, "spec", "clusterIP",
        "None", "publishNotReadyAddresses", 1, "selector", "batch.kubernetes.io/controller-uid", uid);
    berth_arena *scratch = berth_scratch(self->owner->plugin);
    const char *path =
        berth_format(scratch, "/api/v1/namespaces/%s/services", api_escape(scratch, JSON_TEXT(metadata, "namespace")));
    work_begin(self);
    api_send(self->owner->server, &(api_request){.method = "POST", .path = path, .body = service}, on_created, self);
    return false;
}

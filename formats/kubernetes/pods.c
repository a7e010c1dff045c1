/* Reads a pod template into a pod set and the command that its pods run. */
#include "formats/kubernetes/kinds.h"

#include <string.h>

enum { MAX_EXPANDED_MIB = 4 };

/* The variables of a container so far, and how many bytes references to them may still add. */
typedef struct {
    GHashTable *values;
    int64_t room;
} variables;

/* As in Kubernetes, $(NAME) is a variable's value if it has one, and $$ is $. */
static const char *expand(reader *r, const datum *value, variables *known) {
    const char *text = datum_text(r, value, "");
    if (r->verbatim || !strchr(text, '$')) return text;
    g_autoptr(GString) result = g_string_new(NULL);
    for (const char *last = strrchr(text, ')'); *text && !r->failed; text++) {
        if (text[0] != '$' || text[1] != '(' || !last || last < text) {
            g_string_append_c(result, *text);
            text += text[0] == '$' && text[1] == '$';
            continue;
        }
        const char *end = strchr(text, ')');
        g_autofree char *name = g_strndup(text + 2, (size_t)(end - text - 2));
        const char *found = g_hash_table_lookup(known->values, name);
        g_string_append_len(result, found ? found : text, found ? -1 : end + 1 - text);
        known->room -= found ? (int64_t)strlen(found) : 0;
        if (known->room < 0)
            datum_fail(r, value, "variables expand to more than the limit of %d MiB", MAX_EXPANDED_MIB);
        text = end;
    }
    return berth_format(r->arena, "%s", result->str);
}

static void read_environment(reader *r, const datum *container, variables *known, berth_command *command) {
    if (r->verbatim) return;
    datum_unsupported(r, datum_get(r, container, "envFrom"), "those variables are not set");
    DATUM_EACH(r, variable, datum_items(r, datum_get(r, container, "env"))) {
        const char *name = datum_text(r, datum_need(r, variable, "name"), "");
        if (!*name || strchr(name, '=')) datum_fail(r, variable, "\"%.64s\" is not the name of a variable", name);
        const datum *from = datum_get(r, variable, "valueFrom");
        if (from) {
            datum_warn(r, from, "valueFrom is not honoured: %.64s is not set", name);
            continue;
        }
        const char *value = expand(r, datum_get(r, variable, "value"), known);
        g_hash_table_insert(known->values, (char *)name, (char *)value);
        BERTH_PUSH(r->arena, command->environment, berth_format(r->arena, "%s=%s", name, value));
    }
}

static void read_command(reader *r, const datum *container, berth_command *command) {
    g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
    variables known = {values, MAX_EXPANDED_MIB << 20};
    read_environment(r, container, &known, command);
    for (const char *const *key = WORDS("command", "args"); *key; key++)
        DATUM_EACH(r, word, datum_items(r, datum_get(r, container, *key))) {
            BERTH_PUSH(r->arena, command->argv, expand(r, word, &known));
        }
    const char *directory = datum_text(r, datum_get(r, container, "workingDir"), "");
    const char *image = datum_text(r, datum_get(r, container, "image"), "");
    command->directory = *directory ? directory : NULL;
    command->image = *image ? image : NULL;
}

static void warn_not_run(reader *r, const datum *container) {
    const datum *command = datum_get(r, container, "command");
    datum_unsupported(r, command ? command : datum_get(r, container, "args"),
                      "only the first of a pod's containers is run, and no init container");
}

static void read_containers(reader *r, const datum *pod, berth_command *command) {
    const datum *list = datum_need(r, pod, "containers");
    datum_list containers = datum_items(r, list);
    if (!containers.count) {
        datum_fail(r, list, "containers is empty");
        return;
    }
    read_command(r, containers.items[0], command);
    if (r->verbatim) return;
    for (uint32_t i = 1; i < containers.count; i++) warn_not_run(r, containers.items[i]);
    DATUM_EACH(r, container, datum_items(r, datum_get(r, pod, "initContainers"))) { warn_not_run(r, container); }
}

/* Each term of the affinity is one way to match, so all of them get the test. */
static void pin(reader *r, const char *node, berth_pod_set *set) {
    if (!set->affinity.count) BERTH_ADD(r->arena, set->affinity);
    for (uint32_t i = 0; i < set->affinity.count; i++) {
        berth_requirement *test = BERTH_ADD(r->arena, set->affinity.items[i]->requirements);
        *test = (berth_requirement){.key = "metadata.name", .operator_ = BERTH_LABEL_OPERATOR_IN};
        BERTH_PUSH(r->arena, test->values, node);
    }
}

static void read_placement(reader *r, const datum *pod, berth_pod_set *set) {
    set->node_selector = datum_labels(r, datum_get(r, pod, "nodeSelector"));
    set->tolerations = manifest_tolerations(r, datum_get(r, pod, "tolerations"));
    const datum *terms = datum_path(r, pod, WORDS("affinity", "nodeAffinity", MANIFEST_REQUIRED, "nodeSelectorTerms"));
    DATUM_EACH(r, term, datum_items(r, terms)) {
        datum_warn_unknown(r, term, WORDS("matchExpressions", "matchFields"));
        BERTH_PUSH(r->arena, set->affinity, manifest_selector(r, term));
    }
    const char *node = datum_name(r, datum_get(r, pod, "nodeName"), NULL);
    if (node) pin(r, node, set);
}

static void warn_unknown_in_containers(reader *r, const datum *list) {
    DATUM_EACH(r, container, datum_items(r, list)) {
        datum_warn_unknown(r, container,
                           WORDS("name", "image", "command", "args", "resources", "env", "envFrom", "workingDir",
                                 "restartPolicy", "restartPolicyRules", "resizePolicy", "imagePullPolicy",
                                 "volumeMounts", "volumeDevices", "ports", "securityContext", "lifecycle",
                                 "livenessProbe", "readinessProbe", "startupProbe", "terminationMessagePath",
                                 "terminationMessagePolicy", "stdin", "stdinOnce", "tty"));
    }
}

/* The keys of Kubernetes 1.34. Berth reads few of them, but a misspelt one would leave a job without its requests. */
static void warn_unknown(reader *r, const datum *pod) {
    datum_warn_unknown(r, pod,
                       WORDS("containers", "initContainers", "restartPolicy", "nodeSelector", "tolerations", "affinity",
                             "resources", "overhead", "resourceClaims", "priorityClassName", "priority",
                             "preemptionPolicy", "runtimeClassName", "terminationGracePeriodSeconds",
                             "activeDeadlineSeconds", "volumes", "securityContext", "schedulerName", "schedulingGates",
                             "topologySpreadConstraints", "nodeName", "serviceAccountName", "serviceAccount",
                             "automountServiceAccountToken", "imagePullSecrets", "dnsPolicy", "dnsConfig", "hostname",
                             "hostnameOverride", "setHostnameAsFQDN", "subdomain", "hostAliases", "hostNetwork",
                             "hostPID", "hostIPC", "hostUsers", "shareProcessNamespace", "enableServiceLinks",
                             "readinessGates", "ephemeralContainers", "os"));
    warn_unknown_in_containers(r, datum_get(r, pod, "containers"));
    warn_unknown_in_containers(r, datum_get(r, pod, "initContainers"));
}

static void warn_unsupported(reader *r, const datum *pod) {
    datum_unsupported(r, datum_get(r, pod, "resourceClaims"),
                      r->verbatim ? "claimed devices are not charged"
                                  : "claimed devices are neither charged nor provided");
    datum_unsupported(r, datum_get(r, pod, "runtimeClassName"), "the overhead of the class is not charged");
}

/* A job has one grace period, so it takes the longest of its pod sets. */
static void read_grace(reader *r, const datum *pod, berth_job_spec *spec) {
    const datum *seconds = datum_get(r, pod, "terminationGracePeriodSeconds");
    berth_time grace = datum_integer(r, seconds, 0, INT32_MAX, 0) * 1000;
    if (seconds) spec->grace = (berth_optional){true, MAX(grace, spec->grace.value)};
}

berth_pod_set *manifest_add_pod_set(reader *r, const datum *template, berth_submission *job) {
    const datum *pod = datum_need(r, template, "spec");
    berth_pod_set *set = BERTH_ADD(r->arena, job->spec->pod_sets);
    read_containers(r, pod, BERTH_ADD(r->arena, job->commands));
    manifest_pod_requests(r, pod, set);
    read_placement(r, pod, set);
    read_grace(r, pod, job->spec);
    manifest_pod_topology(r, template, job->spec);
    manifest_pod_neighbours(r, template, job);
    if (!r->verbatim) warn_unknown(r, pod);
    warn_unsupported(r, pod);
    return set;
}

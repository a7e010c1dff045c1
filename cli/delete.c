/* berth delete: removes objects from the running host, by name or as files list them. */
#include "base/log.h"
#include "cli/common/common.h"

static const char *const kubernetes_kinds[] = {
    [BERTH_OBJECT_KIND_QUEUE] = "ClusterQueue",
    [BERTH_OBJECT_KIND_COHORT] = "Cohort",
    [BERTH_OBJECT_KIND_FLAVOR] = "ResourceFlavor",
    [BERTH_OBJECT_KIND_LOCAL_QUEUE] = "LocalQueue",
    [BERTH_OBJECT_KIND_NAMESPACE] = "Namespace",
    [BERTH_OBJECT_KIND_PRIORITY_CLASS] = "WorkloadPriorityClass",
    [BERTH_OBJECT_KIND_POD_PRIORITY_CLASS] = "PriorityClass",
    [BERTH_OBJECT_KIND_NODE] = "Node",
    [BERTH_OBJECT_KIND_TOPOLOGY] = "Topology",
};

static int find_kind(const char *word) {
    for (size_t kind = 0; kind < G_N_ELEMENTS(kubernetes_kinds); kind++)
        if (kubernetes_kinds[kind] && g_ascii_strcasecmp(word, kubernetes_kinds[kind]) == 0) return (int)kind;
    return codec_find_word(codec_words_object_kind, word);
}

static int from_names(cli *self, const char *namespace_, berth_object_list *objects) {
    if (self->operands.count < 2) return cli_usage(self, "a kind and a name, or -f FILE, are needed");
    const int kind = find_kind(self->operands.items[0]);
    if (kind < 0) {
        g_autofree char *kinds = g_strjoinv(", ", (char **)codec_words_object_kind);
        return cli_usage(self, "unknown kind \"%s\"; the kinds are %s", self->operands.items[0], kinds);
    }
    const bool namespaced = kind == BERTH_OBJECT_KIND_LOCAL_QUEUE;
    if (namespace_ && !namespaced) return cli_usage(self, "only a local-queue has a namespace");
    if (namespaced && !namespace_) namespace_ = "default";
    for (uint32_t i = 1; i < self->operands.count; i++)
        *BERTH_ADD(self->arena, *objects) =
            (berth_object){.kind = (berth_object_kind)kind, .name = self->operands.items[i], .namespace_ = namespace_};
    return 0;
}

static int from_files(cli *self, char **files, berth_object_list *objects) {
    if (cli_read_files(self, NULL, cli_with_operands(self, files))) return -1;
    if (self->input->jobs.count) return berth_fail(self->err, "the files hold jobs: end those with `berth cancel ID`");
    if (self->input->config.policy)
        log_at(BERTH_LOG_WARNING, "berth",
               "the host keeps its order between queues; apply a file that sets another to change it");
    *objects = cli_objects(self);
    return objects->count ? 0 : berth_fail(self->err, "the files hold nothing to delete");
}

static int run(cli *self) {
    const char *namespace_ = NULL;
    char **files = NULL;
    const GOptionEntry options[] = {
        OPTION_LIST("file", 'f', &files, "FILE", "Delete the objects in these manifests; may be repeated"),
        OPTION_TEXT("namespace", 'n', &namespace_, "NAME", "The namespace of a local-queue (default: default)"),
        {0}};
    if (cli_parse(self, options)) return -1;
    if (files && (namespace_ || (self->operands.count && find_kind(self->operands.items[0]) >= 0)))
        return cli_usage(self, "give names or -f, not both");
    berth_request_config_delete request = {0};
    if (files ? from_files(self, files, &request.objects) : from_names(self, namespace_, &request.objects)) return -1;
    return cli_tell(self, BERTH_REQUEST_CONFIG_DELETE, &request);
}

const command command_delete = {
    .name = "delete",
    .operands = "[KIND NAME...]",
    .summary = "Delete queues, flavors, nodes and other objects",
    .details =
        "KIND is queue, cohort, flavor, topology, node, pool, local-queue, namespace, priority-class or\n"
        "pod-priority-class, or its Kubernetes name, such as ClusterQueue.\nAll are deleted at once, or none is.",
    .examples = "berth delete queue vision\n"
                "berth delete local-queue -n research main\n"
                "berth delete -f queues.yaml",
    .run = run,
};

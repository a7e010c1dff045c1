/* berth apply: adds or changes objects in the running host. */
#include "cli/common/common.h"

static int run(cli *self) {
    char **files = NULL;
    const GOptionEntry options[] = {OPTION_MANIFESTS(&files), {0}};
    if (cli_parse(self, options)) return -1;
    if (!files) return cli_usage(self, "-f FILE is needed");
    if (cli_read_files(self, NULL, cli_with_operands(self, files))) return -1;
    input *read = self->input;
    if (read->jobs.count) {
        const char *source = read->jobs.items[0]->source;
        return berth_fail(self->err, "%s: this is a job: give it to `berth submit -f`, and the rest to `berth apply`",
                          source ? source : "manifest");
    }
    if (cli_objects(self).count == 0 && !read->config.policy)
        return berth_fail(self->err, "the files hold nothing to apply");
    return cli_tell(self, BERTH_REQUEST_CONFIG_APPLY, &(berth_request_config_apply){.config = &read->config});
}

const command command_apply = {
    .name = "apply",
    .operands = "-f FILE...",
    .summary = "Add or change queues, flavors, nodes and other objects",
    .details = "Each object replaces the one of the same kind and name. All are applied at once, or none is.",
    .examples = "berth apply -f queues.yaml\n"
                "kubectl get topologies,resourceflavors,clusterqueues,localqueues -A -o yaml | berth apply -f -",
    .run = run,
};

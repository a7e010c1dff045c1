/* berth serve: runs the host. */
#include "host/serve/serve.h"
#include "base/log.h"
#include "cli/common/common.h"

static int run(cli *self) {
    const char *executor = NULL, *level = NULL, *format = NULL;
    gboolean isolate = false, ignore_image = false, local_node = false;
    const GOptionEntry options[] = {
        OPTION_TEXT("executor", 0, &executor, "NAME",
                    "What runs the jobs: local (the default), simulated, slurm or kubernetes"),
        OPTION_FLAG("local-node", 0, &local_node, "Make this machine a node even though queues or nodes are given"),
        OPTION_FLAG("isolate", 0, &isolate, "Run each plugin in a child process"),
        OPTION_FLAG("ignore-image", 0, &ignore_image, "Run the commands of manifests without their container images"),
        OPTION_TEXT("log-level", 0, &level, "LEVEL",
                    "The least that is logged: debug, info (the default), warning or error"),
        OPTION_TEXT("log-format", 0, &format, "FORMAT", "text (the default) or json"),
        {0}};
    if (cli_parse(self, options)) return -1;
    if (log_configure(level, format, self->err)) return cli_usage(self, "%s", self->err->message);
    if (cli_read_files(self, self->config, self->files)) return -1;
    if (executor) self->input->settings.executor = executor;
    const host_options host = {.input = self->input,
                               .isolate = isolate,
                               .local_node = local_node,
                               .ignore_image = ignore_image,
                               .config = self->config,
                               .files = self->files,
                               .executor = executor};
    return host_serve(&host, client_state_dir(self->host), self->err);
}

const command command_serve = {
    .name = "serve",
    .summary = "Run the host in the foreground",
    .details = "It keeps its journal, job logs and sockets in BERTH_STATE_DIR, and stops at SIGINT or SIGTERM.\n"
               "Running jobs go on meanwhile, and the next host adopts them. The files replace stored objects of\n"
               "the same name. With no queues, this machine is the one node, and a queue `default` has its capacity.\n"
               "SIGHUP reads the files again.",
    .examples = "berth serve\n"
                "berth serve -f queues.yaml\n"
                "berth serve -c berth.cfg --executor simulated",
    .offline = true,
    .configured = true,
    .run = run,
};

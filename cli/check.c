/* berth check: says whether `serve` would take these files. */
#include "base/terminal.h"
#include "cli/common/common.h"
#include "host/serve/serve.h"

#include <stdio.h>

static int run(cli *self) {
    const char *executor = NULL;
    gboolean local_node = false;
    const GOptionEntry options[] = {OPTION_TEXT("executor", 0, &executor, "NAME", "As for serve"),
                                    OPTION_FLAG("local-node", 0, &local_node, "As for serve"),
                                    {0}};
    if (cli_parse(self, options)) return -1;
    if (!self->config && !self->files) return cli_usage(self, "there is nothing to check; pass -c FILE or -f FILE");
    if (cli_read_files(self, self->config, self->files)) return -1;
    if (!self->input->has_content)
        return berth_fail(self->err, "%s: nothing was read: it has no setting", self->config);
    if (executor) self->input->settings.executor = executor;
    if (host_check(&(host_options){.input = self->input, .local_node = local_node}, self->err)) return -1;
    terminal_warn(&self->input->warnings);
    puts("the configuration is valid");
    return 0;
}

const command command_check = {
    .name = "check",
    .summary = "Check the files for serve, without a host",
    .details = "It checks objects, jobs, keys, and plugins' files and settings, as for a host with an\n"
               "empty state directory. It starts no plugin, contacts nothing and changes nothing.",
    .examples = "berth check -c berth.cfg\n"
                "berth check -f queues.yaml",
    .offline = true,
    .configured = true,
    .run = run,
};

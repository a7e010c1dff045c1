/* berth fleet: hands over to one of its own commands. */
#include "cli/command.h"

extern const command command_fleet_status, command_fleet_request;

static int hand_over(cli *self, const command *chosen) {
    self->command = chosen;
    self->argv++;
    return chosen->run(self);
}

static int run(cli *self) {
    if (!g_strcmp0(self->argv[1], "status")) return hand_over(self, &command_fleet_status);
    if (!g_strcmp0(self->argv[1], "request")) return hand_over(self, &command_fleet_request);
    return cli_parse(self, NULL) ? -1 : cli_usage(self, "status or request is needed");
}

const command command_fleet = {
    .name = "fleet",
    .operands = "status|request",
    .summary = "Show the pools of EC2 machines, or a launch request",
    .details = "`berth fleet status --help` and `berth fleet request --help` describe the two.",
    .examples = "berth fleet status\n"
                "berth fleet request -f fleet-config.json --cluster lab --queue gpu --compute-resource spot --count 4",
    .options_first = true,
    .run = run,
};

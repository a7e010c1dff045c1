/* berth fleet: the commands about pools of machines. */
#include "cli/common/common.h"

extern const command command_fleet_status, command_fleet_request;

const command command_fleet = {
    .name = "fleet",
    .summary = "Show the pools of machines, or a launch request",
    .details = "The `fleet` section of berth.cfg defines the pools. `berth blocks` shows their Capacity Blocks.",
    .examples = "berth fleet status\n"
                "berth fleet request -f fleet-config.json --cluster lab --queue gpu --compute-resource spot --count 4",
    .verbs = (const command *const[]){&command_fleet_status, &command_fleet_request, NULL},
};

/* The options that select jobs, which `jobs`, `cancel`, `hold`, `release` and `requeue` share. */
#pragma once

#include "cli/common/common.h"

/* In place of cli_parse: reads the command's `own` options, which may be NULL, and the filter's. `*filter` is NULL if
 * none of those is given. */
int filter_parse(cli *self, const GOptionEntry *own, berth_job_filter **filter);
/* For a command that changes jobs: either the operands or the filter name them. `queues` is what -q gave, or NULL. */
int filter_choose(cli *self, char **queues, berth_job_filter **filter, berth_integers *ids);
/* Sends such a command's request and, if that has a filter, prints how many jobs it matched. */
int filter_tell(cli *self, berth_topic topic, const void *request, const berth_job_filter *filter);

#define OPTION_QUEUE_FILTER(place) OPTION_LIST("queue", 'q', place, "QUEUE", "Only the jobs of this queue")

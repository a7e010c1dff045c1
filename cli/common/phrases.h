/* Wording that several commands share. Each result is for g_free. */
#pragma once

#include <berth/messages.h>

/* The nodes of the pods, each once: "n1,n2". Empty if they have none, and shortened if they have many. */
char *phrase_nodes(const berth_assignment_list *pod_sets);
/* A job's id or, for a task, ARRAY_INDEX. */
char *phrase_id(const berth_job_view *job);
/* "2 x cpu=4,memory=8Gi". */
char *phrase_requests(const berth_job_spec *spec, berth_arena *arena);
/* "100 tasks: 70 pending, 20 running, 10 succeeded (at most 20 at once)". */
char *phrase_tasks(const berth_array *array);
/* A time on the local clock: "2026-01-01 14:00:00". */
char *phrase_clock(berth_time time);
/* A coming time on the local clock, and how far off it is: "2026-01-01 14:00:00 (in 1h30m)". */
char *phrase_time(berth_time time, berth_time now, berth_arena *arena);

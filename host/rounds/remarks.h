/* What a message of a round says of each job. */
#pragma once

#include "host/rounds/rounds.h"

/* The message as JSON; empty if it does not decode. */
json_t *remarks_of(berth_topic topic, GBytes *body, berth_arena *arena);
/* Gets each entry that is about a job, with the name of its list. */
typedef void remark_visitor(void *context, const char *part, berth_job_id job, json_t *entry);
/* `search` is the question, if the message is round.victims. */
void remarks_each(json_t *message, const json_t *search, remark_visitor *visit, void *context);
/* NULL for NULL. */
const char *remark_text(const json_t *entry, berth_arena *arena);

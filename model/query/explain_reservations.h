/* What reservations and shares have to do with a job's wait. */
#pragma once

#include "model/query/explain.h"

/* For pods that find no places. Returns false, and leaves the verdict alone, unless they would without reservations:
 * now or, if the obstacle is `lasting`, with nothing else admitted. */
bool explain_reservation(const candidate *tried, const berth_pod *pod, berth_verdict *verdict, bool lasting);
/* Says which reservation the forecast waits for, or would have the job evicted. */
void explain_note_reservations(const subject *self, berth_strings *notes);
/* Why a job that no forecast has room for may yet get some, or NULL. */
const char *explain_capacity_doubt(const subject *self, const berth_verdict_list *verdicts);
/* Whether the verdict is that a quota is too small, and shares could make it enough. */
bool explain_is_low_for_now(const subject *self, const char *flavor, const berth_verdict *verdict);

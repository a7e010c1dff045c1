/* The orders in which queues take turns. docs/operators/admission.md has the rules. */
#pragma once

#include <berth/visit.h>

extern const berth_ordering by_level, by_borrowing, by_guarantee, by_history;

/* For a `judge`: whether the bid takes the branch past its quota of something that the bid asks for. */
bool exceeds_quota(const berth_bid *bid, const berth_queue *branch);

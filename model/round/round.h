/* What a round works out from the state: whether a job could start and when, whose turn it is, and what becomes of
 * each proposal. No I/O. */
#pragma once

#include "model/round/outlook.h"
#include "model/round/visitor.h"

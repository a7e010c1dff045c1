/* Tells shims when their jobs' budgets will have run out, so that they stop them even if the host is down by then. */
#pragma once

#include <berth/allowance.h>

/* The context is the executor. */
berth_allowance_fn allowance_tell;

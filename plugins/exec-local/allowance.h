/* Tells shims when their jobs' budgets will have run out, so that they stop them even if the host is down by then. */
#pragma once

#include "files.h"

typedef struct allowances allowances;

allowances *allowances_new(berth_plugin *plugin, const settings *config);
void allowances_free(allowances *self);
/* Takes in an attempt that draws on a budget, and tells the others what that leaves them. */
void allowances_note(allowances *self, const berth_job *job);

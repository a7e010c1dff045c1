/* Checks the levels of flavors and topologies. */
#pragma once

#include "host/ledger/rules.h"

int topologies_check(const berth_config *config, berth_error *err);
/* Of all flavors: a topology that is not defined, and nodes that lack the label of a level. */
void topologies_warn(const ledger *self, berth_strings *warnings);

/* The processes of an attempt whose shim has vanished. */
#pragma once

#include "files.h"

/* Kills them, and removes their cgroups and scripts. Returns false while some have yet to die. */
bool leftovers_clear(attempt_id id, const receipt *found);

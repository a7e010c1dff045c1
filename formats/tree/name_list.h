/* The names that an error offers in place of one that is not defined. */
#pragma once

#include <berth/values.h>

/* "a, b and 3 more", or "none". */
const char *name_list(berth_arena *arena, const berth_strings *names);

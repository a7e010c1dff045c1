/* What `berth reserve` shares with `berth nodes drain`. */
#pragma once

#include "cli/common/common.h"

/* As the options give them; any may be NULL. */
typedef struct {
    const char *at, *until, *span;
    gboolean force;
} reserve_options;

/* Gives the reservation its dates, asks for it and prints it. */
int reserve_make(cli *self, berth_reservation *wanted, const reserve_options *given);

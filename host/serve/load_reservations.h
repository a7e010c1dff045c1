/* The reservations of berth.cfg. */
#pragma once

#include "host/ledger/ledger.h"

/* Only in a plan or a simulation, which `is_imagined`, may their times count from the present. */
int host_load_reservations(ledger *books, input *in, bool is_imagined, berth_error *err);
/* The objects are in force by now, so one that is refused is only a warning. */
void host_reload_reservations(ledger *books, input *in);

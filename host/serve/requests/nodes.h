/* The handlers of requests about nodes and their reservations. */
#pragma once

#include "host/serve/requests/call.h"

/* nodes.c */
handler nodes_list;
/* reservations.c */
handler reservation_make, reservation_cancel, reservation_list;

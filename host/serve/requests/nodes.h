/* The handlers of requests about nodes. */
#pragma once

#include "host/serve/requests/call.h"

handler nodes_list;

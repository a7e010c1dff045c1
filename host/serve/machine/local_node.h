/* This machine as a node, and the queue that a host has when it is given none. */
#pragma once

#include "host/ledger/ledger.h"

/* The name of the queue and of its flavor. */
#define DEFAULT_NAME "default"

/* local_node.c */
/* Adds to the input the node and the queue `default`, as far as they are wanted. Objects that a user has described
 * under the same names are left alone. `forced` asks for the node even though there are queues or other nodes.
 * Returns whether this machine is to be a node. */
bool local_node_describe(input *in, const berth_state *state, bool forced);
/* Deletes the node that an earlier start made, unless jobs run on it. Warnings are added to the input's. */
int local_node_retire(ledger *books, input *in, berth_error *err);
/* For a host that shares its journal, each time that it has begun to lead: if that node is another machine, this one
 * takes its place, and the default queue gets its size. */
int local_node_follow(ledger *books, berth_error *err);

/* strays.c */

/* For a host that follows, about once a second: stops the attempts in its state directory that the state says are over.
 */
void strays_stop(const berth_state *state, const char *state_dir);

/* default_queue.c */

/* Adds the queue to the input if it is wanted, with the capacity of all nodes as its quota or, if `open`, with no
 * limit. */
void default_queue_describe(input *in, const berth_state *state, bool open);

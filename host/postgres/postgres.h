/* The store as tables in PostgreSQL, which several hosts share. One of them leads, and the database refuses the commits
 * of any other. docs/contributing/availability.md has the protocol. */
#pragma once

#include "host/store/store.h"

/* Locks the state directory, and creates the tables if there are none. Fails if the database cannot be reached, if its
 * journal has a later format, and if it is empty although the state directory has seen a journal. */
store *postgres_open(const char *address, const char *state_dir, store_retention retention, berth_error *err);

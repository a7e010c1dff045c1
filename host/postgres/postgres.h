/* The store as tables in PostgreSQL, which several hosts share. One of them leads, and the database refuses the commits
 * of any other. docs/contributing/availability.md has the protocol. */
#pragma once

#include "host/store/rows.h"

/* password.c */
#define POSTGRES_PASSWORD "PGPASSWORD"

/* Fails if libpq could misread it. The error quotes no part of it, since that could be the password. */
int postgres_check_address(const char *address, berth_error *err);
/* Takes that variable out of the environment, and returns its value for g_free, or NULL. No thread may have started. */
char *postgres_take_password(void);

/* Locks the state directory, and creates the tables if there are none. Fails if the database cannot be reached, if its
 * journal has a later format, and if it is empty although the state directory has seen a journal. The password,
 * which may be NULL, is for an address that has none. */
store *postgres_open(const char *address, const char *password, const char *state_dir, store_retention retention,
                     berth_error *err);

/* visit.c: a connection for a command that copies or moves the journal. Nothing may follow a failure but leaving. */
typedef struct postgres_visit postgres_visit;

postgres_visit *postgres_arrive(const char *address, const char *state_dir, bool may_be_empty, berth_error *err);
void postgres_leave(postgres_visit *self);
/* Hosts may be running. */
row_source postgres_rows(postgres_visit *self);
/* Writes the files that came with the journal, unless the state directory has had them. */
int postgres_unpack_files(postgres_visit *self, const char *folder, berth_error *err);

/* Fills a database that has no journal, and marks the state directory as its own. `files` has GBytes by path. */
int postgres_take_in(postgres_visit *self, const row_source *source, int64_t last_seq, GHashTable *files,
                     berth_error *err);
/* Fails if a host is connected, and keeps any from leading. */
int postgres_hold_still(postgres_visit *self, berth_error *err);
/* Follows that, and keeps hosts away for good. The tables stay as they are. */
int postgres_give_up(postgres_visit *self, berth_error *err);
/* Whether that had been done for this state directory before the visit. */
bool postgres_has_taken_in(const postgres_visit *self);
bool postgres_has_given_up(const postgres_visit *self);

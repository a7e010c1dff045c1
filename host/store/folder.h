/* What a store keeps in the state directory, whatever it keeps its journal in. */
#pragma once

#include "host/store/store.h"

#define JOURNAL_FILE "journal.db"
#define JOURNAL_LOCK "host.lock"
#define JOURNAL_MARK "journal.mark"

/* Whether this errno says so. */
bool journal_lacks_room(int cause);
/* Opens a file to read and write, creating it for its owner alone. */
int journal_open_private(const char *path, berth_error *err);
/* Creates the directory if need be, and returns the descriptor that holds its lock. */
int journal_lock(const char *state_dir, berth_error *err);

/* 0 if there is no mark. `term`, unless NULL, gets that of a shared journal, for g_free, or NULL. */
int64_t journal_mark_read(const char *state_dir, char **term);
/* `term` is NULL for a journal that is not shared. */
int journal_mark_write(int fd, int64_t seq, const char *term, berth_error *err);
/* The same, durably and in one step, while no host runs. */
int journal_mark_replace(const char *state_dir, int64_t seq, const char *term, berth_error *err);
/* Whether the mark is that of a shared journal. */
bool journal_is_shared(const char *state_dir);

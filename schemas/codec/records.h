/* Message structs kept by name, in order, each as a copy in an arena of its own. */
#pragma once

#include "model/codec.h"

typedef BERTH_LIST(void *) record_list;

GTree *records_new(void);
/* Takes over `key`, replaces any record under it, and returns the copy. */
void *records_put(GTree *records, char *key, const codec_type *type, const void *value);
/* NULL if there is none, or the key is NULL. */
void *records_get(GTree *records, const char *key);
/* Appends them all to a list of their struct. */
void records_list(GTree *records, void *list, berth_arena *arena);
/* Takes a record out without freeing it. Returns the arena that holds it, for the caller to free, or NULL. */
berth_arena *records_take(GTree *records, const char *key);

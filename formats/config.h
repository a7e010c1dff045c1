/* The parts of the reader of berth.cfg. */
#pragma once

#include "formats/catalog.h"

/* The file as a tree that lives in `arena`, or NULL having failed the reader. */
const node *config_parse(reader *r, const char *path, berth_arena *arena);
/* Reads the policy, flavors, cohorts, queues, local queues and priority classes. */
void config_read_objects(reader *r, const node *root);
/* Starts on an entry of a list: names it in messages and checks its keys. */
identity config_begin_entry(reader *r, const node *entry, const char *noun, const char *const *keys);

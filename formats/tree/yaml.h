/* YAML and JSON files as trees of nodes. */
#pragma once

#include "formats/tree/tree.h"

/* Calls `visit` for each document that is not empty, with aliases and merge keys resolved, until the reader fails.
 * The tree lasts only for that call. */
void yaml_read(reader *r, const char *path, void (*visit)(reader *r, const node *document));
/* The same, for what has been read of the reader's file. */
void yaml_read_text(reader *r, const char *text, void (*visit)(reader *r, const node *document));

/* The files of CURVE keys: one key as a line of Z85, and the list of those that a host lets in. */
#pragma once

#include <berth/messages.h>

enum { KEY_LETTERS = 40 };

/* The key in the file, in the arena. A secret one is refused if others than its owner can read it. */
const char *keys_read_one(const char *path, bool secret, berth_arena *arena, berth_error *err);
/* Reads a keys.cfg. */
int keys_read_list(const char *path, berth_key_view_list *keys, berth_arena *arena, berth_error *err);

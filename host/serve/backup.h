/* What a migration shares with a backup. */
#pragma once

#include <berth/values.h>

/* Whether a name at the top of the state directory is of something other than a file that the state needs. */
bool backup_leaves_out(const char *name);
/* Of a file or a folder. */
int backup_sync(const char *path, berth_error *err);

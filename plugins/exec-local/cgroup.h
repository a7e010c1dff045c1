/* The files of one cgroup of version 2. The shim is linked with this too. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets errno if it fails. */
bool cgroup_write(const char *cgroup, const char *file, const char *text);
/* The number after `key`, or the file's only one if that is NULL. 0 if there is none. */
gint64 cgroup_read(const char *cgroup, const char *file, const char *key);
/* Kills its processes, and removes it with any that they made. Returns false while some have yet to die. */
bool cgroup_destroy(const char *cgroup);

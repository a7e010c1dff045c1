/* The users of this machine, for whom the host acts. */
#pragma once

#include <berth/values.h>
#include <sys/types.h>

typedef struct {
    bool other; /* than the host's own user; the rest is set only then */
    uid_t uid;
    gid_t gid, *groups; /* for g_free */
    int group_count;
} identity;

/* Fails if the host cannot act as that user. */
int account_find(berth_optional uid, identity *who, berth_error *err);
bool account_in_groups(int64_t uid, const berth_strings *names);
/* Opens a file for reading with that user's rights alone. -1 if it cannot be. */
int account_open(int64_t uid, const char *path);

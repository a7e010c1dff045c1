/* The users of this machine, for whom an executor acts. In libberth-support. */
#ifndef BERTH_IDENTITY_H
#define BERTH_IDENTITY_H

#include <berth/values.h>
#include <sys/types.h>

typedef struct {
    bool other; /* than the process's own user; the ids and groups are set only then */
    uid_t uid;
    gid_t gid, *groups;
    int group_count;
    berth_optional umask; /* for the files that are created; the caller may set it */
    void *reserved[2];
} berth_identity;

/* An unset id is the process's own. Fails if the process cannot act as that user. */
BERTH_API berth_identity *berth_identity_find(berth_optional uid, berth_arena *arena, berth_error *err);
BERTH_API bool berth_identity_in_groups(int64_t uid, const berth_strings *names);

/* These use that user's rights alone, and take only a plain file of theirs. */

/* Opens it for reading. -1 if it cannot be. */
BERTH_API int berth_identity_open(const berth_identity *who, const char *path);
/* Creates it if need be. */
BERTH_API int berth_identity_append(const berth_identity *who, const char *path, const char *bytes, size_t size,
                                    berth_error *err);

#endif

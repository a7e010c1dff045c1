/* Looks users up, and borrows their rights for one thread. */
#include "account.h"

#include <fcntl.h>
#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool look_up(int64_t uid, identity *who) {
    struct passwd entry, *found = NULL;
    char texts[1 << 14];
    if (getpwuid_r((uid_t)uid, &entry, texts, sizeof texts, &found) != 0 || !found) return false;
    *who = (identity){.other = true, .uid = entry.pw_uid, .gid = entry.pw_gid};
    int count = 0;
    while (getgrouplist(entry.pw_name, who->gid, who->groups, &count) < 0)
        who->groups = g_renew(gid_t, who->groups, count);
    who->group_count = count;
    return true;
}

int account_find(berth_optional uid, identity *who, berth_error *err) {
    if (!uid.set || uid.value == geteuid()) return 0;
    if (geteuid() != 0) return berth_fail(err, "only a host that runs as root can act for another user");
    return look_up(uid.value, who) ? 0
                                   : berth_fail(err, "this machine has no user with the id %u", (unsigned)uid.value);
}

bool account_in_groups(int64_t uid, const berth_strings *names) {
    enum { ROOM_FOR_MEMBERS = 1 << 22 };
    identity who = {0};
    if (!look_up(uid, &who)) return false;
    g_autofree gid_t *groups = who.groups;
    g_autoptr(GArray) room = g_array_sized_new(FALSE, FALSE, sizeof(char), ROOM_FOR_MEMBERS);
    char *texts = (char *)g_array_set_size(room, ROOM_FOR_MEMBERS)->data;
    for (uint32_t i = 0; i < names->count; i++) {
        struct group entry, *found = NULL;
        getgrnam_r(names->items[i], &entry, texts, ROOM_FOR_MEMBERS, &found);
        for (int k = 0; found && k < who.group_count; k++)
            if (groups[k] == found->gr_gid) return true;
    }
    return false;
}

/* The C library's setgroups would change every thread's. */
static int open_as(const identity *who, const char *path, int flags) {
    int count = getgroups(0, NULL), fd = -1;
    g_autoptr(GArray) room = g_array_sized_new(FALSE, TRUE, sizeof(gid_t), (guint)MAX(count, 1));
    gid_t *own = (gid_t *)g_array_set_size(room, (guint)MAX(count, 1))->data;
    count = getgroups(count, own);
    if (count < 0 || syscall(SYS_setgroups, who->group_count, who->groups)) return -1;
    setfsgid(who->gid);
    setfsuid(who->uid);
    /* Each returns the id in force, and has no other way to tell of a failure. */
    if ((gid_t)setfsgid(who->gid) == who->gid && (uid_t)setfsuid(who->uid) == who->uid) fd = open(path, flags);
    setfsuid(geteuid());
    setfsgid(getegid());
    syscall(SYS_setgroups, count, own);
    return fd;
}

int account_open(int64_t uid, const char *path) {
    const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    identity who = {0};
    berth_error err;
    if (account_find((berth_optional){true, uid}, &who, &err) < 0) return -1;
    const int fd = who.other ? open_as(&who, path, flags) : open(path, flags);
    g_free(who.groups);
    return fd;
}

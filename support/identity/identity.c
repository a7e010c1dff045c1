/* Looks users up, and borrows their rights for one thread. */
#include <berth/identity.h>

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OPEN_FLAGS = O_CLOEXEC | O_NONBLOCK | O_NOCTTY };

static bool look_up(int64_t uid, berth_arena *arena, berth_identity *who) {
    struct passwd entry, *found = NULL;
    char texts[1 << 14];
    if (getpwuid_r((uid_t)uid, &entry, texts, sizeof texts, &found) != 0 || !found) return false;
    *who = (berth_identity){.other = true, .uid = entry.pw_uid, .gid = entry.pw_gid};
    while (getgrouplist(entry.pw_name, who->gid, who->groups, &who->group_count) < 0)
        who->groups = berth_alloc(arena, (size_t)who->group_count * sizeof(gid_t));
    return true;
}

berth_identity *berth_identity_find(berth_optional uid, berth_arena *arena, berth_error *err) {
    berth_identity *who = berth_alloc(arena, sizeof *who);
    if (!uid.set || uid.value == geteuid()) return who;
    if (geteuid() != 0)
        berth_fail(err, "only a host that runs as root can act for another user");
    else if (!look_up(uid.value, arena, who))
        berth_fail(err, "this machine has no user with the id %u", (unsigned)uid.value);
    return who->other ? who : NULL;
}

static bool in_group(const berth_identity *who, const char *name, GArray *room) {
    struct group entry, *found = NULL;
    getgrnam_r(name, &entry, room->data, room->len, &found);
    for (int i = 0; found && i < who->group_count; i++)
        if (who->groups[i] == found->gr_gid) return true;
    return false;
}

bool berth_identity_in_groups(int64_t uid, const berth_strings *names) {
    enum { ROOM_FOR_MEMBERS = 1 << 22 };
    berth_arena *arena = berth_arena_new();
    g_autoptr(GArray) room = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(char)), ROOM_FOR_MEMBERS);
    berth_identity who = {0};
    const bool known = look_up(uid, arena, &who);
    bool found = false;
    for (uint32_t i = 0; known && !found && i < names->count; i++) found = in_group(&who, names->items[i], room);
    berth_arena_free(arena);
    return found;
}

typedef struct {
    const char *path, *bytes;
    size_t size;
} errand;

/* Returns -1 and sets errno if it fails. */
typedef int errand_fn(const berth_identity *who, const errand *what);

/* The C library's setgroups would change every thread's. */
static int run_as(const berth_identity *who, errand_fn *run, const errand *what) {
    if (!who->other) return run(who, what);
    int count = getgroups(0, NULL), result = -1;
    g_autoptr(GArray) room = g_array_sized_new(FALSE, TRUE, sizeof(gid_t), (guint)MAX(count, 1));
    gid_t *own = (gid_t *)g_array_set_size(room, (guint)MAX(count, 1))->data;
    count = getgroups(count, own);
    if (count < 0 || syscall(SYS_setgroups, who->group_count, who->groups)) return -1;
    setfsgid(who->gid);
    setfsuid(who->uid);
    errno = EPERM;
    /* Each returns the id in force, and has no other way to tell of a failure. */
    if ((gid_t)setfsgid(who->gid) == who->gid && (uid_t)setfsuid(who->uid) == who->uid) result = run(who, what);
    const int cause = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    syscall(SYS_setgroups, count, own);
    errno = cause;
    return result;
}

/* Rights are not enough: a path through /proc/self leads to what only this process may reach. */
static int if_theirs(const berth_identity *who, int fd) {
    struct stat file;
    if (fd < 0 || (!fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_uid == (who->other ? who->uid : geteuid())))
        return fd;
    close(fd);
    errno = EBADF;
    return -1;
}

static int open_to_read(const berth_identity *who, const errand *what) {
    return if_theirs(who, open(what->path, OPEN_FLAGS | O_RDONLY));
}

int berth_identity_open(const berth_identity *who, const char *path) {
    return run_as(who, open_to_read, &(errand){.path = path});
}

static int open_to_append(const berth_identity *who, const char *path) {
    const int flags = OPEN_FLAGS | O_WRONLY | O_APPEND;
    const mode_t mode = 0666 & ~(mode_t)who->umask.value;
    const int fd = open(path, flags | O_CREAT | O_EXCL, mode);
    if (fd >= 0 && who->umask.set) fchmod(fd, mode);
    return if_theirs(who, fd < 0 && errno == EEXIST ? open(path, flags) : fd);
}

static int write_file(const berth_identity *who, const errand *what) {
    const int fd = open_to_append(who, what->path);
    if (fd < 0) return -1;
    ssize_t written = 0;
    for (size_t done = 0; written >= 0 && done < what->size; done += (size_t)written)
        written = write(fd, what->bytes + done, what->size - done);
    return close(fd) < 0 || written < 0 ? -1 : 0;
}

int berth_identity_append(const berth_identity *who, const char *path, const char *bytes, size_t size,
                          berth_error *err) {
    if (run_as(who, write_file, &(errand){.path = path, .bytes = bytes, .size = size}) == 0) return 0;
    return berth_fail(err, "cannot write to %s: %s", path,
                      errno == EBADF ? "it is not a plain file of the submitter's" : g_strerror(errno));
}

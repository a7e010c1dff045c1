/* Preloaded into a host under test, to give it a failing disk or another clock without touching the machine's.
 * A fault lasts while its symbolic link is in the directory BERTH_FAULTS: `full`, `tight`, `sync`, or `clock`, whose
 * target is an offset in seconds. A link appears whole, and is read with one call that is safe on any thread.
 * With `death`, the process ends as if killed: at 1 before its first rename, at 2 after it, and so on. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* 0 while there is no such fault. */
static long fault(const char *name) {
    const int before = errno;
    const char *directory = getenv("BERTH_FAULTS");
    char path[PATH_MAX], target[sizeof "-9223372036854775808"] = "";
    if (directory && snprintf(path, sizeof path, "%s/%s", directory, name) > 0)
        syscall(SYS_readlinkat, AT_FDCWD, path, target, sizeof target - 1);
    const long value = strtol(target, NULL, 10);
    errno = before;
    return value;
}

static int fail(int cause) {
    errno = cause;
    return -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* SQLite writes with this call, and the host's log does not. */
ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset) {
    return fault("full") ? fail(ENOSPC) : syscall(SYS_pwrite64, fd, data, size, offset);
}

/* The journal tries whether there is room again with this one. */
ssize_t pwrite(int fd, const void *data, size_t size, off_t offset) { return pwrite64(fd, data, size, offset); }

/* Writes succeed, but the journal's reserve cannot be made whole. */
int posix_fallocate(int fd, off_t offset, off_t size) {
    return fault("tight") ? ENOSPC : ftruncate(fd, offset + size) ? errno : 0;
}

int fsync(int fd) { return fault("sync") ? fail(EIO) : (int)syscall(SYS_fsync, fd); }

int fdatasync(int fd) { return fault("sync") ? fail(EIO) : (int)syscall(SYS_fdatasync, fd); }

static void take_step(void) {
    static _Atomic long steps;
    if (++steps == fault("death")) _exit(1);
}

int rename(const char *from, const char *to) {
    take_step();
    const int result = renameat(AT_FDCWD, from, AT_FDCWD, to);
    take_step();
    return result;
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    const int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && clock == CLOCK_REALTIME) now->tv_sec += fault("clock");
    return result;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
    const int result = (int)syscall(SYS_gettimeofday, now, zone);
    if (result == 0) now->tv_sec += fault("clock");
    return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

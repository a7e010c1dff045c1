/* A file that keeps room on the disk for the journal. It is given up a piece at a time, just before each is needed,
 * since whatever has filled the disk would take the rest. */
#include "host/journal/database.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    RESERVE_BYTES = 16 << 20, /* or this part of a small disk */
    PART_OF_DISK = 8,
    PIECES = 64,
};

static off_t size_of(const journal_reserve *self) {
    struct stat file;
    return fstat(self->fd, &file) ? 0 : file.st_size;
}

int journal_reserve_open(journal_reserve *self, const char *state_dir, berth_error *err) {
    g_autofree char *path = g_build_filename(state_dir, JOURNAL_RESERVE, NULL);
    struct statvfs disk;
    if ((self->fd = journal_open_private(path, err)) < 0) return -1;
    const bool is_small =
        !fstatvfs(self->fd, &disk) && disk.f_blocks && disk.f_blocks * disk.f_frsize / PART_OF_DISK < RESERVE_BYTES;
    self->whole = is_small ? (off_t)(disk.f_blocks * disk.f_frsize / PART_OF_DISK) : RESERVE_BYTES;
    return 0;
}

bool journal_reserve_spend(const journal_reserve *self, int tries) {
    const off_t size = size_of(self), piece = self->whole / PIECES << tries;
    return size && ftruncate(self->fd, MAX(0, size - piece)) == 0;
}

/* A quarter more must be free, or the next write would be back on the reserve. */
store_room journal_reserve_fill(const journal_reserve *self) {
    const off_t before = size_of(self);
    const bool has_room = posix_fallocate(self->fd, 0, self->whole + self->whole / 4) == 0;
    if (ftruncate(self->fd, has_room ? self->whole : before)) return STORE_NO_ROOM;
    return has_room ? STORE_HAS_ROOM : before ? STORE_ON_RESERVE : STORE_NO_ROOM;
}

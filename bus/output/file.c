/* The first half of the limit is for the start of the log, and the second for its last few parts. A part is named for
 * its offset in the whole output, so a reader sees what is missing, whether to the limit or to a full disk.
 * No file stays open, since there may be thousands of pods. */
#include "bus/output/file.h"

#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <unistd.h>

enum { PARTS = 4, LEAST_LIMIT = 4096 };

struct berth_output {
    char *path;
    gint64 limit;
    gint64 written;     /* by the pod */
    gint64 start, kept; /* of the file that is being filled */
    GArray *parts;      /* their starts */
};

berth_output *berth_output_new(const char *directory, const berth_output_spec *spec) {
    berth_output *self = g_new(berth_output, 1);
    *self =
        (berth_output){.path = g_strdup_printf("%s/%" PRId64 ".%" PRId64 ".log", directory, spec->attempt, spec->rank),
                       .limit = spec->limit ? MAX(spec->limit / MAX(spec->pods, 1), LEAST_LIMIT) : 0,
                       .parts = g_array_new(FALSE, FALSE, sizeof(gint64))};
    return self;
}

void output_resume(berth_output *self, int64_t start, int64_t size) {
    self->start = start;
    self->kept = size;
    self->written = start + size;
    if (start) g_array_append_val(self->parts, self->start);
}

void berth_output_close(berth_output *self) {
    if (!self) return;
    berth_output_end(self);
    g_array_unref(self->parts);
    g_free(self->path);
    g_free(self);
}

int64_t berth_output_size(const berth_output *self) { return self->written; }

const char *berth_output_path(const berth_output *self) { return self->path; }

static char *file_at(const berth_output *self, gint64 start) {
    return start ? g_strdup_printf("%s.%" G_GINT64_FORMAT, self->path, start) : g_strdup(self->path);
}

static bool append(berth_output *self, const char *bytes, gint64 size) {
    g_autofree char *path = file_at(self, self->start);
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0) return false;
    const ssize_t got = pwrite(fd, bytes, (size_t)size, self->kept);
    self->kept += MAX(got, 0);
    return close(fd) == 0;
}

static void remove_part(berth_output *self, guint index) {
    g_autofree char *path = file_at(self, g_array_index(self->parts, gint64, index));
    unlink(path);
    g_array_remove_index(self->parts, index);
}

static void begin_part(berth_output *self) {
    if (self->start && !self->kept) remove_part(self, self->parts->len - 1);
    if (self->limit && self->parts->len == PARTS) remove_part(self, 0);
    self->start = self->written;
    self->kept = 0;
    g_array_append_val(self->parts, self->start);
}

static gint64 room(const berth_output *self) {
    return self->limit ? self->limit / 2 / (self->start ? PARTS : 1) - self->kept : G_MAXINT64;
}

static bool has_lost_bytes(const berth_output *self) { return self->start + self->kept < self->written; }

bool berth_output_begin(berth_output *self) { return append(self, "", 0); }

void berth_output_write(berth_output *self, const char *bytes, int64_t size) {
    while (size > 0) {
        if (room(self) <= 0 || has_lost_bytes(self)) begin_part(self);
        const gint64 piece = MIN(size, room(self));
        append(self, bytes, piece);
        self->written += piece;
        bytes += piece;
        size -= piece;
    }
}

void berth_output_end(berth_output *self) {
    if (!has_lost_bytes(self)) return;
    begin_part(self);
    append(self, "", 0);
}

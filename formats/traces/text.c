/* Reads the file of a trace through zlib, which passes plain files on. The limits are on what comes out. */
#include "formats/traces/reader.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

static int inflate_all(gzFile file, const char *name, GString *bytes, berth_error *err) {
    char chunk[1 << 16];
    for (int size = 0; (size = gzread(file, chunk, sizeof chunk)) > 0;) {
        g_string_append_len(bytes, chunk, size);
        if (memchr(chunk, 0, (size_t)size)) return 0; /* no text, as text_file_clean will say */
        if (bytes->len > (size_t)TRACE_MAX_MEBIBYTES << 20)
            return berth_fail(err, "%s: holds more than the limit of %d MiB of text; use a part of it", name,
                              TRACE_MAX_MEBIBYTES);
    }
    int status = Z_OK;
    (void)gzerror(file, &status);
    if (status == Z_ERRNO) return berth_fail(err, "%s: cannot read it: %s", name, g_strerror(errno));
    return status == Z_OK ? 0 : berth_fail(err, "%s: the gzip data is damaged or cut short; copy it again", name);
}

/* A row of a few bytes becomes a job of hundreds, so rows are counted before any is read. */
static int check_lines(const char *name, const char *text, berth_error *err) {
    if (!*text_file_line(text, TRACE_MAX_JOBS + 1)) return 0;
    return berth_fail(err, "%s: has more than the limit of %d lines; use a part of it", name, TRACE_MAX_JOBS);
}

char *trace_text(const char *path, berth_error *err) {
    gzFile file = g_str_equal(path, "-") ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    if (!file) {
        berth_fail(err, "%s: cannot read it: %s", text_file_name(path), g_strerror(errno));
        return NULL;
    }
    g_autoptr(GString) bytes = g_string_new(NULL);
    const int failed = inflate_all(file, text_file_name(path), bytes, err);
    (void)gzclose(file);
    if (failed || text_file_clean(path, bytes, err) || check_lines(text_file_name(path), bytes->str, err)) return NULL;
    return g_string_free(g_steal_pointer(&bytes), FALSE);
}

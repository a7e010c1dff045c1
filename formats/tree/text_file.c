/* Reads a text file. It may be a pipe or a device, so the limit is enforced while reading. */
#include "formats/tree/text_file.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>

const char *text_file_name(const char *path) { return g_str_equal(path, "-") ? "<stdin>" : path; }

const char *text_file_line(const char *text, uint32_t number) {
    for (; *text && number > 1; text++) number -= *text == '\n';
    return text;
}

uint32_t text_file_line_number(const char *text, const char *at) {
    uint32_t number = 1;
    for (; text < at; text++) number += *text == '\n';
    return number;
}

static int read_bytes(const char *path, size_t max_mebibytes, GString *bytes, berth_error *err) {
    FILE *file = g_str_equal(path, "-") ? stdin : fopen(path, "rbe");
    if (!file) return berth_fail(err, "%s: cannot read it: %s", path, g_strerror(errno));
    char chunk[1 << 16];
    while (bytes->len <= max_mebibytes << 20 && !feof(file) && !ferror(file))
        g_string_append_len(bytes, chunk, (gssize)fread(chunk, 1, sizeof chunk, file));
    int cause = ferror(file) ? errno : 0;
    if (file != stdin) (void)fclose(file);
    if (cause) return berth_fail(err, "%s: cannot read it: %s", text_file_name(path), g_strerror(cause));
    if (bytes->len > max_mebibytes << 20)
        return berth_fail(err, "%s: larger than the limit of %zu MiB", text_file_name(path), max_mebibytes);
    return 0;
}

static int check_text(const char *name, const GString *bytes, berth_error *err) {
    const char *end = NULL;
    if (g_utf8_validate_len(bytes->str, bytes->len, &end)) return 0;
    return berth_fail(err, "%s:%u: not UTF-8 text (byte 0x%02x); save it as UTF-8", name,
                      text_file_line_number(bytes->str, end), (unsigned char)*end);
}

/* A byte order mark can start any line of files that were joined with cat. Lines end in LF, CRLF or CR. */
static void normalize(char *text) {
    char *out = text;
    for (const char *at = text; *at; at++) {
        if ((out == text || out[-1] == '\n') && strncmp(at, "\xef\xbb\xbf", 3) == 0)
            at += 2;
        else if (at[0] != '\r')
            *out++ = *at;
        else if (at[1] != '\n')
            *out++ = '\n';
    }
    *out = '\0';
}

int text_file_clean(const char *path, GString *bytes, berth_error *err) {
    if (check_text(text_file_name(path), bytes, err)) return -1;
    normalize(bytes->str);
    return 0;
}

char *text_file_read(const char *path, size_t max_mebibytes, berth_error *err) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    if (read_bytes(path, max_mebibytes, bytes, err) || text_file_clean(path, bytes, err)) return NULL;
    return g_string_free(g_steal_pointer(&bytes), FALSE);
}

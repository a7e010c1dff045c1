/* What a host remembers of the keys in its own state directory. The journal has the last word, so failing to write
 * these is only a warning. */
#include "host/auth/auth.h"

#include "base/log.h"
#include "formats/config/config.h"

#include <inttypes.h>

/* Public keys, one on a line. With them a journal that has gone back in time does not let a key back in. */
#define REVOKED_FILE "revoked-keys"
/* A line with the number of the event, then its record. */
#define COPY_FILE "keys-in-force"

static void write_privately(const char *dir, const char *name, const GString *text) {
    g_autofree char *path = g_build_filename(dir, name, NULL);
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents_full(path, text->str, (gssize)text->len,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, &error))
        log_at(BERTH_LOG_WARNING, "berth", "%s", error->message);
}

int key_files_read_revoked(const char *dir, berth_strings *revoked, berth_arena *arena, berth_error *err) {
    g_autofree char *path = g_build_filename(dir, REVOKED_FILE, NULL), *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, NULL, &error))
        return error->code == G_FILE_ERROR_NOENT ? 0 : berth_fail_as(err, "unavailable", "%s", error->message);
    g_auto(GStrv) words = g_strsplit_set(text, " \t\r\n\"", 0);
    for (char **word = words; *word; word++)
        if (strlen(*word) == KEY_LETTERS && g_str_is_ascii(*word))
            BERTH_PUSH(arena, *revoked, berth_format(arena, "%s", *word));
    return 0;
}

void key_files_write_revoked(const char *dir, const berth_strings *revoked) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < revoked->count; i++) g_string_append_printf(text, "%s\n", revoked->items[i]);
    write_privately(dir, REVOKED_FILE, text);
}

GBytes *key_files_read_copy(const char *dir, int64_t seq) {
    g_autofree char *path = g_build_filename(dir, COPY_FILE, NULL), *text = NULL;
    size_t size = 0;
    char *end = NULL;
    if (!g_file_get_contents(path, &text, &size, NULL) || g_ascii_strtoll(text, &end, 10) < seq || *end++ != '\n')
        return NULL;
    return g_bytes_new(end, size - (size_t)(end - text));
}

void key_files_write_copy(const char *dir, int64_t seq, GBytes *record) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%" PRId64 "\n", seq);
    g_string_append_len(text, g_bytes_get_data(record, NULL), (gssize)g_bytes_get_size(record));
    write_privately(dir, COPY_FILE, text);
}

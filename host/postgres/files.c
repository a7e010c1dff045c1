/* The files that lay beside a journal when it was moved here. Whichever host leads first needs them, since they may be
 * all that says which machines and jobs are this journal's, and which keys are revoked. */
#include "host/postgres/database.h"

#include <errno.h>

int pg_write_files(pg_session *on, GHashTable *files, berth_error *err) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, files);
    for (void *name, *content; g_hash_table_iter_next(&each, &name, &content);)
        if (pg_done(PG_ASK(on, err, "INSERT INTO berth_files VALUES ($1, $2)", PG_BYTES(name, strlen(name)),
                           PG_BYTES(g_bytes_get_data(content, NULL), g_bytes_get_size(content)))))
            return -1;
    return 0;
}

static int unpack(const char *folder, const char *name, const char *content, int size, berth_error *err) {
    g_auto(GStrv) steps = g_strsplit(name, "/", 0);
    if (g_strv_contains((const char *const *)steps, ".."))
        return berth_fail(err, "the journal's table berth_files is damaged: a name leads out of the state directory");
    g_autofree char *path = g_build_filename(folder, name, NULL), *parent = g_path_get_dirname(path);
    g_autoptr(GError) failure = NULL;
    if (g_file_test(path, G_FILE_TEST_EXISTS)) return 0;
    if (g_mkdir_with_parents(parent, 0700))
        return berth_fail_as(err, "unavailable", "cannot create %s: %s", parent, g_strerror(errno));
    if (g_file_set_contents_full(path, content, size, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                 0600, &failure))
        return 0;
    return berth_fail_as(err, "unavailable", "%s", failure->message);
}

int pg_unpack_files(pg_session *on, const char *folder, berth_error *err) {
    g_autoptr(PGresult) rows = pg_ask(on, "SELECT name, data FROM berth_files", NULL, err);
    for (int row = 0; rows && row < PQntuples(rows); row++)
        if (unpack(folder, PQgetvalue(rows, row, 0), PQgetvalue(rows, row, 1), PQgetlength(rows, row, 1), err))
            return -1;
    return rows ? 0 : -1;
}

/* Moves the journal of a state directory into PostgreSQL, or back. At no moment would hosts start on both: a mark that
 * names a term keeps them from the file, and the database from itself until it has the journal or once it has given it
 * up. Each step can be taken again. */
#include "host/journal/journal.h"
#include "host/postgres/postgres.h"
#include "host/serve/backup.h"
#include "host/serve/serve.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_MIB_BESIDE = 64 };

typedef struct {
    const char *state_dir, *file;
    bool has_file;
    int64_t mark;
    char *term; /* of the mark, or NULL */
    postgres_visit *database;
} migration;

typedef struct {
    GHashTable *files;
    int64_t bytes;
} luggage;

static int pack_folder(const char *state_dir, const char *below, luggage *into, berth_error *err);

static int pack(const char *state_dir, const char *name, luggage *into, berth_error *err) {
    g_autofree char *path = g_build_filename(state_dir, name, NULL);
    g_autoptr(GError) failure = NULL;
    struct stat file;
    if (!lstat(path, &file) && S_ISDIR(file.st_mode)) return pack_folder(state_dir, name, into, err);
    if (stat(path, &file) || !S_ISREG(file.st_mode)) return 0;
    if ((into->bytes += file.st_size) > MOST_MIB_BESIDE << 20)
        return berth_fail_as(err, "limit",
                             "with %s, the files beside the journal take more than %d MiB; move out what no host needs",
                             path, MOST_MIB_BESIDE);
    char *content = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &content, &size, &failure))
        return berth_fail_as(err, "unavailable", "%s", failure->message);
    g_hash_table_insert(into->files, g_strdup(name), g_bytes_new_take(content, size));
    return 0;
}

/* The file `clock` is true only of this machine. */
static int pack_folder(const char *state_dir, const char *below, luggage *into, berth_error *err) {
    g_autofree char *path = g_build_filename(state_dir, below, NULL);
    g_autoptr(GError) failure = NULL;
    g_autoptr(GDir) folder = g_dir_open(path, 0, &failure);
    if (!folder) return berth_fail_as(err, "unavailable", "%s", failure->message);
    for (const char *entry; (entry = g_dir_read_name(folder));) {
        if (!*below && (backup_leaves_out(entry) || g_str_equal(entry, "clock"))) continue;
        g_autofree char *name = g_build_filename(below, entry, NULL);
        if (pack(state_dir, name, into, err)) return -1;
    }
    return 0;
}

static int rename_durably(const migration *self, const char *from, const char *to, berth_error *err) {
    if (rename(from, to))
        return berth_fail_as(err, "unavailable", "cannot rename %s to %s: %s", from, to, g_strerror(errno));
    return backup_sync(self->state_dir, err);
}

/* A file that ends before a shared journal's mark is an older copy, and before its own mark is damaged. */
static int copy_in(const migration *self, int64_t last, berth_error *err) {
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    const row_source source = journal_rows(self->file);
    if (self->term ? last < self->mark && journal_set_aside(self->file, err)
                   : journal_mark_check(self->state_dir, self->mark, last, err))
        return -1;
    if (pack_folder(self->state_dir, "", &(luggage){.files = files}, err)) return -1;
    return postgres_take_in(self->database, &source, last, files, err);
}

static int to_postgres(const migration *self, berth_error *err) {
    const bool has_arrived = postgres_has_taken_in(self->database);
    int64_t last = 0;
    if (!self->has_file && has_arrived) return 0;
    if (self->has_file && journal_last_event(self->file, &last, err)) return -1;
    if (!last)
        return berth_fail_as(err, "not-found", "%s has no journal in SQLite to move; set BERTH_STATE_DIR to the host's",
                             self->state_dir);
    if (!(has_arrived && last == self->mark) && copy_in(self, last, err)) return -1;
    g_autofree char *retired = g_strdup_printf("%s.migrated-%" PRId64, self->file, last);
    return journal_set_aside(self->file, err) ? -1 : rename_durably(self, self->file, retired, err);
}

/* SQLite would take a log that it finds for that of the new file. */
static void remove_database(const char *path) {
    for (const char *const *suffix = (const char *const[]){"", "-wal", "-shm", "-journal", NULL}; *suffix; suffix++) {
        g_autofree char *file = g_strconcat(path, *suffix, NULL);
        unlink(file);
    }
}

static int copy_out(const migration *self, berth_error *err) {
    g_autofree char *draft = g_strconcat(self->file, ".partial", NULL);
    const row_source source = postgres_rows(self->database);
    if (postgres_hold_still(self->database, err)) return -1;
    remove_database(draft);
    remove_database(self->file);
    if (!journal_make(draft, &source, err) && !backup_sync(draft, err) && !postgres_give_up(self->database, err))
        return rename_durably(self, draft, self->file, err);
    remove_database(draft);
    return -1;
}

static int to_sqlite(const migration *self, berth_error *err) {
    if (self->has_file && !postgres_has_given_up(self->database))
        return berth_fail_as(err, "conflict", "%s exists already; %s", self->file,
                             self->term ? "finish the move with --to postgresql, or move that file away"
                                        : "set BERTH_STATE_DIR to a directory that has no journal");
    if (!self->has_file && copy_out(self, err)) return -1;
    return journal_mark_replace(self->state_dir, journal_mark_read(self->state_dir, NULL), NULL, err);
}

int host_migrate(const char *state_dir, const char *address, bool to_database, berth_error *err) {
    if (to_database && !g_file_test(state_dir, G_FILE_TEST_EXISTS))
        return berth_fail_as(err, "not-found", "there is no state in %s; set BERTH_STATE_DIR to the host's", state_dir);
    const int lock = journal_lock(state_dir, err);
    if (lock < 0) return -1;
    g_autofree char *file = g_build_filename(state_dir, JOURNAL_FILE, NULL);
    migration self = {.state_dir = state_dir, .file = file, .has_file = access(file, F_OK) == 0 || errno != ENOENT};
    self.mark = journal_mark_read(state_dir, &self.term);
    self.database = postgres_arrive(address, state_dir, to_database, err);
    const int result = !self.database ? -1 : to_database ? to_postgres(&self, err) : to_sqlite(&self, err);
    g_clear_pointer(&self.database, postgres_leave);
    g_free(self.term);
    close(lock);
    return result;
}

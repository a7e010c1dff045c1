/* The SQLite store's thread, and its opening and closing. */
#include "host/journal/database.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* Waits for writes, or until the writer has tidying to do. False if these are the last. */
static bool take_writes(journal *self, GArray *writes) {
    enum { LOOK_FOR_ROOM_US = G_USEC_PER_SEC / 4 };
    const bool has_room = self->known_room == STORE_HAS_ROOM;
    return desk_take(&self->desk, writes,
                     has_room ? journal_writer_due(self->writer) : g_get_monotonic_time() + LOOK_FOR_ROOM_US);
}

static void announce(journal *self, size_t parts_landed, const berth_error *failure) {
    g_mutex_lock(&self->desk.mutex);
    self->desk.room = self->known_room;
    desk_announce(&self->desk, journal_writer_seq(self->writer), parts_landed, failure);
    g_mutex_unlock(&self->desk.mutex);
}

/* Whether a write that has failed is worth another try, with a piece of the reserve. */
static bool makes_room(journal *self, int tries, const berth_error *err) {
    if (!journal_is_full(err)) return false;
    self->known_room = journal_reserve_spend(&self->reserve, tries) ? STORE_ON_RESERVE : STORE_NO_ROOM;
    return self->known_room == STORE_ON_RESERVE;
}

/* A job is seen to have ended only once its environment is gone from the log too. On a full disk that is left due. */
static int commit(journal *self, const GArray *writes, berth_error *err) {
    for (int tries = 0; journal_writer_commit(self->writer, writes, err) < 0; tries++)
        if (!makes_room(self, tries, err)) return -1;
    if (journal_mark_write(self->mark, journal_writer_seq(self->writer), NULL, err) < 0 ||
        (journal_writer_scrub(self->writer, err) < 0 && !journal_is_full(err)))
        return -1;
    announce(self, writes_bytes_of_parts(writes), NULL);
    return 0;
}

static void look_for_room(journal *self) {
    if (self->known_room == STORE_HAS_ROOM || journal_reserve_fill(&self->reserve) != STORE_HAS_ROOM ||
        !journal_writer_can_write(self->writer))
        return;
    self->known_room = STORE_HAS_ROOM;
    announce(self, 0, NULL);
}

static int work(journal *self, const GArray *writes, berth_error *err) {
    if (writes->len && commit(self, writes, err) < 0) return -1;
    look_for_room(self);
    return journal_writer_tidy(self->writer, err) < 0 && !journal_is_full(err) ? -1 : 0;
}

static void *write_until_closed(void *context) {
    journal *self = context;
    GArray *writes = writes_new();
    berth_error err;
    for (bool more = true; more; writes_clear(writes)) {
        more = take_writes(self, writes);
        if (work(self, writes, &err) == 0) continue;
        more &= journal_is_full(&err);
        if (!journal_is_full(&err) && !journal_writer_met_damage(self->writer))
            berth_fail(&err, "%s; no acknowledged job is lost: see to the disk, then start again", err.message);
        announce(self, 0, &err);
    }
    writes_free(writes);
    return NULL;
}

static int open_files(journal *self, const char *state_dir, store_retention retention, berth_error *err) {
    g_autofree char *path = g_build_filename(state_dir, JOURNAL_FILE, NULL);
    g_autofree char *mark_path = g_build_filename(state_dir, JOURNAL_MARK, NULL);
    g_autofree char *term = NULL;
    const int64_t mark = journal_mark_read(state_dir, &term);
    if (term)
        return berth_fail_as(err, "conflict",
                             "the journal of %s is in PostgreSQL; give the berth.cfg that says where, or move it back "
                             "with `berth migrate`",
                             state_dir);
    /* SQLite would start such a journal afresh, and delete its log. */
    struct stat file;
    const bool is_new = stat(path, &file) ? errno == ENOENT : file.st_size == 0;
    if (is_new && journal_mark_check(state_dir, mark, 0, err) < 0) return -1;
    if (journal_reserve_open(&self->reserve, state_dir, err) < 0) return -1;
    for (int tries = 0; !(self->writer = journal_writer_open(path, retention, err)) && makes_room(self, tries, err);)
        tries++;
    if (!self->writer || journal_mark_check(state_dir, mark, journal_writer_seq(self->writer), err) < 0) return -1;
    self->mark = journal_open_private(mark_path, err);
    return self->mark < 0 ? -1 : journal_start_reading(self, path, err);
}

static int start(journal *self, const char *state_dir, store_retention retention, berth_error *err) {
    if ((self->lock = journal_lock(state_dir, err)) < 0 || open_files(self, state_dir, retention, err) < 0) return -1;
    self->desk.face.room = self->desk.room = self->known_room = journal_reserve_fill(&self->reserve);
    return desk_start(&self->desk, journal_writer_seq(self->writer), write_until_closed, err);
}

static void close_journal(store *face) {
    journal *self = journal_of(face);
    desk_close(&self->desk);
    journal_disconnect(self->reading);
    journal_writer_close(self->writer);
    if (self->reserve.fd >= 0) close(self->reserve.fd);
    if (self->mark >= 0) close(self->mark);
    if (self->lock >= 0) close(self->lock);
    g_free(self);
}

store *journal_open(const char *state_dir, store_retention retention, berth_error *err) {
    journal *self = g_new(journal, 1);
    *self = (journal){.lock = -1, .mark = -1, .reserve.fd = -1};
    desk_init(&self->desk);
    self->desk.face.close = close_journal;
    if (start(self, state_dir, retention, err) == 0) return &self->desk.face;
    close_journal(&self->desk.face);
    return NULL;
}

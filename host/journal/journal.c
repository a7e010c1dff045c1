/* Group commit: hands the loop's writes to a thread, which commits all that was flushed while it was last on the disk.
 * After a failed commit nothing that followed it is written, so the file always holds a prefix of the history. */
#include "host/journal/database.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

static GArray *new_writes(void) { return g_array_new(FALSE, FALSE, sizeof(journal_write)); }

static void clear_writes(GArray *writes) {
    for (guint i = 0; i < writes->len; i++) g_bytes_unref(g_array_index(writes, journal_write, i).data);
    g_array_set_size(writes, 0);
}

static void move_writes(GArray *to, GArray *from) {
    g_array_append_vals(to, from->data, from->len);
    g_array_set_size(from, 0);
}

static void free_writes(GArray *writes) {
    clear_writes(writes);
    g_array_unref(writes);
}

/* Waits for writes, or until the writer has tidying to do. False if these are the last. */
static bool take_writes(journal *self, GArray *writes) {
    enum { LOOK_FOR_ROOM_US = G_USEC_PER_SEC / 4 };
    int64_t due = journal_writer_due(self->writer);
    if (self->known_room != STORE_HAS_ROOM) due = g_get_monotonic_time() + LOOK_FOR_ROOM_US;
    g_mutex_lock(&self->mutex);
    while (self->flushed->len == 0 && !self->closing) {
        if (due == BERTH_NEVER)
            g_cond_wait(&self->wake, &self->mutex);
        else if (!g_cond_wait_until(&self->wake, &self->mutex, due))
            break;
    }
    move_writes(writes, self->flushed);
    if (self->failed) clear_writes(writes);
    bool more = !self->closing;
    g_mutex_unlock(&self->mutex);
    return more;
}

static size_t bytes_of_parts(const GArray *writes) {
    size_t bytes = 0;
    for (guint i = 0; i < writes->len; i++) {
        const journal_write *write = &g_array_index(writes, journal_write, i);
        if (write->kind == JOURNAL_PART || write->kind == JOURNAL_LAST_PART) bytes += g_bytes_get_size(write->data);
    }
    return bytes;
}

static void announce(journal *self, size_t parts_landed, const berth_error *failure) {
    g_mutex_lock(&self->mutex);
    self->parts_landed += parts_landed;
    self->failed |= failure != NULL;
    self->room = self->known_room;
    if (failure)
        self->failure = *failure;
    else
        self->durable = journal_writer_seq(self->writer);
    g_mutex_unlock(&self->mutex);
    eventfd_write(self->face.fd, 1);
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
    if (journal_mark_write(self->mark, journal_writer_seq(self->writer), err) < 0 ||
        (journal_writer_scrub(self->writer, err) < 0 && !journal_is_full(err)))
        return -1;
    announce(self, bytes_of_parts(writes), NULL);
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
    GArray *writes = new_writes();
    berth_error err;
    for (bool more = true; more; clear_writes(writes)) {
        more = take_writes(self, writes);
        if (work(self, writes, &err) == 0) continue;
        more &= journal_is_full(&err);
        if (!journal_is_full(&err) && !journal_writer_met_damage(self->writer))
            berth_fail(&err, "%s; no acknowledged job is lost: see to the disk, then start again", err.message);
        announce(self, 0, &err);
    }
    free_writes(writes);
    return NULL;
}

void journal_forget_unwritten(journal *self) {
    clear_writes(self->collected);
    g_mutex_lock(&self->mutex);
    clear_writes(self->flushed);
    self->failed = false;
    self->face.parts_in_flight = self->parts_landed = 0;
    g_mutex_unlock(&self->mutex);
}

/* Signals are the loop's business, so the thread starts with all of them blocked. */
static void start_thread(journal *self) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    self->thread = g_thread_new("journal", write_until_closed, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static int open_files(journal *self, const char *state_dir, journal_retention retention, berth_error *err) {
    g_autofree char *path = g_build_filename(state_dir, JOURNAL_FILE, NULL);
    g_autofree char *mark_path = g_build_filename(state_dir, JOURNAL_MARK, NULL);
    const int64_t mark = journal_mark_read(state_dir);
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

static int start(journal *self, const char *state_dir, journal_retention retention, berth_error *err) {
    self->lock = journal_lock(state_dir, err);
    if (self->lock < 0) return -1;
    self->face.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->face.fd < 0) return berth_fail_as(err, "unavailable", "cannot make an eventfd: %s", g_strerror(errno));
    if (open_files(self, state_dir, retention, err) < 0) return -1;
    self->durable = journal_writer_seq(self->writer);
    self->face.room = self->room = self->known_room = journal_reserve_fill(&self->reserve);
    start_thread(self);
    return 0;
}

static void hand_over(journal *self, bool closing) {
    g_mutex_lock(&self->mutex);
    move_writes(self->flushed, self->collected);
    self->closing = closing;
    g_mutex_unlock(&self->mutex);
    g_cond_signal(&self->wake);
}

static void close_journal(store *face) {
    journal *self = journal_of(face);
    hand_over(self, true);
    if (self->thread) g_thread_join(self->thread);
    journal_disconnect(self->reading);
    journal_writer_close(self->writer);
    if (self->face.fd >= 0) close(self->face.fd);
    if (self->reserve.fd >= 0) close(self->reserve.fd);
    if (self->mark >= 0) close(self->mark);
    if (self->lock >= 0) close(self->lock);
    free_writes(self->collected);
    free_writes(self->flushed);
    g_cond_clear(&self->wake);
    g_mutex_clear(&self->mutex);
    g_free(self);
}

static void collect(store *face, journal_write write) {
    if (write.data) g_bytes_ref(write.data);
    g_array_append_val(journal_of(face)->collected, write);
}

static void put_record(void *id, void *record, void *face) {
    collect(face, (journal_write){.kind = JOURNAL_PUT_RECORD, .key = (int64_t)GPOINTER_TO_SIZE(id), .data = record});
}

static void put_batch(store *face, const store_batch *batch) {
    g_hash_table_foreach(batch->new_records, put_record, face);
    collect(face, (journal_write){.kind = JOURNAL_BATCH,
                                  .key = batch->first_seq,
                                  .last_seq = batch->last_seq,
                                  .time = batch->time,
                                  .data = batch->events});
    if (batch->usage)
        collect(face, (journal_write){.kind = batch->usage->is_whole ? JOURNAL_WHOLE_USAGE : JOURNAL_USAGE,
                                      .key = batch->usage->seq,
                                      .time = batch->usage->time,
                                      .data = batch->usage->data});
    if (batch->jump) collect(face, (journal_write){.kind = JOURNAL_JUMP, .key = batch->jump});
    for (guint i = 0; i < batch->dead_records->len; i++)
        collect(face,
                (journal_write){.kind = JOURNAL_DROP_RECORD, .key = g_array_index(batch->dead_records, int64_t, i)});
}

static void put_part(store *face, int64_t seq, int64_t number, GBytes *part, bool is_last) {
    collect(face, (journal_write){
                      .kind = is_last ? JOURNAL_LAST_PART : JOURNAL_PART, .key = seq, .part = number, .data = part});
    face->parts_in_flight += g_bytes_get_size(part);
}

static bool has_unflushed(store *face) { return journal_of(face)->collected->len > 0; }

static void flush(store *face) { hand_over(journal_of(face), false); }

static int durable(store *face, int64_t *seq, berth_error *err) {
    journal *self = journal_of(face);
    eventfd_t ignored = 0;
    eventfd_read(self->face.fd, &ignored); /* before the state is read, so that no news is lost */
    g_mutex_lock(&self->mutex);
    *seq = face->durable_seq = self->durable;
    face->room = self->room;
    self->face.parts_in_flight -= self->parts_landed;
    self->parts_landed = 0;
    bool failed = self->failed;
    if (failed) *err = self->failure;
    g_mutex_unlock(&self->mutex);
    return failed ? -1 : 0;
}

store *journal_open(const char *state_dir, journal_retention retention, berth_error *err) {
    journal *self = g_new(journal, 1);
    *self = (journal){.face = {.commit = put_batch,
                               .put_part = put_part,
                               .has_unflushed = has_unflushed,
                               .flush = flush,
                               .fd = -1,
                               .durable = durable,
                               .close = close_journal},
                      .lock = -1,
                      .mark = -1,
                      .reserve.fd = -1,
                      .collected = new_writes(),
                      .flushed = new_writes()};
    g_mutex_init(&self->mutex);
    g_cond_init(&self->wake);
    if (start(self, state_dir, retention, err) == 0) return &self->face;
    close_journal(&self->face);
    return NULL;
}

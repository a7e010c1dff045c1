/* Group commit: hands the loop's writes to a thread, which commits all that was flushed while it was last on the disk.
 * After a failed commit nothing more is written, so the file always holds a prefix of the history. */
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
    int64_t due = journal_writer_due(self->writer);
    g_mutex_lock(&self->mutex);
    while (self->flushed->len == 0 && !self->closing) {
        if (due == BERTH_NEVER)
            g_cond_wait(&self->wake, &self->mutex);
        else if (!g_cond_wait_until(&self->wake, &self->mutex, due))
            break;
    }
    move_writes(writes, self->flushed);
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
    self->failed = failure != NULL;
    if (failure)
        self->failure = *failure;
    else
        self->durable = journal_writer_seq(self->writer);
    g_mutex_unlock(&self->mutex);
    eventfd_write(self->news, 1);
}

static int commit(journal *self, GArray *writes, berth_error *err) {
    if (writes->len == 0) return 0;
    if (journal_writer_commit(self->writer, writes, err) < 0 ||
        journal_mark_write(self->mark, journal_writer_seq(self->writer), err) < 0)
        return -1;
    announce(self, bytes_of_parts(writes), NULL);
    clear_writes(writes);
    return 0;
}

static void *write_until_closed(void *context) {
    journal *self = context;
    GArray *writes = new_writes();
    berth_error err;
    for (bool more = true; more;) {
        more = take_writes(self, writes);
        if (commit(self, writes, &err) < 0 || journal_writer_tidy(self->writer, &err) < 0) {
            if (!journal_writer_met_damage(self->writer))
                berth_fail(&err, "%s; no acknowledged job is lost: see to the disk, then start again", err.message);
            announce(self, 0, &err);
            break;
        }
    }
    free_writes(writes);
    return NULL;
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
    self->writer = journal_writer_open(path, retention, err);
    if (!self->writer || journal_mark_check(state_dir, mark, journal_writer_seq(self->writer), err) < 0) return -1;
    self->mark = journal_open_private(mark_path, err);
    return self->mark < 0 ? -1 : journal_start_reading(self, path, err);
}

static int start(journal *self, const char *state_dir, journal_retention retention, berth_error *err) {
    self->lock = journal_lock(state_dir, err);
    if (self->lock < 0) return -1;
    self->news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->news < 0) return berth_fail_as(err, "unavailable", "cannot make an eventfd: %s", g_strerror(errno));
    if (open_files(self, state_dir, retention, err) < 0) return -1;
    self->durable = journal_writer_seq(self->writer);
    start_thread(self);
    return 0;
}

journal *journal_open(const char *state_dir, journal_retention retention, berth_error *err) {
    journal *self = g_new(journal, 1);
    *self = (journal){.lock = -1, .mark = -1, .news = -1, .collected = new_writes(), .flushed = new_writes()};
    g_mutex_init(&self->mutex);
    g_cond_init(&self->wake);
    if (start(self, state_dir, retention, err) == 0) return self;
    journal_close(self);
    return NULL;
}

static void hand_over(journal *self, bool closing) {
    g_mutex_lock(&self->mutex);
    move_writes(self->flushed, self->collected);
    self->closing = closing;
    g_mutex_unlock(&self->mutex);
    g_cond_signal(&self->wake);
}

void journal_close(journal *self) {
    if (!self) return;
    hand_over(self, true);
    if (self->thread) g_thread_join(self->thread);
    journal_disconnect(self->reading);
    journal_writer_close(self->writer);
    if (self->news >= 0) close(self->news);
    if (self->mark >= 0) close(self->mark);
    if (self->lock >= 0) close(self->lock);
    free_writes(self->collected);
    free_writes(self->flushed);
    g_cond_clear(&self->wake);
    g_mutex_clear(&self->mutex);
    g_free(self);
}

void journal_append(journal *self, int64_t first_seq, int64_t last_seq, berth_time time, GBytes *batch) {
    journal_write write = {
        .kind = JOURNAL_BATCH, .key = first_seq, .last_seq = last_seq, .time = time, .data = g_bytes_ref(batch)};
    g_array_append_val(self->collected, write);
}

void journal_put_record(journal *self, int64_t id, GBytes *record) {
    journal_write write = {.kind = JOURNAL_PUT_RECORD, .key = id, .data = g_bytes_ref(record)};
    g_array_append_val(self->collected, write);
}

void journal_drop_record(journal *self, int64_t id) {
    journal_write write = {.kind = JOURNAL_DROP_RECORD, .key = id};
    g_array_append_val(self->collected, write);
}

void journal_put_part(journal *self, int64_t seq, int64_t number, GBytes *part, bool is_last) {
    journal_write write = {
        .kind = is_last ? JOURNAL_LAST_PART : JOURNAL_PART, .key = seq, .part = number, .data = g_bytes_ref(part)};
    g_array_append_val(self->collected, write);
    self->parts_in_flight += g_bytes_get_size(part);
}

size_t journal_parts_in_flight(const journal *self) { return self->parts_in_flight; }

bool journal_has_unflushed(const journal *self) { return self->collected->len > 0; }

void journal_flush(journal *self) {
    if (journal_has_unflushed(self)) hand_over(self, false);
}

int journal_fd(const journal *self) { return self->news; }

int journal_durable(journal *self, int64_t *seq, berth_error *err) {
    eventfd_t ignored = 0;
    eventfd_read(self->news, &ignored); /* before the state is read, so that no news is lost */
    g_mutex_lock(&self->mutex);
    *seq = self->durable;
    self->parts_in_flight -= self->parts_landed;
    self->parts_landed = 0;
    bool failed = self->failed;
    if (failed) *err = self->failure;
    g_mutex_unlock(&self->mutex);
    return failed ? -1 : 0;
}

/* Hands writes from the loop to a store's thread, and news back. */
#include "host/store/desk.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static desk *desk_of(store *face) { return (desk *)face; }

static void collect(store *face, journal_write write) {
    if (write.data) g_bytes_ref(write.data);
    g_array_append_val(desk_of(face)->collected, write);
}

static void put_record(void *id, void *record, void *face) {
    collect(face, (journal_write){.kind = JOURNAL_PUT_RECORD, .key = (int64_t)GPOINTER_TO_SIZE(id), .data = record});
}

void desk_commit(store *face, const store_batch *batch) {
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

void desk_put_part(store *face, int64_t seq, int64_t number, GBytes *part, bool is_last) {
    collect(face, (journal_write){
                      .kind = is_last ? JOURNAL_LAST_PART : JOURNAL_PART, .key = seq, .part = number, .data = part});
    face->parts_in_flight += g_bytes_get_size(part);
}

static bool has_unflushed(store *face) { return desk_of(face)->collected->len > 0; }

static void hand_over(desk *self, bool closing) {
    g_mutex_lock(&self->mutex);
    writes_move(self->flushed, self->collected);
    self->closing = closing;
    g_mutex_unlock(&self->mutex);
    g_cond_signal(&self->wake);
}

static void flush(store *face) { hand_over(desk_of(face), false); }

int desk_durable(store *face, int64_t *seq, berth_error *err) {
    desk *self = desk_of(face);
    eventfd_t ignored = 0;
    eventfd_read(face->fd, &ignored); /* before the state is read, so that no news is lost */
    g_mutex_lock(&self->mutex);
    *seq = face->durable_seq = self->durable;
    face->room = self->room;
    if (face->sharing) face->standing = self->standing;
    face->parts_in_flight -= self->parts_landed;
    self->parts_landed = 0;
    const bool failed = self->failed;
    if (failed) *err = self->failure;
    g_mutex_unlock(&self->mutex);
    return failed ? -1 : 0;
}

void desk_init(desk *self) {
    *self = (desk){.face = {.commit = desk_commit,
                            .put_part = desk_put_part,
                            .has_unflushed = has_unflushed,
                            .flush = flush,
                            .fd = -1,
                            .durable = desk_durable},
                   .collected = writes_new(),
                   .flushed = writes_new()};
    g_mutex_init(&self->mutex);
    g_cond_init(&self->wake);
}

/* Signals are the loop's business, so the thread starts with all of them blocked. */
int desk_start(desk *self, int64_t durable, GThreadFunc run, berth_error *err) {
    sigset_t all, before;
    self->face.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->face.fd < 0) return berth_fail_as(err, "unavailable", "cannot make an eventfd: %s", g_strerror(errno));
    self->face.durable_seq = self->durable = self->latest = durable;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    self->thread = g_thread_new("journal", run, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return 0;
}

void desk_close(desk *self) {
    hand_over(self, true);
    if (self->thread) g_thread_join(self->thread);
    if (self->face.fd >= 0) close(self->face.fd);
    writes_free(self->collected);
    writes_free(self->flushed);
    g_cond_clear(&self->wake);
    g_mutex_clear(&self->mutex);
}

void desk_forget_unwritten(desk *self) {
    writes_clear(self->collected);
    g_mutex_lock(&self->mutex);
    writes_clear(self->flushed);
    self->failed = false;
    self->durable = self->latest;
    self->face.parts_in_flight = self->parts_landed = 0;
    g_mutex_unlock(&self->mutex);
}

bool desk_take(desk *self, GArray *writes, int64_t due) {
    g_mutex_lock(&self->mutex);
    while (self->flushed->len == 0 && !self->closing) {
        if (due == BERTH_NEVER)
            g_cond_wait(&self->wake, &self->mutex);
        else if (!g_cond_wait_until(&self->wake, &self->mutex, due))
            break;
    }
    writes_move(writes, self->flushed);
    if (self->failed) writes_clear(writes);
    const bool more = !self->closing;
    g_mutex_unlock(&self->mutex);
    return more;
}

/* What lies beyond a failure may be another host's, and must release none of this one's answers. */
void desk_announce(desk *self, int64_t seq, size_t parts_landed, const berth_error *failure) {
    self->parts_landed += parts_landed;
    if (failure) self->failure = *failure;
    self->failed |= failure != NULL;
    self->latest = seq;
    if (!self->failed) self->durable = seq;
    eventfd_write(self->face.fd, 1);
}

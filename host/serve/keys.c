/* Events and snapshots reach observers and plugins, who may not learn the keys. So event.keys.changed says nothing, and
 * the keys, with the dashboard's logins, are a private record whose id follows from the `seq` of the latest such event.
 *
 * A host with a journal of its own reads the keys file at each start. Where hosts share one, no host can tell whether
 * its file is the newest, so the file counts only for the first leader and for `berth key reload`. */
#include "host/serve/keys.h"

#include "base/log.h"
#include "formats/config/config.h"

enum { RETRY_MS = 200 };

struct key_keeper {
    ledger *books;
    listeners *listeners;
    const char *dir, *path;   /* the latter is that of the keys file, or NULL */
    int64_t seq;              /* of the event whose record it has read or written */
    GBytes *record;           /* that one */
    uint32_t revoked_in_file; /* how many the state directory lists */
    berth_time retry_at;
    GSource *following;
};

/* Far below the ids of jobs' outlines. */
static int64_t record_id(int64_t seq) { return INT64_MIN / 2 - seq; }

static int64_t latest(const key_keeper *self) { return self->books->state->prev[BERTH_EVENT_KEYS_CHANGED]; }

static bool is_shared(const key_keeper *self) {
    const store *journal = self->books->store;
    return journal && journal->sharing;
}

static const berth_reply_keys *in_force(const key_keeper *self) { return &self->listeners->keys->all; }

/* Nothing that this host knows to be revoked is ever let in again. */
static keyring *with_revocations(const key_keeper *self, const berth_reply_keys *keys) {
    return keyring_new(keys, &in_force(self)->revoked);
}

static void enforce(key_keeper *self, keyring *fresh) {
    listeners_change_keys(self->listeners, fresh);
    if (fresh->all.revoked.count > self->revoked_in_file) key_files_write_revoked(self->dir, &fresh->all.revoked);
    self->revoked_in_file = fresh->all.revoked.count;
}

static void remember(key_keeper *self, GBytes *record) {
    g_bytes_unref(self->record);
    self->record = g_bytes_ref(record);
    self->seq = latest(self);
}

/* The copy is for a host that starts over while the database is away, and must still answer reads. */
static GBytes *fetch(const key_keeper *self, berth_error *err) {
    store *journal = self->books->store;
    GBytes *record = NULL;
    if (*journal->standing.trouble)
        berth_fail_as(err, "unavailable", "%s", journal->standing.trouble);
    else if ((record = journal->record(journal, record_id(latest(self)), err)) && is_shared(self))
        key_files_write_copy(self->dir, latest(self), record);
    return record || !is_shared(self) ? record : key_files_read_copy(self->dir, latest(self));
}

/* While the latest keys cannot be read none is in force, since any of the old may have been revoked. */
static int catch_up(key_keeper *self, berth_error *err) {
    if (self->seq == latest(self)) return 0;
    g_autoptr(GBytes) record = fetch(self, err);
    berth_arena *arena = berth_arena_new();
    const berth_reply_keys *keys =
        record ? codec_decode(arena, &codec_reply_keys, g_bytes_get_data(record, NULL), g_bytes_get_size(record), err)
               : NULL;
    const int result = keys ? 0 : -1;
    if (!keys && in_force(self)->keys.count)
        log_at(BERTH_LOG_WARNING, "berth", "no key is let in until the journal's keys can be read");
    enforce(self, with_revocations(self, keys ? keys : &(berth_reply_keys){0}));
    if (keys) remember(self, record);
    self->retry_at = keys ? 0 : monotonic_now() + RETRY_MS;
    berth_arena_free(arena);
    return result;
}

static berth_time until_catching_up(void *data) {
    const key_keeper *self = data;
    return self->seq == latest(self) ? BERTH_NEVER : loop_until(self->retry_at);
}

static void follow(void *self) { (void)catch_up(self, &(berth_error){0}); }

static keyring *read_file(const key_keeper *self, berth_error *err) {
    berth_reply_keys listed = {0};
    if (self->path && keys_read_list(self->path, &listed.keys, self->books->scratch, err)) return NULL;
    berth_strings revoked = {0};
    if (key_files_read_revoked(self->dir, &revoked, self->books->scratch, err)) return NULL;
    listed.revoked = in_force(self)->revoked;
    listed.logins = in_force(self)->logins;
    return keyring_new(&listed, &revoked);
}

/* Gives up on a record that is damaged. */
static void pass_over(key_keeper *self) {
    if (self->seq == latest(self)) return;
    log_at(BERTH_LOG_WARNING, "berth", "the journal has lost its keys; only the revocations in %s stay in force",
           self->dir);
    g_clear_pointer(&self->record, g_bytes_unref);
    self->seq = latest(self);
}

static int load(key_keeper *self, berth_error *err) {
    berth_reply_keys local = {0};
    if (key_files_read_revoked(self->dir, &local.revoked, self->books->scratch, err)) return -1;
    keyring *only_revoked = keyring_new(&local, NULL);
    self->revoked_in_file = only_revoked->all.revoked.count;
    enforce(self, only_revoked);
    follow(self);
    if (is_shared(self) && latest(self)) return 0;
    keyring *listed = read_file(self, err);
    if (!listed) return -1;
    pass_over(self);
    enforce(self, listed);
    return 0;
}

key_keeper *keeper_open(ledger *books, listeners *on, const char *dir, berth_error *err) {
    static const loop_task following = {NULL, until_catching_up, follow};
    key_keeper *self = g_new(key_keeper, 1);
    *self = (key_keeper){.books = books, .listeners = on, .dir = dir, .path = books->settings->bus.keys};
    self->following = loop_add(on->hub->loop, &following, self);
    if (load(self, err)) keeper_close(g_steal_pointer(&self));
    return self;
}

void keeper_close(key_keeper *self) {
    if (!self) return;
    loop_remove(self->following);
    g_bytes_unref(self->record);
    g_free(self);
}

static void record_changes(key_keeper *self) {
    ledger *books = self->books;
    const berth_reply_keys *keys = in_force(self);
    g_autoptr(GBytes) record = wire_encode(BERTH_REPLY_KEYS, keys, CODEC_SPARSE);
    const bool is_same = self->record ? g_bytes_equal(record, self->record)
                                      : !self->seq && !keys->keys.count && !keys->revoked.count && !keys->logins.count;
    if (is_same || !books->store) return;
    if (self->seq) g_array_append_vals(books->dead_records, &(int64_t){record_id(self->seq)}, 1);
    ledger_emit(books, BERTH_EVENT_KEYS_CHANGED, &(berth_event_keys_changed){0});
    remember(self, record);
    g_hash_table_insert(books->new_records, GSIZE_TO_POINTER(record_id(self->seq)), g_bytes_ref(record));
    if (is_shared(self)) key_files_write_copy(self->dir, self->seq, record);
}

static void compare_file(const key_keeper *self) {
    berth_error err;
    keyring *listed = read_file(self, &err);
    const char *changes = listed ? keyring_differences(self->listeners->keys, listed, self->books->scratch) : NULL;
    if (!listed) log_at(BERTH_LOG_WARNING, "berth", "%s; the journal's keys stay in force", err.message);
    if (changes)
        log_at(BERTH_LOG_WARNING, "berth",
               "%s differs from the journal's keys, which stay in force until `berth key reload`: it %s", self->path,
               changes);
    keyring_free(listed);
}

void keeper_lead(key_keeper *self) {
    if (!self) return;
    if (catch_up(self, &(berth_error){0})) {
        log_at(BERTH_LOG_ERROR, "berth", "the journal's keys cannot be read; if that lasts, run `berth key reload`");
        return;
    }
    if (is_shared(self) && self->path) compare_file(self);
    record_changes(self);
}

keyring *keeper_reread(const key_keeper *self, berth_error *err) {
    if (!is_shared(self)) return read_file(self, err);
    if (self->path) compare_file(self);
    return keyring_new(in_force(self), NULL);
}

void keeper_adopt(key_keeper *self, keyring *fresh) {
    enforce(self, fresh);
    if (self->seq == latest(self)) record_changes(self);
}

int keeper_revoke(key_keeper *self, const char *name, berth_error *err) {
    if (catch_up(self, err)) return berth_fail_as(err, "unavailable", "the journal's keys cannot be read just now");
    const berth_key_view *key = keyring_named(self->listeners->keys, name);
    if (!key) return berth_fail_as(err, "not-found", "there is no key \"%s\" (see `berth key list`)", name);
    keeper_adopt(self, keyring_new(in_force(self), &(berth_strings){(const char *[]){key->public_key}, 1, 0}));
    return 0;
}

int keeper_change_logins(key_keeper *self, const berth_login *ended, berth_login *fresh, berth_error *err) {
    /* To catch up here would free the keyring in which the caller found the sender. */
    if (!self || self->seq != latest(self))
        return berth_fail_as(err, "unavailable", "the journal's keys cannot be read just now");
    berth_reply_keys next = *in_force(self);
    if (logins_change(&next, ended, fresh, self->books->now, self->books->scratch, err)) return -1;
    /* A token may never expire, so it must stay out even if the journal goes back. */
    const bool for_good = ended && ended->kind == BERTH_LOGIN_KIND_TOKEN;
    keeper_adopt(self, keyring_new(&next, for_good ? &(berth_strings){(const char *[]){ended->id}, 1, 0} : NULL));
    return 0;
}

int keeper_reload(key_keeper *self, berth_strings *warnings, berth_error *err) {
    berth_arena *arena = self->books->scratch;
    if (!self->path) return berth_fail(err, "the host has no keys file: its berth.cfg does not set bus.keys");
    if (catch_up(self, err) && g_str_equal(err->code, "unavailable")) return -1;
    keyring *listed = read_file(self, err);
    if (!listed) return berth_fail(err, "%s; the old keys stay in force", err->message);
    /* The file may be older than what another host has reloaded. */
    const char *changes = is_shared(self) ? keyring_differences(self->listeners->keys, listed, arena) : NULL;
    if (changes)
        BERTH_PUSH(arena, *warnings, berth_format(arena, "%s on %s %s", self->path, g_get_host_name(), changes));
    pass_over(self);
    keeper_adopt(self, listed);
    return 0;
}

/* The host as a server. */
#include "base/log.h"
#include "host/postgres/postgres.h"
#include "host/serve/heap.h"
#include "host/serve/host.h"
#include "host/serve/machine/local_node.h"
#include "host/serve/readiness.h"

#include <inttypes.h>
#include <unistd.h>

/* Rounds that follow one another share a look at the sockets and a hand-over to the journal. */
enum { BURST_US = 1000 };

static void run_rounds(host *self) {
    for (gint64 end = g_get_monotonic_time() + BURST_US; host_has_round_due(self) && g_get_monotonic_time() < end;) {
        rounds_open(&self->rounds, self->ledger->now);
        host_pump(self);
    }
}

static int load(host *self, berth_error *err) {
    input *in = self->options->input;
    const bool is_node = local_node_describe(in, self->ledger->state, self->options->local_node);
    if (host_load_input(self, err) || (!is_node && local_node_retire(self->ledger, in, err))) return -1;
    const char *unreached = ledger_unreached_nodes(self->ledger);
    if (unreached) BERTH_PUSH(in->arena, in->warnings, berth_format(in->arena, "%s", unreached));
    host_commit(self);
    return 0;
}

/* What outlasts a host that the disk has failed, or that has lost the lead. */
typedef struct {
    heap memory;
    char *manager;   /* who is yet to hear that it is ready, or NULL */
    bool has_loaded; /* the input is on the disk, and may since have been changed there */
    bool has_followed;
} service;

static void tell_manager(service *self) {
    readiness_announce(self->manager);
    g_clear_pointer(&self->manager, g_free);
}

static void note_following(void *context) {
    service *self = context;
    self->has_followed = true;
    tell_manager(self);
}

static int await_room(host *self, service *lasting, berth_error *err) {
    if (!host_has_room(self)) log_at(BERTH_LOG_ERROR, "berth", "%s: " HOST_NO_ROOM, self->state_dir);
    self->awaits_room = self->store->room == STORE_NO_ROOM;
    if (self->awaits_room) tell_manager(lasting);
    for (host_pump(self); self->store->room == STORE_NO_ROOM && !self->stopping;)
        if (host_turn(self, false, err)) return -1;
    self->awaits_room = false;
    return 0;
}

/* The others may be gone, and a cluster is better off with the configuration that it has than with no host. */
static int go_on_without_input(host *self, service *lasting, berth_error *err) {
    log_at(BERTH_LOG_ERROR, "berth", "%s; this host takes over without applying its files", err->message);
    lasting->has_loaded = true;
    berth_fail_as(&self->failure, STORE_DEPOSED, "its files were refused");
    *err = self->failure;
    return -1;
}

static int start(host *self, service *lasting, berth_error *err) {
    input *in = self->options->input;
    uint32_t shown = in->warnings.count;
    if (lasting->has_loaded)
        host_resume(self);
    else if (load(self, err))
        return lasting->has_followed ? go_on_without_input(self, lasting, err) : -1;
    while (self->hub->durable < self->hub->seq)
        if (host_turn(self, false, err)) return -1;
    lasting->has_loaded = true;
    host_watch_clock(self);
    for (; shown < in->warnings.count; shown++) log_at(BERTH_LOG_WARNING, "berth", "%s", in->warnings.items[shown]);
    berth_topic missing = hub_missing_stage(self->hub);
    if (missing)
        log_at(BERTH_LOG_WARNING, "berth", "nothing is admitted until a plugin that handles %s joins",
               codec_topics[missing].name);
    log_at(BERTH_LOG_INFO, "berth", "ready in %s (queues: %u, jobs: %" PRId64 ")", self->state_dir,
           g_hash_table_size(self->ledger->state->queues), self->ledger->state->live_jobs);
    tell_manager(lasting);
    return 0;
}

static int serve(host *self, service *lasting, berth_error *err) {
    self->follows = self->store->sharing;
    if (host_listen(self, self->state_dir, err) || (self->follows && host_follow(self, note_following, lasting, err)))
        return -1;
    if (self->stopping) return 0;
    if (host_lead(self, self->state_dir, err) || await_room(self, lasting, err)) return -1;
    if (self->stopping) return 0;
    if (start(self, lasting, err)) return -1;
    while (!self->stopping) {
        if (self->reload_wanted && !self->rounds.open && host_has_room(self)) host_reload(self);
        heap_tend(&lasting->memory);
        run_rounds(self);
        if (host_turn(self, host_has_round_due(self), err)) return -1;
    }
    if (host_has_room(self)) compaction_prepare_restart(&self->compaction, self->ledger);
    return 0;
}

/* Those that have not been looked at have changed nothing. */
static void step_down(host *self, const berth_error *cause) {
    if (!self->hub || self->follows) return;
    log_at(self->resigns ? BERTH_LOG_INFO : BERTH_LOG_WARNING, "berth", "this host no longer leads: %s",
           cause->message);
    hub_refuse_waiting(
        self->hub, self->store->durable_seq,
        &(berth_reply_error){
            "lost",
            berth_format(self->ledger->scratch,
                         "the host lost the lead before it could answer (%s), and may have carried out the request",
                         cause->message)});
    requests_refuse(self, &(berth_reply_error){HOST_NOT_LEADER, "this host has just lost the lead"});
}

/* If even the reserve runs out, or the host loses the lead, the state is ahead of the store for good. The host then
 * begins again from what is durable, as it would after a crash. */
static int serve_again_and_again(const host *blank, service *lasting, berth_error *err) {
    input *in = blank->options->input;
    const berth_config given = in->config;
    for (;; in->config = given) {
        host self = *blank;
        const int result = serve(&self, lasting, err);
        const bool is_full = result && g_str_equal(err->code, STORE_FULL);
        const bool is_deposed = result && g_str_equal(err->code, STORE_DEPOSED);
        if (is_full)
            hub_refuse_waiting(self.hub, self.store->durable_seq, &(berth_reply_error){"unavailable", HOST_NO_ROOM});
        if (is_deposed) step_down(&self, err);
        host_close(&self);
        /* Hosts that are stopped together may be in the middle of taking over from one another. */
        const bool was_ready = lasting->has_loaded || lasting->has_followed;
        if (self.stopping && (is_deposed || (was_ready && !*self.failure.code))) return 0;
        if (!(is_full || is_deposed) || self.stopping) return result;
    }
}

int host_serve(const host_options *options, const char *state_dir, berth_error *err) {
    /* Plugins are told the path as text, and would otherwise write to another directory. */
    if (!g_utf8_validate(state_dir, -1, NULL))
        return berth_fail(err, "%s: the path is not UTF-8; set BERTH_STATE_DIR to one that is", state_dir);
    g_autofree char *longest = wire_address(state_dir, WIRE_CONTROL_SOCKET, err);
    if (!longest) return -1;
    service lasting = {.memory = heap_open(), .manager = readiness_take_address()};
    g_auto(GStrv) hung = watchdog_take_hung();
    g_autofree char *password = options->input->settings.journal ? postgres_take_password() : NULL;
    host blank = {.options = options,
                  .hung = hung,
                  .password = password,
                  .state_dir = state_dir,
                  .signal_fd = host_watch_signals(true)};
    blank.store = host_open_store(&options->input->settings, password, state_dir, err);
    const int result = blank.store ? serve_again_and_again(&blank, &lasting, err) : -1;
    if (blank.store) blank.store->close(blank.store);
    close(blank.signal_fd);
    g_free(lasting.manager);
    return result;
}

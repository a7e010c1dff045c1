/* Puts the host together from its modules, and carries events and messages between them. */
#include "host/serve/host.h"
#include "host/journal/journal.h"
#include "host/postgres/postgres.h"
#include "host/serve/hooks/hooks.h"

#include <inttypes.h>

enum { STARTUP_PATIENCE_MS = 120000 };

void host_commit(host *self) {
    if (self->ledger->head.seq) self->upkeep_at = ledger_upkeep(self->ledger);
    g_autoptr(GBytes) batch = ledger_commit(self->ledger);
    if (!batch) return;
    hub_commit(self->hub, batch, self->ledger->state->seq);
    if (!self->store) hub_release(self->hub, self->ledger->state->seq);
}

/* The watchdog must not take a wait for the database for the plugin's hanging. */
static bool may_call(host *self, const channel *local) {
    hub_note_call(self->hub, NULL);
    const bool leads = host_is_sure_to_lead(self);
    hub_note_call(self->hub, local);
    return leads;
}

static void pump_channel(host *self, channel *local) {
    while (local->unread && may_call(self, local) && runtime_receive(local->local)) local->unread--;
    local->has_heard = false;
    if (may_call(self, local)) runtime_settle(local->local);
    hub_note_call(self->hub, NULL);
    for (wire_message message; local->taken < local->local->sent && wire_receive(local->socket, false, &message);) {
        local->taken++;
        requests_take(self, local, &message);
    }
}

static bool has_local_mail(const hub *bus) {
    for (guint i = 0; i < bus->local->len; i++) {
        const channel *local = bus->local->pdata[i];
        if (local->unread || local->has_heard || local->taken < local->local->sent) return true;
    }
    return false;
}

void host_pump(host *self) {
    if (self->follows) return;
    do {
        for (guint i = 0; i < self->hub->local->len; i++) pump_channel(self, self->hub->local->pdata[i]);
        requests_resume(self);
    } while (!host_is_deposed(self) && (hooks_tend(self) || has_local_mail(self->hub)));
}

static void decide(void *context, const berth_round_decisions *decisions) {
    berth_strings warnings = {0};
    ledger_decide(((host *)context)->ledger, decisions, &warnings);
    for (uint32_t i = 0; i < warnings.count; i++) log_at(BERTH_LOG_WARNING, "berth", "%s", warnings.items[i]);
}

static void hear(void *context, const berth_event *event) {
    host *self = context;
    hub_hear(self->hub, event);
    hooks_hear(self, event);
}

static void note_executor(void *context, const char *executor, const berth_request_plugin_join *plugin) {
    ledger_note_executor(((host *)context)->ledger, executor, plugin);
}

static void sideline(void *context, berth_job_id job, const char *reason) {
    host *self = context;
    if (self->virtual_time) berth_fail(&self->failure, "job %" PRId64 ": %s", job, reason);
    ledger_sideline(self->ledger, job, reason);
    host_commit(self);
}

static void give_up_on(void *context, const char *post) { plugins_give_up_on(((host *)context)->plugins, post); }

void host_record_notes(host *self) {
    if (!self->notes.count || !self->started || rounds_hold_state(&self->rounds) || !host_has_room(self)) return;
    for (uint32_t i = 0; i < self->notes.count; i++)
        ledger_note_plugin(self->ledger, self->notes.items[i].topic, self->notes.items[i].body);
    self->notes = (berth_events){0};
    berth_arena_clear(self->notes_arena);
    host_commit(self);
}

static void note_event(void *context, berth_topic topic, const void *event, bool at_once) {
    host *self = context;
    BERTH_PUSH(self->notes_arena, self->notes, (berth_event){topic, berth_copy(self->notes_arena, topic, event)});
    if (at_once) host_record_notes(self);
}

const char *host_provide(host *self) {
    const ledger *books = self->ledger;
    berth_error err;
    const input stored_only = {.settings = *books->settings};
    if (self->virtual_time ||
        !plugins_provide(self->plugins, plugins_wanted(&stored_only, books->state, books->scratch), &err))
        return NULL;
    return berth_format(books->scratch, "%s", err.message);
}

const char *host_trouble(const host *self) {
    berth_arena *arena = self->ledger->scratch;
    const berth_topic missing = hub_missing_stage(self->hub);
    if (self->follows) return *self->store->standing.leader ? NULL : host_why_following(self);
    if (!host_has_room(self)) return HOST_NO_ROOM;
    if (self->ledger->state->memos.reconciling) return takeover_trouble(self->ledger);
    if (self->rounds.fault)
        return berth_format(arena, "rounds fail at plugin \"%s\": %.500s", self->rounds.culprit, self->rounds.fault);
    return missing && plugins_stage_is_down(self->plugins)
               ? berth_format(arena, "no plugin handles %s (see `berth plugins`)", codec_topics[missing].name)
               : NULL;
}

static int await_plugins(host *self, berth_error *err) {
    berth_time deadline = monotonic_now() + STARTUP_PATIENCE_MS;
    for (bool first = true; first || plugins_laggard(self->plugins); first = false) {
        if (host_turn(self, first, err)) return -1;
        if (self->stopping) return berth_fail(err, "stopped before it was ready");
        if (monotonic_now() > deadline && plugins_laggard(self->plugins))
            return berth_fail(err, "plugin \"%s\" did not join the bus in time", plugins_laggard(self->plugins));
    }
    return 0;
}

static int start_plugins(host *self, const char *socket_dir, berth_error *err) {
    const host_options *options = self->options;
    ledger *books = self->ledger;
    plugins_survey(options->input, books->state, books->scratch);
    const bool only_decides = self->virtual_time && !options->cloud;
    const plugins_setup setup = {
        .hub = self->hub,
        .settings = books->settings,
        .wanted = only_decides ? BERTH_PROVIDES_STAGE : plugins_wanted(options->input, books->state, books->scratch),
        .isolate = options->isolate,
        .trust = self->store && self->store->sharing ? STORE_TRUST_MS : 0,
        .is_rewound = host_is_rewound(self),
        .state_dir = self->state_dir,
        .socket_dir = socket_dir,
        .clock = self->virtual_time ? &books->now : NULL,
        .now = &books->now,
        .cloud = options->cloud,
        .started = &self->started,
        .failure = &self->failure,
        .on_executor = note_executor,
        .on_event = note_event,
        .on_hang = watchdog_restart,
        .hung = (const char *const *)self->hung,
        .context = self,
    };
    return (self->plugins = plugins_start(&setup, err)) ? await_plugins(self, err) : -1;
}

store *host_open_store(const host_settings *settings, const char *password, const char *state_dir, berth_error *err) {
    const store_retention kept = {settings->retention, settings->retained_bytes};
    return settings->journal ? postgres_open(settings->journal, password, state_dir, kept, err)
                             : journal_open(state_dir, kept, err);
}

int host_listen(host *self, const char *socket_dir, berth_error *err) {
    const host_settings *settings = &self->options->input->settings;
    if (!(self->ledger = ledger_open(self->store, settings, err))) return -1;
    self->ledger->now = self->virtual_start;
    self->loop = g_main_context_new();
    self->notes_arena = berth_arena_new();
    self->hub = hub_new(self->loop, self->ledger->state, socket_dir, self->store);
    self->ledger->groups_among = account_groups_among;
    self->ledger->audience = hear;
    self->ledger->audience_context = self;
    hooks_open(self);
    self->rounds = (rounds){.hub = self->hub,
                            .settings = settings,
                            .decide = decide,
                            .sideline = sideline,
                            .give_up_on = give_up_on,
                            .context = self,
                            .takes_one_cycle = self->options->takes_one_cycle};
    rounds_init(&self->rounds);
    if (socket_dir && listeners_open(&self->listeners, self->hub, socket_dir, &settings->bus, err)) return -1;
    if (socket_dir && !(self->keys = keeper_open(self->ledger, &self->listeners, socket_dir, err))) return -1;
    host_add_tasks(self);
    return 0;
}

int host_lead(host *self, const char *socket_dir, berth_error *err) {
    if (!self->virtual_time) host_set_clock(self);
    if (!self->virtual_time) self->watchdog = watchdog_start(self);
    return start_plugins(self, socket_dir, err);
}

void host_close(host *self) {
    g_clear_pointer(&self->tasks, g_ptr_array_unref);
    g_clear_pointer(&self->watchdog, watchdog_stop);
    requests_discard(self);
    compaction_abandon(&self->compaction);
    rounds_close(&self->rounds);
    plugins_stop(self->plugins);
    keeper_close(self->keys);
    listeners_close(&self->listeners);
    hooks_close(self);
    g_clear_pointer(&self->offerer, channel_unref);
    g_clear_pointer(&self->dashboard, g_free);
    g_clear_pointer(&self->told_awaited, g_free);
    hub_free(self->hub);
    g_clear_pointer(&self->loop, g_main_context_unref);
    ledger_close(self->ledger);
    berth_arena_free(self->notes_arena);
}

/* Which hooks are in force: those on the bus, and those that have been and are not yet unloaded. */
#include "base/arena.h"
#include "host/serve/hooks/hooks.h"

static void hook_free(void *data) {
    hook *each = data;
    if (each->channel) channel_unref(each->channel);
    g_queue_clear(&each->due);
    g_hash_table_destroy(each->is_due);
    g_hash_table_destroy(each->timer_of);
    g_tree_destroy(each->timers);
    g_ptr_array_unref(each->asked);
    g_ptr_array_unref(each->lapsing);
    berth_arena_free(each->arena);
    g_free(each->fault);
    g_free(each);
}

static hook *hook_at(const host *self, guint index) { return self->hooks->all->pdata[index]; }

static void enlist(const host *self, const berth_hook_spec *spec) {
    hook *fresh = g_new(hook, 1);
    *fresh = (hook){.arena = arena_new_small(),
                    .is_due = g_hash_table_new(NULL, NULL),
                    .timers = hook_timers_new(),
                    .timer_of = g_hash_table_new(NULL, NULL),
                    .batch = UINT32_MAX,
                    .asked = g_ptr_array_new(),
                    .lapsing = g_ptr_array_new()};
    fresh->spec = codec_copy(fresh->arena, &codec_hook_spec, spec);
    fresh->spec->name = g_intern_string(spec->name);
    guint at = 0;
    while (at < self->hooks->all->len && strcmp(hook_at(self, at)->spec->name, spec->name) < 0) at++;
    g_ptr_array_insert(self->hooks->all, (int)at, fresh);
    self->hooks->changed = true;
    hook_ask_all(self, fresh);
}

void hooks_open(host *self) {
    GTree *stored = self->ledger->state->hooks;
    self->hooks = g_new(hooks, 1);
    *self->hooks = (hooks){.all = g_ptr_array_new_with_free_func(hook_free), .reviews = g_ptr_array_new()};
    for (GTreeNode *at = g_tree_node_first(stored); at; at = g_tree_node_next(at))
        enlist(self, records_get(stored, g_tree_node_key(at)));
}

void hooks_close(host *self) {
    if (!self->hooks) return;
    g_ptr_array_unref(self->hooks->all);
    g_ptr_array_unref(self->hooks->reviews);
    g_clear_pointer(&self->hooks, g_free);
}

hook *hooks_find(const host *self, const char *name) {
    for (guint i = 0; i < self->hooks->all->len; i++)
        if (g_str_equal(hook_at(self, i)->spec->name, name)) return hook_at(self, i);
    return NULL;
}

static bool is_active(const peer *each) {
    return each->ready && !each->standby && each->part == PEER_SERVES && peer_has_caught_up(each);
}

hook *hooks_of_peer(const host *self, const peer *from) {
    return from && is_active(from) ? hooks_find(self, from->post) : NULL;
}

/* Of several replicas one is asked, for as long as it lasts. */
static const peer *speaker_of(const host *self, const hook *each) {
    const peer *found = NULL;
    for (guint i = 0; i < self->hub->peers->len; i++) {
        const peer *other = self->hub->peers->pdata[i];
        if (other->post == each->spec->name && is_active(other) &&
            (!found || (each->channel && channel_same(each->channel, other->channel))))
            found = other;
    }
    return found;
}

static berth_hook_spec spec_of(const host *self, const peer *speaker) {
    berth_hook_spec spec = *speaker->said->hook;
    spec.name = speaker->post;
    spec.unlisted = !plugins_expects(self->plugins, speaker->post);
    return spec;
}

/* Returns whether it stays in force as it is. */
static bool follow(host *self, hook *each) {
    const peer *speaker = speaker_of(self, each);
    if (speaker && each->channel && channel_same(each->channel, speaker->channel)) return true;
    if (speaker ? !speaker->said->hook : !each->spec->unlisted && !plugins_expects(self->plugins, each->spec->name))
        return false;
    if (speaker) {
        const berth_hook_spec said = spec_of(self, speaker);
        if (!codec_same(&codec_hook_spec, &said, each->spec)) return false;
    }
    if (each->question || (!speaker && !each->fault && self->started)) hook_fail(self, each, "it is off the bus");
    if (each->channel) channel_unref(each->channel);
    each->channel = speaker ? channel_ref(speaker->channel) : NULL;
    each->shunned_until = 0;
    if (speaker && !each->due.length) hook_recover(each);
    return true;
}

static void survey(host *self) {
    for (guint i = self->hooks->all->len; i-- > 0;) {
        if (follow(self, hook_at(self, i))) continue;
        log_at(BERTH_LOG_INFO, "berth", "hook \"%s\" is no longer in force as it was", hook_at(self, i)->spec->name);
        g_ptr_array_remove_index(self->hooks->all, i);
        self->hooks->changed = true;
    }
    for (guint i = 0; i < self->hub->peers->len; i++) {
        const peer *each = self->hub->peers->pdata[i];
        if (!each->said->hook || !is_active(each) || hooks_find(self, each->post)) continue;
        const berth_hook_spec spec = spec_of(self, each);
        enlist(self, &spec);
        hooks_find(self, each->post)->channel = channel_ref(each->channel);
    }
}

/* Takes back what the hook has said beyond its present say. `spec` is NULL if it is gone. */
static void trim_rulings(ledger *books, const char *name, const berth_hook_spec *spec) {
    const berth_hook_spec silent = {.name = g_intern_string(name)};
    for (const berth_job *job = books->state->oldest; job; job = job->newer) {
        const berth_ruling *old = job_ruling(job, name);
        const berth_hook_spec *say = spec && hook_covers(spec, &berth_job_tags(job)->labels) ? spec : &silent;
        if (!old || (old->awaited && hook_steers(say))) continue;
        berth_ruling again = *old;
        again.job = job->id;
        again.error = NULL;
        ledger_rule_job(books, say, &again);
    }
    berth_node_ruling_list all = {0}, own = {0};
    records_list(books->state->node_rulings, &all, books->scratch);
    for (uint32_t i = 0; i < all.count; i++)
        if (g_str_equal(all.items[i]->hook, name)) BERTH_PUSH(books->scratch, own, all.items[i]);
    ledger_rule_nodes(books, spec ? spec : &silent, &own);
}

void hooks_record(host *self) {
    ledger *books = self->ledger;
    berth_hook_spec_list stored = {0}, fresh = {0};
    records_list(books->state->hooks, &stored, books->scratch);
    for (guint i = 0; i < self->hooks->all->len; i++) BERTH_PUSH(books->scratch, fresh, hook_at(self, i)->spec);
    bool differs = stored.count != fresh.count;
    for (uint32_t i = 0; i < stored.count; i++) {
        const hook *kept = hooks_find(self, stored.items[i]->name);
        if (kept && codec_same(&codec_hook_spec, kept->spec, stored.items[i])) continue;
        trim_rulings(books, stored.items[i]->name, kept ? kept->spec : NULL);
        differs = true;
    }
    if (differs) EMIT(books, hook_changed, .hooks = fresh);
    self->hooks->changed = false;
}

static bool may_change(const host *self) {
    return self->started && !rounds_hold_state(&self->rounds) && host_has_room(self);
}

bool hooks_tend(host *self) {
    if (!self->plugins) return false;
    survey(self);
    if (!self->hooks->all->len && !self->hooks->changed && !self->hooks->reviews->len) return false;
    bool acted = reviews_tend(self);
    if (!may_change(self)) return acted;
    if (self->hooks->changed) {
        hooks_record(self);
        host_commit(self);
        acted = true;
    }
    for (guint i = 0; i < self->hooks->all->len; i++) acted |= hook_tend(self, hook_at(self, i));
    berth_arena_clear(self->ledger->scratch);
    return acted;
}

berth_time hooks_next_timer(const host *self) {
    berth_time next = BERTH_NEVER;
    for (guint i = 0; i < self->hooks->all->len; i++) next = MIN(next, hook_next_timer(hook_at(self, i)));
    return next;
}

berth_time hooks_patience(const host *self) {
    berth_time wait = BERTH_NEVER;
    for (guint i = 0; i < self->hooks->reviews->len; i++)
        wait = MIN(wait, loop_until(((const review *)self->hooks->reviews->pdata[i])->deadline));
    if (!may_change(self)) return wait;
    for (guint i = 0; i < self->hooks->all->len; i++) {
        const hook *each = hook_at(self, i);
        if (each->question) wait = MIN(wait, loop_until(each->deadline));
        if (each->lapsing->len || (each->channel && each->due.length && !each->question)) wait = 0;
    }
    const berth_time next = hooks_next_timer(self);
    return self->virtual_time || next == BERTH_NEVER ? wait : MIN(wait, next - self->ledger->now);
}

bool hooks_are_busy(const host *self) {
    for (guint i = 0; i < self->hooks->all->len; i++)
        if (hook_at(self, i)->question) return true;
    return false;
}

bool host_awaits_hooks(const host *self) {
    for (guint i = 0; i < self->hooks->all->len; i++)
        if (hook_at(self, i)->has_new_nodes && !hook_at(self, i)->fault) return true;
    return false;
}

/* Keeps the memos, and writes those that follow from a takeover. */
#include "base/strings.h"
#include "model/core/state.h"

#include <inttypes.h>

static int by_name(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) { return strcmp(a, b); }

void memos_init(memo_table *self) { self->all = g_tree_new_full(by_name, NULL, g_free, g_free); }

void memos_clear(memo_table *self) { g_tree_destroy(self->all); }

void memos_set(berth_state *state, const char *name, const char *value) {
    memo_table *self = &state->memos;
    const int change = (value != NULL) - (berth_memo(state, name) != NULL);
    if (g_str_has_prefix(name, MEMO_ATTEMPT)) self->attempts += change;
    if (g_str_has_prefix(name, MEMO_RECONCILING)) self->reconciling += change;
    if (value)
        g_tree_insert(self->all, g_strdup(name), g_strdup(value));
    else
        g_tree_remove(self->all, name);
}

void memos_apply(berth_state *state, const berth_event_memo_written *event) {
    memos_set(state, event->name, event->value);
}

const char *berth_memo(const berth_state *state, const char *name) { return g_tree_lookup(state->memos.all, name); }

berth_labels memos_list(const berth_state *state, const char *prefix, berth_arena *arena) {
    berth_labels found = {0};
    for (GTreeNode *at = g_tree_lower_bound(state->memos.all, prefix);
         at && g_str_has_prefix(g_tree_node_key(at), prefix); at = g_tree_node_next(at))
        BERTH_PUSH(arena, found, (berth_label){g_tree_node_key(at), g_tree_node_value(at)});
    return found;
}

void memos_restore(berth_state *state, const berth_labels *memos) {
    for (uint32_t i = 0; i < memos->count; i++) memos_set(state, memos->items[i].name, memos->items[i].value);
}

char *memos_name_attempt(berth_job_id job) { return g_strdup_printf(MEMO_ATTEMPT "%" PRId64, job); }

char *memos_name_reconciling(const char *executor, const char *pool) {
    return g_strconcat(MEMO_RECONCILING, pool ? "pool " : "exec-", pool ? pool : executor, NULL);
}

const char *berth_attempt_memo(const berth_job *job) {
    if (!job->state->memos.attempts) return NULL;
    g_autofree char *name = memos_name_attempt(job->id);
    return berth_memo(job->state, name);
}

static void set_for_attempt(const berth_job *job, const char *value) {
    g_autofree char *name = memos_name_attempt(job->id);
    memos_set(job->state, name, value);
}

void memos_end_attempt(const berth_job *job) {
    if (job->state->memos.attempts) set_for_attempt(job, NULL);
}

berth_strings berth_leaders_directories(const berth_state *state, berth_arena *arena) {
    const berth_labels all = memos_list(state, MEMO_LED, arena);
    berth_strings here = {0};
    for (uint32_t i = 0; i < all.count; i++)
        if (g_str_equal(all.items[i].value, g_get_host_name()))
            BERTH_PUSH(arena, here, all.items[i].name + strlen(MEMO_LED));
    return here;
}

/* Only the files of the leader that admitted an attempt tell whether it has started, so a later one leaves the memo as
 * it is. */
static void mark_local_attempts(berth_state *state) {
    const char *directory = berth_memo(state, MEMO_LEADER);
    g_autofree char *place = g_strconcat(state->machine ? state->machine : "", ":", directory, NULL);
    for (const berth_job *job = state->oldest; job && state->local_executors.count; job = job->newer)
        if (job_holds_quota(job) && strings_have(&state->local_executors, berth_job_executor(job)) &&
            !berth_attempt_memo(job))
            set_for_attempt(job, place);
}

static void ask(berth_state *state, const char *executor, const char *pool) {
    g_autofree char *name = memos_name_reconciling(executor, pool);
    memos_set(state, name, MEMO_ASKED);
}

static bool is_in_use(const berth_state *state, const berth_event_host_started *event, const char *executor) {
    if (!g_strcmp0(event->executor, executor)) return true;
    for (GTreeNode *at = g_tree_node_first(state->objects[BERTH_OBJECT_KIND_FLAVOR]); at; at = g_tree_node_next(at))
        if (!g_strcmp0(berth_find_flavor(state, g_tree_node_key(at))->executor, executor)) return true;
    for (const berth_job *job = state->oldest; job; job = job->newer)
        if (!job_has_ended(job) && !g_strcmp0(job->shape->lane->spec->executor, executor)) return true;
    return false;
}

/* The event names all that are installed. */
static void ask_executors(berth_state *state, const berth_event_host_started *event, const berth_strings *executors) {
    for (uint32_t i = 0; i < executors->count; i++)
        if (is_in_use(state, event, executors->items[i])) ask(state, executors->items[i], NULL);
}

static void ask_everyone(berth_state *state, const berth_event_host_started *event) {
    ask_executors(state, event, &event->local_executors);
    ask_executors(state, event, &event->engines);
    for (GTreeNode *at = g_tree_node_first(state->objects[BERTH_OBJECT_KIND_POOL]); at; at = g_tree_node_next(at))
        ask(state, NULL, g_tree_node_key(at));
}

/* A plugin that was looking may no longer run, and must then not be awaited for ever. */
static void ask_again(berth_state *state) {
    const berth_labels awaited = memos_list(state, MEMO_RECONCILING, state->scratch);
    for (uint32_t i = 0; i < awaited.count; i++) memos_set(state, awaited.items[i].name, MEMO_ASKED);
    berth_arena_clear(state->scratch);
}

void memos_start_epoch(berth_state *state, const berth_event_host_started *event) {
    if (event->state_dir || event->rewound || berth_memo(state, MEMO_LEADER)) mark_local_attempts(state);
    memos_set(state, MEMO_LEADER, event->state_dir);
    if (event->state_dir) {
        g_autofree char *name = g_strconcat(MEMO_LED, event->state_dir, NULL);
        memos_set(state, name, event->machine);
    }
    state->memos.asked_at = event->time;
    ask_again(state);
    if (event->rewound) ask_everyone(state, event);
}

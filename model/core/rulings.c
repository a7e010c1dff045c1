/* What hooks have ruled on jobs and nodes, and what that comes to: numbers add up, and every filter and gate counts.
 *
 * Where a hook has yet to answer, the fold puts the safe ruling in its place, so that no round and no executor can
 * get ahead of it. */
#include "model/core/state.h"

enum { HIGHEST_SCORE = 100 };

static const berth_ruling_list *rulings_of(const berth_job *job) {
    static const berth_ruling_list none;
    return job->rare->rulings ? &job->rare->rulings->all : &none;
}

bool hook_covers(const berth_hook_spec *hook, const berth_labels *labels) {
    return !hook->label || berth_label_of(labels, hook->label);
}

void hooks_change(berth_state *state, const berth_hook_spec_list *hooks) {
    g_tree_remove_all(state->hooks);
    for (uint32_t i = 0; i < hooks->count; i++)
        records_put(state->hooks, g_strdup(hooks->items[i]->name), &codec_hook_spec, hooks->items[i]);
}

const berth_ruling *job_ruling(const berth_job *job, const char *hook) {
    const berth_ruling_list *all = rulings_of(job);
    for (uint32_t i = 0; i < all->count; i++)
        if (!g_strcmp0(all->items[i]->hook, hook)) return all->items[i];
    return NULL;
}

static void add_tests(berth_selector **sum, const berth_selector *more, berth_arena *arena) {
    for (uint32_t i = 0; more && i < more->requirements.count; i++) {
        if (!*sum) *sum = berth_alloc(arena, sizeof **sum);
        BERTH_PUSH(arena, (*sum)->requirements, more->requirements.items[i]);
    }
}

static void add_scores(berth_amounts *sums, const berth_amounts *more, berth_arena *arena) {
    for (uint32_t i = 0; i < more->count; i++) {
        berth_amount *sum = (berth_amount *)berth_amount_of(sums, more->items[i].name);
        if (sum)
            *sum = berth_add(*sum, more->items[i].value);
        else
            BERTH_PUSH(arena, *sums, more->items[i]);
    }
}

static bool is_steered(const berth_job_spec *spec) {
    return spec->flavor_scores.count ||
           (spec->pod_sets.count && (spec->pod_sets.items[0]->node_filter || spec->pod_sets.items[0]->node_preference));
}

berth_selector *selector_shunning(const berth_strings *nodes, berth_arena *arena) {
    if (!nodes->count) return NULL;
    berth_selector *selector = berth_alloc(arena, sizeof *selector);
    *BERTH_ADD(arena, selector->requirements) =
        (berth_requirement){.key = "metadata.name", .operator_ = BERTH_LABEL_OPERATOR_NOT_IN, .values = *nodes};
    return selector;
}

/* What suits a job is worked out once for its lane, so these rulings become part of its spec. */
static void steer(berth_job *job, const berth_ruling *sum, berth_arena *arena) {
    if (!sum->flavors.count && !sum->node_filter && !sum->node_preference && !is_steered(job->shape->lane->spec))
        return;
    berth_job_spec *spec = codec_copy(arena, &codec_job_spec, shape_describe(job->shape, arena));
    spec->flavor_scores = sum->flavors;
    for (uint32_t i = 0; i < spec->pod_sets.count; i++) {
        spec->pod_sets.items[i]->node_filter = sum->node_filter;
        spec->pod_sets.items[i]->node_preference = sum->node_preference;
    }
    job_respecify(job, spec);
}

static void set_rulings(berth_job *job, const berth_rulings *rulings, berth_arena *arena) {
    job_rarities *rare = job_rare(job);
    rare->rulings = shared_swap(job->state, &codec_rulings, rare->rulings, rulings->all.count ? rulings : NULL);
    berth_ruling sum = {0};
    rare->order = rare->cost = 0;
    rare->awaited = rare->spared = rare->gated = false;
    for (uint32_t i = 0; i < rulings_of(job)->count; i++) {
        const berth_ruling *each = rulings_of(job)->items[i];
        rare->order = berth_add(rare->order, each->order);
        rare->cost = berth_add(rare->cost, each->cost);
        rare->awaited |= each->awaited;
        rare->spared |= each->spared;
        rare->gated |= each->gate != NULL;
        add_scores(&sum.flavors, &each->flavors, arena);
        add_tests(&sum.node_filter, each->node_filter, arena);
        add_tests(&sum.node_preference, each->node_preference, arena);
    }
    add_tests(&sum.node_filter, selector_shunning(&job_history(job)->shuns, arena), arena);
    if (job->status == BERTH_JOB_STATE_PENDING) steer(job, &sum, arena);
}

void job_set_rulings(berth_job *job, const berth_rulings *rulings) {
    if (!rulings && !job->rare->rulings) return;
    set_rulings(job, rulings ? rulings : &(berth_rulings){0}, job->state->scratch);
    berth_arena_clear(job->state->scratch);
}

void job_steer(berth_job *job) { job_set_rulings(job, job->rare->rulings ? job->rare->rulings : &(berth_rulings){0}); }

/* The rulings are kept by their hooks' names, and one that says nothing is left out. */
void job_rule(berth_job *job, const berth_ruling *ruling) {
    berth_arena *arena = job->state->scratch;
    const berth_ruling_list *old = rulings_of(job);
    berth_rulings fresh = {0};
    uint32_t i = 0;
    for (; i < old->count && g_strcmp0(old->items[i]->hook, ruling->hook) < 0; i++)
        BERTH_PUSH(arena, fresh.all, old->items[i]);
    if (!codec_same(&codec_ruling, ruling, &(berth_ruling){.hook = ruling->hook}))
        BERTH_PUSH(arena, fresh.all, (berth_ruling *)ruling);
    for (; i < old->count; i++)
        if (g_strcmp0(old->items[i]->hook, ruling->hook)) BERTH_PUSH(arena, fresh.all, old->items[i]);
    job_set_rulings(job, &fresh);
}

static const berth_hook_spec *hook_at(const berth_state *state, GTreeNode *at) {
    return records_get(state->hooks, g_tree_node_key(at));
}

void rulings_on_submission(berth_job *job) {
    for (GTreeNode *at = g_tree_node_first(job->state->hooks); at; at = g_tree_node_next(at)) {
        const berth_hook_spec *hook = hook_at(job->state, at);
        if (hook_steers(hook) && hook_covers(hook, &berth_job_tags(job)->labels))
            job_rule(job, &(berth_ruling){.hook = hook->name, .awaited = true});
    }
}

static void presume(berth_job *job, const char *hook, bool spared, const char *gate) {
    const berth_ruling *old = job_ruling(job, hook);
    berth_ruling ruling = old ? *old : (berth_ruling){.hook = hook};
    ruling.spared |= spared;
    if (gate) ruling.gate = gate;
    job_rule(job, &ruling);
}

void rulings_on_admission(berth_job *job, const berth_queue *queue, bool has_started) {
    for (uint32_t i = 0; !has_started && i < queue->spec->gates.count; i++)
        presume(job, queue->spec->gates.items[i], false, "its queue requires it, and nothing has opened it yet");
    for (GTreeNode *at = g_tree_node_first(job->state->hooks); at; at = g_tree_node_next(at)) {
        const berth_hook_spec *hook = hook_at(job->state, at);
        if ((hook->victim || hook->gate) && hook_covers(hook, &berth_job_tags(job)->labels))
            presume(job, hook->name, hook->victim, hook->gate && !has_started ? "the hook has yet to answer" : NULL);
    }
}

void rulings_on_requeue(berth_job *job) {
    for (uint32_t i = rulings_of(job)->count; i-- > 0;) {
        berth_ruling ruling = *rulings_of(job)->items[i];
        ruling.spared = false;
        ruling.cost = 0;
        ruling.gate = NULL;
        job_rule(job, &ruling);
    }
}

const char *rulings_reason(const berth_job *job, berth_arena *arena) {
    for (uint32_t i = 0; i < rulings_of(job)->count; i++) {
        const berth_ruling *each = rulings_of(job)->items[i];
        const char *why = each->error ? each->error : each->gate ? each->gate : "it has yet to answer";
        if (each->awaited) return berth_format(arena, "waiting for hook \"%s\": %s", each->hook, why);
        if (each->gate) return berth_format(arena, "waiting at gate \"%s\": %s", each->hook, why);
    }
    return NULL;
}

int64_t berth_job_eviction_cost(const berth_job *job) { return job->rare->cost; }

static berth_amount score_of(const berth_amounts *scores, const berth_flavor_quota *listed) {
    const berth_amount *score = berth_amount_of(scores, listed->flavor);
    return score ? *score : 0;
}

static int highest_first(gconstpointer a, gconstpointer b, gpointer scores) {
    const berth_amount x = score_of(scores, *(berth_flavor_quota *const *)a),
                       y = score_of(scores, *(berth_flavor_quota *const *)b);
    return (x < y) - (x > y);
}

berth_flavor_quota_list berth_flavors_ranked(const berth_job *job, const berth_flavor_quota_list *listed,
                                             berth_arena *arena) {
    berth_amounts *scores = &job->shape->lane->spec->flavor_scores;
    if (!scores->count || !listed->count) return *listed;
    berth_flavor_quota_list ranked = {0};
    for (uint32_t i = 0; i < listed->count; i++) BERTH_PUSH(arena, ranked, listed->items[i]);
    g_qsort_with_data(ranked.items, (int)ranked.count, sizeof(berth_flavor_quota *), highest_first, scores);
    return ranked;
}

/* Nodes */

static char *node_key(const char *node, const char *hook) { return g_strconcat(node, "\n", hook, NULL); }

const berth_node_ruling *node_ruling(const berth_state *state, const char *node, const char *hook) {
    g_autofree char *key = node_key(node, hook);
    return records_get(state->node_rulings, key);
}

void node_sum_rulings(berth_node *node) {
    const berth_state *state = node->state;
    node->closure = NULL;
    node->score = 0;
    if (!g_tree_nnodes(state->node_rulings)) return;
    g_autofree char *prefix = node_key(node->name, "");
    for (GTreeNode *at = g_tree_lower_bound(state->node_rulings, prefix);
         at && g_str_has_prefix(g_tree_node_key(at), prefix); at = g_tree_node_next(at)) {
        const berth_node_ruling *each = records_get(state->node_rulings, g_tree_node_key(at));
        if (each->closed && !node->closure) node->closure = each;
        node->score += (int32_t)CLAMP(each->score, -HIGHEST_SCORE, HIGHEST_SCORE);
    }
}

void node_rule(berth_state *state, const berth_node_ruling *ruling) {
    g_autofree char *key = node_key(ruling->node, ruling->hook);
    if (ruling->closed || ruling->score)
        records_put(state->node_rulings, g_steal_pointer(&key), &codec_node_ruling, ruling);
    else
        g_tree_remove(state->node_rulings, key);
    berth_node *node = berth_find_node(state, ruling->node);
    if (!node) return;
    kinds_leave(node);
    node_sum_rulings(node);
    kinds_enter(node);
}

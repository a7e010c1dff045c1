/* Which budgets there are, their months, and their images. */
#include "base/arena.h"
#include "model/core/spending/spending.h"

static int by_text(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) { return strcmp(a, b); }

void budgets_init(budget_table *self) {
    *self = (budget_table){.by_key = g_tree_new_full(by_text, NULL, g_free, g_free),
                           .all = g_ptr_array_new(),
                           .in_force = g_ptr_array_new(),
                           .of_queue = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                           .draws = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                           .presumed = g_hash_table_new(NULL, NULL)};
}

void budgets_clear(budget_table *self) {
    g_hash_table_destroy(self->presumed);
    g_hash_table_destroy(self->draws);
    g_hash_table_destroy(self->of_queue);
    g_ptr_array_unref(self->in_force);
    g_ptr_array_unref(self->all);
    g_tree_destroy(self->by_key);
}

berth_time month_start(berth_time time, int months_on) {
    g_autoptr(GDateTime) then = g_date_time_new_from_unix_utc(CLAMP(time, 0, BUDGET_LONGEST) / 1000);
    g_autoptr(GDateTime) first =
        g_date_time_new_utc(g_date_time_get_year(then), g_date_time_get_month(then), 1, 0, 0, 0);
    g_autoptr(GDateTime) later = g_date_time_add_months(first, months_on);
    return months_on && time >= BUDGET_LONGEST ? BERTH_NEVER : g_date_time_to_unix(later) * 1000;
}

static void set_month(budget_table *self, berth_time time) {
    self->month = month_start(time, 0);
    self->next_month = month_start(time, 1);
}

static budget_state *budget_named(berth_state *state, berth_budget_id id) {
    budget_table *table = &state->spending->budgets;
    g_autofree char *key = g_strdup_printf("%d%s\n%d%s", id.is_cohort, id.owner, id.unit, id.grant ? id.grant : "");
    budget_state *self = g_tree_lookup(table->by_key, key);
    if (self) return self;
    id.owner = g_string_chunk_insert_const(state->names, id.owner);
    if (id.grant) id.grant = g_string_chunk_insert_const(state->names, id.grant);
    self = g_new(budget_state, 1);
    *self = (budget_state){.id = id, .number = table->all->len, .since = state->time, .announced = table->month};
    g_ptr_array_add(table->all, self);
    g_tree_insert(table->by_key, g_steal_pointer(&key), self);
    return self;
}

static budget_state *put_in_force(const berth_queue *owner, const berth_budget_spec *spec, bool is_restored) {
    budget_state *self = budget_named(owner->state, (berth_budget_id){.owner = owner->spec->name,
                                                                      .is_cohort = owner->is_cohort,
                                                                      .unit = spec->unit,
                                                                      .grant = spec->grant});
    const wide_sum amount = money_from_number(spec->amount);
    if (!is_restored && amount != self->amount) {
        self->standing = BERTH_BUDGET_STANDING_OPEN;
        self->spared = 0;
    }
    self->in_force = true;
    self->amount = amount;
    self->warn_at = spec->warn_at ? MIN(spec->warn_at, 100) : BUDGET_WARN_AT;
    self->grace = spec->grace.set ? spec->grace.value : BUDGET_GRACE_MS;
    return self;
}

static void gather(berth_queue *queue, const GPtrArray *above, bool is_restored) {
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    for (uint32_t i = 0; i < queue->spec->budgets.count; i++)
        g_ptr_array_add(own, put_in_force(queue, queue->spec->budgets.items[i], is_restored));
    for (guint i = 0; above && i < above->len; i++) g_ptr_array_add(own, above->pdata[i]);
    for (uint32_t i = 0; i < queue->children.count; i++) gather(queue->children.items[i], own, is_restored);
    if (own->len && !queue->is_cohort)
        g_hash_table_insert(queue->state->spending->budgets.of_queue, queue, g_steal_pointer(&own));
}

/* One that is out of force has the amount 0, as it has once it is restored. */
static void read_specs(berth_state *state, bool is_restored) {
    budget_table *table = &state->spending->budgets;
    for (guint i = 0; i < table->all->len; i++) ((budget_state *)table->all->pdata[i])->in_force = false;
    g_hash_table_remove_all(table->of_queue);
    for (uint32_t i = 0; i < state->trees.count; i++) gather(state->trees.items[i]->root, NULL, is_restored);
    g_ptr_array_set_size(table->in_force, 0);
    for (GTreeNode *at = g_tree_node_first(table->by_key); at; at = g_tree_node_next(at)) {
        budget_state *each = g_tree_node_value(at);
        if (each->in_force)
            g_ptr_array_add(table->in_force, each);
        else
            each->amount = 0;
    }
}

void budgets_configure(berth_state *state) {
    budgets_advance(state);
    read_specs(state, false);
}

const GPtrArray *budgets_of(const berth_queue *queue) {
    const budget_table *table = &queue->state->spending->budgets;
    return table->in_force->len ? g_hash_table_lookup(table->of_queue, queue) : NULL;
}

/* A job that runs on is split at the instant, however late this comes, and its hold goes with it. */
static void turn_month(berth_state *state, berth_time now) {
    budget_table *table = &state->spending->budgets;
    const berth_time end = table->next_month;
    if (now < end) return;
    set_month(table, now);
    g_autofree wide_sum *at_end = draws_until(state, end), *at_start = draws_until(state, table->month);
    for (guint i = 0; i < table->all->len; i++) {
        budget_state *each = table->all->pdata[i];
        if (each->id.grant) continue;
        each->earlier = each->base + at_end[i];
        each->base = -at_start[i];
        each->spared = 0;
        each->standing = BERTH_BUDGET_STANDING_OPEN;
        each->since = table->month;
    }
}

void budgets_advance(berth_state *state) { turn_month(state, state->time); }

/* No time has passed, so no month turns: what is spent goes with the clock. If that is set back over the start of the
 * month, the month had turned too early, and what the one before has spent counts again. */
void budgets_jump(berth_state *state, berth_time from) {
    budget_table *table = &state->spending->budgets;
    turn_month(state, from);
    const berth_time old = table->month;
    set_month(table, state->time);
    table->jumped = state->time;
    for (guint i = 0; i < table->all->len; i++) {
        budget_state *each = table->all->pdata[i];
        each->since = MAX(1, each->since + (state->time - from));
        each->announced = table->month;
        if (table->month >= old) continue;
        each->base += each->earlier;
        each->earlier = 0;
    }
    draws_jump(state);
}

void budgets_apply(berth_state *state, const berth_event_budget_changed *event) {
    budgets_advance(state);
    budget_state *self = budget_named(state, *event->budget);
    self->standing = event->standing;
    self->announced = state->spending->budgets.month;
    if (event->standing == BERTH_BUDGET_STANDING_EXHAUSTED) self->spared = self->open.to_stop;
    if (event->standing != BERTH_BUDGET_STANDING_OPEN) return;
    for (uint32_t i = 0; i < state->trees.count; i++) {
        const berth_queues *leaves = &state->trees.items[i]->leaves;
        for (uint32_t k = 0; k < leaves->count; k++)
            if (budgets_of(leaves->items[k]) && g_ptr_array_find((GPtrArray *)budgets_of(leaves->items[k]), self, NULL))
                line_wake(leaves->items[k]);
    }
}

static void describe_sum(wide_sum sum, berth_integers *sums, berth_arena *arena) {
    sum = CLAMP(sum, 0, MONEY_MOST);
    BERTH_PUSH(arena, *sums, (int64_t)(sum / MONEY_MILLIONTH));
    BERTH_PUSH(arena, *sums, (int64_t)(sum % MONEY_MILLIONTH));
}

static wide_sum sum_at(const berth_integers *sums, size_t index) {
    return 2 * index + 1 < sums->count ? sums->items[2 * index] * MONEY_MILLIONTH + sums->items[2 * index + 1] : 0;
}

void budgets_describe(const berth_state *state, berth_spending *image, berth_arena *arena) {
    const budget_table *table = &state->spending->budgets;
    g_autofree wide_sum *drawn = draws_until(state, state->time);
    for (GTreeNode *at = g_tree_node_first(table->by_key); at; at = g_tree_node_next(at)) {
        budget_state *each = g_tree_node_value(at);
        berth_budget_image *own = BERTH_ADD(arena, image->budgets);
        *own = (berth_budget_image){.budget = &each->id,
                                    .standing = each->standing,
                                    .since = each->since,
                                    .month = table->month,
                                    .announced = each->announced};
        describe_sum(each->base + drawn[each->number], &own->sums, arena);
        describe_sum(each->earlier, &own->sums, arena);
        describe_sum(each->spared, &own->sums, arena);
    }
    GHashTableIter ids;
    g_hash_table_iter_init(&ids, table->presumed);
    for (void *id = NULL; g_hash_table_iter_next(&ids, &id, NULL);)
        BERTH_PUSH(arena, image->presumed, (int64_t)GPOINTER_TO_SIZE(id));
    integers_sort(image->presumed.items, image->presumed.count);
}

/* The jobs that are restored next take what they have drawn off `base` again. */
void budgets_restore(berth_state *state, const berth_spending *image) {
    budget_table *table = &state->spending->budgets;
    for (uint32_t i = 0; i < image->budgets.count; i++) {
        const berth_budget_image *each = image->budgets.items[i];
        budget_state *self = budget_named(state, *each->budget);
        set_month(table, each->month);
        self->standing = each->standing;
        self->since = each->since;
        self->announced = each->announced;
        self->base = sum_at(&each->sums, 0);
        self->earlier = sum_at(&each->sums, 1);
        self->spared = sum_at(&each->sums, 2);
    }
    for (uint32_t i = 0; i < image->presumed.count; i++)
        g_hash_table_add(table->presumed, GSIZE_TO_POINTER(image->presumed.items[i]));
    read_specs(state, true);
}

/* Forgets ended jobs: each after `retention` and, while there are more than `retained_jobs`, the oldest of the user who
 * has the most, so that nobody's jobs push out everybody's. */
#include "host/ledger/rules.h"

typedef struct {
    const char *user;
    GQueue jobs; /* in the order in which they ended; never empty while it is in the trees */
} ended_jobs;

static int compare(int64_t a, int64_t b) { return (a > b) - (a < b); }

static const berth_job *oldest_of(const ended_jobs *own) { return own->jobs.head->data; }

static int by_end(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    const berth_job *x = a, *y = b;
    return x->ended != y->ended ? compare(x->ended, y->ended) : compare(x->id, y->id);
}

static int oldest_first(gconstpointer a, gconstpointer b) { return by_end(oldest_of(a), oldest_of(b), NULL); }

static int heaviest_first(gconstpointer a, gconstpointer b) {
    const int heavier = compare(((const ended_jobs *)b)->jobs.length, ((const ended_jobs *)a)->jobs.length);
    return heavier ? heavier : oldest_first(a, b);
}

static void unlist(retention *self, ended_jobs *own) {
    if (!own->jobs.length) return;
    g_tree_remove(self->by_age, own);
    g_tree_remove(self->by_weight, own);
}

static void list(retention *self, ended_jobs *own) {
    g_tree_insert(self->by_age, own, NULL);
    g_tree_insert(self->by_weight, own, NULL);
}

void retention_add(retention *self, berth_job *job) {
    ended_jobs *own = g_hash_table_lookup(self->users, job->user);
    if (!own) {
        own = g_memdup2(&(ended_jobs){.user = job->user}, sizeof *own);
        g_hash_table_insert(self->users, (char *)own->user, own);
    }
    unlist(self, own);
    g_queue_push_tail(&own->jobs, job);
    list(self, own);
    self->count++;
}

static void free_user(void *own) {
    g_queue_clear(&((ended_jobs *)own)->jobs);
    g_free(own);
}

void retention_open(retention *self, const berth_state *state) {
    *self = (retention){g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_user), g_tree_new(oldest_first),
                        g_tree_new(heaviest_first), 0};
    GQueue all = G_QUEUE_INIT;
    for (berth_job *job = state->oldest; job; job = job->newer)
        if (job_has_ended(job)) g_queue_push_tail(&all, job);
    g_queue_sort(&all, by_end, NULL);
    while (all.length) retention_add(self, g_queue_pop_head(&all));
}

void retention_close(retention *self) {
    g_tree_destroy(self->by_age);
    g_tree_destroy(self->by_weight);
    g_hash_table_destroy(self->users);
}

static void remove_all_of(retention *self, ended_jobs *own, GHashTable *leaving) {
    unlist(self, own);
    for (GList *at = own->jobs.head, *next = NULL; at; at = next) {
        next = at->next;
        if (g_hash_table_contains(leaving, at->data)) g_queue_delete_link(&own->jobs, at);
    }
    own->jobs.length ? list(self, own) : (void)g_hash_table_remove(self->users, own->user);
}

void retention_withdraw(retention *self, const berth_jobs *jobs) {
    g_autoptr(GHashTable) leaving = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) users = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < jobs->count; i++) g_hash_table_add(leaving, jobs->items[i]);
    for (uint32_t i = 0; i < jobs->count; i++)
        if (g_hash_table_add(users, (char *)jobs->items[i]->user))
            remove_all_of(self, g_hash_table_lookup(self->users, jobs->items[i]->user), leaving);
    self->count -= jobs->count;
}

static void forget_oldest(ledger *self, ended_jobs *own) {
    unlist(&self->ended, own);
    const berth_job *job = g_queue_pop_head(&own->jobs);
    own->jobs.length ? list(&self->ended, own) : (void)g_hash_table_remove(self->ended.users, own->user);
    self->ended.count--;
    EMIT(self, job_forgotten, .job = job->id);
}

berth_time retention_forget(ledger *self) {
    while (self->ended.count) {
        ended_jobs *oldest = g_tree_node_key(g_tree_node_first(self->ended.by_age));
        const berth_time due = berth_add(oldest_of(oldest)->ended, self->settings->retention);
        if (due <= self->now)
            forget_oldest(self, oldest);
        else if (self->ended.count > self->settings->retained_jobs)
            forget_oldest(self, g_tree_node_key(g_tree_node_first(self->ended.by_weight)));
        else
            return due;
    }
    return BERTH_NEVER;
}

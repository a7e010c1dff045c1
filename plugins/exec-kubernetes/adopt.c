/* Makes jobs of the labelled Jobs that Berth does not know, a batch at a time. A Job that is refused stays suspended
 * and says why. It is offered again when it or the configuration changes, when others leave the line, and now and then.
 * They are offered oldest first, and a newer Job of their namespace waits for that, lest it take the place in line. */
#include "executor.h"

#include <string.h>

enum { BATCH = 500, ASK_AGAIN_MS = 60000, HOST_AWAY_MS = 1000, GATHER_MS = 100 };

typedef struct {
    executor *owner;
    GPtrArray *ties;
} batch;

static const char *namespace_of(const tie *self) { return JSON_TEXT(self->object, "metadata", "namespace"); }

static void put_off(tie *self) {
    self->refused = berth_now(self->owner->plugin) + ASK_AGAIN_MS;
    g_hash_table_add(self->owner->refused, self);
}

static void refuse(tie *self, const char *why) {
    set_text(&self->note, berth_format(berth_scratch(self->owner->plugin), "not queued: %s", why));
    put_off(self);
}

static void hand_back(tie *self) {
    self->busy = false;
    work_on(self);
}

/* These are busy without taking one of the turns for writing, so that a batch can fill. */
void adopt_later(tie *self) {
    self->busy = true;
    g_ptr_array_add(self->owner->strangers, self);
}

/* Times are to the second. */
static int by_age(const void *left, const void *right) {
    const tie *a = left, *b = right;
    const int order = g_strcmp0(JSON_TEXT(a->object, "metadata", "creationTimestamp"),
                                JSON_TEXT(b->object, "metadata", "creationTimestamp"));
    return order ? order : strverscmp(a->key, b->key);
}

void adopt_refused_again(void *context) {
    executor *self = context;
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_keys(self->refused), by_age);
    const GList *each = all;
    for (; each && !((tie *)each->data)->busy; each = each->next) {
        tie *offered = each->data;
        offered->refused = 0;
        offered->has_turn = true;
        work_on(offered);
    }
    if (each) adopt_refused_soon(self);
}

/* The more there are, the less often they are all offered. Those that are being offered may be refused yet. */
void adopt_refused_soon(executor *self) {
    berth_timer_within(self->offerer, GATHER_MS + g_hash_table_size(self->refused) + self->strangers->len);
}

static void take_result(tie *self, const berth_adoption_result *result) {
    if (!result->job) {
        refuse(self, result->refusal);
        g_hash_table_add(self->owner->crowded, g_strdup(namespace_of(self)));
        return;
    }
    g_hash_table_remove(self->owner->refused, self);
    tie_bind(self, result->job);
    set_text(&self->note, NULL);
    if (JSON_AT(self->object, "status", "active")) nodes_tend(self->owner->nodes);
}

static void on_adopted(berth_plugin *plugin, const void *reply, const berth_error *refusal, void *context) {
    g_autofree batch *sent = context;
    const berth_reply_adopted *adopted = reply;
    if (refusal && !g_str_equal(refusal->code, "unavailable"))
        berth_log_at(plugin, BERTH_LOG_WARNING, "cannot adopt Jobs: %s", refusal->message);
    for (guint i = 0; adopted && i < sent->ties->len; i++)
        g_hash_table_remove(sent->owner->crowded, namespace_of(sent->ties->pdata[i]));
    for (guint i = 0; i < sent->ties->len; i++) {
        tie *each = sent->ties->pdata[i];
        if (adopted)
            take_result(each, adopted->results.items[i]);
        else
            each->paused = berth_now(plugin) + HOST_AWAY_MS;
        hand_back(each);
    }
    g_ptr_array_unref(sent->ties);
    sent->owner->adopting = false;
}

/* Kubernetes does not record who created an object, so the namespace stands for the user. */
static bool describe(tie *self, berth_adoption_list *adoptions) {
    berth_arena *scratch = berth_scratch(self->owner->plugin);
    berth_error err;
    json_auto_t *defaulted = limit_ranges_apply(self->owner->limits, self->object);
    berth_submission *job = job_read(self->kind->row, defaulted, scratch, &err);
    if (!job) {
        refuse(self, err.message);
        return false;
    }
    *BERTH_ADD(scratch, *adoptions) = (berth_adoption){
        .origin = self->key, .user = berth_format(scratch, "kubernetes:%s", job->spec->namespace_), .submission = job};
    return true;
}

static bool takes_turn(tie *self) {
    const bool may = self->has_turn || !g_hash_table_contains(self->owner->crowded, namespace_of(self));
    self->has_turn = false;
    if (may) return true;
    put_off(self);
    adopt_refused_soon(self->owner);
    return false;
}

void adopt_strangers(executor *self) {
    if (self->adopting || !self->strangers->len || !nodes_are_reported(self->nodes)) return;
    berth_request_job_adopt request = {0};
    batch sent = {self, g_ptr_array_new()};
    const guint count = MIN(self->strangers->len, BATCH);
    for (guint i = 0; i < count; i++) {
        tie *each = self->strangers->pdata[i];
        const bool wanted =
            !each->deleted && job_is_labelled(each->object) && !job_is_decided(each->kind->row, each->object);
        if (wanted && takes_turn(each) && describe(each, &request.adoptions))
            g_ptr_array_add(sent.ties, each);
        else
            hand_back(each);
    }
    g_ptr_array_remove_range(self->strangers, 0, count);
    if (!sent.ties->len) {
        g_ptr_array_unref(sent.ties);
        return;
    }
    self->adopting = true;
    berth_request(self->plugin, BERTH_REQUEST_JOB_ADOPT, &request, on_adopted, g_memdup2(&sent, sizeof sent));
}

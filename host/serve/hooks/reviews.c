/* Passes submissions through the hooks, one after another, before the ledger sees them. If a hook cannot be asked the
 * request fails, since it might have refused. */
#include "base/arena.h"
#include "host/serve/hooks/hooks.h"

static bool any_reviews(const host *self) {
    for (guint i = 0; i < self->hooks->all->len; i++)
        if (((const hook *)self->hooks->all->pdata[i])->spec->submit) return true;
    return false;
}

bool reviews_concern(const host *self, berth_topic topic) {
    return (topic == BERTH_REQUEST_JOB_SUBMIT || topic == BERTH_REQUEST_JOB_ADOPT ||
            topic == BERTH_REQUEST_JOB_EXPLAIN) &&
           any_reviews(self);
}

static void end(const host *self, review *it, const char *failure) {
    if (failure)
        berth_fail_as(&it->failure, "unavailable", "hook \"%s\" must see every submission, but %s; nothing is queued",
                      it->hook, failure);
    it->question = 0;
    g_clear_pointer(&it->asked, channel_unref);
    g_ptr_array_remove(self->hooks->reviews, it);
}

static berth_hook_submission_list shown_to(const review *it, const hook *each) {
    berth_hook_submission_list shown = {0};
    for (uint32_t i = 0; i < it->jobs.count; i++) {
        const berth_submission *job = it->jobs.items[i]->submission;
        if (!job->refusal && hook_covers(each->spec, &job->labels)) BERTH_PUSH(it->arena, shown, it->jobs.items[i]);
    }
    return shown;
}

static void ask(host *self, review *it, const hook *each, const berth_hook_submission_list *shown) {
    berth_hook_submit question = {.question = ++self->hooks->questions, .now = self->ledger->now};
    for (uint32_t i = 0; i < shown->count; i++) {
        berth_submission *public = berth_alloc(it->arena, sizeof *public);
        *public = *shown->items[i]->submission;
        public->commands = (berth_command_list){0};
        *BERTH_ADD(it->arena, question.submissions) =
            (berth_hook_submission){.user = shown->items[i]->user, .submission = public};
    }
    it->question = question.question;
    g_clear_pointer(&it->asked, channel_unref);
    it->asked = channel_ref(each->channel);
    it->deadline = monotonic_now() + self->ledger->settings->round_timeout;
    g_autoptr(GBytes) body = wire_encode(BERTH_HOOK_SUBMIT, &question, CODEC_FULL);
    hub_send(self->hub, each->channel, BERTH_HOOK_SUBMIT, body, NULL);
}

static void advance(host *self, review *it) {
    for (guint i = 0; i < self->hooks->all->len; i++) {
        const hook *each = self->hooks->all->pdata[i];
        if (!each->spec->submit || g_strcmp0(each->spec->name, it->hook) <= 0) continue;
        const berth_hook_submission_list shown = shown_to(it, each);
        if (!shown.count) continue;
        it->hook = each->spec->name;
        if (each->channel && monotonic_now() >= each->shunned_until)
            ask(self, it, each, &shown);
        else
            end(self, it,
                each->channel ? "it does not answer in time" : "it is off the bus, and has not been unloaded");
        return;
    }
    end(self, it, NULL);
}

static void add(review *it, berth_submission *job, const char *user) {
    if (job) *BERTH_ADD(it->arena, it->jobs) = (berth_hook_submission){.user = user, .submission = job};
}

static void begin(host *self, review *it) {
    g_ptr_array_add(self->hooks->reviews, it);
    advance(self, it);
}

/* A repeat is owed the ids of the jobs that it has queued, even while a hook is away. */
static bool is_repeat(const host *self, berth_topic topic, const berth_request_job_submit *request, const char *user) {
    const submitter from = {.user = user, .runs_the_host = g_str_equal(user, g_get_user_name())};
    return topic == BERTH_REQUEST_JOB_SUBMIT && ledger_knows_key(self->ledger, &from, request->key);
}

review *review_request(host *self, wire_message *message, const char *user) {
    berth_error ignored;
    review *it = g_new(review, 1);
    *it = (review){.arena = arena_new_small()};
    user = berth_format(it->arena, "%s", user);
    if (zmq_msg_size(&message->body) > CODEC_MAX_REQUEST || !(it->request = wire_body(message, it->arena, &ignored)) ||
        is_repeat(self, message->topic, it->request, user)) {
        review_free(self, it);
        return NULL;
    }
    const berth_request_job_submit *submit = it->request;
    const berth_request_job_adopt *adopt = it->request;
    if (message->topic == BERTH_REQUEST_JOB_EXPLAIN)
        add(it, ((berth_request_job_explain *)it->request)->submission, user);
    for (uint32_t i = 0; message->topic == BERTH_REQUEST_JOB_SUBMIT && i < submit->submissions.count; i++)
        add(it, submit->submissions.items[i], user);
    for (uint32_t i = 0; message->topic == BERTH_REQUEST_JOB_ADOPT && i < adopt->adoptions.count; i++)
        add(it, adopt->adoptions.items[i]->submission, adopt->adoptions.items[i]->user);
    begin(self, it);
    return it;
}

void review_free(host *self, review *done) {
    if (!done) return;
    g_ptr_array_remove(self->hooks->reviews, done);
    g_clear_pointer(&done->asked, channel_unref);
    berth_arena_free(done->arena);
    g_free(done);
}

/* The hook has been swapped, or another replica speaks for it, so the answer will not come. */
static void ask_successor(host *self, review *it, const hook *successor) {
    const berth_hook_submission_list shown = shown_to(it, successor);
    if (!successor->spec->submit || !shown.count) {
        advance(self, it);
    } else if (it->is_repeated) {
        end(self, it, "it has left the bus twice");
    } else {
        it->is_repeated = true;
        ask(self, it, successor, &shown);
    }
}

bool reviews_tend(host *self) {
    const guint before = self->hooks->reviews->len;
    for (guint i = before; i-- > 0;) {
        review *it = self->hooks->reviews->pdata[i];
        hook *asked = hooks_find(self, it->hook);
        if (!asked || !asked->channel) {
            end(self, it, "it is off the bus");
        } else if (!channel_same(asked->channel, it->asked)) {
            ask_successor(self, it, asked);
        } else if (monotonic_now() >= it->deadline) {
            if (!asked->fault) hook_fail(self, asked, "it does not answer in time");
            asked->shunned_until = monotonic_now() + self->ledger->settings->round_timeout;
            end(self, it, "it does not answer in time");
        }
    }
    return self->hooks->reviews->len != before;
}

void reviews_fail(host *self, const hook *from, const char *why) {
    review *oldest = NULL;
    for (guint i = 0; i < self->hooks->reviews->len; i++) {
        review *each = self->hooks->reviews->pdata[i];
        if (each->hook == from->spec->name && (!oldest || each->question < oldest->question)) oldest = each;
    }
    if (oldest) end(self, oldest, why);
}

static void amend(const review *it, berth_submission *job, const berth_amendment *change) {
    const char *refusal = change->refusal;
    if (!refusal && change->submission && change->submission->spec->pod_sets.count != job->spec->pod_sets.count)
        refusal = "it has changed the number of pod sets, which a hook may not";
    if (refusal) job->refusal = berth_format(it->arena, "hook \"%s\" refuses it: %s", it->hook, refusal);
    if (refusal || !change->submission) return;
    const berth_submission *fresh = codec_copy(it->arena, &codec_submission, change->submission);
    job->name = fresh->name;
    job->spec = fresh->spec;
    job->priority = fresh->priority;
    job->priority_class = fresh->priority_class;
    job->held = fresh->held;
    job->labels = fresh->labels;
    job->annotations = fresh->annotations;
}

int reviews_take(host *self, hook *from, const berth_request_hook_amend *answer, berth_error *err) {
    review *it = NULL;
    from->shunned_until = 0;
    for (guint i = 0; !it && i < self->hooks->reviews->len; i++) {
        review *each = self->hooks->reviews->pdata[i];
        if (each->question == answer->question && each->hook == from->spec->name) it = each;
    }
    if (!it) return berth_fail_as(err, "conflict", "the answer comes too late, and the submission has failed");
    const berth_hook_submission_list shown = shown_to(it, from);
    if (shown.count != answer->amendments.count) {
        end(self, it, "its answer is incomplete");
        return berth_fail(err, "the answer must have one amendment for each submission");
    }
    if (!from->question && !from->due.length) hook_recover(from);
    for (uint32_t i = 0; i < shown.count; i++) amend(it, shown.items[i]->submission, answer->amendments.items[i]);
    advance(self, it);
    return 0;
}

int review_at_once(host *self, const berth_submission_list *jobs, const char *user, berth_arena *arena,
                   berth_error *err) {
    enum { AT_A_TIME = 256 };
    for (uint32_t done = 0; done < jobs->count && any_reviews(self);) {
        review it = {.arena = arena};
        while (done < jobs->count && it.jobs.count < AT_A_TIME) add(&it, jobs->items[done++], user);
        begin(self, &it);
        int failed = 0;
        for (host_pump(self); it.question && !failed;) failed = host_turn(self, *self->failure.code, err);
        end(self, &it, NULL);
        if (*it.failure.code) *err = it.failure;
        if (failed || *it.failure.code) return -1;
    }
    return 0;
}

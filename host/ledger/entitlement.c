/* What a submitter who is no admin may ask for. */
#include "host/ledger/rules.h"

static const char *joined(const ledger *self, const berth_strings *names) {
    g_autoptr(GString) text = g_string_new(names->count ? NULL : "none");
    for (uint32_t i = 0; i < names->count; i++) g_string_append_printf(text, "%s%s", i ? ", " : "", names->items[i]);
    return berth_format(self->scratch, "%s", text->str);
}

static bool is_in_any(const ledger *self, const char *user, const berth_strings *groups) {
    return self->groups_among && self->groups_among(user, groups, self->scratch).count;
}

static int check_named(const ledger *self, const berth_queue_spec *queue, const char *user, berth_error *err) {
    if (strings_have(&queue->access->users, user) || is_in_any(self, user, &queue->access->groups)) return 0;
    return berth_fail_as(err, "denied", "user \"%s\" may not submit to queue \"%s\" (its users: %s; its groups: %s)",
                         user, queue->name, joined(self, &queue->access->users), joined(self, &queue->access->groups));
}

/* A queue that is for some namespaces would keep no one out if anyone could name them. */
static int check_namespace(const ledger *self, const berth_queue_spec *queue, const char *namespace_, const char *user,
                           berth_error *err) {
    if (!queue->namespaces || !queue->namespaces->requirements.count || g_str_equal(namespace_, "default") ||
        g_str_equal(namespace_, user) || is_in_any(self, user, &(berth_strings){&namespace_, 1, 0}))
        return 0;
    return berth_fail_as(
        err, "denied",
        "queue \"%s\" is for certain namespaces, and user \"%s\" has only \"default\" and those named after them "
        "or their groups, not \"%s\"; an admin can name the queue's users or groups",
        queue->name, user, namespace_);
}

int entitlement_check_queue(const ledger *self, const berth_job_spec *spec, const submitter *from, berth_error *err) {
    bool stopped = false;
    const berth_queue_spec *queue = spec_queue(self->state, spec, &stopped)->spec;
    if (from->queues.count && !strings_have(&from->queues, queue->name))
        return berth_fail_as(err, "denied", "this key may not submit to queue \"%s\" (its queues: %s)", queue->name,
                             joined(self, &from->queues));
    if (!from->is_limited) return 0;
    if (queue->access) return check_named(self, queue, from->user, err);
    /* A key's queues are the operator's own word, and an engine has checked the namespace. */
    return from->queues.count || from->origin ? 0 : check_namespace(self, queue, spec->namespace_, from->user, err);
}

int entitlement_check(const ledger *self, berth_submission *job, const submitter *from, berth_error *err) {
    if (from->trusted) return 0;
    berth_optional *grace = &job->spec->grace;
    const berth_time most = self->settings->max_grace;
    if (from->origin) grace->value = MIN(grace->value, most);
    if (from->is_limited && grace->value > most)
        return berth_fail_as(err, "denied", "only an admin can give a grace period of %s, since max_grace is %s",
                             berth_duration_text(self->scratch, grace->value),
                             berth_duration_text(self->scratch, most));
    return entitlement_check_queue(self, job->spec, from, err);
}

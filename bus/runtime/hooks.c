/* Answers the host's questions to a hook, by calling its functions for each submission, job and node. */
#include "bus/runtime/runtime.h"

#include <berth/hooks.h>

enum { NODE_RETRY_MS = 30000 };

berth_hook_spec *runtime_hook_spec(const berth_plugin_descriptor *plugin, berth_arena *arena) {
    const berth_hooks *has = plugin->hooks;
    if (!has) return NULL;
    berth_hook_spec *spec = berth_alloc(arena, sizeof *spec);
    *spec = (berth_hook_spec){.label = has->label,
                              .submit = has->submit,
                              .order = has->order,
                              .flavor = has->flavor,
                              .place = has->place,
                              .node = has->node,
                              .victim = has->victim,
                              .gate = has->gate};
    return spec;
}

static const char *message_of(const berth_plugin *self, const berth_error *err) {
    return berth_format(self->scratch, "%s", *err->message ? err->message : "it gave no reason");
}

void runtime_on_hook_submit(berth_plugin *self, const berth_hook_submit *question) {
    const berth_hooks *has = self->descriptor->hooks;
    if (!has || !has->submit || !runtime_may_call(self)) return;
    berth_request_hook_amend answer = {.question = question->question};
    for (uint32_t i = 0; i < question->submissions.count; i++) {
        const berth_hook_submission *each = question->submissions.items[i];
        berth_amendment *amendment = BERTH_ADD(self->scratch, answer.amendments);
        berth_error err = {0};
        if (has->submit(self, each->user, each->submission, &err))
            amendment->refusal = message_of(self, &err);
        else
            amendment->submission = each->submission;
    }
    runtime_send(self, BERTH_REQUEST_HOOK_AMEND, &answer, NULL);
}

static int score_flavors(berth_plugin *self, const berth_hook_job *job, const berth_flavor_list *flavors,
                         berth_ruling *ruling, berth_error *err) {
    for (uint32_t i = 0; i < flavors->count; i++) {
        int64_t score = 0;
        if (self->descriptor->hooks->flavor(self, job, flavors->items[i], &score, err)) return -1;
        if (score < 0) return berth_fail(err, "it gives flavor \"%s\" a negative score", flavors->items[i]->name);
        if (score) BERTH_PUSH(self->scratch, ruling->flavors, (berth_named_amount){flavors->items[i]->name, score});
    }
    return 0;
}

static bool fails_on(berth_plugin *self, const berth_hook_job *job, const berth_flavor_list *flavors,
                     berth_ruling *ruling, berth_error *err) {
    const berth_hooks *has = self->descriptor->hooks;
    if (job->state == BERTH_JOB_STATE_PENDING)
        return (has->order && has->order(self, job, ruling, err)) ||
               (has->flavor && score_flavors(self, job, flavors, ruling, err)) ||
               (has->place && has->place(self, job, ruling, err));
    return (has->victim && has->victim(self, job, ruling, err)) ||
           (has->gate && job->state == BERTH_JOB_STATE_PROVISIONING && has->gate(self, job, ruling, err));
}

void runtime_on_hook_rule(berth_plugin *self, const berth_hook_rule *question) {
    const berth_hooks *has = self->descriptor->hooks;
    if (!has || !runtime_may_call(self)) return;
    berth_request_hook_rule answer = {.question = question->question};
    for (uint32_t i = 0; i < question->jobs.count; i++) {
        const berth_hook_job *job = question->jobs.items[i];
        berth_ruling *ruling = BERTH_ADD(self->scratch, answer.jobs);
        berth_error err = {0};
        if (fails_on(self, job, &question->flavors, ruling, &err))
            *ruling = (berth_ruling){.error = message_of(self, &err)};
        ruling->job = job->job;
        ruling->attempt = job->attempt;
    }
    for (uint32_t i = 0; has->node && i < question->nodes.count; i++) {
        berth_node_ruling *ruling = BERTH_ADD(self->scratch, answer.nodes);
        berth_error err = {0};
        if (has->node(self, question->nodes.items[i], ruling, &err))
            *ruling = (berth_node_ruling){.closed = message_of(self, &err), .again = question->now + NODE_RETRY_MS};
        ruling->node = question->nodes.items[i]->name;
    }
    runtime_send(self, BERTH_REQUEST_HOOK_RULE, &answer, NULL);
}

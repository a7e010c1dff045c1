/* Linked into a built-in stage with --wrap, it makes that sleep for each item of each question that it answers. */
#include <berth/visit.h>

#include <unistd.h>

enum { QUESTION_US = 5000 };

#define WRAP(name)                                                                                                     \
    __typeof__(berth_##name) real_##name __asm__("__real_berth_" #name), slow_##name __asm__("__wrap_berth_" #name)
WRAP(visit_proposals);
WRAP(publish);
WRAP(request);

static void ponder(uint32_t questions) {
    if (questions) usleep(questions * QUESTION_US);
}

int slow_visit_proposals(berth_plugin *self, const berth_ordering *ordering, const berth_round_proposals *proposals,
                         berth_error *err) {
    ponder(proposals->proposals.count);
    return real_visit_proposals(self, ordering, proposals, err);
}

int slow_publish(berth_plugin *self, berth_topic topic, const void *message, berth_error *err) {
    if (topic == BERTH_ROUND_PROPOSALS) ponder(((const berth_round_proposals *)message)->proposals.count);
    if (topic == BERTH_ROUND_VICTIMS) ponder(((const berth_round_victims *)message)->findings.count);
    if (topic == BERTH_ROUND_PLACEMENTS) ponder(((const berth_round_placements *)message)->admissions.count);
    return real_publish(self, topic, message, err);
}

void slow_request(berth_plugin *self, berth_topic topic, const void *request, berth_reply_fn *call, void *context) {
    ponder(topic == BERTH_REQUEST_LAUNCH_PLAN);
    real_request(self, topic, request, call, context);
}

/* Which requests may go to a follower, and which may be sent again when their answer was lost. */
#include "bus/client/internal.h"

bool request_only_reads(berth_topic topic) {
    static const char *const verbs[] = {".list", ".read", ".status", ".explain", ".trace", ".show", NULL};
    return g_strv_contains(verbs, strrchr(codec_topics[topic].name, '.'));
}

/* A filter may match other jobs the second time. */
bool request_may_be_repeated(berth_topic topic, const void *body) {
    switch (topic) {
    case BERTH_REQUEST_JOB_SUBMIT: return ((const berth_request_job_submit *)body)->key != NULL;
    case BERTH_REQUEST_JOB_CANCEL: return !((const berth_request_job_cancel *)body)->matching;
    case BERTH_REQUEST_JOB_HOLD: return !((const berth_request_job_hold *)body)->matching;
    case BERTH_REQUEST_JOB_RELEASE: return !((const berth_request_job_release *)body)->matching;
    case BERTH_REQUEST_JOB_PRIORITIZE:
    case BERTH_REQUEST_QUEUE_HOLD:
    case BERTH_REQUEST_QUEUE_RELEASE:
    case BERTH_REQUEST_CONFIG_APPLY:
    case BERTH_REQUEST_NODE_CHANGE:
    case BERTH_REQUEST_KEY_REVOKE: return true;
    default: return request_only_reads(topic);
    }
}

/* Has the kubelet end each pod at its job's time limit. A pod's deadline can only be shortened, so it serves for
 * nothing that may move, as an allowance does. */
#include "job_pods_view.h"

#include "job_object.h"

void pods_limit(pod_group *self, int64_t attempt) {
    for (guint i = 0; self->deadline && self->attempt == attempt && i < self->pods->len; i++) {
        job_pod *each = self->pods->pdata[i];
        const berth_time start = job_time(JSON_TEXT(each->object, "status", "startTime"));
        const json_t *present = JSON_AT(each->object, "spec", "activeDeadlineSeconds");
        const int64_t seconds = CLAMP((self->deadline - start) / 1000, 1, INT32_MAX);
        if (each->attempt != attempt || each->is_gone || each->ended || each->is_patching || !start ||
            (present && json_integer_value(present) <= seconds))
            continue;
        json_auto_t *wanted = json_deep_copy(each->object);
        JOB_PUT(wanted, json_integer(seconds), "spec", "activeDeadlineSeconds");
        pod_change(each, wanted);
    }
}

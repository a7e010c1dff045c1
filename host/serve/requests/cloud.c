/* What plugins report of pools, launches, instances and blocks. */
#include "host/serve/requests/call.h"

int cloud_report_pool(const call *self, berth_error *err) { return ledger_report_pool(self->ledger, self->body, err); }

int cloud_plan_launch(const call *self, berth_error *err) {
    return ledger_plan_launch(self->ledger, ((berth_request_launch_plan *)self->body)->launch, err);
}

int cloud_end_launch(const call *self, berth_error *err) {
    const berth_request_launch_end *answer = self->body;
    const berth_state *state = self->ledger->state;
    const berth_launch *launch = records_get(state->fleet[FLEET_LAUNCHES], answer->token);
    const berth_time planned = launch ? launch->time : 0;
    if (ledger_end_launch(self->ledger, answer, err)) return -1;
    if (planned) latency_note(&self->host->hub->latencies[LATENCY_LAUNCH], berth_multiply(state->time - planned, 1000));
    return 0;
}

int cloud_report_instances(const call *self, G_GNUC_UNUSED berth_error *err) {
    ledger_report_instances(self->ledger, self->body);
    return 0;
}

int cloud_report_block(const call *self, G_GNUC_UNUSED berth_error *err) {
    ledger_report_block(self->ledger, ((berth_request_block_report *)self->body)->block);
    return 0;
}

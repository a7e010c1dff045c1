/* What a plugin writes to the state for its successors, and its answer to the call to reconcile. */
#include "bus/runtime/runtime.h"
#include "model/core/core.h"

static void write_memo(berth_plugin *self, const char *name, const char *value) {
    runtime_send(self, BERTH_REQUEST_MEMO_WRITE, &(berth_request_memo_write){.name = name, .value = value}, NULL);
}

void berth_memo_seed(berth_plugin *self, const char *name, const char *value) {
    if (!berth_memo(self->state, name)) write_memo(self, name, value);
}

bool berth_must_reconcile(berth_plugin *self, const char *pool) {
    if (!self->state->memos.reconciling) return false;
    g_autofree char *name = memos_name_reconciling(self->welcome->executor, pool);
    const char *stage = berth_memo(self->state, name);
    if (!g_strcmp0(stage, MEMO_ASKED)) write_memo(self, name, MEMO_LOOKING);
    return stage;
}

void berth_reconciled(berth_plugin *self, const char *pool) {
    g_autofree char *name = memos_name_reconciling(self->welcome->executor, pool);
    runtime_send_reports(self);
    write_memo(self, name, NULL);
}

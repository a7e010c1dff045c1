/* Fuzzes the ledger with a sequence of commands, reports and decisions. It must never abort, a refusal must leave no
 * event, and both a copy fed its batches and one restored from its snapshot must equal it. */
#include "host/ledger/ledger.h"
#include "fuzz/fuzz.h"

/* The one byte that starts no MessagePack value parts the messages. Anything else between two lets time pass. */
enum { SEPARATOR = 0xc1, MS_PER_BYTE = 10000, MAX_JOBS = 200 };
static const char EXECUTOR[] = "simulated";

static int carry_out(ledger *books, berth_topic topic, void *body, berth_error *err) {
    berth_strings warnings = {0};
    switch (topic) {
    case BERTH_REQUEST_JOB_SUBMIT:
        return ledger_submit(books, body, &(submitter){.user = "user"}, &(berth_reply_submitted){0}, err);
    case BERTH_REQUEST_JOB_CANCEL:
        return ledger_cancel(books, &((berth_request_job_cancel *)body)->jobs, &warnings, err);
    case BERTH_REQUEST_JOB_HOLD: return ledger_hold(books, &((berth_request_job_hold *)body)->jobs, true, true, err);
    case BERTH_REQUEST_JOB_RELEASE:
        return ledger_hold(books, &((berth_request_job_release *)body)->jobs, false, true, err);
    case BERTH_REQUEST_JOB_PRIORITIZE: {
        const berth_request_job_prioritize *request = body;
        return ledger_prioritize(books, &request->jobs, request->priority, true, err);
    }
    case BERTH_REQUEST_QUEUE_HOLD:
        return ledger_hold_queues(books, &((berth_request_queue_hold *)body)->queues, true, err);
    case BERTH_REQUEST_QUEUE_RELEASE:
        return ledger_hold_queues(books, &((berth_request_queue_release *)body)->queues, false, err);
    case BERTH_REQUEST_CONFIG_APPLY:
        return ledger_apply(books, ((berth_request_config_apply *)body)->config, &warnings, err);
    case BERTH_REQUEST_CONFIG_DELETE:
        return ledger_delete(books, &((berth_request_config_delete *)body)->objects, &warnings, err);
    case BERTH_REQUEST_NODE_CHANGE: return ledger_change_nodes(books, body, err);
    case BERTH_REQUEST_POOL_REPORT: return ledger_report_pool(books, body, err);
    case BERTH_REQUEST_LAUNCH_PLAN: return ledger_plan_launch(books, ((berth_request_launch_plan *)body)->launch, err);
    case BERTH_REQUEST_LAUNCH_END: return ledger_end_launch(books, body, err);
    case BERTH_REQUEST_INSTANCE_REPORT: ledger_report_instances(books, body); return 0;
    case BERTH_REQUEST_BLOCK_REPORT: ledger_report_block(books, ((berth_request_block_report *)body)->block); return 0;
    case BERTH_REQUEST_JOB_ADOPT:
        ledger_adopt(books, EXECUTOR, &((berth_request_job_adopt *)body)->adoptions);
        return 0;
    case BERTH_REQUEST_NODE_REPORT:
        ledger_report_nodes(books, EXECUTOR, &((berth_request_node_report *)body)->nodes, &warnings);
        return 0;
    case BERTH_REQUEST_JOB_REPORT: {
        const berth_report_list *reports = &((berth_request_job_report *)body)->reports;
        for (uint32_t i = 0; i < reports->count; i++) ledger_report(books, EXECUTOR, reports->items[i]);
        return 0;
    }
    case BERTH_ROUND_DECISIONS:
        state_foresee(books->state, books->now, false);
        ledger_decide(books, body, &(berth_strings){0});
        return 0;
    default: return 0;
    }
}

static void *decode_own(ledger *books, const codec_type *type, GBytes *bytes) {
    berth_error err;
    void *value = codec_decode(books->scratch, type, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &err);
    if (!value) g_error("the ledger wrote what cannot be read: %s", err.message);
    return value;
}

static void commit(ledger *books, berth_state *copy) {
    g_autoptr(GBytes) bytes = ledger_commit(books);
    if (!bytes) return;
    berth_state_batch *batch = decode_own(books, &codec_state_batch, bytes);
    batch_number(batch);
    berth_error err;
    for (uint32_t i = 0; i < batch->events.count; i++)
        if (state_apply(copy, &batch->events.items[i], &err)) g_error("the copy refuses: %s", err.message);
}

static void step(ledger *books, berth_state *copy, const uint8_t *data, size_t size) {
    berth_topic topic;
    berth_error err;
    void *body = fuzz_message(books->scratch, data, size, &topic);
    if (!body)
        books->now += (berth_time)size * MS_PER_BYTE;
    else if (carry_out(books, topic, body, &err) && books->head.seq)
        g_error("a refused command left events: %s", err.message);
    ledger_upkeep(books);
    commit(books, copy);
    berth_arena_clear(books->scratch);
}

static void check_equal(const GPtrArray *expected, const berth_state *state, const char *which) {
    g_autoptr(GPtrArray) parts = snapshot_take(state);
    bool same = parts->len == expected->len;
    for (guint i = 0; same && i < parts->len; i++) same = g_bytes_equal(parts->pdata[i], expected->pdata[i]);
    if (!same) g_error("the %s differs from the ledger's state", which);
}

static void check_copies(ledger *books, const berth_state *copy) {
    g_autoptr(GPtrArray) parts = snapshot_take(books->state);
    check_equal(parts, copy, "copy");
    berth_state *restored = state_new();
    berth_error err;
    for (guint i = 0; i < parts->len; i++)
        if (snapshot_restore(restored, decode_own(books, &codec_state_snapshot, parts->pdata[i]), &err))
            g_error("the snapshot cannot be restored: %s", err.message);
    check_equal(parts, restored, "restored snapshot");
    state_free(restored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input *defaults = input_new();
    defaults->settings.executor = EXECUTOR;
    defaults->settings.max_jobs = MAX_JOBS;
    berth_error err;
    ledger *books = ledger_open(NULL, &defaults->settings, &err);
    berth_state *copy = state_new();
    books->now = 1767225600000;
    EMIT(books, host_started, .epoch = 1, .executor = EXECUTOR);
    commit(books, copy);
    for (size_t at = 0; at < size;) {
        const uint8_t *next = memchr(data + at, SEPARATOR, size - at);
        size_t length = next ? (size_t)(next - data) - at : size - at;
        step(books, copy, data + at, length);
        at += length + 1;
    }
    check_copies(books, copy);
    state_free(copy);
    ledger_close(books);
    input_free(defaults);
    return 0;
}

/* The ledger by itself, on a store that only remembers what it is handed. */
#include "host/ledger/ledger.h"
#include "tests/unit/unit.h"

typedef struct {
    store face;
    GPtrArray *batches;
    guint records_put, records_dropped;
    input *defaults;
    ledger *ledger;
} bench;

static int load(store *face, G_GNUC_UNUSED store_reader *on_part, store_reader *on_batch, void *context,
                berth_error *err) {
    const GPtrArray *batches = ((bench *)face)->batches;
    for (guint i = 0; i < batches->len; i++)
        if (on_batch(context, g_bytes_get_data(batches->pdata[i], NULL), g_bytes_get_size(batches->pdata[i]), err))
            return -1;
    return 0;
}

static void remember(store *face, const store_batch *batch) {
    bench *self = (bench *)face;
    g_ptr_array_add(self->batches, g_bytes_ref(batch->events));
    self->records_put += g_hash_table_size(batch->new_records);
    self->records_dropped += batch->dead_records->len;
}

static void commit(const bench *self) { g_bytes_unref(ledger_commit(self->ledger)); }

static void restart(bench *self) {
    ledger_close(self->ledger);
    self->ledger = ledger_open(&self->face, &self->defaults->settings, &(berth_error){0});
    assert_non_null(self->ledger);
    self->ledger->now = 1000000;
}

/* It has one queue, "q", with 4 of the resource "slots". */
static bench *bench_new(void) {
    bench *self = g_new(bench, 1);
    *self = (bench){.face = {.load = load, .commit = remember},
                    .batches = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
                    .defaults = input_new()};
    restart(self);
    berth_config config = {0};
    BERTH_ADD(unit_arena, config.flavors)->name = "f";
    berth_queue_spec *queue = BERTH_ADD(unit_arena, config.queues);
    *queue = (berth_queue_spec){.name = "q", .weight = 1};
    berth_resource_group *group = BERTH_ADD(unit_arena, queue->groups);
    BERTH_PUSH(unit_arena, group->resources, "slots");
    berth_flavor_quota *quota = BERTH_ADD(unit_arena, group->flavors);
    quota->flavor = "f";
    BERTH_PUSH(unit_arena, quota->nominal, (berth_named_amount){"slots", 4});
    assert_int_equal(ledger_apply(self->ledger, &config, &(berth_strings){0}, &(berth_error){0}), 0);
    commit(self);
    return self;
}

static void bench_free(bench *self) {
    ledger_close(self->ledger);
    input_free(self->defaults);
    g_ptr_array_unref(self->batches);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bench, bench_free)

static berth_submission *add_job(berth_request_job_submit *request, const char *queue, berth_amount slots) {
    berth_submission *job = BERTH_ADD(unit_arena, request->submissions);
    job->spec = berth_alloc(unit_arena, sizeof *job->spec);
    *job->spec = (berth_job_spec){.namespace_ = "default", .queue = queue};
    berth_pod_set *pods = BERTH_ADD(unit_arena, job->spec->pod_sets);
    *pods = (berth_pod_set){.name = "main", .count = 1};
    BERTH_PUSH(unit_arena, pods->requests, (berth_named_amount){"slots", slots});
    berth_command *command = BERTH_ADD(unit_arena, job->commands);
    BERTH_PUSH(unit_arena, command->argv, "true");
    return job;
}

/* The first job's id, or 0 with the error. */
static berth_job_id send_as(const bench *self, berth_request_job_submit request, submitter from, berth_error *err) {
    berth_reply_submitted reply = {0};
    const int failed = ledger_submit(self->ledger, &request, &from, &reply, err);
    commit(self);
    return failed ? 0 : reply.jobs.items[0];
}

static berth_job_id submit(const bench *self, berth_amount slots, int64_t copies) {
    berth_request_job_submit request = {0};
    add_job(&request, "q", slots)->copies = copies;
    return send_as(self, request, (submitter){.user = "ann"}, &(berth_error){0});
}

/* Proposes to admit the jobs from `first` to `last`, and returns the ledger's warnings. */
static berth_strings admit(const bench *self, berth_job_id first, berth_job_id last) {
    berth_round_decisions decisions = {0};
    for (berth_job_id id = first; id <= last; id++) {
        berth_admission *admission = BERTH_ADD(unit_arena, decisions.admissions);
        admission->job = id;
        berth_assignment *given = BERTH_ADD(unit_arena, admission->pod_sets);
        given->count = 1;
        BERTH_PUSH(unit_arena, given->flavors, (berth_label){"slots", "f"});
    }
    berth_strings warnings = {0};
    ledger_decide(self->ledger, &decisions, &warnings);
    commit(self);
    return warnings;
}

static void report(const bench *self, berth_job_id job, int64_t attempt, berth_outcome outcome) {
    ledger_report(self->ledger, NULL, &(berth_report){.job = job, .attempt = attempt, .outcome = outcome});
    commit(self);
}

static berth_job_state state_of(const bench *self, berth_job_id id) {
    return berth_job_status(berth_find_job(self->ledger->state, id));
}

UNIT_TEST(a_request_with_one_bad_job_queues_none) {
    g_autoptr(bench) self = bench_new();
    berth_request_job_submit request = {0};
    add_job(&request, "q", 1);
    add_job(&request, "other", 1);
    berth_error err;
    assert_int_equal(send_as(self, request, (submitter){.user = "ann"}, &err), 0);
    assert_string_equal(err.code, "not-found");
    assert_int_equal(self->batches->len, 1);
    assert_int_equal(self->records_put, 0);
}

UNIT_TEST(a_repeated_key_gives_the_same_job_to_its_user_alone_even_after_a_restart) {
    g_autoptr(bench) self = bench_new();
    berth_request_job_submit request = {.key = "k"};
    add_job(&request, "q", 1);
    berth_error err;
    assert_int_equal(send_as(self, request, (submitter){.user = "ann"}, &err), 1);
    restart(self);
    assert_int_equal(send_as(self, request, (submitter){.user = "ann"}, &err), 1);
    assert_int_equal(send_as(self, request, (submitter){.user = "bob"}, &err), 2);
}

UNIT_TEST(the_rate_of_submission_goes_by_the_time_that_the_ledger_is_told) {
    g_autoptr(bench) self = bench_new();
    self->defaults->settings.submit_rate = self->defaults->settings.submit_burst = 1;
    berth_request_job_submit request = {0};
    add_job(&request, "q", 1);
    berth_error err;
    assert_int_equal(send_as(self, request, (submitter){.user = "ann", .asked_at = 5000000}, &err), 1);
    assert_int_equal(send_as(self, request, (submitter){.user = "ann", .asked_at = 5900000}, &err), 0);
    assert_string_equal(err.code, "limit");
    assert_int_equal(send_as(self, request, (submitter){.user = "ann", .asked_at = 6000000}, &err), 2);
}

UNIT_TEST(an_admission_past_the_quota_is_refused_and_the_rest_of_the_round_stands) {
    g_autoptr(bench) self = bench_new();
    submit(self, 3, 2);
    submit(self, 1, 1);
    const berth_strings warnings = admit(self, 1, 3);
    assert_int_equal(warnings.count, 1);
    assert_non_null(strstr(warnings.items[0], "job 2: it would exceed the quota"));
    assert_int_equal(state_of(self, 1), BERTH_JOB_STATE_PROVISIONING);
    assert_int_equal(state_of(self, 2), BERTH_JOB_STATE_PENDING);
    assert_int_equal(state_of(self, 3), BERTH_JOB_STATE_PROVISIONING);
}

UNIT_TEST(a_job_is_not_admitted_twice) {
    g_autoptr(bench) self = bench_new();
    const berth_job_id job = submit(self, 1, 1);
    assert_int_equal(admit(self, job, job).count, 0);
    const guint before = self->batches->len;
    assert_int_equal(admit(self, job, job).count, 1);
    assert_int_equal(self->batches->len, before);
}

UNIT_TEST(a_lost_attempt_backs_off_and_its_late_report_is_ignored) {
    g_autoptr(bench) self = bench_new();
    const berth_job_id job = submit(self, 1, 1);
    admit(self, job, job);
    report(self, job, 1, BERTH_OUTCOME_LOST);
    assert_int_equal(admit(self, job, job).count, 1);
    const berth_time due = ledger_upkeep(self->ledger);
    assert_int_equal(due, self->ledger->now + self->defaults->settings.start_backoff);
    self->ledger->now = due;
    ledger_upkeep(self->ledger);
    assert_int_equal(admit(self, job, job).count, 0);
    report(self, job, 1, BERTH_OUTCOME_SUCCEEDED);
    assert_int_equal(state_of(self, job), BERTH_JOB_STATE_PROVISIONING);
}

UNIT_TEST(copies_share_a_record_that_is_dropped_when_the_last_has_ended) {
    g_autoptr(bench) self = bench_new();
    submit(self, 1, 2);
    assert_int_equal(self->records_put, 2); /* with its outline */
    admit(self, 1, 2);
    report(self, 1, 1, BERTH_OUTCOME_SUCCEEDED);
    restart(self);
    assert_int_equal(self->records_dropped, 0);
    report(self, 2, 1, BERTH_OUTCOME_SUCCEEDED);
    assert_int_equal(self->records_dropped, 1);
}

UNIT_TEST(the_record_of_a_failed_job_is_dropped_with_its_outline_when_the_job_is_forgotten) {
    g_autoptr(bench) self = bench_new();
    submit(self, 1, 1);
    admit(self, 1, 1);
    report(self, 1, 1, BERTH_OUTCOME_FAILED);
    restart(self);
    self->ledger->now = ledger_upkeep(self->ledger);
    commit(self);
    assert_int_equal(self->records_dropped, 0);
    ledger_upkeep(self->ledger);
    commit(self);
    assert_int_equal(self->records_dropped, 2);
}

/* Times stop at the start of 1970, where those that differed become equal. */
UNIT_TEST(ended_jobs_are_forgotten_once_each_after_the_clock_has_been_reset) {
    static const char *const users[] = {"ann", "bob", "cy", "di", "ed"};
    g_autoptr(bench) self = bench_new();
    berth_request_job_submit request = {0};
    add_job(&request, "q", 1);
    for (size_t i = 0; i < G_N_ELEMENTS(users); i++)
        send_as(self, request, (submitter){.user = users[i]}, &(berth_error){0});
    for (berth_job_id job = G_N_ELEMENTS(users); job > 0; job--, self->ledger->now += 1000) {
        admit(self, job, job);
        report(self, job, 1, BERTH_OUTCOME_SUCCEEDED);
    }
    ledger_jump(self->ledger, 1 - self->ledger->now);
    commit(self);
    self->ledger->now += self->defaults->settings.retention;
    assert_int_equal(ledger_upkeep(self->ledger), BERTH_NEVER);
    assert_null(self->ledger->state->oldest);
}

static void start_rewound(const bench *self) {
    const char *engines[] = {"silent", "unused"};
    EMIT(self->ledger, host_started, .epoch = 1, .executor = "silent", .engines = {engines, 2, 0}, .rewound = true);
    commit(self);
}

UNIT_TEST(after_a_rewind_an_executor_is_awaited_for_a_minute_unless_it_has_begun_to_look) {
    for (int looks = 0; looks < 2; looks++) {
        g_autoptr(bench) self = bench_new();
        start_rewound(self);
        const berth_request_memo_write answer = {.name = MEMO_RECONCILING "exec-silent", .value = MEMO_LOOKING};
        if (looks) assert_int_equal(takeover_write_memo(self->ledger, "silent", &answer, &(berth_error){0}), 0);
        assert_int_equal(ledger_upkeep(self->ledger), self->ledger->now + 60000);
        assert_non_null(strstr(takeover_trouble(self->ledger), "until exec-silent has"));
        self->ledger->now += 60000;
        ledger_upkeep(self->ledger);
        assert_int_equal(takeover_trouble(self->ledger) != NULL, looks);
    }
}

UNIT_TEST(a_failover_that_would_restart_local_jobs_needs_force) {
    g_autoptr(bench) self = bench_new();
    const char *local = "local";
    berth_error err;
    EMIT(self->ledger, host_started, .epoch = 1, .executor = local, .machine = "m", .local_executors = {&local, 1, 0});
    submit(self, 1, 1);
    assert_int_equal(failover_check(self->ledger, false, &err), 0);
    admit(self, 1, 1);
    EMIT(self->ledger, job_started, .job = 1, .attempt = 1);
    assert_int_equal(failover_check(self->ledger, false, &err), -1);
    assert_non_null(strstr(err.message, "1 job runs on this machine (m)"));
    assert_int_equal(failover_check(self->ledger, true, &err), 0);
}

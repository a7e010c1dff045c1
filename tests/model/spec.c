/* No field of a job's spec is lost inside the model. test_job_fields.py follows them through a host. */
#include "model/query/query.h"
#include "tests/model/history.h"
#include "tests/unit/sample.h"

static void assert_wants(const berth_state *state, berth_job_id id, const berth_job_spec *spec) {
    assert_same(&codec_job_spec, berth_job_wants(berth_find_job(state, id)), spec);
}

static berth_state *one_queue(void) {
    return state_with((berth_config){.queues = LIST(berth_queue_spec *, cpu_queue("a", NULL, 1, NO_LIMIT, NO_LIMIT))});
}

/* A plain spec, one for each field that differs from it in that field alone, and one with all of them. */
static berth_job_spec_list variants(void) {
    berth_job_spec_list specs = {0};
    BERTH_PUSH(unit_arena, specs, cpu_spec("a", 1));
    for (uint32_t i = 0; i < codec_job_spec.count; i++)
        sample_field(&codec_job_spec.fields[i], BERTH_PUSH(unit_arena, specs, cpu_spec("a", 1)));
    for (uint32_t i = 0; i < codec_pod_set.count; i++)
        sample_field(&codec_pod_set.fields[i], BERTH_PUSH(unit_arena, specs, cpu_spec("a", 1))->pod_sets.items[0]);
    BERTH_PUSH(unit_arena, specs, sample_of(&codec_job_spec));
    /* The fold sets this by the queue's limits. */
    for (uint32_t i = 0; i < specs.count; i++) specs.items[i]->owner = NULL;
    return specs;
}

UNIT_TEST(every_field_survives_the_shape_the_snapshot_and_the_view) {
    const berth_job_spec_list specs = variants();
    g_autoptr(berth_state) state = one_queue();
    for (uint32_t i = 0; i < specs.count; i++) submit(state, specs.items[i], 0);
    g_autoptr(berth_state) copy = restored(state, SNAPSHOT_ALL_JOBS);
    berth_reply_jobs listed = {0};
    berth_error err;
    assert_int_equal(
        view_jobs(&(view_context){copy, copy->time, unit_arena, NULL}, &(berth_request_job_list){0}, &listed, &err), 0);
    assert_int_equal(listed.jobs.count, specs.count);
    for (uint32_t i = 0; i < specs.count; i++) {
        assert_wants(state, i + 1, specs.items[i]);
        assert_wants(copy, i + 1, specs.items[i]);
        assert_same(&codec_job_spec, listed.jobs.items[i]->spec, specs.items[i]);
    }
}

UNIT_TEST(every_field_survives_an_excerpt) {
    const berth_job_spec_list specs = variants();
    g_autoptr(berth_state) state = one_queue();
    g_autoptr(berth_state) excerpt = restored(state, SNAPSHOT_ADMITTED_JOBS);
    for (uint32_t i = 0; i < specs.count; i++) {
        berth_error err;
        berth_excerpt_entry entry;
        specs.items[i]->queue = "a";
        specs.items[i]->local_queue = NULL;
        const berth_event admitted = admit(submit(state, specs.items[i], 0), NULL);
        assert_true(excerpt_describe(state, &admitted, &entry));
        assert_int_equal(excerpt_apply(excerpt, codec_copy(unit_arena, &codec_excerpt_entry, &entry), &err), 1);
        assert_wants(excerpt, i + 1, specs.items[i]);
    }
}

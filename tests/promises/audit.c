/* The checks. Quota and room are added up from the events and the cluster as it was invented, with no help from the
 * model's own sums. */
#include "tests/promises/world.h"

#include <inttypes.h>
#include <msgpack.h>
#include <stdio.h>
#include <unistd.h>

void broken(const world *self, int promise, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    printf("seed %u, step %d: promise %d: %s\n", self->seed, self->step, promise, what);
    (void)fflush(stdout);
    _exit(1);
}

/* The number in a name such as "q2". */
static int number_of(const char *name) { return name[1] - '0'; }

/* A gated job is admitted on the quota of its victims, and cannot start until they are gone. */
static berth_amount usage_of(const world *self, int owner, int flavor, int resource) {
    berth_amount sum = 0;
    for (uint32_t i = 0; i < self->entries.count; i++) {
        const entry *job = &self->entries.items[i];
        if ((job->phase == ADMITTED || job->phase == STARTED) && job->team == owner && job->flavor == flavor)
            sum += job->pods * job->request[resource];
    }
    return sum;
}

static void check_quota(const world *self, int tree_number, int flavor, int resource) {
    berth_amount lent = 0, drawn = 0;
    for (int i = 0; i < QUEUES; i++) {
        const team *each = &self->teams[i];
        if (each->tree != tree_number) continue;
        berth_amount used = usage_of(self, i, flavor, resource);
        berth_amount quota = flavor < each->flavors ? each->quota[resource] : 0;
        berth_amount kept = each->lending == NO_LIMIT ? 0 : MAX(0, quota - each->lending);
        if (each->borrowing != NO_LIMIT && used > quota + each->borrowing)
            broken(self, 1, "quota exceeded: q%d is past its borrowing limit", i);
        lent += quota - kept;
        drawn += MAX(0, used - kept);
    }
    if (drawn > lent) broken(self, 1, "quota exceeded: root%d lends more than it has", tree_number);
}

static void check_node(const world *self, const machine *node) {
    berth_amount cpus = 0, devices[MOST_DEVICES] = {0};
    const berth_amount *capacity = node->capacity;
    for (uint32_t i = 0; i < self->entries.count; i++) {
        const entry *job = &self->entries.items[i];
        for (uint32_t k = 0; k < job->places.count; k++) {
            const berth_place *place = job->places.items[k];
            if (!g_str_equal(place->node, node->name)) continue;
            if ((cpus += job->request[CPUS]) > capacity[CPUS]) broken(self, 1, "node overfilled: %s", node->name);
            for (uint32_t n = 0; n < place->devices.count; n++) {
                int64_t device = place->devices.items[n];
                if (device >= capacity[GPUS] / UNIT || (devices[device] += MIN(job->request[GPUS], UNIT)) > UNIT)
                    broken(self, 1, "device overfilled: %" PRId64 " of %s", device, node->name);
            }
        }
    }
}

static void note_submission(world *self, const berth_event_job_submitted *event) {
    const berth_pod_set *pods = event->spec->pod_sets.items[0];
    const berth_amount *gpus = berth_amount_of(&pods->requests, GPU);
    if (event->task && event->task->array > self->entries.count)
        BERTH_PUSH(self->arena, self->entries, (entry){.phase = ENDED});
    if (event->job != self->entries.count + 1) broken(self, 3, "job %" PRId64 " is out of turn", event->job);
    BERTH_PUSH(self->arena, self->entries,
               (entry){.team = number_of(event->spec->queue),
                       .pods = pods->count,
                       .request = {*berth_amount_of(&pods->requests, "cpu"), gpus ? *gpus : 0}});
    people_note_submission(&self->entries.items[event->job - 1], event);
}

static void note_admission(world *self, entry *job, const berth_event_job_admitted *event) {
    const berth_assignment *given = codec_copy(self->arena, &codec_assignment, event->pod_sets.items[0]);
    if (job->phase != WAITING || event->attempt != ++job->attempt)
        broken(self, 1, "started twice: job %" PRId64 " is admitted again", event->job);
    job->phase = event->after.count ? GATED : ADMITTED;
    job->flavor = number_of(berth_label_of(&given->flavors, "cpu"));
    job->places = given->places;
    if (given->count != job->pods || given->places.count != (job->flavor == ON_NODES ? job->pods : 0))
        broken(self, 1, "half a gang: job %" PRId64, event->job);
    for (uint32_t i = 0; i < given->places.count; i++) {
        const berth_place *place = given->places.items[i];
        if (place->devices.count != (job->request[GPUS] + UNIT - 1) / UNIT)
            broken(self, 1, "job %" PRId64 " has the wrong number of devices", event->job);
        if (cluster_machine(self, place->node)->state != BERTH_NODE_STATE_READY)
            broken(self, 1, "job %" PRId64 " is placed on %s, which is not ready", event->job, place->node);
        check_node(self, cluster_machine(self, place->node));
    }
    cloud_check_job(self, event->job, job);
    if (self->has_people) people_check_admission(self, event->job);
}

static void note_move(world *self, entry *job, const berth_event_job_moved *event) {
    if (job->phase != ADMITTED) broken(self, 1, "job %" PRId64 " is moved, and does not wait to start", event->job);
    job->phase = WAITING;
    note_admission(
        self, job,
        &(berth_event_job_admitted){.job = event->job, .attempt = job->attempt--, .pod_sets = event->pod_sets});
}

static void note_job_event(world *self, berth_topic topic, const void *body) {
    berth_job_id id = ((const berth_event_job_held *)body)->job;
    entry *job = &self->entries.items[id - 1];
    if (job->phase == ENDED && topic != BERTH_EVENT_JOB_FORGOTTEN && topic != BERTH_EVENT_JOB_REVIVED)
        broken(self, 1, "job %" PRId64 " has ended, and yet has an %s", id, codec_topics[topic].name);
    switch (topic) {
    case BERTH_EVENT_JOB_ADMITTED: note_admission(self, job, body); break;
    case BERTH_EVENT_JOB_MOVED: note_move(self, job, body); break;
    case BERTH_EVENT_JOB_READIED: people_check_readied(self, id); return;
    case BERTH_EVENT_JOB_REVIVED: job->phase = WAITING; return;
    case BERTH_EVENT_JOB_CLEARED: job->phase = ADMITTED; break;
    case BERTH_EVENT_JOB_STARTED:
        if (job->phase != ADMITTED) broken(self, 1, "started twice, or too early: job %" PRId64, id);
        job->phase = STARTED;
        cloud_check_job(self, id, job);
        return;
    case BERTH_EVENT_JOB_REQUEUED:
    case BERTH_EVENT_JOB_FINISHED:
        job->phase = topic == BERTH_EVENT_JOB_FINISHED ? ENDED : WAITING;
        job->places.count = 0;
        return;
    default: return;
    }
    for (int resource = 0; resource < RESOURCES; resource++)
        check_quota(self, self->teams[job->team].tree, job->flavor, resource);
}

/* For whoever looks into a failed seed. */
static void trace(const world *self, berth_topic topic, const GString *bytes) {
    msgpack_unpacked body;
    msgpack_unpacked_init(&body);
    printf("step %d: %s ", self->step, codec_topics[topic].name);
    if (msgpack_unpack_next(&body, bytes->str, bytes->len, NULL) > 0) msgpack_object_print(stdout, body.data);
    putchar('\n');
    msgpack_unpacked_destroy(&body);
}

void audit_event(void *context, berth_topic topic, const void *body) {
    world *self = context;
    int64_t seq = ((const berth_event_header *)body)->seq;
    if (seq != self->fold->seq + 1) broken(self, 3, "a gap: event %" PRId64 " follows %" PRId64, seq, self->fold->seq);
    if (topic == BERTH_EVENT_JOB_SUBMITTED)
        note_submission(self, body);
    else if (event_is_about_a_job(topic))
        note_job_event(self, topic, body);
    else
        cloud_note_event(self, topic, body);

    g_autoptr(GString) bytes = g_string_new(NULL);
    berth_error err;
    codec_encode(bytes, codec_topics[topic].type, body, CODEC_SPARSE);
    if (g_getenv("PROMISES_TRACE")) trace(self, topic, bytes);
    berth_event copy = {topic, codec_decode(self->arena, codec_topics[topic].type, bytes->str, bytes->len, &err)};
    if (!copy.body || state_apply(self->fold, &copy, &err)) broken(self, 3, "an event does not fold: %s", err.message);
    g_checksum_update(self->history, (const guchar *)codec_topics[topic].name, -1);
    g_checksum_update(self->history, (const guchar *)bytes->str, (gssize)bytes->len);
    self->tally[topic]++;
}

static void check_same(const world *self, const GPtrArray *expected, const berth_state *state, const char *whose) {
    g_autoptr(GPtrArray) parts = snapshot_take(state);
    for (guint i = 0; i < expected->len; i++)
        if (parts->len != expected->len || !g_bytes_equal(parts->pdata[i], expected->pdata[i]))
            broken(self, 3, "%s differs from the host's state", whose);
}

static void check_restored(const world *self, const GPtrArray *parts) {
    berth_state *restored = state_new();
    berth_error err;
    for (guint i = 0; i < parts->len; i++) {
        const berth_state_snapshot *part =
            codec_decode(self->host.ledger->scratch, &codec_state_snapshot, g_bytes_get_data(parts->pdata[i], NULL),
                         g_bytes_get_size(parts->pdata[i]), &err);
        if (!part || snapshot_restore(restored, part, &err)) broken(self, 3, "%s", err.message);
    }
    check_same(self, parts, restored, "a restored snapshot");
    state_free(restored);
}

static void check_jobs(const world *self) {
    const ledger *books = self->host.ledger;
    outlook at = outlook_new(books->state, books->now, books->scratch);
    for (uint32_t id = 1; id <= self->entries.count; id++) {
        phase now = self->entries.items[id - 1].phase;
        if (now == ENDED) continue;
        const berth_job *job = berth_find_job(books->state, id);
        if (!job || job_has_ended(job)) broken(self, 6, "job %u is lost", id);
        const char *reason = view_reason(&at, job);
        if (now != STARTED && !job->cancelling && !(reason && *reason))
            broken(self, 7, "job %u waits with no reason", id);
    }
}

void audit_state(world *self) {
    g_autoptr(GPtrArray) parts = snapshot_take(self->host.ledger->state);
    const GPtrArray *members = self->host.plugins->hosted;
    check_jobs(self);
    check_same(self, parts, self->fold, "the fold of all events");
    check_restored(self, parts);
    witness_audit(self);
    for (guint i = 0; i < members->len; i++) {
        const berth_plugin *plugin = ((const hosted *)members->pdata[i])->local->local;
        if (!plugin->ledger_state && !plugin->descriptor->admitted_only)
            check_same(self, parts, plugin->state, "a plugin's state");
    }
}

void audit_visibility(const world *self, int64_t durable) {
    const GPtrArray *members = self->host.plugins->hosted;
    for (guint i = 0; i < members->len; i++) {
        const hosted *each = members->pdata[i];
        if (each->kind != BERTH_PLUGIN_KIND_DECIDES && each->local->local->state->seq > durable)
            broken(self, 2, "%s knows of an event that is not on disk", each->setting.name);
    }
}

/* Reads `squeue --json`, and matches its jobs with Berth's. Slurm reuses ids once it has lost its state, and so does
 * Berth, so origins and marks carry a time too. */
#include "job_listing.h"

#include <berth/memos.h>
#include <inttypes.h>
#include <string.h>

#define ORIGIN_PREFIX "slurm:"
#define MARK_PREFIX "berth-attempt:"

job_phase phase_of(const char *state, bool held) {
    if (g_strv_contains(ARGV("PENDING", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD"), state))
        return held ? PHASE_HELD : PHASE_QUEUED;
    if (g_str_equal(state, "CONFIGURING")) return PHASE_BOOTING;
    if (g_strv_contains(ARGV("RUNNING", "SUSPENDED", "STOPPED"), state)) return PHASE_RUNNING;
    if (g_strv_contains(ARGV("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL",
                             "DEADLINE", "OUT_OF_MEMORY"),
                        state))
        return PHASE_ENDED;
    return PHASE_CHANGING;
}

bool is_marked(const slurm_job *found) { return g_str_has_prefix(member_text(found->record, "comment"), MARK_PREFIX); }

const char *mark_of(const berth_job *job, berth_arena *arena) {
    return berth_format(arena, MARK_PREFIX "%" PRId64 ".%" PRId64 "@%" PRId64, berth_job_number(job),
                        berth_job_attempt(job), berth_job_admitted(job));
}

const char *note_of(const slurm_job *found) {
    const char *text = member_text(found->record, "admin_comment");
    return text + (*text == '"');
}

bool is_gated(const slurm_job *found) { return g_str_has_prefix(note_of(found), "Berth "); }

bool is_pinned(const slurm_job *found) {
    const char *stage = g_str_has_prefix(note_of(found), "Berth job ") ? strchr(note_of(found), ':') : NULL;
    return stage && (g_str_has_prefix(stage, ": admitted") || g_str_has_prefix(stage, ": warned"));
}

static int64_t number_after(const char *text, const char *prefix) {
    const char *at = strstr(text, prefix);
    return at ? g_ascii_strtoll(at + strlen(prefix), NULL, 10) : 0;
}

/* The gate counts them. */
static int64_t edits_of(const slurm_job *found) {
    return number_after(member_text(found->record, "comment"), "[berth-edit:");
}

const char *origin_of(const slurm_job *found, berth_arena *arena) {
    const char *origin =
        berth_format(arena, ORIGIN_PREFIX "%s@%" PRId64, found->id, member_number(found->record, "submit_time"));
    const int64_t restarts = member_number(found->record, "restart_cnt");
    if (restarts) origin = berth_format(arena, "%s/%" PRId64, origin, restarts);
    return edits_of(found) ? berth_format(arena, "%s+%" PRId64, origin, edits_of(found)) : origin;
}

bool was_edited(const slurm_job *found, const berth_job *job) {
    return berth_job_origin(job) && number_after(berth_job_origin(job), "+") < edits_of(found);
}

/* A requeue sets the time of submission. Berth's own come with a warning. */
bool was_revived(const slurm_job *found, const berth_job *job, berth_arena *arena) {
    return berth_job_origin(job) && is_pinned(found) && strstr(note_of(found), ": admitted") &&
           !g_str_equal(origin_of(found, arena), berth_job_origin(job)) &&
           member_number(found->record, "submit_time") >= berth_job_admitted(job) / 1000;
}

const char *id_in_origin(const char *origin, berth_arena *arena) {
    const char *id = g_str_has_prefix(origin, ORIGIN_PREFIX) ? origin + strlen(ORIGIN_PREFIX) : origin;
    return berth_format(arena, "%.*s", (int)strcspn(id, "@"), id);
}

/* Anyone can write a comment, so a mark counts only for its own user. */
static const char *mark_key(const char *mark, const char *user, berth_arena *arena) {
    return berth_format(arena, "%s %.*s", user, (int)strcspn(mark, " "), mark);
}

/* From 23.11 on, the state is a list, of which the first is the one that it has or is on its way to. */
static job_phase phase_in(const json_t *record) {
    if (member_has(record, "job_state", "COMPLETING")) return PHASE_CHANGING;
    if (member_has(record, "job_state", "CONFIGURING")) return PHASE_BOOTING;
    return phase_of(member_text(record, "job_state"), !member_number(record, "priority"));
}

static void add_to_array(job_listing *self, slurm_job *task) {
    void *array = GSIZE_TO_POINTER(member_number(task->record, "array_job_id"));
    if (!array) return;
    if (!g_hash_table_contains(self->by_array, array)) g_hash_table_insert(self->by_array, array, g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(self->by_array, array), task);
}

static void add(job_listing *self, const json_t *record, const char *id, int64_t number) {
    slurm_job *it = BERTH_ADD(self->arena, self->all);
    *it = (slurm_job){.id = id, .record = record, .number = number, .phase = phase_in(record)};
    add_to_array(self, it);
    g_hash_table_insert(self->by_id, (char *)id, it);
    if (!is_marked(it)) return;
    const char *comment = member_text(record, "comment");
    if (it->phase != PHASE_ENDED) g_hash_table_add(self->ports, GINT_TO_POINTER(number_after(comment, PORT_MARK)));
    const char *key = mark_key(comment, member_text(record, "user_name"), self->arena);
    const slurm_job *twin = g_hash_table_lookup(self->by_mark, key);
    if (!twin || twin->number > number) g_hash_table_insert(self->by_mark, (char *)key, it);
}

static const char *task_id(const job_listing *self, const json_t *record, int64_t task) {
    return berth_format(self->arena, "%" PRId64 "_%" PRId64, member_number(record, "array_job_id"), task);
}

/* The text is like "1,3-5,7-15:2%4". */
static void add_tasks(job_listing *self, const json_t *record, const char *text) {
    g_auto(GStrv) ranges = g_strsplit(text, ",", -1);
    for (char **range = ranges; *range; range++) {
        char *rest = NULL;
        int64_t first = g_ascii_strtoll(*range, &rest, 10);
        if (rest == *range) continue;
        int64_t last = *rest == '-' ? g_ascii_strtoll(rest + 1, &rest, 10) : first;
        int64_t step = *rest == ':' ? g_ascii_strtoll(rest + 1, NULL, 10) : 1;
        for (int64_t task = first; task <= last; task += MAX(step, 1))
            add(self, record, task_id(self, record, task), 0);
    }
}

/* The text is like "afterok:12(unfulfilled),afterany:13_*(unfulfilled)". */
static void add_dependencies(job_listing *self, const json_t *record) {
    if (!g_str_equal(member_text(record, "job_state"), "PENDING")) return;
    for (const char *at = member_text(record, "dependency"); (at = strchr(at, ':'));)
        g_hash_table_add(self->awaited, GSIZE_TO_POINTER(g_ascii_strtoull(++at, NULL, 10)));
}

bool has_dependents(const job_listing *self, const slurm_job *found) {
    return g_hash_table_contains(self->awaited, GSIZE_TO_POINTER(g_ascii_strtoull(found->id, NULL, 10)));
}

static int by_age(const void *left, const void *right) {
    return strverscmp((*(slurm_job *const *)left)->id, (*(slurm_job *const *)right)->id);
}

job_listing *job_listing_read(const command_result *result, berth_error *err) {
    json_t *document = command_json(result, "jobs", err);
    if (!document) return NULL;
    job_listing *self = g_new(job_listing, 1);
    *self = (job_listing){.document = document,
                          .arena = berth_arena_new(),
                          .by_array = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                          .awaited = g_hash_table_new(NULL, NULL),
                          .ports = g_hash_table_new(NULL, NULL),
                          .by_id = g_hash_table_new(g_str_hash, g_str_equal),
                          .by_mark = g_hash_table_new(g_str_hash, g_str_equal)};
    const json_t *records = json_object_get(document, "jobs");
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        int64_t number = member_number(record, "job_id");
        add_dependencies(self, record);
        if (member_optional(record, "array_task_id").set)
            add(self, record, task_id(self, record, member_number(record, "array_task_id")), number);
        else if (member_number(record, "array_job_id"))
            add_tasks(self, record, member_text(record, "array_task_string"));
        else
            add(self, record, berth_format(self->arena, "%" PRId64, number), number);
    }
    if (self->all.count) qsort(self->all.items, self->all.count, sizeof(slurm_job *), by_age);
    return self;
}

void job_listing_free(job_listing *self) {
    g_hash_table_destroy(self->by_id);
    g_hash_table_destroy(self->awaited);
    g_hash_table_destroy(self->ports);
    g_hash_table_destroy(self->by_array);
    g_hash_table_destroy(self->by_mark);
    berth_arena_free(self->arena);
    json_decref(self->document);
    g_free(self);
}

int64_t receipt_of(const berth_job *job) {
    const char *memo = berth_attempt_memo(job);
    return memo ? g_ascii_strtoll(memo, NULL, 10) : 0;
}

bool is_made_for(const slurm_job *found, const berth_job *job, int64_t attempt, berth_arena *arena) {
    return g_str_has_prefix(
               member_text(found->record, "comment"),
               berth_format(arena, MARK_PREFIX "%" PRId64 ".%" PRId64 "@", berth_job_number(job), attempt)) &&
           g_str_equal(member_text(found->record, "user_name"), berth_job_user(job));
}

/* The time in the mark moves if the host's clock jumps, as it may when another machine leads. */
static slurm_job *find_made(const job_listing *self, const berth_job *job, berth_arena *arena) {
    slurm_job *found = g_hash_table_lookup(self->by_mark, mark_key(mark_of(job, arena), berth_job_user(job), arena));
    if (found || !receipt_of(job)) return found;
    found = g_hash_table_lookup(self->by_id, berth_format(arena, "%" PRId64, receipt_of(job)));
    return found && is_made_for(found, job, berth_job_attempt(job), arena) ? found : NULL;
}

berth_time marked_admission(const slurm_job *found) { return number_after(member_text(found->record, "comment"), "@"); }

int64_t noted_job(const slurm_job *found) { return number_after(note_of(found), "Berth job "); }

int64_t noted_attempt(const slurm_job *found) { return number_after(note_of(found), ", attempt "); }

slurm_job *job_listing_find(const job_listing *self, const berth_job *job, berth_arena *arena) {
    const char *origin = berth_job_origin(job);
    if (!origin) return find_made(self, job, arena);
    slurm_job *found = g_hash_table_lookup(self->by_id, id_in_origin(origin, arena));
    if (!found) return NULL;
    /* A requeue changes the time of submission, and then the note tells whose it is. */
    const bool requeued = member_number(found->record, "restart_cnt") && noted_job(found) == berth_job_number(job) &&
                          g_str_equal(member_text(found->record, "user_name"), berth_job_user(job));
    const bool same = number_after(origin, "@") == member_number(found->record, "submit_time") &&
                      number_after(origin, "/") == member_number(found->record, "restart_cnt");
    return same || requeued ? found : NULL;
}

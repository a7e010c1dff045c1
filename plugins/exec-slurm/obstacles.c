/* What keeps Slurm itself from starting a held job: a hold, its begin time or a dependency. Slurm looks at a
 * held job's dependencies only now and then, so they are judged here from the listing. It checks them again before it
 * starts the job, and those that cannot be judged here are left to it. */
#include "tracking.h"

#include <string.h>

static bool has_reached(const slurm_job *other, const char *kind) {
    const bool ended = other->phase == PHASE_ENDED;
    if (g_str_equal(kind, "after")) return ended || other->phase == PHASE_RUNNING;
    if (g_str_equal(kind, "afterany")) return ended;
    const bool succeeded = member_has(other->record, "job_state", "COMPLETED");
    if (g_str_equal(kind, "afternotok")) return ended && !succeeded;
    return ended && succeeded && (g_str_equal(kind, "afterok") || g_str_equal(kind, "aftercorr"));
}

/* The text is like "afterok:12(unfulfilled)" or "afterany:13_*(unfulfilled)". */
static bool is_met(const job_listing *queue, const slurm_job *found, const char *text, berth_arena *arena) {
    g_auto(GStrv) words = g_strsplit_set(text, ":(", 3);
    if (g_strv_length(words) < 2 || strstr(text, "(failed)")) return false;
    const char *kind = words[0], *id = words[1], *task = strchr(found->id, '_');
    if (g_str_equal(kind, "aftercorr") && task) id = berth_format(arena, "%.*s%s", (int)strcspn(id, "_"), id, task);
    const slurm_job *other = g_hash_table_lookup(queue->by_id, id);
    if (other) return has_reached(other, kind);
    const GPtrArray *tasks =
        g_str_has_suffix(id, "_*")
            ? g_hash_table_lookup(queue->by_array, GSIZE_TO_POINTER(g_ascii_strtoull(id, NULL, 10)))
            : NULL;
    /* An array has failed once all its tasks have ended, and one of them badly. */
    const bool wants_failure = g_str_equal(kind, "afternotok");
    bool any = false;
    for (guint i = 0; tasks && i < tasks->len; i++) {
        if (!has_reached(tasks->pdata[i], wants_failure ? "afterany" : kind)) return false;
        any |= has_reached(tasks->pdata[i], kind);
    }
    return any;
}

static bool are_met(const job_listing *queue, const slurm_job *found, const char *text, berth_arena *arena) {
    const bool one_suffices = strchr(text, '?');
    g_auto(GStrv) parts = g_strsplit_set(text, ",?", -1);
    for (char **part = parts; *part; part++)
        if (is_met(queue, found, *part, arena) == one_suffices) return one_suffices;
    return !one_suffices;
}

const char *obstacle_of(const executor *self, const slurm_job *found) {
    berth_arena *arena = berth_scratch(self->plugin);
    const char *dependency = member_text(found->record, "dependency");
    const int64_t begin = member_number(found->record, "eligible_time");
    if (strstr(member_text(found->record, "comment"), "[berth-admin]"))
        return berth_format(arena, "an administrator has held it in Slurm, until their `scontrol release %s`",
                            found->id);
    if (strstr(member_text(found->record, "comment"), "[berth-held]"))
        return berth_format(arena, "it is held in Slurm until `scontrol release %s`", found->id);
    if (!are_met(self->jobs->queue, found, dependency, arena))
        return berth_format(arena, "it waits for its dependency in Slurm, %s", dependency);
    /* A requeue also sets a begin time, but one so near that the job keeps its turn. */
    const int64_t near = member_number(found->record, "restart_cnt") ? self->config.start_timeout : 0;
    if (begin <= (berth_now(self->plugin) + near) / 1000) return NULL;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(begin);
    g_autofree char *text = time ? g_date_time_format_iso8601(time) : NULL;
    return berth_format(arena, "it waits for its begin time in Slurm, %s", text ? text : "which is far off");
}

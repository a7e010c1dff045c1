/* Enters a job on Slurm, as a step that shares all that the job has on one node. */
#include "cli/entry.h"

#include <inttypes.h>

#define ORIGIN_PREFIX "slurm:"

/* Slurm gives a step its caller's environment, so this takes that of one of the job's processes on the node. It gets an
 * entry that marks such a process, and how often to look, since a job runs a moment before its pods do. */
static const char take_environment[] =
    "mark=$1 tries=$2; shift 2\n"
    "until found=$(grep -lsxzF \"SLURM_JOB_ID=$SLURM_JOB_ID\" /proc/[0-9]*/environ | xargs -r grep -lsxzF \"$mark\")\n"
    "  [ -n \"$found\" ] || [ $((tries -= 1)) = 0 ]; do sleep 0.2; done\n"
    "for file in $found; do\n"
    "  exports=$(sed -znE \"/^(SLURM|SRUN_|TERM=|PWD=|PMIX?_)/d; "
    "/^[A-Za-z_][A-Za-z0-9_]*=/{s/'/'\\\\\\\\''/g; s/.*/command export '&';/p}\" \"$file\" 2>/dev/null | tr -d '\\0')\n"
    "  [ -z \"$exports\" ] || break\n"
    "done\n"
    "eval \"$exports\"\n"
    "exec \"$@\"";

/* Inside another job, they would describe that one to srun. */
static void forget_own_job(void) {
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if ((g_str_has_prefix(*name, "SLURM_") && !g_str_has_prefix(*name, "SLURM_CONF")) ||
            g_str_has_prefix(*name, "SQUEUE_") || g_str_equal(*name, "ENVIRONMENT"))
            g_unsetenv(*name);
}

/* An attempt of a job from `berth submit` is known by the start of its comment. */
static const char *find_id(cli *self, const berth_job_view *job) {
    if (job->origin && g_str_has_prefix(job->origin, ORIGIN_PREFIX)) {
        const char *id = job->origin + strlen(ORIGIN_PREFIX);
        return berth_format(self->arena, "%.*s", (int)strcspn(id, "@"), id);
    }
    const char *mark = berth_format(self->arena, " berth-attempt:%" PRId64 ".%" PRId64 "@", job->id, job->attempts);
    g_auto(GStrv) lines =
        entry_ask(self, ENTRY_WORDS("squeue", "--noheader", "--all", "--me", "--states=RUNNING", "--format=%A %k"));
    for (char **line = lines; line && *line; line++) {
        const size_t digits = strspn(*line, G_CSET_DIGITS);
        if (g_str_has_prefix(*line + digits, mark)) return berth_format(self->arena, "%.*s", (int)digits, *line);
    }
    if (lines) berth_fail(self->err, "Slurm is not running job %" PRId64 "; is this the host's cluster?", job->id);
    return NULL;
}

int entry_slurm(cli *self, const entry *wanted, bool has_terminal, berth_strings *argv) {
    const berth_job_view *job = wanted->job;
    berth_arena *arena = self->arena;
    if (!g_str_equal(job->user, g_get_user_name()))
        return berth_fail(self->err, "Slurm lets only its owner enter job %" PRId64 "; run this as %s", job->id,
                          job->user);
    forget_own_job();
    const char *id = find_id(self, job);
    if (!id) return -1;
    /* A task of Slurm's own arrays has a plain number too, and srun takes only that. */
    g_auto(GStrv) lines = entry_ask(self, ENTRY_WORDS("squeue", "--noheader", "--jobs", id, "--format=%A %Z"));
    const char *space = lines && lines[0] ? strchr(lines[0], ' ') : NULL;
    if (!space) return lines ? berth_fail(self->err, "Slurm no longer has job %" PRId64, job->id) : -1;
    entry_add(self, argv,
              ENTRY_WORDS(berth_format(arena, "--jobid=%.*s", (int)(space - lines[0]), lines[0]), "--overlap",
                          "--whole", "--nodes=1", "--ntasks=1",
                          berth_format(arena, "--relative=%" PRId64, wanted->rank),
                          berth_format(arena, "--chdir=%s", space + 1), "--job-name=berth-exec", "--quiet",
                          job->origin ? "--export=ALL" : "--export=TERM", has_terminal ? "--pty" : "--disable-status",
                          "/bin/sh", "-c", take_environment, "berth",
                          job->origin ? "ENVIRONMENT=BATCH" : berth_format(arena, "BERTH_RANK=%" PRId64, wanted->rank),
                          job->origin ? "1" : "50"));
    return 0;
}

/* Gives a job its script. What #SBATCH lines leave open, the queue and the name of GPUs, is asked of the host. */
#include "cli/script.h"

#include "base/terminal.h"

static const berth_queue_view *find_queue(const berth_reply_queues *all, const char *name) {
    for (uint32_t i = 0; name && i < all->queues.count; i++)
        if (!all->queues.items[i]->cohort && g_str_equal(all->queues.items[i]->name, name)) return all->queues.items[i];
    return NULL;
}

static const char *gpus_of(const berth_queue_view *queue) {
    for (uint32_t i = 0; queue && i < queue->quotas.count; i++)
        if (berth_resource_is_gpu(queue->quotas.items[i]->resource)) return queue->quotas.items[i]->resource;
    return NULL;
}

/* A local queue is not listed, so then any queue has to do. */
static const char *gpu_name(const berth_reply_queues *all, const char *queue) {
    const char *name = gpus_of(find_queue(all, queue));
    for (uint32_t i = 0; !name && i < all->queues.count; i++) name = gpus_of(all->queues.items[i]);
    return name ? name : "nvidia.com/gpu";
}

/* Teams are accounts in Slurm, so where the partition is no queue, the account may well be one. */
static int fit_to_host(cli *self, const batch_script *script, const char *queue, berth_submission *job) {
    berth_amounts *requests = &job->spec->pod_sets.items[0]->requests;
    if (!script->account && !berth_amount_of(requests, BATCH_GPU)) return 0;
    const berth_reply_queues *all = cli_ask(self, BERTH_REQUEST_QUEUE_LIST, &(berth_request_queue_list){0});
    if (!all) return -1;
    if (find_queue(all, script->account) && !find_queue(all, script->partition)) {
        job->spec->queue = script->account;
        if (script->partition && !queue)
            terminal_say("warning: %s: the partition \"%s\" is no queue, so the job goes to that of its account",
                         script->path, script->partition);
    }
    for (uint32_t i = 0; i < requests->count; i++)
        if (g_str_equal(requests->items[i].name, BATCH_GPU))
            requests->items[i].name = gpu_name(all, queue ? queue : job->spec->queue);
    return 0;
}

int script_apply(cli *self, batch_script *script, const char *queue, berth_submission *job) {
    job->commands.items[0]->script = script->text;
    if (g_str_equal(job->name, "-")) job->name = job->commands.items[0]->argv.items[0] = "script";
    if (batch_read_script(script, job, self->arena, self->err)) return -1;
    if (script->partition) job->spec->queue = script->partition;
    if (script->account) BERTH_PUSH(self->arena, job->labels, (berth_label){"account", script->account});
    return fit_to_host(self, script, queue, job);
}

/* In place of the login that Slurm plays through for --export without ALL. */
static berth_strings bare_environment(berth_arena *arena) {
    berth_strings kept = {0};
    BERTH_PUSH(arena, kept, "PATH=/usr/local/bin:/usr/bin:/bin");
    for (const char *const *name = (const char *const[]){"HOME", "USER", "LOGNAME", "SHELL", NULL}; *name; name++)
        if (g_getenv(*name)) BERTH_PUSH(arena, kept, berth_format(arena, "%s=%s", *name, g_getenv(*name)));
    return kept;
}

void script_finish(cli *self, batch_script *script, berth_request_job_submit *request) {
    if (!script->keeps_environment) request->environment = bare_environment(self->arena);
    if (batch_has_directives(script->text))
        batch_set_variables(script, request->submissions.items[0], request->directory, self->arena);
    terminal_warn(&script->warnings);
}

/* An operator's program as a provider: one run for each call, with the verb as its argument and JSON on its standard
 * input and output. docs/operators/scripts.md has the protocol. */
#include "support/process/process.h"
#include "support/providers/providers.h"

#include <stdlib.h>

enum { DEFAULT_TIMEOUT = 30000, MOST_RUNS_OF_A_VERB = 8 };

static const char *const VERBS[] = {"launch", "list", "terminate", "reservation"};

typedef struct {
    berth_provider calls;
    char *path;
    berth_time timeout;
    berth_timer *next_check;
    GQueue runs;                      /* oldest first */
    int running[G_N_ELEMENTS(VERBS)]; /* by verb, so that launches which hang keep no machine from ending */
} script;

typedef struct {
    berth_arena *arena; /* holds the run itself */
    script_verb verb;
    const char *input;
    berth_labels tags;             /* that a listed machine must have */
    berth_secret_program *program; /* NULL while it waits for its turn */
    berth_provider_result result;
    berth_provider_done *done;
    void *context;
} run;

static void fail(const script *self, run *each, berth_provider_verdict verdict, const char *what) {
    const char *said = each->program ? program_last_words(each->program, each->arena) : NULL;
    each->result =
        (berth_provider_result){.verdict = verdict,
                                .code = "ScriptFailed",
                                .message = berth_format(each->arena, "%s %s %s%s%s", self->path, VERBS[each->verb],
                                                        what, said ? ": " : "", said ? said : "")};
}

/* Nothing rests on the script having applied the filter. */
static void keep_tagged(run *each) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < each->result.machines.count; i++)
        if (tags_include(&each->result.machines.items[i].tags, &each->tags))
            each->result.machines.items[kept++] = each->result.machines.items[i];
    each->result.machines.count = kept;
}

/* Returns whether it has ended. One that was cut short, or whose answer cannot be read, may have done its work. */
static bool advance(script *self, run *each) {
    berth_error err;
    if (!each->program) {
        if (self->running[each->verb] >= MOST_RUNS_OF_A_VERB) return false;
        char *arguments[] = {self->path, (char *)VERBS[each->verb], NULL};
        each->program = program_start(arguments, each->input, self->timeout, &err);
        self->running[each->verb] += each->program != NULL;
        if (!each->program) fail(self, each, BERTH_PROVIDER_REFUSED, err.message);
        return !each->program;
    }
    const int status = berth_secret_program_check(each->program, &err);
    if (status > 0) return false;
    self->running[each->verb]--;
    if (status < 0)
        fail(self, each, program_has_refused(each->program) ? BERTH_PROVIDER_REFUSED : BERTH_PROVIDER_NO_ANSWER,
             err.message);
    else if (script_answer_read(each->verb, berth_secret_program_output(each->program), each->arena, &each->result,
                                &err))
        fail(self, each, BERTH_PROVIDER_NO_ANSWER, err.message);
    keep_tagged(each);
    return true;
}

static void finish(run *each) {
    berth_secret_program_free(each->program);
    each->done(each->context, &each->result);
    berth_arena_free(each->arena);
}

static void check_runs(void *context) {
    script *self = context;
    GQueue ended = G_QUEUE_INIT;
    for (guint left = self->runs.length; left; left--) {
        run *each = g_queue_pop_head(&self->runs);
        g_queue_push_tail(advance(self, each) ? &ended : &self->runs, each);
    }
    if (self->runs.length) berth_timer_set(self->next_check, BERTH_SECRET_PROGRAM_CHECK_MS);
    for (run *each; (each = g_queue_pop_head(&ended));) finish(each);
}

static run *submit(berth_provider *provider, script_verb verb, const char *input, berth_provider_done *done,
                   void *context) {
    script *self = (script *)provider;
    berth_arena *arena = berth_arena_new();
    run *each = berth_alloc(arena, sizeof *each);
    *each = (run){
        .arena = arena, .verb = verb, .input = berth_format(arena, "%s\n", input), .done = done, .context = context};
    g_queue_push_tail(&self->runs, each);
    berth_timer_set(self->next_check, 0);
    return each;
}

/* Takes the input over. */
static run *submit_json(berth_provider *self, script_verb verb, json_t *input, berth_provider_done *done,
                        void *context) {
    g_autofree char *text = json_dumps(input, JSON_COMPACT);
    json_decref(input);
    return submit(self, verb, text ? text : "{}", done, context);
}

static void launch(berth_provider *self, const char *body, berth_provider_done *done, void *context) {
    submit(self, SCRIPT_LAUNCH, body, done, context);
}

static void list(berth_provider *self, const berth_labels *tags, berth_provider_done *done, void *context) {
    json_auto_t *wanted = tags_as_json(tags);
    run *each = submit_json(self, SCRIPT_LIST, json_pack("{sO}", "tags", wanted), done, context);
    each->tags = tags_from_json(wanted, each->arena);
}

static void terminate(berth_provider *self, const berth_strings *ids, berth_provider_done *done, void *context) {
    json_t *all = json_array();
    for (uint32_t i = 0; i < ids->count; i++) json_array_append_new(all, json_string(ids->items[i]));
    submit_json(self, SCRIPT_TERMINATE, json_pack("{so}", "ids", all), done, context);
}

static void reservation(berth_provider *self, const berth_pool_spec *pool, berth_provider_done *done, void *context) {
    submit_json(self, SCRIPT_RESERVATION, json_pack("{ss}", "id", pool->block), done, context);
}

static void close_provider(berth_provider *provider) {
    script *self = (script *)provider;
    for (run *each; (each = g_queue_pop_head(&self->runs));) {
        fail(self, each, BERTH_PROVIDER_NO_ANSWER, "was cancelled");
        finish(each);
    }
    berth_timer_free(self->next_check);
    g_free(self->path);
    g_free(self);
}

berth_provider *script_provider_new(berth_plugin *plugin, const char *path, const berth_provider_options *options) {
    script *self = g_new0(script, 1);
    self->path = g_strdup(path);
    self->timeout = options->timeout > 0 ? options->timeout : DEFAULT_TIMEOUT;
    self->next_check = berth_timer_new(plugin, check_runs, self);
    self->calls = (berth_provider){.name = self->path,
                                   .prepare = order_as_json,
                                   .launch = launch,
                                   .list = list,
                                   .terminate = terminate,
                                   .reservation = reservation,
                                   .close = close_provider};
    return &self->calls;
}

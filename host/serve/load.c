/* Brings the files given at the start into the ledger. */
#include "host/serve/hooks/hooks.h"
#include "host/serve/load_reservations.h"
#include "host/serve/machine/local_node.h"

#include <inttypes.h>
#include <unistd.h>

enum { IDS_LEFT_OUT = 10000000 }; /* more than the jobs, or the epochs, that a database can have lost */

/* Input from files gets the checks of the schema, as it would have on a socket. */
static void *checked(const ledger *books, const codec_type *type, const void *value, berth_error *err) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    codec_encode(bytes, type, value, CODEC_SPARSE);
    return codec_decode(books->scratch, type, bytes->str, bytes->len, err);
}

static void keep_warnings(input *in, const berth_strings *warnings) {
    for (uint32_t i = 0; i < warnings->count; i++)
        BERTH_PUSH(in->arena, in->warnings, berth_format(in->arena, "%s", warnings->items[i]));
}

/* A job's key is its name and how many of that name came before it, so a restart does not queue it again. */
static const char *key_of(const berth_submission *job, GHashTable *seen, berth_arena *arena) {
    char *name = g_strdup_printf("%s/%s", job->spec->namespace_, job->name ? job->name : "");
    int count = GPOINTER_TO_INT(g_hash_table_lookup(seen, name)) + 1;
    const char *key = berth_format(arena, "file:%s#%d", name, count);
    g_hash_table_insert(seen, name, GINT_TO_POINTER(count));
    return key;
}

int host_submit_jobs(host *self, berth_error *err) {
    input *in = self->options->input;
    ledger *books = self->ledger;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *directory = g_get_current_dir();
    g_auto(GStrv) own = g_get_environ();
    berth_strings environment = {(const char **)own, self->state_dir ? g_strv_length(own) : 0, 0};
    const submitter owner = {
        .user = g_get_user_name(), .uid = {.set = true, .value = geteuid()}, .runs_the_host = true, .trusted = true};
    for (uint32_t i = 0; i < in->jobs.count; i++) {
        berth_submission *job = checked(books, &codec_submission, in->jobs.items[i], err);
        if (!job) return berth_fail(err, "%s: %s", in->jobs.items[i]->source, err->message);
        berth_request_job_submit request = {.submissions = {&job, 1, 0},
                                            .key = key_of(job, seen, books->scratch),
                                            .environment = environment,
                                            .directory = directory,
                                            .ignore_image = self->options->ignore_image};
        berth_reply_submitted reply = {0};
        if (ledger_submit(books, &request, &owner, &reply, err)) return -1;
        keep_warnings(in, &reply.warnings);
        berth_arena_clear(books->scratch);
    }
    return 0;
}

int host_apply_objects(ledger *books, input *in, berth_error *err) {
    berth_strings warnings = {0};
    berth_config *config = checked(books, &codec_config, &in->config, err);
    if (!config || ledger_apply(books, config, &warnings, err)) return -1;
    keep_warnings(in, &warnings);
    return 0;
}

static bool is_from(const char *source, const char *file) {
    return source && g_str_has_prefix(source, file) && source[strlen(file)] == ':';
}

/* A pool whose flavor has no other stays, or that flavor would become quota only. */
int host_retire_pools(ledger *books, input *in, const char *file, berth_error *err) {
    const berth_pool_spec_list stored = berth_all_pools(books->state, books->scratch), *given = &in->config.pools;
    berth_object_list replaced = {0};
    berth_config emptied = {0};
    berth_strings warnings = {0};
    for (uint32_t i = 0; file && i < stored.count; i++) {
        bool is_given = false, is_replaced = false;
        for (uint32_t k = 0; k < given->count; k++) {
            is_given |= g_str_equal(given->items[k]->name, stored.items[i]->name);
            is_replaced |= g_str_equal(given->items[k]->flavor, stored.items[i]->flavor);
        }
        if (is_given || !is_from(stored.items[i]->source, file)) continue;
        berth_pool_spec *pool = codec_copy(books->scratch, &codec_pool_spec, stored.items[i]);
        if (is_replaced)
            *BERTH_ADD(books->scratch, replaced) = (berth_object){.kind = BERTH_OBJECT_KIND_POOL, .name = pool->name};
        else if (pool->min_nodes)
            BERTH_PUSH(books->scratch, emptied.pools, pool);
        pool->min_nodes = 0;
    }
    if (emptied.pools.count && ledger_apply(books, &emptied, &warnings, err)) return -1;
    return replaced.count ? ledger_delete(books, &replaced, &warnings, err) : 0;
}

bool host_is_rewound(const host *self) {
    return self->store && self->store->standing.rewound_at >= self->ledger->state->prev[BERTH_EVENT_HOST_STARTED];
}

static void begin_epoch(host *self) {
    ledger *books = self->ledger;
    const store *shared = self->store && self->store->sharing ? self->store : NULL;
    const bool rewound = host_is_rewound(self);
    if (rewound)
        log_at(BERTH_LOG_WARNING, "berth",
               "the journal may have lost the events after %" PRId64
               "; nothing is admitted until the engines have been looked at",
               self->store->standing.rewound_at);
    EMIT(books, host_started, .state_dir = shared ? self->state_dir : NULL, .rewound = rewound,
         .last_job = rewound ? books->state->last_job + IDS_LEFT_OUT : 0,
         .epoch = books->state->epoch + 1 + (rewound ? IDS_LEFT_OUT : 0), .executor = books->settings->executor,
         .machine = self->state_dir ? g_get_host_name() : NULL,
         .local_executors = self->state_dir ? books->settings->local_executors : (berth_strings){0},
         .engines = self->state_dir ? books->settings->engines : (berth_strings){0});
    hooks_record(self);
    keeper_lead(self->keys);
}

static void start(host *self) {
    berth_error err;
    if (self->store && self->store->sharing && local_node_follow(self->ledger, &err))
        log_at(BERTH_LOG_WARNING, "berth", "this machine cannot take the place of the last leader's: %s", err.message);
    host_commit(self);
    self->started = true;
    host_pump(self);
}

int host_load_input(host *self, berth_error *err) {
    input *in = self->options->input;
    if (review_at_once(self, &in->jobs, g_get_user_name(), in->arena, err)) return -1;
    begin_epoch(self);
    if (host_apply_objects(self->ledger, in, err) || host_retire_pools(self->ledger, in, self->options->config, err) ||
        host_load_reservations(self->ledger, in, self->virtual_time, err) || host_submit_jobs(self, err))
        return -1;
    start(self);
    return 0;
}

void host_resume(host *self) {
    begin_epoch(self);
    start(self);
}

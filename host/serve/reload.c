/* Reads the host's files again. All that can fail comes before the first change, so objects and keys change together
 * or not at all. The settings stay those of the start. */
#include "base/log.h"
#include "formats/config/config.h"
#include "formats/kubernetes/kubernetes.h"
#include "host/serve/host.h"
#include "host/serve/load_reservations.h"
#include "host/serve/machine/local_node.h"

#include <sys/stat.h>

/* A pipe has nothing more to give, and opening one could block the host. */
static int check_rereadable(const char *path, berth_error *err) {
    struct stat file;
    if (!g_str_equal(path, "-") && (stat(path, &file) || S_ISREG(file.st_mode))) return 0;
    return berth_fail(err, "%s: only a regular file can be read again; use `berth apply`", path);
}

static int read_files(const host_options *options, input *in, berth_error *err) {
    if (options->config && (check_rereadable(options->config, err) || input_read_config(in, options->config, err)))
        return -1;
    for (char **path = options->files; path && *path; path++)
        if (check_rereadable(*path, err) || input_read_manifests(in, *path, err)) return -1;
    if (options->executor) in->settings.executor = options->executor;
    return input_finish(in, err);
}

static int reload(host *self, input *in, berth_error *err) {
    const host_settings *running = &self->options->input->settings;
    ledger *books = self->ledger;
    if (read_files(self->options, in, err)) return -1;
    reload_compare_settings(running, in);
    in->settings = *running;
    const bool is_node = local_node_describe(in, books->state, self->options->local_node);
    keyring *keys = keeper_reread(self->keys, err);
    if (!keys || host_apply_objects(books, in, err)) {
        keyring_free(keys);
        return -1;
    }
    keeper_adopt(self->keys, keys);
    if (host_retire_pools(books, in, self->options->config, err) || (!is_node && local_node_retire(books, in, err)))
        BERTH_PUSH(in->arena, in->warnings, berth_format(in->arena, "%s", err->message));
    host_reload_reservations(books, in);
    const char *lack = host_provide(self);
    if (lack) BERTH_PUSH(in->arena, in->warnings, lack);
    return 0;
}

void host_reload(host *self) {
    self->reload_wanted = false;
    log_at(BERTH_LOG_DEBUG, "berth", "reading the files again");
    input *in = input_new();
    berth_error err;
    if (reload(self, in, &err)) {
        log_at(BERTH_LOG_ERROR, "berth", "not reloaded: %s; the old configuration stays in force", err.message);
    } else {
        host_commit(self);
        for (uint32_t i = 0; i < in->warnings.count; i++)
            log_at(BERTH_LOG_WARNING, "berth", "%s", in->warnings.items[i]);
        log_at(BERTH_LOG_INFO, "berth", "reloaded (queues: %u)", g_hash_table_size(self->ledger->state->queues));
    }
    berth_arena_clear(self->ledger->scratch);
    input_free(in);
    host_pump(self);
}

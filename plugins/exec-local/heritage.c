/* Links to the files of attempts in other state directories. */
#include "heritage.h"

#include <berth/memos.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* After the number of the attempt. */
#define KEPT_RECEIPT ".0.log.claim"

/* False for this host's own, under whatever name, and for one that another user could have filled. */
static bool open_other(const settings *own, const char *state_dir, berth_arena *arena, settings *other) {
    struct stat theirs, ours;
    *other = (settings){.run = berth_format(arena, "%s/run", state_dir),
                        .logs = berth_format(arena, "%s/logs", state_dir),
                        .enter = berth_format(arena, "%s/enter", state_dir)};
    return g_path_is_absolute(state_dir) && !stat(other->run, &theirs) && !stat(own->run, &ours) &&
           theirs.st_uid == geteuid() && (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
}

static bool is_original(const settings *config, attempt_id id, const char *kind) {
    g_autofree char *path = run_file(config, id, kind);
    struct stat file;
    return !lstat(path, &file) && !S_ISLNK(file.st_mode);
}

/* Frees both. An attempt whose links are lacking counts as one that is out of reach. */
static bool link_to(char *target, char *path) {
    const bool is_made = !symlink(target, path);
    g_free(target);
    g_free(path);
    return is_made;
}

/* A shim that is just starting has yet to write its receipt, so a link may lead nowhere. */
static void link_attempt(const settings *own, const settings *other, attempt_id id) {
    static const char *const kinds[] = {"claim", "stop", "until", "alive"};
    if (!is_original(other, id, "alive") && !is_original(other, id, "claim")) return;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        link_to(run_file(other, id, kinds[i]), run_file(own, id, kinds[i]));
    if (is_original(other, id, "gpus")) link_to(run_file(other, id, "gpus"), run_file(own, id, "gpus"));
    link_to(entry_socket(other, id), entry_socket(own, id));
}

static void link_kept_receipts(const settings *own, const char *logs, berth_job_id job) {
    g_autofree char *path = g_strdup_printf("%s/%" PRId64, logs, job);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (g_str_has_suffix(name, KEPT_RECEIPT))
            link_to(g_build_filename(path, name, NULL),
                    run_file(own, (attempt_id){job, g_ascii_strtoll(name, NULL, 10)}, "claim"));
}

static void link_ended_attempts(const settings *own, const char *logs) {
    g_autoptr(GDir) directory = g_dir_open(logs, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        link_kept_receipts(own, logs, g_ascii_strtoll(name, NULL, 10));
}

static void link_every_attempt(const settings *own, const berth_strings *directories, berth_arena *arena) {
    settings other;
    link_ended_attempts(own, own->logs);
    for (uint32_t i = 0; i < directories->count; i++) {
        if (!open_other(own, directories->items[i], arena, &other)) continue;
        link_ended_attempts(own, other.logs);
        g_autoptr(GArray) ids = run_files_list(&other);
        for (guint k = 0; k < ids->len; k++) link_attempt(own, &other, g_array_index(ids, attempt_id, k));
    }
}

void heritage_link(berth_plugin *plugin, const settings *config, bool all) {
    const berth_state *state = berth_replica(plugin);
    berth_arena *arena = berth_scratch(plugin);
    const char *here = berth_format(arena, "%s:", g_get_host_name());
    settings other;
    for (const berth_job *job = berth_next_job(state, NULL); job; job = berth_next_job(state, job)) {
        const char *place = berth_executes(plugin, job) ? berth_attempt_memo(job) : NULL;
        if (place && g_str_has_prefix(place, here) && open_other(config, place + strlen(here), arena, &other))
            link_attempt(config, &other, (attempt_id){berth_job_number(job), berth_job_attempt(job)});
    }
    const berth_strings directories = berth_leaders_directories(state, arena);
    if (all) link_every_attempt(config, &directories, arena);
}

void heritage_keep_receipt(const settings *config, attempt_id id) {
    g_autofree char *path = run_file(config, id, "claim"), *target = g_file_read_link(path, NULL);
    const char *real = target ? target : path;
    g_autofree char *run = g_path_get_dirname(real), *state_dir = g_path_get_dirname(run);
    g_autofree char *kept = g_strdup_printf("%s/logs/%" PRId64 "/%" PRId64 KEPT_RECEIPT, state_dir, id.job, id.number);
    if (g_str_has_suffix(real, KEPT_RECEIPT) || rename(real, kept) == 0) unlink(path);
}

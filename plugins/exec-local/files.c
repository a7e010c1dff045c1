/* Names, reads and removes what exec-local keeps in the state directory. Names of other forms are left alone. */
#include "files.h"

#include "protocol.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int fail_for(int cause, const char *action, const char *path, berth_error *err) {
    return berth_fail_as(err, is_shortage(cause) ? "unavailable" : "invalid", "cannot %s %s: %s", action, path,
                         g_strerror(cause));
}

char *run_file(const settings *config, attempt_id id, const char *kind) {
    return g_strdup_printf("%s/%" PRId64 ".%" PRId64 ".%s", config->run, id.job, id.number, kind);
}

char *entry_socket(const settings *config, attempt_id id) {
    return g_strdup_printf("%s/%" PRId64 ".%" PRId64, config->enter, id.job, id.number);
}

char *log_directory(const settings *config, berth_job_id job) {
    return g_strdup_printf("%s/%" PRId64, config->logs, job);
}

static bool read_number(const char *text, int64_t *number) {
    return g_ascii_string_to_signed(text, 10, 1, INT64_MAX, number, NULL);
}

static bool read_outcome(const char *name, berth_outcome *outcome) {
    static const char *const names[] = {[BERTH_OUTCOME_SUCCEEDED] = "succeeded", [BERTH_OUTCOME_FAILED] = "failed",
                                        [BERTH_OUTCOME_TIMED_OUT] = "timed-out", [BERTH_OUTCOME_STOPPED] = "stopped",
                                        [BERTH_OUTCOME_REJECTED] = "rejected",   [BERTH_OUTCOME_LOST] = "lost",
                                        [BERTH_OUTCOME_DISRUPTED] = "disrupted"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_strcmp0(name, names[i]) != 0) continue;
        *outcome = (berth_outcome)i;
        return true;
    }
    return false;
}

static void read_line(const char *line, berth_arena *arena, receipt *found) {
    g_auto(GStrv) words = g_strsplit(line, " ", 4);
    guint count = g_strv_length(words);
    if (count == 2 && g_str_equal(words[0], RECEIPT_SESSION)) {
        found->session = (pid_t)strtol(words[1], NULL, 10);
    } else if (count == 2 && g_str_equal(words[0], RECEIPT_TAG)) {
        found->tag = g_ascii_strtoull(words[1], NULL, 10);
    } else if (g_str_has_prefix(line, RECEIPT_CGROUPS " ")) {
        found->cgroups = berth_format(arena, "%s", line + strlen(RECEIPT_CGROUPS " "));
    } else if (count == 2 && g_str_equal(words[0], RECEIPT_SCRIPTS)) {
        found->scripts = berth_format(arena, "%s", words[1]);
    } else if (count == 4 && g_str_equal(words[0], RECEIPT_USED)) {
        found->end.peak_memory = g_ascii_strtoll(words[1], NULL, 10);
        found->end.cpu_time = g_ascii_strtoll(words[2], NULL, 10);
        found->end.out_of_memory = g_str_equal(words[3], "1");
    } else if (count == 1 && g_str_equal(words[0], RECEIPT_STARTED)) {
        found->started = true;
    } else if (count == 4 && g_str_equal(words[0], RECEIPT_ENDED) && read_outcome(words[1], &found->end.outcome)) {
        int64_t code = strtol(words[2], NULL, 10);
        g_autofree char *bytes = g_strcompress(words[3]);
        g_autofree char *text = g_utf8_make_valid(bytes, -1);
        found->ended = true;
        if (code != RECEIPT_NO_EXIT_CODE) found->end.exit_code = (berth_optional){.set = true, .value = code};
        if (*text) found->end.message = berth_format(arena, "%s", text);
    }
}

int receipt_read(const settings *config, attempt_id id, berth_arena *arena, receipt *found, berth_error *err) {
    g_autofree char *path = run_file(config, id, "claim");
    g_autofree char *text = NULL;
    g_autoptr(GError) failure = NULL;
    *found = (receipt){.exists = g_file_get_contents(path, &text, NULL, &failure)};
    if (!found->exists)
        return g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT) ? 0 : berth_fail(err, "%s", failure->message);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; line[0] && line[1]; line++) read_line(*line, arena, found);
    struct stat file;
    if (found->ended && stat(path, &file) == 0)
        found->end.ended_ago =
            MAX(0, g_get_real_time() / 1000 - file.st_mtim.tv_sec * 1000 - file.st_mtim.tv_nsec / 1000000);
    return 0;
}

GArray *run_files_list(const settings *config) {
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(attempt_id));
    g_autoptr(GDir) directory = g_dir_open(config->run, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_auto(GStrv) parts = g_strsplit(name, ".", 3);
        attempt_id id;
        if (g_strv_length(parts) == 3 && read_number(parts[0], &id.job) && read_number(parts[1], &id.number))
            g_array_append_val(ids, id);
    }
    return ids;
}

/* A link leads to the file of that name in another leader's state directory. */
static void remove_with_target(const char *path) {
    g_autofree char *target = g_file_read_link(path, NULL);
    if (target) unlink(target);
    unlink(path);
}

void run_file_remove(const settings *config, attempt_id id, const char *kind) {
    g_autofree char *path = run_file(config, id, kind);
    remove_with_target(path);
}

void run_files_remove(const settings *config, attempt_id id) {
    static const char *const kinds[] = {"stop", "until", "alive", "claim"};
    g_autofree char *socket = entry_socket(config, id);
    remove_with_target(socket);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) run_file_remove(config, id, kinds[i]);
}

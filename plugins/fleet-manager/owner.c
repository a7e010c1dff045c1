/* The id that marks instances as belonging to this journal. It is a memo, which starts as the content of a file in the
 * state directory: earlier releases kept it there, and replicas that start together agree on it there. */
#include "manager.h"

#include <berth/memos.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define OWNER_MEMO "fleet-manager/owner"

/* Of replicas that start together, the first one's id stands. */
static void create(const char *path, GError **failure) {
    g_autofree char *owner = g_uuid_string_random(), *draft = g_strconcat(path, ".", owner, NULL);
    if (!g_file_set_contents_full(draft, owner, -1, G_FILE_SET_CONTENTS_DURABLE, 0600, failure)) return;
    if (link(draft, path) && errno != EEXIST)
        g_set_error(failure, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot create %s: %s", path, g_strerror(errno));
    unlink(draft);
    g_autofree char *folder = g_path_get_dirname(path);
    const int directory = open(folder, O_RDONLY | O_CLOEXEC);
    if (directory < 0) return;
    fsync(directory);
    close(directory);
}

char *owner_load(const berth_plugin *plugin, berth_error *err) {
    const char *given = berth_setting(plugin, "owner", "");
    if (*given) return g_strdup(given);
    if (berth_simulation(plugin)) return g_strdup("simulation");
    const char *kept = berth_memo(berth_replica(plugin), OWNER_MEMO);
    if (kept) return g_strdup(kept);
    if (!berth_state_dir(plugin)) {
        berth_fail(
            err,
            "away from the host's state directory it needs the setting \"owner\", from the file fleet-owner there");
        return NULL;
    }
    g_autofree char *path = g_build_filename(berth_state_dir(plugin), "fleet-owner", NULL), *owner = NULL;
    g_autoptr(GError) failure = NULL;
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) create(path, &failure);
    if (!failure) g_file_get_contents(path, &owner, NULL, &failure);
    if (failure)
        berth_fail(err, "%s", failure->message);
    else if (!g_uuid_string_is_valid(g_strstrip(owner)))
        berth_fail(err, "%s does not hold a UUID; restore it from the tag " BERTH_TAG_OWNER " of an instance", path);
    else
        return g_steal_pointer(&owner);
    return NULL;
}

void owner_keep(const manager *self) {
    if (!berth_simulation(self->plugin) && !*berth_setting(self->plugin, "owner", ""))
        berth_memo_seed(self->plugin, OWNER_MEMO, self->owner);
}

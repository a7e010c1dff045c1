/* Reads fleet-manager's settings, and the id that marks instances as belonging to this state directory. */
#include "manager.h"

int settings_read(const berth_plugin *plugin, settings *read, berth_error *err) {
    const struct {
        const char *name, *otherwise;
        berth_time *value;
    } spans[] = {{"poll_interval", "15s", &read->poll_interval},
                 {"capacity_pause", "10m", &read->capacity_pause},
                 {"error_pause", "1m", &read->error_pause},
                 {"gang_timeout", "2m", &read->gang_timeout},
                 {"orphan_grace", "5m", &read->orphan_grace},
                 {"missing_grace", "5m", &read->missing_grace},
                 {"backoff", "1s", &read->backoff},
                 {"request_timeout", "30s", &read->request_timeout},
                 {"drain_timeout", "5m", &read->drain_timeout}};
    for (size_t i = 0; i < G_N_ELEMENTS(spans); i++) {
        if (berth_setting_duration(plugin, spans[i].name, spans[i].otherwise, spans[i].value, err)) return -1;
        if (*spans[i].value <= 0) return berth_fail(err, "setting \"%s\" must be more than 0", spans[i].name);
    }
    return 0;
}

char *owner_load(const berth_plugin *plugin, berth_error *err) {
    const char *given = berth_setting(plugin, "owner", "");
    if (*given) return g_strdup(given);
    if (berth_simulation(plugin)) return g_strdup("simulation");
    if (!berth_state_dir(plugin)) {
        berth_fail(
            err,
            "away from the host's state directory it needs the setting \"owner\", from the file fleet-owner there");
        return NULL;
    }
    g_autofree char *path = g_build_filename(berth_state_dir(plugin), "fleet-owner", NULL), *owner = NULL;
    g_autoptr(GError) failure = NULL;
    if (g_file_test(path, G_FILE_TEST_EXISTS)) {
        g_file_get_contents(path, &owner, NULL, &failure);
    } else {
        owner = g_uuid_string_random();
        g_file_set_contents_full(path, owner, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
                                 &failure);
    }
    if (failure)
        berth_fail(err, "%s", failure->message);
    else if (!g_uuid_string_is_valid(g_strstrip(owner)))
        berth_fail(err, "%s does not hold a UUID; restore it from the tag " TAG_OWNER " of an instance", path);
    else
        return g_steal_pointer(&owner);
    return NULL;
}

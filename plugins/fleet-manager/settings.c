/* Reads fleet-manager's settings. */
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

/* A node hook: prefers cool racks, and closes hot ones. The file that the setting `readings` names has a line
 * "RACK DEGREES" for each rack. */
#include <berth/hooks.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TOO_HOT = 40 };

static int by_heat(berth_plugin *self, const berth_node_spec *node, berth_node_ruling *ruling, berth_error *err) {
    const char *rack = berth_label_of(&node->labels, "rack"), *path = berth_setting(self, "readings", "racks.txt");
    berth_time every = 0;
    if (!rack) return 0;
    if (berth_setting_duration(self, "every", "1m", &every, err)) return -1;
    FILE *readings = fopen(path, "r");
    if (!readings) return berth_fail(err, "cannot read %s", path);
    long degrees = 0;
    for (char name[64], number[16]; fscanf(readings, "%63s %15s", name, number) == 2;)
        if (!strcmp(name, rack)) degrees = strtol(number, NULL, 10);
    (void)fclose(readings);
    if (degrees >= TOO_HOT) ruling->closed = berth_format(berth_scratch(self), "rack %s is too hot", rack);
    ruling->score = degrees > 0 ? -degrees : 0;
    ruling->again = berth_now(self) + every;
    return 0;
}

BERTH_PLUGIN(.name = "avoid-hot-racks", .settings = BERTH_SETTINGS("readings", "every"),
             .hooks = BERTH_HOOKS(.node = by_heat));

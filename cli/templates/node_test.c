/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_plugin *plugin = berth_test_plugin(test);
    berth_error err;
    berth_node_ruling faulty = {0}, sound = {0};
    berth_plugin_entry.hooks->node(plugin, &(berth_node_spec){.labels = {&(berth_label){"faulty", "fan"}, 1, 0}},
                                   &faulty, &err);
    berth_plugin_entry.hooks->node(plugin, &(berth_node_spec){0}, &sound, &err);
    expect("only a faulty node is closed", faulty.closed && !sound.closed);
    return end_test(test);
}

/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_plugin *plugin = berth_test_plugin(test);
    berth_error err;
    berth_ruling ruling = {0};
    berth_plugin_entry.hooks->place(plugin, &(berth_hook_job){.labels = {&(berth_label){"data", "west"}, 1, 0}},
                                    &ruling, &err);
    expect("the job is kept to its data's zone",
           ruling.node_filter && !strcmp(ruling.node_filter->requirements.items[0]->values.items[0], "west"));
    return end_test(test);
}

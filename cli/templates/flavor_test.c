/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_plugin *plugin = berth_test_plugin(test);
    berth_error err;
    const berth_hook_job job = {.spec = &(berth_job_spec){.checkpoints = true}};
    int64_t spot = 0, other = 0;
    berth_plugin_entry.hooks->flavor(plugin, &job, &(berth_flavor){.labels = {&(berth_label){"spot", "yes"}, 1, 0}},
                                     &spot, &err);
    berth_plugin_entry.hooks->flavor(plugin, &job, &(berth_flavor){0}, &other, &err);
    expect("a spot flavor comes first", spot > other);
    return end_test(test);
}

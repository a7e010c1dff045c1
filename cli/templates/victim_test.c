/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_plugin *plugin = berth_test_plugin(test);
    berth_error err;
    berth_ruling ruling = {0};
    berth_plugin_entry.hooks->victim(plugin, &(berth_hook_job){.state = BERTH_JOB_STATE_RUNNING}, &ruling, &err);
    expect("the job is spared", ruling.spared);
    return end_test(test);
}

/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_plugin *plugin = berth_test_plugin(test);
    berth_error err;
    berth_hook_job job = {.labels = {&(berth_label){"embargo", "1h"}, 1, 0}};
    berth_ruling early = {0}, late = {0};
    berth_plugin_entry.hooks->gate(plugin, &job, &early, &err);
    job.now = early.again;
    berth_plugin_entry.hooks->gate(plugin, &job, &late, &err);
    expect("the gate opens at the time that it names", early.gate && !late.gate);
    return end_test(test);
}

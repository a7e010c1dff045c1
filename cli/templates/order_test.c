/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_plugin *plugin = berth_test_plugin(test);
    berth_error err;
    berth_ruling limited = {0}, endless = {0};
    berth_plugin_entry.hooks->order(plugin, &(berth_hook_job){.spec = &(berth_job_spec){.time_limit = 1}}, &limited,
                                    &err);
    berth_plugin_entry.hooks->order(plugin, &(berth_hook_job){.spec = &(berth_job_spec){0}}, &endless, &err);
    expect("a job with a limit goes first", limited.order < endless.order);
    return end_test(test);
}

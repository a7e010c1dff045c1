/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_plugin *plugin = berth_test_plugin(test);
    berth_error err;
    berth_submission job = {.spec = &(berth_job_spec){0}};
    expect("a job without a limit is refused", berth_plugin_entry.hooks->submit(plugin, "ada", &job, &err));
    job.spec->time_limit = 1000;
    expect("a job with one is taken", !berth_plugin_entry.hooks->submit(plugin, "ada", &job, &err));
    return end_test(test);
}

/* What test.c needs: the plugin of plugin.c, started without a host, and a way to fail. */
#include <berth/hooks.h>
#include <berth/testing.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const berth_plugin_descriptor berth_plugin_entry;

static inline void expect(const char *what, bool holds) {
    if (holds) return;
    (void)fprintf(stderr, "FAILED: %s\n", what);
    exit(1);
}

static inline berth_test *start_test(void) {
    berth_error err = {0};
    berth_test *test = berth_test_new(&berth_plugin_entry, NULL, &err);
    expect(err.message, test);
    return test;
}

static inline int end_test(berth_test *test) {
    berth_test_free(test);
    puts("The unit test has passed.");
    return 0;
}

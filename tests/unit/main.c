/* Runs the tests that have entered themselves, or those whose names match the argument. */
#include "tests/unit/unit.h"

berth_arena *unit_arena;
static GArray *tests;
static GRand *dice;

static int set_up(G_GNUC_UNUSED void **unused) {
    unit_arena = berth_arena_new();
    dice = g_rand_new_with_seed(1);
    return 0;
}

static int tear_down(G_GNUC_UNUSED void **unused) {
    berth_arena_free(unit_arena);
    g_rand_free(dice);
    return 0;
}

void unit_enter(const char *name, CMUnitTestFunction test) {
    const struct CMUnitTest entry = {name, test, set_up, tear_down, NULL};
    if (!tests) tests = g_array_new(FALSE, FALSE, sizeof entry);
    g_array_append_val(tests, entry);
}

int64_t unit_roll(int32_t least, int32_t most) { return g_rand_int_range(dice, least, most + 1); }

int main(int argc, char **argv) {
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests(argv[0], (const struct CMUnitTest *)tests->data, tests->len, NULL, NULL) != 0;
}

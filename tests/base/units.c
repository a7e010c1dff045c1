/* Amounts and spans of time. */
#include "tests/unit/unit.h"

__extension__ typedef __int128 wide;

UNIT_TEST(sums_and_products_stop_at_the_ends_of_the_range) {
    const int64_t edges[] = {INT64_MIN, INT64_MIN + 1, -3037000500,   -2,       -1, 0, 1,
                             2,         3037000500,    INT64_MAX - 1, INT64_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(edges); i++)
        for (size_t k = 0; k < G_N_ELEMENTS(edges); k++) {
            const wide sum = (wide)edges[i] + edges[k], product = (wide)edges[i] * edges[k];
            assert_int_equal(berth_add(edges[i], edges[k]), CLAMP(sum, INT64_MIN, INT64_MAX));
            assert_int_equal(berth_multiply(edges[i], edges[k]), CLAMP(product, INT64_MIN, INT64_MAX));
        }
}

UNIT_TEST(amounts_are_written_in_the_unit_of_their_resource) {
    const struct {
        const char *resource;
        berth_amount amount;
        const char *text;
    } cases[] = {{"cpu", 1500, "1.5"},
                 {"cpu", 1, "0.001"},
                 {"cpu", -250, "-0.25"},
                 {"amd.com/gpu", 8000, "8"},
                 {"vgpu", 8000, "8000"},
                 {"memory", INT64_C(8) << 30, "8Gi"},
                 {"memory", 5000000, "5M"},
                 {"memory", 1025, "1025"},
                 {"memory", 0, "0"},
                 {"hugepages-2Mi", 2048, "2Ki"},
                 {"cpu", BERTH_UNLIMITED, "unlimited"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(berth_amount_text(unit_arena, cases[i].resource, cases[i].amount), cases[i].text);
}

static berth_time span_of(const char *text) {
    berth_error err;
    berth_time span = 0;
    return berth_duration_parse(text, &span, &err) ? -1 : span;
}

UNIT_TEST(a_duration_is_the_sum_of_its_parts) {
    assert_int_equal(span_of("1h30m"), 5400000);
    assert_int_equal(span_of("1.5d"), 129600000);
    assert_int_equal(span_of("1m1ms"), 60001);
    assert_int_equal(span_of("0"), 0);
    assert_int_equal(span_of("0.01ms"), 1);
}

UNIT_TEST(what_is_no_duration_is_refused) {
    const char *const texts[] = {"", "5", "h", "-1s", "1w", "1.2.3s", "1h 5m", "1e3s", "36601d"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) assert_int_equal(span_of(texts[i]), -1);
}

UNIT_TEST(a_written_duration_reads_back_the_same) {
    for (int i = 0; i < 1000; i++) {
        const berth_time span = unit_roll(0, 1000000) * unit_roll(0, 100000);
        assert_int_equal(span_of(berth_duration_text(unit_arena, span)), span);
    }
}

/* Fuzzes the readers of quantities, durations and times. An amount that Berth prints must read back as itself. */
#include "formats/tree/tree.h"
#include "fuzz/fuzz.h"

static void check_amount(berth_arena *arena, const char *resource, const char *text) {
    berth_error err;
    berth_amount amount, again;
    if (quantity_parse(resource, text, &amount, &err)) return;
    const char *printed = berth_amount_text(arena, resource, amount);
    if (amount < 0 || quantity_parse(resource, printed, &again, &err) || again != amount)
        g_error("%s=%s is printed as %s, which is another amount", resource, text, printed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup((const char *)data, size);
    berth_arena *arena = berth_arena_new();
    check_amount(arena, "cpu", text);
    check_amount(arena, "memory", text);
    check_amount(arena, "nvidia.com/gpu", text);
    berth_error err;
    berth_amounts amounts = {0};
    berth_time time;
    quantity_parse_list(text, arena, &amounts, &err);
    berth_time_parse(text, &time, &err);
    if (!berth_duration_parse(text, &time, &err)) berth_duration_text(arena, time);
    berth_arena_free(arena);
    return 0;
}

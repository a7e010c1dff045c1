/* The units of amounts and spans of time, and how people write them. */
#include <berth/values.h>
#include <glib.h>
#include <inttypes.h>

static const struct {
    const char *name;
    berth_time span;
} time_units[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};

bool berth_resource_is_gpu(const char *resource) {
    return g_str_equal(resource, "gpu") || g_str_has_suffix(resource, "/gpu");
}

berth_amount berth_resource_scale(const char *resource) {
    return g_str_equal(resource, "cpu") || berth_resource_is_gpu(resource) ? 1000 : 1;
}

static bool counts_bytes(const char *resource) {
    return g_str_equal(resource, "memory") || g_str_has_suffix(resource, "storage") ||
           g_str_has_prefix(resource, "hugepages-");
}

static const char *bytes_text(berth_arena *arena, berth_amount amount) {
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
    static const char *const decimal[] = {"", "k", "M", "G", "T", "P", "E"};
    berth_amount twos = amount, tens = amount;
    int two = 0, ten = 0;
    for (; twos && twos % 1024 == 0; two++) twos /= 1024;
    for (; tens && tens % 1000 == 0; ten++) tens /= 1000;
    return twos <= tens ? berth_format(arena, "%" PRId64 "%s", twos, binary[two])
                        : berth_format(arena, "%" PRId64 "%s", tens, decimal[ten]);
}

const char *berth_amount_text(berth_arena *arena, const char *resource, berth_amount amount) {
    if (amount == BERTH_UNLIMITED) return "unlimited";
    if (counts_bytes(resource)) return bytes_text(arena, amount);
    berth_amount scale = berth_resource_scale(resource);
    if (amount % scale == 0) return berth_format(arena, "%" PRId64, amount / scale);
    int digits = 3, fraction = (int)ABS(amount % scale);
    for (; fraction % 10 == 0; digits--) fraction /= 10;
    return berth_format(arena, "%s%" PRId64 ".%0*d", amount < 0 ? "-" : "", ABS(amount / scale), digits, fraction);
}

const char *berth_duration_text(berth_arena *arena, berth_time span) {
    const char *text = span > 0 ? "" : "0s";
    for (size_t i = 0; i < G_N_ELEMENTS(time_units) && span > 0; i++) {
        if (span < time_units[i].span) continue;
        text = berth_format(arena, "%s%" PRId64 "%s", text, span / time_units[i].span, time_units[i].name);
        span %= time_units[i].span;
    }
    return text;
}

static berth_time unit_named(const char *name, size_t length) {
    for (size_t i = 0; i < G_N_ELEMENTS(time_units); i++)
        if (strlen(time_units[i].name) == length && !strncmp(time_units[i].name, name, length))
            return time_units[i].span;
    return 0;
}

int berth_duration_parse(const char *text, berth_time *span, berth_error *err) {
    const double longest = 100 * 366 * 86400e3;
    double total = 0;
    const char *at = g_str_equal(text, "0") ? "" : text;
    if (!*text) return berth_fail(err, "the duration is empty; write one such as 90s or 1h30m");
    while (*at) {
        g_autofree char *number = g_strndup(at, strspn(at, "0123456789."));
        const char *unit = at + strlen(number);
        size_t letters = strspn(unit, "dhms");
        char *end = NULL;
        double count = g_ascii_strtod(number, &end);
        if (!*number || *end || !unit_named(unit, letters))
            return berth_fail(err, "\"%.80s\" is not a duration; write one such as 90s or 1h30m (units: d h m s ms)",
                              text);
        total += count * (double)unit_named(unit, letters);
        at = unit + letters;
    }
    if (total > longest) return berth_fail(err, "the duration \"%.80s\" is longer than 100 years", text);
    *span = total > 0 ? MAX(1, (berth_time)(total + 0.5)) : 0;
    return 0;
}

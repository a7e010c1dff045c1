/* Reads quantities and times. No floating point is involved, so "0.1" of a CPU is exactly 100 thousandths. */
#include "formats/tree/quantity.h"

#include <glib.h>
#include <string.h>

/* Past this power of ten, every quantity is either too large or a billionth. */
enum { MAX_EXPONENT = 100000, MAX_RESOURCE_NAME = 317 };

/* digits x 10^decimal x 2^binary */
typedef struct {
    quantity_exact digits;
    int64_t decimal;
    int binary;
    bool overflows;
} number;

static void scale(number *n, quantity_exact factor) {
    n->overflows |= __builtin_mul_overflow(n->digits, factor, &n->digits);
}

/* Returns what follows the digits, or NULL if there are none. Trailing zeros go into the exponent. */
static const char *read_digits(const char *text, number *n) {
    bool any = false, fraction = false;
    int64_t zeros = 0;
    for (; g_ascii_isdigit(*text) || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        any = true;
        n->decimal -= fraction;
        zeros++;
        if (*text == '0') continue;
        for (; zeros > 0; zeros--) scale(n, 10);
        n->overflows |= __builtin_add_overflow(n->digits, *text - '0', &n->digits);
    }
    n->decimal += zeros;
    return any ? text : NULL;
}

static bool read_suffix(const char *text, number *n) {
    static const char decimal[] = "num kMGTPE", binary[] = "KMGTPE";
    if (!*text) return true;
    const char *found = strchr(decimal, *text);
    if (found && *found != ' ' && !text[1]) {
        n->decimal += 3 * (found - decimal) - 9;
        return true;
    }
    found = strchr(binary, *text);
    if (found && g_str_equal(text + 1, "i")) {
        n->binary = 10 * (int)(found - binary + 1);
        return true;
    }
    gint64 exponent = 0;
    if (g_ascii_tolower(*text) != 'e') return false;
    if (!g_ascii_string_to_signed(text + 1, 10, -MAX_EXPONENT, MAX_EXPONENT, &exponent, NULL)) return false;
    n->decimal += exponent;
    return true;
}

int quantity_parse_exact(const char *text, quantity_exact *exact, berth_error *err) {
    number n = {.decimal = 9};
    const char *suffix = read_digits(text + (*text == '+' || *text == '-'), &n);
    if (!suffix || !read_suffix(suffix, &n))
        return berth_fail(err, "\"%.64s\" is not a quantity (write a number such as 2, 500m or 1.5Gi)", text);
    if (*text == '-' && n.digits) return berth_fail(err, "\"%.64s\" is negative", text);
    scale(&n, (quantity_exact)1 << n.binary);
    if (n.overflows) return berth_fail(err, "\"%.64s\" is too large or has too many digits", text);
    for (; n.decimal > 0 && n.digits && !n.overflows; n.decimal--) scale(&n, 10);
    for (; n.decimal < 0 && n.digits > 1; n.decimal++) n.digits = (n.digits - 1) / 10 + 1;
    if (n.overflows || n.digits > (quantity_exact)INT64_MAX * QUANTITY_ONE)
        return berth_fail(err, "\"%.64s\" is too large", text);
    *exact = n.digits;
    return 0;
}

bool quantity_round(const char *resource, quantity_exact exact, berth_amount *amount) {
    quantity_exact unit = QUANTITY_ONE / berth_resource_scale(resource);
    return !__builtin_add_overflow((exact + unit - 1) / unit, 0, amount);
}

int quantity_parse(const char *resource, const char *text, berth_amount *amount, berth_error *err) {
    quantity_exact exact = 0;
    if (quantity_parse_exact(text, &exact, err)) return -1;
    return quantity_round(resource, exact, amount) ? 0 : berth_fail(err, "\"%.64s\" is too large", text);
}

bool quantity_is_resource_name(const char *name) {
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_./");
    return g_ascii_isalnum(*name) && !name[length] && length <= MAX_RESOURCE_NAME;
}

static bool is_in_bytes(const char *resource) {
    return g_str_equal(resource, "memory") || g_str_equal(resource, "storage") ||
           g_str_equal(resource, "ephemeral-storage") || g_str_has_prefix(resource, "hugepages-");
}

bool quantity_is_millibytes(const char *resource, const char *text) {
    return is_in_bytes(resource) && g_str_has_suffix(text, "m");
}

int quantity_parse_strictly(const char *resource, const char *text, berth_amount *amount, berth_error *err) {
    enum { FEWEST_BARE_BYTES = 1 << 20 };
    if (quantity_parse(resource, text, amount, err)) return -1;
    if (!*amount || !is_in_bytes(resource)) return 0;
    if (quantity_is_millibytes(resource, text)) return berth_fail(err, QUANTITY_MILLIBYTES, text);
    if (*amount >= FEWEST_BARE_BYTES || text[strspn(text, G_CSET_DIGITS "+.nu")]) return 0;
    return berth_fail(err, "\"%.64s\" is in bytes; give a unit, such as Mi or Gi", text);
}

static int parse_entry(char *entry, berth_arena *arena, berth_amounts *amounts, berth_error *err) {
    char *equals = strchr(entry, '=');
    if (!equals) return berth_fail(err, "\"%.64s\" is not RESOURCE=QUANTITY, as in cpu=2,memory=1Gi", entry);
    *equals = '\0';
    const char *name = g_strstrip(entry);
    if (!quantity_is_resource_name(name)) return berth_fail(err, "\"%.64s\" is not a resource name", name);
    if (berth_amount_of(amounts, name)) return berth_fail(err, "%s is given twice", name);
    if (amounts->count >= QUANTITY_MAX_RESOURCES)
        return berth_fail(err, "more than %d resources", QUANTITY_MAX_RESOURCES);
    berth_amount amount = 0;
    const char *text = g_strstrip(equals + 1);
    if (quantity_parse_strictly(name, text, &amount, err)) return berth_fail(err, "%s: %s", name, err->message);
    BERTH_PUSH(arena, *amounts, (berth_named_amount){berth_format(arena, "%s", name), amount});
    return 0;
}

int quantity_parse_list(const char *text, berth_arena *arena, berth_amounts *amounts, berth_error *err) {
    g_auto(GStrv) entries = g_strsplit(text, ",", QUANTITY_MAX_RESOURCES + 2);
    for (char **entry = entries; *entry; entry++)
        if (parse_entry(*entry, arena, amounts, err)) return -1;
    return 0;
}

int berth_time_parse(const char *text, berth_time *time, berth_error *err) {
    g_autoptr(GDateTime) parsed = g_date_time_new_from_iso8601(text, NULL);
    if (!parsed) return berth_fail(err, "\"%.64s\" is not a time such as 2026-01-31T12:00:00Z", text);
    if (g_date_time_to_unix(parsed) < 0) return berth_fail(err, "\"%.64s\" is before 1970", text);
    *time = g_date_time_to_unix(parsed) * 1000 + g_date_time_get_microsecond(parsed) / 1000;
    return 0;
}

/* Reads prices, and the budgets of queues and cohorts. */
#include "formats/config/budgets.h"

#include "base/money.h"

static double read_sum(reader *r, const datum *value, double most, const char *expected) {
    const char *text = datum_text(r, value, "0");
    char *end = NULL;
    const double sum = g_ascii_strtod(text, &end);
    if (end == text || *end || !(sum >= 0 && sum <= most))
        datum_fail(r, value, "%s: \"%.64s\" is not %s", value->key, text, expected);
    return money_number(money_from_number(sum));
}

double config_price(reader *r, const datum *value) {
    return read_sum(r, value, MONEY_DEAREST_PRICE, "what a node costs an hour, such as 1.25");
}

static const datum *one_of(reader *r, const datum *map, const char *first, const char *second, const char *hint) {
    const datum *a = datum_get(r, map, first), *b = datum_get(r, map, second);
    if (!a == !b) datum_fail(r, map, "a budget needs either %s or %s%s", first, second, hint);
    return a ? a : b;
}

static void read_budget(reader *r, const datum *map, berth_budget_spec *budget) {
    datum_refuse_unknown(r, map, WORDS("gpu_hours", "cost", "per", "grant", "warn_at", "grace"));
    const datum *amount = one_of(r, map, "gpu_hours", "cost", ""), *grace = datum_get(r, map, "grace");
    budget->unit = datum_get(r, map, "cost") ? BERTH_BUDGET_UNIT_COST : BERTH_BUDGET_UNIT_GPU_HOURS;
    budget->amount = read_sum(r, amount, MONEY_LARGEST_BUDGET, "an amount such as 5000 or 2.5");
    one_of(r, map, "per", "grant", ", as in per = \"month\" or grant = \"its-name\"");
    datum_word(r, datum_get(r, map, "per"), WORDS("month"), 0);
    if (datum_get(r, map, "grant")) budget->grant = datum_need_name(r, map, "grant");
    budget->warn_at = datum_integer(r, datum_get(r, map, "warn_at"), 1, 100, 0);
    budget->grace = (berth_optional){.set = grace != NULL, .value = datum_duration(r, grace, 0)};
}

berth_budget_spec_list config_budgets(reader *r, const datum *entry) {
    const datum *one = datum_get(r, entry, "budget"), *several = datum_get(r, entry, "budgets");
    berth_budget_spec_list budgets = {0};
    datum_refuse_together(r, several, one);
    if (one) read_budget(r, one, BERTH_ADD(r->arena, budgets));
    DATUM_EACH(r, item, datum_items(r, several)) { read_budget(r, item, BERTH_ADD(r->arena, budgets)); }
    return budgets;
}

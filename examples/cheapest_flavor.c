/* A flavor hook: tries flavors by their label `price`, the cheapest first and those without one last. */
#include <berth/hooks.h>
#include <stdlib.h>

enum { DEAREST = 1000000, STEPS_PER_UNIT = 1000 };

static int by_price(berth_plugin *self, const berth_hook_job *job, const berth_flavor *flavor, int64_t *score,
                    berth_error *err) {
    (void)self, (void)job;
    const char *text = berth_label_of(&flavor->labels, "price");
    if (!text) return 0;
    char *end = NULL;
    const double price = strtod(text, &end);
    if (*end || !(price >= 0 && price < DEAREST))
        return berth_fail(err, "flavor %s has the price \"%s\"", flavor->name, text);
    *score = (int64_t)((DEAREST - price) * STEPS_PER_UNIT);
    return 0;
}

BERTH_PLUGIN(.name = "cheapest-flavor", .hooks = BERTH_HOOKS(.flavor = by_price));

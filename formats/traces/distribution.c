/* Reads distributions, and draws from them. */
#include "formats/traces/distribution.h"

#include <math.h>

enum { MAX_CHOICES = 1000 };

datum_list distribution_read_choices(reader *r, const datum *map, distribution *self) {
    datum_refuse_unknown(r, map, WORDS("one_of", "weights"));
    const datum_list choices = datum_items_up_to(r, datum_need(r, map, "one_of"), MAX_CHOICES);
    const datum_list weights = datum_items(r, datum_get(r, map, "weights"));
    if (!choices.count) datum_fail(r, map, "\"one_of\" needs a value to choose");
    if (weights.count && weights.count != choices.count)
        datum_fail(r, map, "\"weights\" needs one number for each value of \"one_of\"");
    self->law = ONE_OF;
    int64_t sum = 0;
    for (uint32_t i = 0; i < choices.count && !r->failed; i++) {
        sum += datum_integer(r, weights.count ? weights.items[i] : NULL, 1, INT32_MAX, 1);
        BERTH_PUSH(r->arena, self->weights, sum);
    }
    return choices;
}

static void read_law(reader *r, const datum *map, value_reader *read, distribution *self) {
    const datum *mean = datum_get(r, map, "mean"), *median = datum_get(r, map, "median");
    datum_refuse_unknown(r, map,
                         mean     ? WORDS("mean", "min", "max")
                         : median ? WORDS("median", "sigma", "min", "max")
                                  : WORDS("min", "max", "mean", "median", "one_of"));
    self->law = mean ? EXPONENTIAL : median ? LOGNORMAL : UNIFORM;
    self->centre = (double)read(r, mean ? mean : median);
    if (median) self->sigma = datum_number(r, datum_need(r, map, "sigma"), 0);
    const datum *most = self->law == UNIFORM ? datum_need(r, map, "max") : datum_get(r, map, "max");
    self->least = (double)read(r, datum_get(r, map, "min"));
    if (most) self->most = (double)read(r, most);
    if (self->least > self->most) datum_fail(r, map, "\"min\" is above \"max\"");
}

distribution distribution_read(reader *r, const datum *value, value_reader *read, int64_t most) {
    distribution self = {.most = (double)most};
    if (!value || value->kind != DATUM_MAP)
        self.centre = (double)read(r, value);
    else if (!datum_get(r, value, "one_of"))
        read_law(r, value, read, &self);
    else
        DATUM_EACH(r, item, distribution_read_choices(r, value, &self)) {
            BERTH_PUSH(r->arena, self.values, read(r, item));
        }
    return self;
}

static int64_t choose(const distribution *self, double chance) {
    const double point = chance * (double)self->weights.items[self->weights.count - 1];
    uint32_t at = 0;
    while (at + 1 < self->weights.count && (double)self->weights.items[at] <= point) at++;
    return self->values.items[at];
}

int64_t distribution_draw(const distribution *self, GRand *random) {
    const double chance = g_rand_double(random), tail = -log1p(-chance), angle = 2 * G_PI * g_rand_double(random);
    double value = self->centre;
    if (self->law == ONE_OF) return choose(self, chance);
    if (self->law == UNIFORM) value = floor(self->least + chance * (self->most - self->least + 1));
    if (self->law == EXPONENTIAL) value *= tail;
    if (self->law == LOGNORMAL) value *= exp(self->sigma * sqrt(2 * tail) * cos(angle)); /* Box and Muller */
    return llround(fmin(fmax(value, self->least), self->most));
}

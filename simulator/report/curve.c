/* Integrates a level into buckets. When they run out, each pair becomes one, so no area is ever dropped. */
#include "simulator/report/curve.h"

#include <glib.h>

berth_time curve_width(const curve *self) { return (berth_time)1 << self->doublings; }

static berth_time buckets_until(const curve *self, berth_time time) {
    return time / curve_width(self) + (time % curve_width(self) != 0);
}

static void widen(curve *self) {
    for (size_t i = 0; i < CURVE_BUCKETS; i++)
        self->area[i] = i < CURVE_BUCKETS / 2 ? self->area[2 * i] + self->area[2 * i + 1] : 0;
    self->doublings++;
}

void curve_change(curve *self, berth_time at, double change) {
    while (buckets_until(self, at) > CURVE_BUCKETS) widen(self);
    const berth_time width = curve_width(self);
    while (self->reached < at) {
        berth_time step = MIN(at - self->reached, width - self->reached % width);
        self->area[self->reached / width] += self->level * (double)step;
        self->reached += step;
    }
    self->level += change;
}

int curve_length(const curve *self) { return (int)buckets_until(self, self->reached); }

double curve_average(const curve *self, int bucket) {
    return self->area[bucket] / (double)MIN(curve_width(self), self->reached - bucket * curve_width(self));
}

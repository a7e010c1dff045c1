/* Meters, and the dates that their readings have when the clock is set. */
#include "model/core/spending/meter.h"

#include <math.h>

typedef struct {
    berth_time at; /* steady */
    berth_time length;
} clock_gap;

/* A total is stored as two integers of this many bits. */
enum { HALF_BITS = 62 };

void total_add(wide_sum *total, wide_sum rate, berth_time span) {
    money product = 0;
    if (rate <= 0 || span <= 0) return;
    const bool overflows = __builtin_mul_overflow(rate, span, &product) || product > METER_MOST - *total;
    *total = overflows ? METER_MOST : *total + product;
}

void total_add_number(wide_sum *total, double number) {
    if (number > 0) total_add(total, (wide_sum)MIN(round(number), (double)METER_MOST), 1);
}

meter_reading reading_at(meter_reading self, berth_time time) {
    const berth_time span = (self.until ? MIN(time, self.until) : time) - self.time;
    for (int i = 0; span > 0 && i < METER_SUMS; i++) total_add(&self.totals[i], self.rates[i], span);
    self.time = MAX(self.time, time);
    return self;
}

static guint key_hash(gconstpointer data) {
    const meter_key *key = data;
    return (guint)(((uintptr_t)key->name * 31 + (uintptr_t)key->user) * 31 + (uintptr_t)key->flavor);
}

static gboolean key_equal(gconstpointer a, gconstpointer b) {
    const meter_key *x = a, *y = b;
    return x->name == y->name && x->user == y->user && x->flavor == y->flavor;
}

void meters_init(meter_table *self) {
    *self = (meter_table){.all = g_ptr_array_new_with_free_func(g_free),
                          .by_key = g_hash_table_new(key_hash, key_equal),
                          .changed = g_ptr_array_new(),
                          .gaps = g_array_new(FALSE, FALSE, sizeof(clock_gap))};
}

void meters_clear(meter_table *self) {
    g_hash_table_destroy(self->by_key);
    g_ptr_array_unref(self->changed);
    g_ptr_array_unref(self->all);
    g_array_unref(self->gaps);
}

meter *meters_find(meter_table *self, meter_key key) {
    meter *found = g_hash_table_lookup(self->by_key, &key);
    if (found) return found;
    found = g_new(meter, 1);
    *found = (meter){.key = key, .number = self->all->len};
    g_ptr_array_add(self->all, found);
    g_hash_table_add(self->by_key, found);
    return found;
}

meter_reading *meters_change(meter_table *self, meter *which, berth_time now) {
    if (!which->is_changed) g_ptr_array_add(self->changed, which);
    which->is_changed = true;
    if (which->last.time != now - self->jumped) which->last = reading_at(which->last, now - self->jumped);
    return &which->last;
}

/* Use keeps its dates when the clock is set forwards, which may only be a long outage. When it is set back they move
 * with it, or they would lie ahead. Each first undoes the other, so a mistake that is corrected leaves no trace. */
void meters_jump(meter_table *self, berth_time time, berth_time by) {
    const berth_time steady = time - self->jumped;
    self->jumped += by;
    while (by < 0 && self->gaps->len) {
        clock_gap *last = &g_array_index(self->gaps, clock_gap, self->gaps->len - 1);
        const berth_time undone = MIN(-by, last->length);
        by += undone;
        if (!(last->length -= undone)) g_array_set_size(self->gaps, self->gaps->len - 1);
    }
    const clock_gap gap = {steady, by - self->set_back};
    if (gap.length > 0) g_array_append_val(self->gaps, gap);
    self->set_back = MAX(0, -gap.length);
}

berth_time meters_steady_time(const meter_table *self, berth_time time) {
    berth_time steady = berth_add(time, self->set_back);
    for (guint i = 0; i < self->gaps->len; i++) {
        const clock_gap gap = g_array_index(self->gaps, clock_gap, i);
        if (steady > gap.at) steady = MAX(gap.at, steady - gap.length);
    }
    return steady;
}

berth_time meters_clock_time(const meter_table *self, berth_time steady) {
    berth_time time = steady - self->set_back;
    for (guint i = 0; i < self->gaps->len; i++) {
        const clock_gap gap = g_array_index(self->gaps, clock_gap, i);
        if (steady > gap.at) time += gap.length;
    }
    return MAX(1, time);
}

static int by_key(const void *a, const void *b) {
    const berth_meter_image *x = *(berth_meter_image *const *)a, *y = *(berth_meter_image *const *)b;
    int order = strcmp(x->name, y->name);
    if (!order) order = g_strcmp0(x->user, y->user);
    return order ? order : g_strcmp0(x->flavor, y->flavor);
}

static void describe_meter(const meter *self, berth_time steady, berth_meter_image_list *images, berth_arena *arena) {
    const meter_reading now = reading_at(self->last, steady);
    if (!now.totals[0] && !now.totals[1] && !now.totals[2]) return;
    berth_meter_image *image = BERTH_ADD(arena, *images);
    *image = (berth_meter_image){.name = self->key.name, .user = self->key.user, .flavor = self->key.flavor};
    for (int i = 0; i < METER_SUMS; i++) {
        BERTH_PUSH(arena, image->totals, (int64_t)(now.totals[i] >> HALF_BITS));
        BERTH_PUSH(arena, image->totals, (int64_t)(now.totals[i] & ((INT64_C(1) << HALF_BITS) - 1)));
    }
}

void meters_describe(const meter_table *self, berth_time now, berth_spending *image, berth_arena *arena) {
    for (guint i = 0; i < self->all->len; i++)
        describe_meter(self->all->pdata[i], now - self->jumped, &image->meters, arena);
    if (image->meters.count) qsort(image->meters.items, image->meters.count, sizeof(void *), by_key);
    image->set_back = self->set_back;
    for (guint i = 0; i < self->gaps->len; i++) {
        BERTH_PUSH(arena, image->gaps, g_array_index(self->gaps, clock_gap, i).at);
        BERTH_PUSH(arena, image->gaps, g_array_index(self->gaps, clock_gap, i).length);
    }
}

static const char *interned(GStringChunk *names, const char *name) {
    return name ? g_string_chunk_insert_const(names, name) : NULL;
}

void meters_restore(meter_table *self, berth_time now, const berth_spending *image, GStringChunk *names) {
    self->set_back = image->set_back;
    self->jumped = -image->set_back;
    for (uint32_t i = 0; i + 1 < image->gaps.count; i += 2) {
        const clock_gap gap = {image->gaps.items[i], image->gaps.items[i + 1]};
        g_array_append_val(self->gaps, gap);
        self->jumped = berth_add(self->jumped, gap.length);
    }
    for (uint32_t i = 0; i < image->meters.count; i++) {
        const berth_meter_image *each = image->meters.items[i];
        const meter_key key = {interned(names, each->name), interned(names, each->user), interned(names, each->flavor)};
        meter_reading *last = meters_change(self, meters_find(self, key), now);
        for (size_t k = 0; k < METER_SUMS && 2 * k + 1 < each->totals.count; k++) {
            total_add(&last->totals[k], each->totals.items[2 * k], INT64_C(1) << HALF_BITS);
            total_add(&last->totals[k], each->totals.items[2 * k + 1], 1);
        }
    }
}

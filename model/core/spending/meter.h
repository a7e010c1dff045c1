/* Use as rates that are constant between events. A meter sums three of them over time, in integers, so its reading at
 * any instant is exact, and the use in a period is the difference of two readings.
 *
 * Meters run on steady time: the state's, less every jump of the clock. */
#pragma once

#include "base/money.h"
#include "model/core/jobs/line.h"

/* An account counts thousandths of GPUs and of CPUs. A pool counts its machines, and the parts of them that jobs take.
 * Both count millionths an hour, times NODE_PARTS. */
enum { METER_GPUS = 0, METER_CPUS = 1, METER_MACHINES = 0, METER_TAKEN = 1, METER_COST = 2, METER_SUMS = 3 };

/* A node is shared out in this many parts: 2^10 * 3^3 * 5^4 * 7 * 11 * 13, so that the usual fractions are exact. */
#define NODE_PARTS INT64_C(17297280000)
/* What an hour of a GPU or a CPU, and of a machine, adds to a total. */
#define METER_RESOURCE_HOUR 3600e6
#define METER_MACHINE_HOUR 3600e3
/* Where a total stops. */
#define METER_MOST ((wide_sum)1 << 120)

typedef struct {
    berth_time time;
    berth_time until; /* when the rates end by themselves, as at the end of a block; 0 for never */
    wide_sum totals[METER_SUMS], rates[METER_SUMS];
} meter_reading;

/* Interned. A pool has only a name, and an account's is its queue's. */
typedef struct {
    const char *name, *user, *flavor;
} meter_key;

typedef struct {
    meter_key key;
    uint32_t number; /* its place among all; no decision may depend on it */
    bool is_changed;
    meter_reading last;
} meter;

typedef struct {
    GPtrArray *all;
    GHashTable *by_key;
    GPtrArray *changed; /* since whoever keeps their history last emptied this */
    /* How steady time differs from the clock's. At most one of the two is in use. */
    berth_time set_back;
    GArray *gaps;      /* of clock_gap, oldest first */
    berth_time jumped; /* the sum of the gaps, less `set_back` */
} meter_table;

/* What it shows at a time that is not before its own. */
meter_reading reading_at(meter_reading self, berth_time time);

void meters_init(meter_table *self);
void meters_clear(meter_table *self);
/* Finds the meter, or makes it. */
meter *meters_find(meter_table *self, meter_key key);
/* Brings the meter up to the time, for its rates or totals to be changed. */
meter_reading *meters_change(meter_table *self, meter *which, berth_time now);
/* Adds what the rate comes to over a span. */
void total_add(wide_sum *total, wide_sum rate, berth_time span);
void total_add_number(wide_sum *total, double number);

/* The clock has jumped from `time` by so much. */
void meters_jump(meter_table *self, berth_time time, berth_time by);
/* These two convert between the clock's times, as it is set now, and steady ones. */
berth_time meters_steady_time(const meter_table *self, berth_time time);
berth_time meters_clock_time(const meter_table *self, berth_time steady);

void meters_describe(const meter_table *self, berth_time now, berth_spending *image, berth_arena *arena);
/* The rates return with the jobs and the machines. */
void meters_restore(meter_table *self, berth_time now, const berth_spending *image, GStringChunk *names);

/* A level that changes over time, kept as its averages over at most CURVE_BUCKETS equal spans. */
#pragma once

#include <berth/values.h>

enum { CURVE_BUCKETS = 256 };

/* Starts zeroed. The buckets widen as time goes on, so curves that have reached the same time have the same width. */
typedef struct {
    double level;
    berth_time reached;
    int doublings;
    double area[CURVE_BUCKETS];
} curve;

/* Times count from the start of the simulation, and never go back. */
void curve_change(curve *self, berth_time at, double change);
berth_time curve_width(const curve *self);
int curve_length(const curve *self);
double curve_average(const curve *self, int bucket);

/* The random spans, counts and choices of a generated trace. */
#pragma once

#include "formats/tree/tree.h"

typedef enum { FIXED, ONE_OF, UNIFORM, EXPONENTIAL, LOGNORMAL } law;

/* Of spans or of counts. A fixed value is `centre`. */
typedef struct {
    law law;
    double centre, sigma, least, most;
    berth_integers values;
    berth_integers weights; /* as running sums */
} distribution;

typedef int64_t value_reader(reader *r, const datum *value);

/* A single value, or a map that describes a law. `most` bounds one that gives no "max". */
distribution distribution_read(reader *r, const datum *value, value_reader *read, int64_t most);
/* Reads the weights of a map with "one_of", and returns its choices. The caller adds a value for each. */
datum_list distribution_read_choices(reader *r, const datum *map, distribution *self);
/* Takes the same share of the stream whatever the law. */
int64_t distribution_draw(const distribution *self, GRand *random);

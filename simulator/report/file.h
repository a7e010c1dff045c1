/* Writing a report to a file. */
#pragma once

#include "simulator/report/report.h"

#include <stdio.h>

typedef void report_writer(FILE *file, const tally *first, const tally *other);

/* The writer need not check its writes. The path may be a pipe or a device. */
int report_write(report_writer *write, const tally *first, const tally *other, const char *path, berth_error *err);

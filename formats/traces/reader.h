/* What the readers of traces share. As with `reader`, the first error sticks, and later calls give their fallback. */
#pragma once

#include "formats/traces/traces.h"

enum { TRACE_MAX_JOBS = 5000000, TRACE_MAX_PODS = 100000, TRACE_MAX_MEBIBYTES = 512, TRACE_SECOND = 1000 };

/* A century, which keeps every sum of times far from overflow. */
#define TRACE_MAX_SPAN ((berth_time)36525 * 24 * 3600 * TRACE_SECOND)
/* What traces call GPUs, until trace_fit gives them the configuration's name. */
#define TRACE_GPU "gpu"
#define TRACE_MODEL_LABEL "gpu-model"
#define TRACE_SACCT_COMMAND "sacct -a -X -P -o JobID,User,Account,Submit,Start,End,Elapsed,Timelimit,State,AllocTRES"

#define trace_fail(self, ...) datum_fail(&(self)->base, &(self)->place, __VA_ARGS__)

/* jobs.c */

static inline berth_pod_set *trace_pods(const berth_submission *job) { return job->spec->pod_sets.items[0]; }
/* Adds a request to each pod, unless the amount is 0. The name must last. */
void trace_ask(trace_reader *self, berth_submission *job, const char *resource, berth_amount amount);
/* The latest job is an array of this many, which all count towards the limit on jobs. */
void trace_count_tasks(trace_reader *self, int64_t tasks);
/* Splits whole GPUs over the job's pods. If they do not divide, the first pods get one more, as a set of their own, so
 * this comes after the other requests. */
void trace_spread_gpus(trace_reader *self, berth_submission *job, int64_t gpus);

/* text.c */

/* The clean text of a file that may be gzipped, for g_free. */
char *trace_text(const char *path, berth_error *err);

/* table.c */

/* Rows under a header, cut out of the text in place. Column names are matched in any case. */
typedef struct {
    trace_reader *from;
    char *rest;
    uint32_t next_line;
    const char *separator;
    const char *ruler; /* the dashes under the header, if columns have fixed widths */
    bool quotes;       /* whether they may enclose a cell */
    berth_strings header, cells;
    const uint8_t *shapes; /* of each column, if cells may hold the separator unquoted */
} trace_table;

/* Reads the header, whose first separator is the table's. Lines that are blank or start with # are skipped. */
trace_table trace_table_open(trace_reader *from, char *text);
bool trace_table_has(const trace_table *self, const char *column);
void trace_table_need(trace_table *self, const char *const *columns);
void trace_table_warn_unknown(trace_table *self, const char *const *known);
/* False at the end, or once the reader has failed. */
bool trace_table_next(trace_table *self);
/* NULL if the cell is empty or there is no such column. */
const char *trace_cell(const trace_table *self, const char *column);
/* Whether it was too wide for a column of fixed width. */
bool trace_cell_is_cut(const trace_table *self, const char *column);

/* loose.c */

/* Has the rows of sacct mended as they are read, by the two functions below. */
void trace_table_loosen(trace_table *self);
/* Makes one line of the row that comes next, and returns how many it took in. */
uint32_t trace_join_lines(trace_table *self);
/* Leaves a cell for each column, if the row has more and they can be told apart. */
void trace_join_cells(trace_table *self);

/* cells.c */

/* Whether it is one of Slurm's words for no value, such as Unknown. */
bool trace_is_unknown(const char *text);
/* Fails, saying what the cell should be. */
void trace_cell_refuse(trace_table *self, const char *column, const char *expected);
/* The fallback that makes an empty cell an error. */
#define TRACE_NEEDED INT64_MIN
int64_t trace_cell_integer(trace_table *self, const char *column, int64_t least, int64_t most, int64_t fallback);
/* A quantity of the resource that the column is named for, or 0. */
berth_amount trace_cell_amount(trace_table *self, const char *column);
/* Seconds, or a span with units. */
berth_time trace_cell_span(trace_table *self, const char *column, berth_time fallback);
/* ISO 8601, in UTC unless it has a zone, or seconds since 1970. */
berth_time trace_cell_date(trace_table *self, const char *column);

/* fit.c */

/* The first GPU resource that the configuration names, or else TRACE_GPU. */
const char *trace_gpu_name(const berth_config *config);
/* Rounded up, and at most TRACE_MAX_SPAN. */
berth_time trace_scale_span(berth_time span, double factor);

/* The formats. */

void trace_read_csv(trace_table *rows);
void trace_read_helios(trace_table *rows);
void trace_read_alibaba(trace_table *rows);
void trace_read_sacct(trace_table *rows);
void trace_read_swf(trace_reader *self, char *text);
void trace_read_generator(trace_reader *self, const char *text);

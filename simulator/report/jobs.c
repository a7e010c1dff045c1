/* A row of CSV for each job. */
#include "base/csv.h"
#include "simulator/report/file.h"
#include "simulator/report/tally.h"

#include <inttypes.h>

static void write_time(FILE *file, berth_time time) {
    fputc(',', file);
    if (time != NOT_YET) fprintf(file, "%" PRId64 ".%03" PRId64, time / 1000, time % 1000);
}

static void write_rows(FILE *file, const tally *self, const char *ending) {
    for (guint i = 0; i < self->jobs->len; i++) {
        const job_record *job = tally_job(self, i);
        fprintf(file, "%" PRId64, job->id);
        csv_text(file, job->name);
        csv_text(file, job->user->name);
        csv_text(file, job->queue->name);
        fprintf(file, ",%" PRId64 ",%.15g,%.15g", job->pods, job->size.gpus, job->size.cpus);
        write_time(file, job->submitted);
        write_time(file, job->first_start);
        write_time(file, job->last_start);
        write_time(file, job->end);
        fprintf(file, ",%s,%" PRIu32, job->timed_out ? "timed-out" : codec_words_job_state[job->state], job->attempts);
        csv_text(file, job->nodes);
        write_time(file, job->waited);
        fputs(ending, file);
    }
}

static void write_jobs(FILE *file, const tally *first, const tally *other) {
    fprintf(file,
            "id,name,user,queue,pods,gpus,cpus,submitted,first_start,last_start,end,state,attempts,nodes,waited%s\n",
            other ? ",run" : "");
    write_rows(file, first, other ? ",A\n" : "\n");
    if (other) write_rows(file, other, ",B\n");
}

int report_write_jobs(const tally *first, const tally *other, const char *path, berth_error *err) {
    return report_write(write_jobs, first, other, path, err);
}

/* Opens a report's file, and finds out at the end whether any write to it was lost. */
#include "simulator/report/file.h"

#include <errno.h>

int report_write(report_writer *write, const tally *first, const tally *other, const char *path, berth_error *err) {
    FILE *file = fopen(path, "we");
    if (file) {
        write(file, first, other);
        const bool lost = ferror(file);
        if (!fclose(file) && !lost) return 0;
    }
    return berth_fail(err, "cannot write %s: %s", path, g_strerror(errno));
}

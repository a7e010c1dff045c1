/* Limits how fast each user submits, with a bucket of jobs that refills steadily. Buckets go by a steady clock
 * and are not journalled: a host starts with all of them full. */
#include "host/ledger/rules.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    double spent; /* how many jobs it lacks of being full */
    int64_t at;   /* when that was so, in microseconds */
} bucket;

int submit_rate_charge(ledger *self, const submitter *from, int64_t jobs, berth_error *err) {
    if (!from->asked_at) return 0;
    const char *user = from->user;
    const int64_t rate = self->settings->submit_rate, burst = self->settings->submit_burst;
    if (jobs > burst)
        return berth_fail_as(err, "limit", "%" PRId64 " jobs are more than submit_burst, %" PRId64 "; submit fewer",
                             jobs, burst);
    bucket *own = g_hash_table_lookup(self->buckets, user);
    if (!own) {
        own = g_new0(bucket, 1);
        g_hash_table_insert(self->buckets, g_strdup(user), own);
    }
    const int64_t now = from->asked_at;
    const double spent = fmax(0, own->spent - (double)(now - own->at) / G_USEC_PER_SEC * (double)rate) + (double)jobs;
    if (spent > (double)burst)
        return berth_fail_as(err, "limit",
                             "user \"%s\" submits too fast (submit_burst is %" PRId64 " jobs, and submit_rate %" PRId64
                             " a second); try again in %.0fs",
                             user, burst, rate, ceil((spent - (double)burst) / (double)rate));
    *own = (bucket){spent, now};
    return 0;
}

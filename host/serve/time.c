/* The host's time. While it runs, that does not follow a jump of the machine's clock. At a start it does, and a file in
 * the state directory tells how much time has really passed, so that the rest is neither billed nor ages anything. */
#include "host/serve/host.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define ANCHOR "clock"

enum { HOUR_MS = 3600 * 1000 };
/* Across a reboot only the wall clock knows how long the host was down. It is not believed beyond this. */
#define LONGEST_OUTAGE_MS (INT64_C(30) * 24 * HOUR_MS)

static char *boot_id(void) {
    char *id = NULL;
    return g_file_get_contents("/proc/sys/kernel/random/boot_id", &id, NULL, NULL) ? g_strchomp(id)
                                                                                   : g_uuid_string_random();
}

/* The file is written only while the host leads, so it is out of date once another has. */
static bool has_another_led(const host *self) {
    const berth_state *state = self->ledger->state;
    const char *directory = berth_memo(state, MEMO_LEADER);
    return directory && (!g_str_equal(directory, self->state_dir) || g_strcmp0(state->machine, g_get_host_name()) != 0);
}

/* What the time would be had the clock not been set. */
static berth_time expected_time(const host *self, berth_time wall) {
    enum { TIME, UPTIME, LAST_JUMP, BOOT, FIELDS };
    const berth_state *state = self->ledger->state;
    g_autofree char *path = g_build_filename(self->state_dir, ANCHOR, NULL), *text = NULL, *boot = boot_id();
    g_auto(GStrv) fields =
        g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : "", " ", FIELDS);
    if (!state->seq || g_strv_length(fields) != FIELDS || has_another_led(self)) return wall;
    if (g_ascii_strtoll(fields[LAST_JUMP], NULL, 10) != state->prev[BERTH_EVENT_CLOCK_JUMPED]) return state->time;
    const berth_time then = g_ascii_strtoll(fields[TIME], NULL, 10);
    if (g_str_equal(fields[BOOT], boot)) return then + clock_uptime() - g_ascii_strtoll(fields[UPTIME], NULL, 10);
    return wall - then > LONGEST_OUTAGE_MS ? then : wall;
}

void host_set_clock(host *self) {
    ledger *books = self->ledger;
    const berth_time wall = clock_wall(), expected = expected_time(self, wall);
    books->now = MAX(expected, books->state->time);
    const berth_time by = wall - books->now;
    if (ABS(by) > CLOCK_TOLERANCE_MS && self->store->room != STORE_NO_ROOM) {
        log_at(BERTH_LOG_WARNING, "berth", "the clock has been set %s by %s; the times of jobs move with it",
               by > 0 ? "forwards" : "back", berth_duration_text(books->scratch, ABS(by) / 1000 * 1000));
        ledger_jump(books, by);
        host_commit(self);
    }
    self->clock = clock_at(books->now);
    host_read_clock(self);
}

berth_time host_read_clock(host *self) {
    if (self->follows)
        self->ledger->now = MAX(clock_wall(), self->ledger->state->time);
    else if (!self->virtual_time)
        self->ledger->now = clock_read(&self->clock);
    return self->ledger->now;
}

/* In place and at one width, which needs no room on the disk. Without the file, the wall clock is believed. */
static void write_anchor(const host *self) {
    g_autofree char *path = g_build_filename(self->state_dir, ANCHOR, NULL), *boot = boot_id();
    g_autofree char *line =
        g_strdup_printf("%019" PRId64 " %019" PRId64 " %019" PRId64 " %s\n", self->clock.now, self->clock.seen_at,
                        self->ledger->state->prev[BERTH_EVENT_CLOCK_JUMPED], boot);
    const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || write(file, line, strlen(line)) < 0)
        log_at(BERTH_LOG_DEBUG, "berth", "cannot write %s: %s", path, g_strerror(errno));
    if (file >= 0) close(file);
}

void host_watch_clock(host *self) {
    const berth_time now = host_read_clock(self), error = clock_wall() - now;
    const bool is_wrong = ABS(error) > CLOCK_TOLERANCE_MS;
    if (now < self->clock_watched_at + HOUR_MS && is_wrong == self->clock_is_wrong) return;
    self->clock_watched_at = now;
    self->clock_is_wrong = is_wrong;
    write_anchor(self);
    if (is_wrong)
        log_at(BERTH_LOG_WARNING, "berth",
               "the clock has jumped %s %s, and the host keeps its own time; if the clock is right, restart the host",
               berth_duration_text(self->ledger->scratch, (ABS(error) + 500) / 1000 * 1000),
               error > 0 ? "ahead" : "back");
}

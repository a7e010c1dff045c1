/* A page is a row of numbers, each in groups of seven bits: its seq, its steady time, whether it is whole, and how many
 * readings follow. A reading is its meter's number, `until`, totals and rates. The first one of a meter since a whole
 * page has the meter's names behind its number, so no page depends on the state. */
#include "host/ledger/usage_log.h"

/* Whole pages take a fifth of the room at most, and a question reads no more than lies between two. */
enum { LEAST_BETWEEN_WHOLE = 256 << 10, WHOLE_PAGES_APART = 4 };
enum { GROUP_BITS = 7, MORE = 1 << GROUP_BITS, MOST_GROUPS = 18 };

static void put_number(GString *out, wide_sum number) {
    for (number = MAX(0, number); number >= MORE; number >>= GROUP_BITS) g_string_append_c(out, (char)(number | MORE));
    g_string_append_c(out, (char)number);
}

static void put_name(GString *out, const char *name) {
    put_number(out, name ? strlen(name) + 1 : 0);
    if (name) g_string_append(out, name);
}

static void put_reading(GString *out, const meter *which, berth_time time, bool is_new) {
    const meter_reading now = reading_at(which->last, time);
    put_number(out, which->number);
    if (is_new) {
        put_name(out, which->key.name);
        put_name(out, which->key.user);
        put_name(out, which->key.flavor);
    }
    put_number(out, now.until);
    for (int i = 0; i < METER_SUMS; i++) put_number(out, now.totals[i]);
    for (int i = 0; i < METER_SUMS; i++) put_number(out, now.rates[i]);
}

static void put_readings(usage_log *self, GString *out, meter_table *meters, berth_time time) {
    uint32_t count = meters->all->len - self->named;
    for (guint i = 0; i < meters->changed->len; i++)
        count += ((meter *)meters->changed->pdata[i])->number < self->named;
    put_number(out, count);
    for (guint i = 0; i < meters->changed->len; i++) {
        meter *each = meters->changed->pdata[i];
        each->is_changed = false;
        if (each->number < self->named) put_reading(out, each, time, false);
    }
    g_ptr_array_set_size(meters->changed, 0);
    for (; self->named < meters->all->len; self->named++) put_reading(out, meters->all->pdata[self->named], time, true);
}

static void page_free(void *page) {
    g_bytes_unref(((store_usage *)page)->data);
    g_free(page);
}

const store_usage *usage_log_page(usage_log *self, berth_state *state, const store *kept_in) {
    meter_table *meters = &state->spending->meters;
    while (self->recent.head && ((const store_usage *)self->recent.head->data)->seq <= kept_in->durable_seq)
        page_free(g_queue_pop_head(&self->recent));
    store_usage page = {.seq = state->seq, .time = state->time - meters->jumped, .is_whole = self->until_whole <= 0};
    if (!page.is_whole && !meters->changed->len) return NULL;
    if (page.is_whole) self->named = 0;
    GString *out = g_string_new(NULL);
    put_number(out, page.seq);
    put_number(out, page.time);
    put_number(out, page.is_whole);
    put_readings(self, out, meters, page.time);
    const int64_t size = (int64_t)out->len;
    self->until_whole = page.is_whole ? MAX(LEAST_BETWEEN_WHOLE, WHOLE_PAGES_APART * size) : self->until_whole - size;
    page.data = g_string_free_to_bytes(out);
    g_queue_push_tail(&self->recent, g_memdup2(&page, sizeof page));
    return self->recent.tail->data;
}

void usage_log_clear(usage_log *self) { g_queue_clear_full(&self->recent, page_free); }

/* Reading */

typedef struct {
    const guchar *at, *end;
    bool is_damaged;
} cursor;

typedef struct {
    berth_state *state;
    berth_time time;         /* that is asked about; steady */
    meter_reading *readings; /* by the numbers that the state's meters have */
    GPtrArray *meters;       /* by those in the pages; NULL for one that has never counted anything */
    int64_t seq;             /* of the last page that was taken */
    berth_time undated;      /* the time of the first page of all, if that is later and shows any use */
    bool is_done;
} inquiry;

static wide_sum take_number(cursor *self) {
    wide_sum number = 0;
    for (int i = 0; i < MOST_GROUPS && self->at < self->end; i++) {
        number |= (wide_sum)(*self->at % MORE) << GROUP_BITS * i;
        if (*self->at++ < MORE) return number;
    }
    self->is_damaged = true;
    return 0;
}

static int64_t take_integer(cursor *self) {
    const wide_sum number = take_number(self);
    return (int64_t)MIN(number, INT64_MAX);
}

static const char *take_name(cursor *self, GStringChunk *names) {
    const int64_t length = take_integer(self) - 1;
    self->is_damaged |= length > self->end - self->at;
    if (length < 0 || self->is_damaged) return NULL;
    g_autofree char *name = g_strndup((const char *)self->at, (size_t)length);
    self->at += length;
    return g_string_chunk_insert_const(names, name);
}

static const meter *take_meter(inquiry *self, cursor *in) {
    const int64_t number = take_integer(in);
    if (number == self->meters->len) {
        meter_key key = {.name = take_name(in, self->state->names)};
        key.user = take_name(in, self->state->names);
        key.flavor = take_name(in, self->state->names);
        g_ptr_array_add(self->meters, g_hash_table_lookup(self->state->spending->meters.by_key, &key));
    }
    in->is_damaged |= number >= self->meters->len;
    return in->is_damaged ? NULL : self->meters->pdata[number];
}

static void take_reading(inquiry *self, cursor *in, berth_time time) {
    const meter *which = take_meter(self, in);
    meter_reading taken = {.time = time, .until = take_integer(in)};
    for (int i = 0; i < METER_SUMS; i++) taken.totals[i] = take_number(in);
    for (int i = 0; i < METER_SUMS; i++) taken.rates[i] = take_number(in);
    if (which) self->readings[which->number] = taken;
    if (time >= self->time && (taken.totals[0] || taken.totals[1] || taken.totals[2])) self->undated = time;
}

/* What the first page of all shows was used before any time that can be asked about. */
static void take_page(inquiry *self, cursor *in) {
    const int64_t seq = take_integer(in);
    const berth_time time = take_integer(in);
    if ((self->is_done = self->seq && time >= self->time)) return;
    if (take_number(in)) g_ptr_array_set_size(self->meters, 0);
    for (int64_t left = take_integer(in); left && !in->is_damaged; left--) take_reading(self, in, time);
    self->seq = seq;
}

static int take_pages(void *context, const void *data, size_t size, berth_error *err) {
    inquiry *self = context;
    cursor in = {.at = data, .end = (const guchar *)data + size};
    while (in.at < in.end && !in.is_damaged && !self->is_done) take_page(self, &in);
    if (in.is_damaged) return berth_fail_as(err, "unavailable", "the history of use is damaged; restore a backup");
    return self->is_done;
}

static int take_history(inquiry *self, const usage_log *log, store *kept_in, berth_error *err) {
    if (!kept_in) return berth_fail_as(err, "expired", "this host keeps no history");
    if (kept_in->read_usage(kept_in, self->time, take_pages, self, err) < 0) return -1;
    for (const GList *each = log->recent.head; each && !self->is_done; each = each->next) {
        const store_usage *page = each->data;
        if (page->seq > self->seq &&
            take_pages(self, g_bytes_get_data(page->data, NULL), g_bytes_get_size(page->data), err) < 0)
            return -1;
    }
    return 0;
}

/* Sets `dated_from` if the time is before it. */
static meter_reading *readings_at(const usage_log *log, store *kept_in, berth_state *state, berth_time time,
                                  berth_time *dated_from, berth_arena *arena, berth_error *err) {
    const meter_table *meters = &state->spending->meters;
    if (time > state->time) return usage_readings(state, time, arena);
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    inquiry self = {.state = state,
                    .time = meters_steady_time(meters, time),
                    .readings = berth_alloc(arena, (meters->all->len + 1) * sizeof(meter_reading)),
                    .meters = named};
    if (take_history(&self, log, kept_in, err)) return NULL;
    for (guint i = 0; i < meters->all->len; i++) self.readings[i] = reading_at(self.readings[i], self.time);
    if (self.undated > self.time) *dated_from = meters_clock_time(meters, self.undated);
    return self.readings;
}

int usage_log_read(const usage_log *self, store *kept_in, berth_state *state, const berth_request_usage_read *request,
                   berth_time now, berth_arena *arena, berth_reply_usage *reply, berth_error *err) {
    if (request->to && request->to < request->from) return berth_fail(err, "the period ends before it starts");
    now = MAX(now, state->time);
    const meter_reading *present = usage_readings(state, now, arena), *first = NULL, *last = present;
    const berth_time to = request->to ? MIN(request->to, now) : now;
    berth_time dated_from = 0;
    if (request->to && request->to <= now && !(last = readings_at(self, kept_in, state, to, &dated_from, arena, err)))
        return -1;
    if (request->from > to) first = last;
    if (request->from && !first && !(first = readings_at(self, kept_in, state, request->from, &dated_from, arena, err)))
        return -1;
    *reply = usage_between(state, first, last, to, arena);
    reply->from = request->from;
    reply->dated_from = dated_from;
    return 0;
}

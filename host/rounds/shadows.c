/* Compares what shadows answer with what their stages did. Answers only wait here, and are read while no round is.
 *
 * A shadow's own questions to later stages go nowhere: it is given the answers to the stage's. So once it has asked
 * something else, the rest of that try says nothing of it. */
#include "host/rounds/remarks.h"

enum { MOST_DIFFERENCES = 100, MOST_WAITING = 1024, MOST_WAITING_BYTES = 16 << 20, TURN_US = 1000 };

typedef struct {
    berth_reply_shadow figures;
    char *fault;
    int64_t total_us, live_total_us;
    GQueue differences; /* each encoded, as GBytes */
    berth_stamp astray; /* the try in which it last asked something else */
} report;

typedef struct {
    const char *post;
    bool handles[CODEC_TOPICS];
    berth_topic topic;
    GBytes *body;
    gint64 at;
} answer;

struct shadows {
    GHashTable *reports; /* by interned post */
    GQueue waiting;
    gsize waiting_bytes;
    berth_arena *scratch;
};

static void report_free(void *data) {
    report *self = data;
    g_queue_clear_full(&self->differences, (GDestroyNotify)g_bytes_unref);
    g_free(self->fault);
    g_free(self);
}

struct shadows *shadows_new(void) {
    return g_memdup2(&(struct shadows){.reports = g_hash_table_new_full(NULL, NULL, NULL, report_free),
                                       .scratch = berth_arena_new()},
                     sizeof(struct shadows));
}

static void drop_oldest(struct shadows *self) {
    g_autofree answer *oldest = g_queue_pop_head(&self->waiting);
    self->waiting_bytes -= g_bytes_get_size(oldest->body);
    g_bytes_unref(oldest->body);
}

void shadows_free(struct shadows *self) {
    while (self->waiting.length) drop_oldest(self);
    g_hash_table_destroy(self->reports);
    berth_arena_free(self->scratch);
    g_free(self);
}

static report *report_of(const struct shadows *self, const char *post) {
    report *found = g_hash_table_lookup(self->reports, post);
    if (!found) g_hash_table_insert(self->reports, (char *)post, found = g_new0(report, 1));
    return found;
}

void shadows_reset(struct shadows *self, const char *post) {
    g_hash_table_remove(self->reports, g_intern_string(post));
}

static void wait_with(struct shadows *self, const peer *from, berth_topic topic, GBytes *body) {
    answer *fresh = g_memdup2(&(answer){.post = from->post, .topic = topic, .body = body, .at = g_get_monotonic_time()},
                              sizeof *fresh);
    memcpy(fresh->handles, from->handles, sizeof fresh->handles);
    g_queue_push_tail(&self->waiting, fresh);
    self->waiting_bytes += g_bytes_get_size(body);
    while (self->waiting.length > MOST_WAITING || self->waiting_bytes > MOST_WAITING_BYTES) {
        report_of(self, ((const answer *)self->waiting.head->data)->post)->figures.skipped++;
        drop_oldest(self);
    }
}

void shadows_take(struct shadows *self, peer *from, wire_message *message) {
    from->unanswered -= from->unanswered > 0;
    wait_with(self, from, message->topic, g_bytes_new(zmq_msg_data(&message->body), zmq_msg_size(&message->body)));
}

/* It keeps its place among the answers, to be held against the shadow only if that had not gone astray. */
void shadows_take_fault(struct shadows *self, const peer *from, const char *message) {
    wait_with(self, from, BERTH_NO_TOPIC, g_bytes_new(message, strlen(message) + 1));
}

/* The entries of a message by list and job, without what only explains or only speeds up. */
static void collect(void *context, const char *part, berth_job_id job, json_t *entry) {
    if (g_str_equal(part, "deferrals")) return;
    for (const char *const *key = (const char *const[]){"reason", "bookmarks", "general", "cause", NULL}; *key; key++)
        json_object_del(entry, *key);
    g_autofree char *key = g_strdup_printf("%" G_GINT64_FORMAT " %s", job, part);
    json_object_set(context, key, entry);
}

static json_t *essence(berth_topic topic, GBytes *body, const json_t *search, berth_arena *arena) {
    json_auto_t *message = remarks_of(topic, body, arena);
    json_t *entries = json_object();
    remarks_each(message, search, collect, entries);
    return entries;
}

static void note_difference(report *self, berth_difference difference, const char *key) {
    char *rest = NULL;
    difference.job = g_ascii_strtoll(key, &rest, 10);
    difference.part = rest + 1;
    GString *bytes = g_string_new(NULL);
    codec_encode(bytes, &codec_difference, &difference, CODEC_SPARSE);
    g_queue_push_tail(&self->differences, g_string_free_to_bytes(bytes));
    if (self->differences.length > MOST_DIFFERENCES) g_bytes_unref(g_queue_pop_head(&self->differences));
}

static bool differs(report *self, const answer *own, const transcript_entry *live, const transcript_entry *question,
                    berth_arena *arena) {
    if (live && g_bytes_equal(own->body, live->body)) return false;
    json_auto_t *search =
        question->topic == BERTH_ROUND_SEARCH ? remarks_of(question->topic, question->body, arena) : NULL;
    json_auto_t *ours = essence(own->topic, own->body, search, arena);
    json_auto_t *theirs = live ? essence(live->topic, live->body, search, arena) : json_object();
    json_auto_t *both = json_copy(theirs);
    json_object_update_missing(both, ours);
    int count = 0;
    for (void *at = json_object_iter(both); at && count < MOST_DIFFERENCES; at = json_object_iter_next(both, at)) {
        const char *key = json_object_iter_key(at);
        const json_t *a = json_object_get(theirs, key), *b = json_object_get(ours, key);
        if (json_equal(a, b)) continue;
        count++;
        note_difference(self,
                        (berth_difference){.round = question->round.round,
                                           .topic = codec_topics[own->topic].name,
                                           .live = remark_text(a, arena),
                                           .shadow = remark_text(b, arena)},
                        key);
    }
    return count;
}

static const berth_stamp *stamp_of(berth_topic topic, GBytes *body, berth_arena *arena) {
    const berth_stamp *const *message = transcript_read(&(transcript_entry){.topic = topic, .body = body}, arena);
    return message ? *message : NULL;
}

/* The stage's message in the place of the shadow's, or NULL, and the question that came before. */
static const transcript_entry *find_live(const GList *first, const answer *own, const berth_stamp *stamp,
                                         const transcript_entry **question, berth_arena *arena) {
    const transcript_entry *found = NULL, *asked = NULL;
    for (const GList *at = first; at && berth_same_round(&((const transcript_entry *)at->data)->round, stamp);
         at = at->next) {
        const transcript_entry *entry = at->data;
        if (own->handles[entry->topic]) asked = entry;
        if (!*question) *question = asked;
        if (entry->topic != own->topic || !asked) continue;
        const bool is_equal = g_bytes_equal(entry->body, own->body);
        const berth_stamp *its = is_equal || found ? NULL : stamp_of(entry->topic, entry->body, arena);
        if (!is_equal && !(its && its->step == stamp->step)) continue;
        found = entry;
        *question = asked;
        if (is_equal) break;
    }
    return found;
}

static void compare(const rounds *all, const answer *own, berth_arena *arena) {
    report *self = report_of(all->shadows, own->post);
    const berth_stamp *stamp = own->topic ? stamp_of(own->topic, own->body, arena) : NULL;
    if (stamp ? berth_same_round(stamp, &self->astray) : self->astray.round) return;
    if (!stamp) {
        self->figures.faults++;
        replace_text(&self->fault,
                     own->topic ? "it sent a message that cannot be read" : g_bytes_get_data(own->body, NULL));
        return;
    }
    self->astray = (berth_stamp){0};
    const transcript_entry *question = NULL, *live = find_live(transcript_find(&all->hub->transcript, stamp), own,
                                                               stamp, &question, arena);
    const bool is_question = own->topic == BERTH_ROUND_HEADS || own->topic == BERTH_ROUND_SEARCH;
    self->figures.skipped += !question;
    if (!question || (!live && own->topic == BERTH_ROUND_PLACEMENTS)) return;
    self->figures.answers++;
    self->total_us += own->at - question->at;
    self->live_total_us += live ? live->at - question->at : 0;
    self->figures.slowest_us = MAX(self->figures.slowest_us, own->at - question->at);
    if (!differs(self, own, live, question, arena)) return;
    self->figures.differing++;
    if (is_question) self->astray = *stamp;
}

bool shadows_have_work(const rounds *self) { return self->shadows->waiting.length && !self->open; }

void shadows_compare(rounds *self) {
    struct shadows *all = self->shadows;
    for (const gint64 end = g_get_monotonic_time() + TURN_US; shadows_have_work(self) && g_get_monotonic_time() < end;
         drop_oldest(all)) {
        compare(self, all->waiting.head->data, all->scratch);
        berth_arena_clear(all->scratch);
    }
}

berth_reply_shadow shadows_report(const struct shadows *self, const char *post, berth_arena *arena) {
    const report *own = report_of(self, g_intern_string(post));
    berth_reply_shadow reply = own->figures;
    reply.fault = own->fault;
    reply.mean_us = own->total_us / MAX(1, reply.answers);
    reply.live_mean_us = own->live_total_us / MAX(1, reply.answers);
    berth_error ignored;
    for (const GList *at = own->differences.head; at; at = at->next)
        BERTH_PUSH(arena, reply.differences,
                   codec_decode(arena, &codec_difference, g_bytes_get_data(at->data, NULL), g_bytes_get_size(at->data),
                                &ignored));
    return reply;
}

/* Finds the leader among several addresses, and the next one when that is replaced.
 * A request is sent a second time only if the first did nothing, or if twice is the same as once. */
#include "base/log.h"
#include "base/loop.h"
#include "bus/client/internal.h"

enum {
    RIVAL_MS = 200,     /* how long a claim to lead waits for the silent addresses, of which one may have a later */
    TAKEOVER_MS = 2000, /* how long a read waits for a leader, and any request for a sign of some host */
    SUSPICION_MS = 500, /* how long an answer may take before the others are asked who leads */
    SETTLED_MS = 1000,
    RETRY_MS = 50,
};

static host_survey *surveying(client *self) {
    if (!self->survey) self->survey = client_survey(self);
    return self->survey;
}

static void settle_on(client *self, sighting *host) {
    self->current = (uint32_t)(host - self->survey->hosts);
    self->epoch = host->status->following ? 0 : MAX(host->status->epoch, 1);
    self->settled_till = monotonic_now() + SETTLED_MS;
    self->has_said_stale &= host->status->following;
    link_close(&self->link);
    self->link = host->link;
    host->link = (host_link){0};
    g_clear_pointer(&self->survey, survey_free);
}

/* Once a host has claimed to lead, it may take RIVAL_MS past the deadline. */
static sighting *await_leader(host_survey *hosts, berth_time deadline) {
    berth_time decide_at = BERTH_NEVER;
    do {
        survey_step(hosts, loop_until(decide_at == BERTH_NEVER ? deadline : decide_at), NULL);
        sighting *leader = survey_best(hosts, false);
        decide_at = leader ? MIN(decide_at, monotonic_now() + RIVAL_MS) : BERTH_NEVER;
        if (leader && (survey_is_complete(hosts) || monotonic_now() >= decide_at)) return leader;
    } while (decide_at != BERTH_NEVER || monotonic_now() < deadline);
    return NULL;
}

int client_find_leader(client *self, berth_time patience, berth_error *err) {
    sighting *leader = await_leader(surveying(self), berth_add(monotonic_now(), patience));
    if (!leader) return survey_fail(self->survey, err);
    settle_on(self, leader);
    return 0;
}

static bool all_have_failed(const host_survey *hosts) {
    for (uint32_t i = 0; i < hosts->count; i++)
        if (!*hosts->hosts[i].failure.code) return false;
    return true;
}

/* Opens the link to the leader. A follower will do from `settle_at` on, and nothing after `deadline`. */
static int search(client *self, berth_time settle_at, berth_time deadline, berth_error *err) {
    client_hang_up(self);
    while (client_find_leader(self, RETRY_MS, err)) {
        const berth_time now = monotonic_now();
        sighting *fallback = survey_best(self->survey, true);
        if (fallback && now >= settle_at) {
            settle_on(self, fallback);
            return 0;
        }
        const bool is_hopeless = all_have_failed(self->survey) || now >= berth_add(deadline, RIVAL_MS);
        if (is_hopeless && now >= self->survey->began + TAKEOVER_MS) {
            client_hang_up(self);
            return -1;
        }
    }
    return 0;
}

static int reach(client *self, bool follower_will_do, berth_time deadline, berth_error *err) {
    const berth_time now = monotonic_now();
    const bool is_open = self->link.socket && link_check(&self->link, &self->endpoints.items[self->current], err) == 0;
    if (is_open && (self->epoch || (follower_will_do && now < self->settled_till))) return 0;
    const berth_time wait = self->has_said_stale ? RIVAL_MS : TAKEOVER_MS;
    return search(self, follower_will_do ? MIN(now + wait, deadline) : deadline, deadline, err);
}

/* After the database has gone back in time, the successor's epoch need not be higher. */
static bool sees_successor(const client *self) {
    const sighting *leader = survey_best(self->survey, false);
    const berth_time silence = monotonic_now() - self->survey->hosts[self->current].led_at;
    return leader && (leader->status->epoch > self->epoch ||
                      (leader != &self->survey->hosts[self->current] && silence >= TAKEOVER_MS));
}

bool client_leader_is_replaced(client *self) {
    survey_step(surveying(self), 0, NULL);
    return sees_successor(self);
}

static bool has_news(const host_link *link, long timeout) {
    zmq_pollitem_t items[LINK_POLL_ITEMS];
    link_poll_items(link, items);
    return zmq_poll(items, LINK_POLL_ITEMS, timeout) > 0;
}

/* A leader that is frozen or cut off leaves its connections open. One that is only slow still gives its status. */
bool leader_await(client *self) {
    if (has_news(&self->link, SUSPICION_MS)) return true;
    for (berth_time led_at = monotonic_now(); !has_news(&self->link, 0);) {
        survey_step(surveying(self), BERTH_NEVER, &self->link);
        if (survey_best(self->survey, false)) led_at = monotonic_now();
        if (sees_successor(self) || monotonic_now() - led_at >= MAX(self->patience, TAKEOVER_MS))
            return has_news(&self->link, 0);
    }
    g_clear_pointer(&self->survey, survey_free);
    return true;
}

static void say_stale(client *self) {
    if (self->epoch || self->has_said_stale) return;
    self->has_said_stale = true;
    log_at(BERTH_LOG_WARNING, "berth", "no host leads; this is what %s knows, which may be out of date",
           client_address(self));
}

void *leader_request(client *self, berth_topic topic, const void *body, GBytes *request, berth_arena *arena,
                     berth_error *err) {
    const berth_time deadline = berth_add(monotonic_now(), self->patience);
    berth_error loss = {0};
    for (bool follower_will_do = request_only_reads(topic); reach(self, follower_will_do, deadline, err) == 0;) {
        void *answer = client_exchange(self, topic, request, arena, err);
        if (answer && follower_will_do) say_stale(self);
        const bool is_lost = !answer && g_str_equal(err->code, CLIENT_LOST);
        if (answer || !(is_lost || g_str_equal(err->code, CLIENT_NOT_LEADER))) return answer;
        client_hang_up(self);
        if (is_lost && !request_only_reads(topic)) loss = *err;
        if (monotonic_now() >= deadline || (is_lost && !request_may_be_repeated(topic, body))) break;
        follower_will_do &= is_lost;
        g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND);
    }
    /* A later refusal must not hide that an earlier try may have been carried out. */
    if (*loss.code && !g_str_equal(err->code, CLIENT_LOST))
        berth_fail_as(err, CLIENT_LOST, "%s; since then, %s", loss.message, err->message);
    return NULL;
}

/* Making, listing and ending the logins of the dashboard. A login never has more rights than the one who asked. */
#include "host/serve/requests/call.h"

enum { TICKET_MS = 5 * 60 * 1000, SESSION_MS = 12 * 3600 * 1000, LONGEST_NAME = 64, SHORTEST_ID = 8 };

static const char *dashboard_address(const host *server) {
    return server->offerer && hub_peer(server->hub, server->offerer) ? server->dashboard : NULL;
}

/* The keyring is replaced, so the reply has a copy of whatever came from it. */
static int issue(const call *self, const berth_login *wanted, const berth_login *spent, berth_error *err) {
    berth_reply_secret *reply = self->reply;
    reply->login = codec_copy(self->ledger->scratch, &codec_login, wanted);
    reply->secret = login_mint(reply->login, self->ledger->scratch, err);
    reply->address = dashboard_address(self->host);
    return reply->secret ? keeper_change_logins(self->host->keys, spent, reply->login, err) : -1;
}

static int check_wish(const call *self, const berth_request_login_make *request, berth_error *err) {
    if (request->kind == BERTH_LOGIN_KIND_SESSION) return berth_fail(err, "a session is made only from a ticket");
    if (request->name && strlen(request->name) > LONGEST_NAME)
        return berth_fail_as(err, "limit", "a login's name may have at most %d bytes", LONGEST_NAME);
    if (request->observer && self->who.role == BERTH_ROLE_SUBMITTER)
        return berth_fail_as(err, "denied", "%s has the role submitter, and may not see what an observer does",
                             self->who.user);
    if (request->kind == BERTH_LOGIN_KIND_TOKEN) return 0;
    if (request->lifetime > TICKET_MS) return berth_fail(err, "a link lasts for five minutes at most");
    if (dashboard_address(self->host)) return 0;
    return berth_fail_as(err, "not-found",
                         "no dashboard is running; add { name = \"web\"; } to the plugins in berth.cfg, or run "
                         "`berth plugin load web`");
}

int logins_make(const call *self, berth_error *err) {
    const berth_request_login_make *request = self->body;
    if (check_wish(self, request, err)) return -1;
    const berth_time now = self->ledger->now;
    const berth_time span =
        request->lifetime || request->kind == BERTH_LOGIN_KIND_TOKEN ? request->lifetime : TICKET_MS;
    const berth_login wanted = {.id = "",
                                .kind = request->kind,
                                .user = self->who.user,
                                .role = request->observer ? BERTH_ROLE_OBSERVER : self->who.role,
                                .public_key = self->who.key ? self->who.key->public_key : NULL,
                                .name = request->name,
                                .made = now,
                                .expires = span ? berth_add(now, span) : 0};
    return issue(self, &wanted, NULL, err);
}

int logins_redeem(const call *self, berth_error *err) {
    const berth_time now = self->ledger->now;
    const berth_login *ticket =
        login_find(self->host->listeners.keys, ((const berth_request_login_redeem *)self->body)->ticket, now);
    if (!ticket || ticket->kind != BERTH_LOGIN_KIND_TICKET)
        return berth_fail_as(err, LOGIN_UNKNOWN, "this link has been used or is too old; run `berth dashboard` again");
    berth_login session = *ticket;
    session.kind = BERTH_LOGIN_KIND_SESSION;
    session.made = now;
    session.expires = now + SESSION_MS;
    return issue(self, &session, ticket, err);
}

/* Two keys may have one user and different roles. */
static bool is_senders(const call *self, const berth_login *login) {
    const principal *who = &self->who;
    if (login_has_expired(login, self->ledger->now)) return false;
    return who->role == BERTH_ROLE_ADMIN || (who->role == login->role && g_str_equal(who->user, login->user));
}

int logins_list(const call *self, G_GNUC_UNUSED berth_error *err) {
    const berth_login_list *all = &self->host->listeners.keys->all.logins;
    for (uint32_t i = 0; i < all->count; i++)
        if (is_senders(self, all->items[i]))
            BERTH_PUSH(self->ledger->scratch, ((berth_reply_logins *)self->reply)->logins, all->items[i]);
    return 0;
}

static const berth_login *find_by_id(const call *self, const char *id, berth_error *err) {
    const berth_login_list *all = &self->host->listeners.keys->all.logins;
    const berth_login *found = NULL;
    int matches = 0;
    for (uint32_t i = 0; strlen(id) >= SHORTEST_ID && i < all->count; i++) {
        if (!g_str_has_prefix(all->items[i]->id, id) || !is_senders(self, all->items[i])) continue;
        found = all->items[i];
        matches++;
    }
    if (matches == 1) return found;
    /* What was given may be a secret, so it is not repeated. */
    berth_fail_as(err, "not-found", "that is not the id of exactly one of your logins (see `berth dashboard --list`)");
    return NULL;
}

int logins_end(const call *self, berth_error *err) {
    const char *id = ((const berth_request_login_end *)self->body)->id;
    const berth_login *login = self->who.login;
    if (self->behalf ? id || !login || login->kind != BERTH_LOGIN_KIND_SESSION : !id)
        return berth_fail(err, "only a session can log out; `berth dashboard --revoke ID` ends any login");
    if (id) login = find_by_id(self, id, err);
    return login ? keeper_change_logins(self->host->keys, login, NULL, err) : -1;
}

int logins_check(const call *self, G_GNUC_UNUSED berth_error *err) {
    const principal *who = &self->who;
    berth_reply_identity *reply = self->reply;
    *reply = (berth_reply_identity){.user = who->user, .role = who->role, .only_user = permit_only_user(who)};
    for (berth_topic topic = 1; (int)topic < CODEC_TOPICS; topic++)
        if (routes[topic].handle && routes[topic].needs == CLIENT &&
            permit_allows(who, codec_topics[topic].name, routes[topic].open_to))
            BERTH_PUSH(self->ledger->scratch, reply->may, codec_topics[topic].name);
    return 0;
}

int logins_offer(const call *self, berth_error *err) {
    const char *address = ((const berth_request_login_offer *)self->body)->address;
    host *server = self->host;
    if (!g_regex_match_simple("^https?://[][A-Za-z0-9.:_-]{1,260}\\z", address, G_REGEX_RAW, 0))
        return berth_fail(err, "\"%.80s\" is not an address such as http://127.0.0.1:8470", address);
    g_clear_pointer(&server->offerer, channel_unref);
    g_free(server->dashboard);
    server->offerer = channel_ref(self->from);
    server->dashboard = g_strdup(address);
    return 0;
}

/* Sets up one transfer and reads its answer. The server is always verified, and redirects are not followed. libcurl's
 * callback only collects bytes, since its handles cannot be touched from there. */
#include "api_call.h"

#include <string.h>

#define MAX_ANSWER_MIB 256

void api_call_free(api_call *self) {
    curl_easy_cleanup(self->easy);
    curl_slist_free_all(self->headers);
    g_string_free(self->received, TRUE);
    g_free(self->method);
    g_free(self->url);
    g_free(self->content_type);
    g_free(self->body);
    g_free(self->as_user);
    g_free(self);
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context) {
    api_call *self = context;
    if (self->received->len + size * count > (size_t)MAX_ANSWER_MIB << 20) {
        self->verdict = "the answer exceeds " G_STRINGIFY(MAX_ANSWER_MIB) " MiB; lower the setting \"page_size\"";
        return 0;
    }
    g_string_append_len(self->received, bytes, (gssize)(size * count));
    if (self->reader) berth_timer_set(self->reader, 0);
    return size * count;
}

/* libcurl drops an empty header and the server trims one, and either would change whom the request is from. */
static int add_header(api_call *self, const char *start, const char *value, const char *what, berth_error *err) {
    if (!value) return 0;
    if (!g_regex_match_simple("^(?! )[^\\x00-\\x1f\\x7f]+(?<! )\\z", value, G_REGEX_RAW, 0))
        return berth_fail(err, "%s is empty, or has a control character or a space at its end", what);
    g_autofree char *line = g_strconcat(start, value, NULL);
    self->headers = curl_slist_append(self->headers, line);
    return 0;
}

static int set_pem(CURL *easy, CURLoption option, char *pem, berth_error *err) {
    if (!pem || curl_easy_setopt(easy, option, (&(struct curl_blob){pem, strlen(pem), CURL_BLOB_COPY})) == CURLE_OK)
        return 0;
    return berth_fail(err, "this libcurl cannot take certificates from memory; build Berth with its OpenSSL flavor");
}

static int secure(CURL *easy, const papers *shown, berth_error *err) {
    if (shown->authority) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (set_pem(easy, CURLOPT_CAINFO_BLOB, shown->authority, err) ||
        set_pem(easy, CURLOPT_SSLCERT_BLOB, shown->certificate, err))
        return -1;
    /* Without a pass phrase, OpenSSL would ask at the terminal for that of an encrypted key. */
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, "");
    return set_pem(easy, CURLOPT_SSLKEY_BLOB, shown->key, err);
}

int api_call_open(api_call *self, const papers *shown, const char *proxy, berth_error *err) {
    CURL *easy = self->easy = curl_easy_init();
    if (!easy) return berth_fail(err, "libcurl cannot make a request");
    if (add_header(self, "Authorization: Bearer ", shown->token, "the token", err) ||
        add_header(self, "Impersonate-User: ", self->as_user, "the user's name", err) ||
        add_header(self, "Content-Type: ", self->content_type, "the content type", err) || secure(easy, shown, err))
        return -1;
    self->headers = curl_slist_append(self->headers, "Accept: application/json");
    self->sent = g_get_monotonic_time();
    curl_easy_setopt(easy, CURLOPT_PRIVATE, self);
    curl_easy_setopt(easy, CURLOPT_URL, self->url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, self->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, self->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "berth");
    /* A connection for each transfer, so that one that has silently died takes no others with it. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)MIN(self->timeout, INT32_MAX));
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, self->failure);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, self);
    if (proxy) curl_easy_setopt(easy, CURLOPT_PROXY, proxy);
    if (self->body) curl_easy_setopt(easy, CURLOPT_POSTFIELDS, self->body);
    return 0;
}

/* Any user can put a NUL in an annotation, which must not spoil a whole listing. */
static json_t *parse(const char *text, size_t size) { return json_loadb(text, size, JSON_ALLOW_NUL, NULL); }

static long status_of(const api_call *self) {
    long status = 0;
    curl_easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

bool api_call_stream(api_call *self) {
    if (!self->reader || status_of(self) != 200) return true;
    GString *received = self->received;
    if (self->passed) {
        if (received->len) self->passed(self->context, received->str, received->len);
        g_string_truncate(received, 0);
        return true;
    }
    const char *line = received->str, *unread = line + self->scanned, *end = line + received->len;
    for (const char *feed; !self->verdict && (feed = memchr(unread, '\n', (size_t)(end - unread)));
         line = unread = feed + 1) {
        json_auto_t *event = parse(line, (size_t)(feed - line));
        if (!event)
            self->verdict = "the server sent an event that is not JSON";
        else if (!self->streamed(self->context, event))
            self->verdict = "the watch was ended";
    }
    g_string_erase(received, 0, line - received->str);
    self->scanned = received->len;
    return !self->verdict;
}

/* libcurl's details of these two include a time, which would make each repetition look like a new cause. */
static const char *transfer_failure(const api_call *self, CURLcode outcome) {
    bool is_plain = !*self->failure || outcome == CURLE_COULDNT_CONNECT || outcome == CURLE_OPERATION_TIMEDOUT;
    return is_plain ? curl_easy_strerror(outcome) : self->failure;
}

long api_call_answer(api_call *self, CURLcode outcome, berth_arena *arena) {
    api_call_stream(self);
    json_auto_t *body = parse(self->received->str, self->received->len);
    api_reply reply = {.status = status_of(self), .body = body};
    const char *message = JSON_TEXT(body, "message");
    if (self->verdict || outcome != CURLE_OK)
        reply = (api_reply){.failure = self->verdict ? self->verdict : transfer_failure(self, outcome)};
    else if (reply.status / 100 != 2)
        reply.failure = message ? message : berth_format(arena, "HTTP status %ld", reply.status);
    else if (!body && !self->reader)
        reply = (api_reply){.failure = "the answer is not JSON"};
    self->replied(self->context, &reply);
    return reply.status;
}

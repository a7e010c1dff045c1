/* One HTTP request of a lookup: limited in time and size, cancellable, and never redirected. */
#include <curl/curl.h>

#include "support/aws/credentials/lookup.h"

static size_t receive(char *data, size_t size, size_t count, void *context) {
    GString *body = context;
    if (body->len + size * count > LOOKUP_MAX_BYTES) return 0;
    g_string_append_len(body, data, (gssize)(size * count));
    return size * count;
}

static struct curl_slist *headers_of(lookup *self, const lookup_request *request) {
    struct curl_slist *headers = request->header ? curl_slist_append(NULL, request->header) : NULL;
    if (!request->signer || !request->signer->token) return headers;
    return curl_slist_append(headers, berth_format(self->arena, "X-Amz-Security-Token: %s", request->signer->token));
}

static void describe(lookup *self, CURL *easy, const lookup_request *request) {
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, request->timeout);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->form) curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->form);
    if (request->direct) curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (aws_variable("AWS_CA_BUNDLE")) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, aws_variable("AWS_CA_BUNDLE"));
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (!request->signer) return;
    curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, berth_format(self->arena, "aws:amz:%s:sts", self->region));
    curl_easy_setopt(easy, CURLOPT_USERNAME, request->signer->key);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, request->signer->secret);
}

/* curl_easy_perform, but woken by `cancel`. */
static CURLcode perform(CURL *easy, int cancel) {
    CURLM *multi = curl_multi_init();
    curl_multi_add_handle(multi, easy);
    struct curl_waitfd cancelled = {.fd = cancel, .events = CURL_WAIT_POLLIN};
    int running = 0, queued = 0;
    while (!cancelled.revents && curl_multi_perform(multi, &running) == CURLM_OK && running)
        if (curl_multi_poll(multi, &cancelled, 1, 1000, NULL) != CURLM_OK) break;
    const CURLMsg *end = curl_multi_info_read(multi, &queued);
    CURLcode result = end ? end->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi, easy);
    curl_multi_cleanup(multi);
    return result;
}

char *lookup_http(lookup *self, const lookup_request *request, long *status) {
    g_autoptr(GString) body = g_string_new("");
    struct curl_slist *headers = headers_of(self, request);
    CURL *easy = curl_easy_init();
    describe(self, easy, request);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, body);
    CURLcode result = perform(easy, self->cancel);
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, status);
    curl_easy_cleanup(easy);
    curl_slist_free_all(headers);
    if (result == CURLE_OK) {
        char *text = berth_alloc(self->arena, body->len + 1);
        g_strlcpy(text, body->str, body->len + 1);
        return text;
    }
    berth_fail(&self->err, "%s gave no answer: %s", request->source,
               result == CURLE_WRITE_ERROR ? "its reply is over 1 MiB" : curl_easy_strerror(result));
    return NULL;
}

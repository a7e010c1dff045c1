/* Finds EC2's endpoint, and signs and sends requests to it.
 *
 * libcurl signs correctly only if the scope is spelled out, the body is given whole, the URL has no query or escape,
 * and no header is empty. So the session token is the only header that is set here. */
#include "support/aws/transport.h"

#include "support/aws/credentials/environment.h"
#include "support/aws/partitions.h"
#include "support/aws/xml.h"
#include <berth/http.h>

#include <glib.h>
#include <string.h>

struct ec2_transport {
    berth_http *http;
    berth_time timeout;
    char *url, *scope, *ca_bundle;
    GHashTable *transfers;
};

typedef struct {
    ec2_transport *transport;
    CURL *easy;
    struct curl_slist *headers;
    GString *received;
    bool too_large;
    char failure[CURL_ERROR_SIZE];
    ec2_replied *replied;
    void *context;
} transfer;

static char *endpoint(const char *region, berth_error *err) {
    const char *name = aws_variable("AWS_ENDPOINT_URL_EC2") ? "AWS_ENDPOINT_URL_EC2" : "AWS_ENDPOINT_URL";
    const char *url = aws_variable(name);
    if (!url || aws_flag("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")) return aws_regional_url("ec2", region);
    if (g_regex_match_simple("^https?://[^/?#@%\\s]+(/[^?#%\\s]*)?\\z", url, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return g_strdup(url);
    berth_fail(err, "%s must be an http:// or https:// URL without a user, a query or percent escapes", name);
    return NULL;
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context) {
    transfer *t = context;
    t->too_large = t->received->len + size * count > EC2_XML_MAX_BYTES;
    if (t->too_large) return 0;
    g_string_append_len(t->received, bytes, (gssize)(size * count));
    return size * count;
}

static void transfer_free(void *data) {
    transfer *t = data;
    berth_http_remove(t->transport->http, t->easy);
    curl_easy_cleanup(t->easy);
    curl_slist_free_all(t->headers);
    g_string_free(t->received, TRUE);
    g_free(t);
}

/* HTTP's header has seconds or a date, and AWS's own has milliseconds. */
static berth_time retry_after(CURL *easy) {
    curl_off_t seconds = 0;
    gint64 milliseconds = 0;
    struct curl_header *own = NULL;
    curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &seconds);
    if (curl_easy_header(easy, "x-amz-retry-after", 0, CURLH_HEADER, -1, &own) == CURLHE_OK)
        g_ascii_string_to_signed(own->value, 10, 0, INT64_MAX, &milliseconds, NULL);
    return MAX(berth_multiply(MAX(0, seconds), 1000), milliseconds);
}

static void deliver(void *data, CURLcode outcome) {
    transfer *t = data;
    ec2_reply reply = {.body = t->received->str, .size = t->received->len, .retry_after = retry_after(t->easy)};
    curl_easy_getinfo(t->easy, CURLINFO_RESPONSE_CODE, &reply.status);
    if (t->too_large) g_snprintf(t->failure, sizeof t->failure, "the reply exceeds %d MiB", EC2_XML_MAX_BYTES >> 20);
    if (outcome != CURLE_OK) reply.failure = *t->failure ? t->failure : curl_easy_strerror(outcome);
    t->replied(t->context, &reply);
    g_hash_table_remove(t->transport->transfers, t);
}

ec2_transport *ec2_transport_new(berth_plugin *plugin, const char *region, berth_time timeout, berth_error *err) {
    g_autofree char *url = endpoint(region, err);
    berth_http *http = url ? berth_http_new(plugin, deliver, err) : NULL;
    if (!http) return NULL;
    ec2_transport *self = g_new(ec2_transport, 1);
    *self = (ec2_transport){.http = http,
                            .timeout = timeout,
                            .url = g_steal_pointer(&url),
                            .scope = g_strdup_printf("aws:amz:%s:ec2", region),
                            .ca_bundle = g_strdup(aws_variable("AWS_CA_BUNDLE")),
                            .transfers = g_hash_table_new_full(NULL, NULL, transfer_free, NULL)};
    return self;
}

void ec2_transport_free(ec2_transport *self) {
    g_hash_table_destroy(self->transfers);
    berth_http_free(self->http);
    g_free(self->url);
    g_free(self->scope);
    g_free(self->ca_bundle);
    g_free(self);
}

static void sign(transfer *t, const ec2_keys *keys) {
    curl_easy_setopt(t->easy, CURLOPT_AWS_SIGV4, t->transport->scope);
    curl_easy_setopt(t->easy, CURLOPT_USERNAME, keys->key);
    curl_easy_setopt(t->easy, CURLOPT_PASSWORD, keys->secret);
    if (!keys->token || !*keys->token) return;
    char *header = g_strconcat("X-Amz-Security-Token: ", keys->token, NULL);
    t->headers = curl_slist_append(NULL, header);
    g_free(header);
    curl_easy_setopt(t->easy, CURLOPT_HTTPHEADER, t->headers);
}

int ec2_transport_send(ec2_transport *self, const ec2_keys *keys, const char *body, bool once, ec2_replied *replied,
                       void *context, berth_error *err) {
    if (strpbrk(keys->key, "\r\n") || (keys->token && strpbrk(keys->token, "\r\n")))
        return berth_fail(err, "the access key or the session token contains a line break");
    CURL *easy = curl_easy_init();
    if (!easy) return berth_fail(err, "libcurl cannot make a request");
    transfer *t = g_new(transfer, 1);
    *t = (transfer){
        .transport = self, .easy = easy, .received = g_string_new(NULL), .replied = replied, .context = context};
    curl_easy_setopt(easy, CURLOPT_PRIVATE, t);
    curl_easy_setopt(easy, CURLOPT_URL, self->url);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "berth");
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)once);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)MIN(self->timeout, INT32_MAX));
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, t->failure);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, t);
    if (self->ca_bundle) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, self->ca_bundle);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    sign(t, keys);
    g_hash_table_add(self->transfers, t);
    if (berth_http_add(self->http, easy, err) == 0) return 0;
    g_hash_table_remove(self->transfers, t);
    return -1;
}

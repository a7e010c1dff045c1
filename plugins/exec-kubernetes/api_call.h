/* One request to the API server as a transfer of libcurl's. Private to api.c. */
#pragma once

#include "api.h"
#include "credentials.h"

#include <curl/curl.h>

typedef struct {
    api *server;
    berth_timer *reader; /* of a watch or a stream: rung when bytes have come, for api_call_stream */
    char *method, *url, *content_type, *body, *as_user;
    berth_time timeout;
    api_streamed *streamed; /* NULL unless it is a watch */
    api_received *passed;   /* NULL unless it is a stream of text */
    api_replied *replied;
    void *context;
    CURL *easy; /* NULL while it waits for its turn */
    struct curl_slist *headers;
    int64_t sent; /* monotonic */
    GString *received;
    size_t scanned;      /* how much of that is known to hold no whole line */
    const char *verdict; /* why the answer is not read to its end, or NULL */
    char failure[CURL_ERROR_SIZE];
} api_call;

void api_call_free(api_call *self);
/* Makes its handle. */
int api_call_open(api_call *self, const papers *shown, const char *proxy, berth_error *err);
/* Passes on the events that have come whole. False if the watch is to end. */
bool api_call_stream(api_call *self);
/* Makes the callback for a transfer that has ended, and returns its status. */
long api_call_answer(api_call *self, CURLcode outcome, berth_arena *arena);

/* Requests to the Kubernetes API server. Nothing here blocks, and no callback is made before the call that asked for
 * it has returned. Callbacks run on the plugin's thread and may use berth_scratch. */
#pragma once

#include <berth/plugin.h>
#include <jansson.h>

/* The settings that are read here, for the descriptor's list. */
#define API_SETTINGS "kubeconfig", "context", "service_account_dir", "request_timeout", "watch_timeout", "page_size"

#define API_MERGE_PATCH "application/merge-patch+json"

typedef struct api api;

typedef struct {
    const char *method;       /* NULL means GET */
    const char *path;         /* with its query; see api_escape */
    const char *content_type; /* NULL means application/json */
    const json_t *body;       /* or NULL */
    const char *as_user;      /* whom to impersonate, or NULL */
} api_request;

/* Lasts for the callback; json_incref keeps the body. */
typedef struct {
    long status;         /* 0 if no whole answer came, so that the request may or may not have taken effect */
    json_t *body;        /* never NULL after a success */
    const char *failure; /* NULL after a success, else the server's message or why there is none */
    bool stopping;       /* api_free is under way: release the context and do nothing else */
} api_reply;

typedef void api_replied(void *context, const api_reply *reply);
/* One event of a watch. False ends the watch, which then gets its reply. */
typedef bool api_streamed(void *context, json_t *event);
/* The next bytes of an answer that is not JSON. */
typedef void api_received(void *context, const char *bytes, size_t size);

/* Fails if the settings are wrong. */
int api_check(berth_plugin *plugin, berth_error *err);
/* Fails if the settings or the kubeconfig are wrong, but not if the server is away. */
api *api_new(berth_plugin *plugin, berth_error *err);
/* Answers every open request with `stopping`, so call it before freeing mirrors, nodes and other contexts. */
void api_free(api *self);
berth_plugin *api_plugin(const api *self);

/* Copies the request and calls back exactly once. A few run at a time, and the rest wait in order. Nothing is tried
 * again here. */
void api_send(api *self, const api_request *request, api_replied *replied, void *context);
/* Starts a watch, which takes no turn. It ends in one reply, without a body, within about `watch_timeout`. `path` has
 * a query already. */
void api_watch(api *self, const char *path, api_streamed *streamed, api_replied *replied, void *context);
/* The same for any text, such as a log. It is cut off after about `watch_timeout`. */
void api_stream(api *self, const char *path, api_received *passed, api_replied *replied, void *context);
/* How many objects to list at a time. */
int64_t api_page_size(const api *self);

/* Text as one segment of a path, or one value of a query. */
const char *api_escape(berth_arena *arena, const char *text);

/* Follow keys, and give NULL if anything on the way is absent: JSON_TEXT(job, "metadata", "name"). */
json_t *api_json_at(const json_t *object, const char *const *keys);
#define JSON_AT(object, ...) api_json_at(object, (const char *const[]){__VA_ARGS__, NULL})
#define JSON_TEXT(object, ...) json_string_value(JSON_AT(object, __VA_ARGS__))

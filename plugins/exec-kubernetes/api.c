/* Gives requests their turns. Every one is started, and answered, from the plugin's loop, so that a callback may
 * send more. A request that is not open is in `waiting` or `watches`, and an open one in `open`. */
#include "api_call.h"

#include <berth/http.h>

enum { MOST_AT_ONCE = 8, MOST_PER_PAGE = 10000 };

struct api {
    berth_plugin *plugin;
    berth_arena *arena; /* holds the configuration */
    berth_kubeconfig config;
    berth_time request_timeout, watch_timeout;
    int64_t page_size;
    credentials *credentials;
    berth_http *http;
    berth_timer *next_step;
    GQueue waiting, watches, open;
    int turns_taken;
};

static void wake(void *context) { berth_timer_set(((api *)context)->next_step, 0); }

static void close_call(api *self, api_call *call) {
    berth_http_remove(self->http, call->easy);
    self->turns_taken -= !call->reader;
    g_queue_remove(&self->open, call);
}

static void on_ended(void *transfer, CURLcode outcome) {
    api_call *call = transfer;
    api *self = call->server;
    if (api_call_answer(call, outcome, berth_scratch(self->plugin)) == 401)
        credentials_refused(self->credentials, call->sent);
    close_call(self, call);
    api_call_free(call);
    wake(self);
}

static int open_call(api *self, api_call *call, berth_error *err) {
    g_auto(papers) shown = {0};
    if (credentials_read(self->credentials, &shown, err) || api_call_open(call, &shown, self->config.proxy, err))
        return -1;
    if (berth_http_add(self->http, call->easy, err)) return -1;
    self->turns_taken += !call->reader;
    g_queue_push_tail(&self->open, call);
    return 0;
}

/* What the callback of a failure sends is left for the next step, or the two could take turns for ever. */
static void start_calls(api *self, GQueue *line) {
    for (guint left = line->length; left; left--) {
        if ((line == &self->waiting && self->turns_taken >= MOST_AT_ONCE) || !credentials_prepare(self->credentials))
            return;
        api_call *call = g_queue_pop_head(line);
        berth_error err;
        if (!open_call(self, call, &err)) continue;
        call->replied(call->context, &(api_reply){.failure = err.message});
        api_call_free(call);
    }
}

static void step(void *context) {
    api *self = context;
    for (GList *each = self->open.head, *next; each; each = next) {
        next = each->next;
        if (!api_call_stream(each->data)) on_ended(each->data, CURLE_OK);
    }
    start_calls(self, &self->watches);
    start_calls(self, &self->waiting);
}

static int read_span(const berth_plugin *plugin, const char *name, const char *otherwise, berth_time *span,
                     berth_error *err) {
    if (berth_setting_duration(plugin, name, otherwise, span, err)) return -1;
    return *span < 1000 || *span > 3600000 ? berth_fail(err, "setting \"%s\" must be from 1s to 1h", name) : 0;
}

static int configure(api *self, berth_error *err) {
    if (!g_ascii_string_to_signed(berth_setting(self->plugin, "page_size", "500"), 10, 1, MOST_PER_PAGE,
                                  &self->page_size, NULL))
        return berth_fail(err, "setting \"page_size\" must be a whole number from 1 to %d", MOST_PER_PAGE);
    if (read_span(self->plugin, "request_timeout", "30s", &self->request_timeout, err) ||
        read_span(self->plugin, "watch_timeout", "2m", &self->watch_timeout, err))
        return -1;
    return 0;
}

int api_check(berth_plugin *plugin, berth_error *err) { return configure(&(api){.plugin = plugin}, err); }

api *api_new(berth_plugin *plugin, berth_error *err) {
    api *self = g_new(api, 1);
    *self = (api){.plugin = plugin, .arena = berth_arena_new()};
    if (!configure(self, err) && !kubeconfig_load(plugin, self->arena, &self->config, err))
        self->http = berth_http_new(plugin, on_ended, err);
    if (!self->http) {
        berth_arena_free(self->arena);
        g_free(self);
        return NULL;
    }
    self->credentials = credentials_new(plugin, &self->config, wake, self);
    self->next_step = berth_timer_new(plugin, step, self);
    return self;
}

void api_free(api *self) {
    for (api_call *call; (call = g_queue_peek_head(&self->open));) {
        close_call(self, call);
        g_queue_push_head(&self->waiting, call);
    }
    for (api_call *call; (call = g_queue_pop_head(self->watches.length ? &self->watches : &self->waiting));) {
        call->replied(call->context, &(api_reply){.failure = "the plugin is stopping", .stopping = true});
        api_call_free(call);
    }
    berth_timer_free(self->next_step);
    berth_http_free(self->http);
    credentials_free(self->credentials);
    berth_arena_free(self->arena);
    g_free(self);
}

berth_plugin *api_plugin(const api *self) { return self->plugin; }

int64_t api_page_size(const api *self) { return self->page_size; }

static api_call *call_new(api *self, const api_request *request, api_replied *replied, void *context) {
    const char *content_type = request->content_type ? request->content_type : "application/json";
    api_call call = {.server = self,
                     .method = g_strdup(request->method),
                     .url = g_strconcat(self->config.server, request->path, NULL),
                     .content_type = request->body ? g_strdup(content_type) : NULL,
                     .body = request->body ? json_dumps(request->body, JSON_COMPACT) : NULL,
                     .as_user = g_strdup(request->as_user),
                     .timeout = self->request_timeout,
                     .replied = replied,
                     .context = context,
                     .received = g_string_new(NULL)};
    wake(self);
    return g_memdup2(&call, sizeof call);
}

void api_send(api *self, const api_request *request, api_replied *replied, void *context) {
    g_queue_push_tail(&self->waiting, call_new(self, request, replied, context));
}

static api_call *start_stream(api *self, const char *path, api_replied *replied, void *context) {
    api_call *call = call_new(self, &(api_request){.path = path}, replied, context);
    call->reader = self->next_step;
    call->timeout += self->watch_timeout;
    g_queue_push_tail(&self->watches, call);
    return call;
}

/* The server ends a watch in time, unless it was asked for a version from its future or has silently gone. */
void api_watch(api *self, const char *path, api_streamed *streamed, api_replied *replied, void *context) {
    g_autofree char *timed = g_strdup_printf("%s&timeoutSeconds=%d", path, (int)(self->watch_timeout / 1000));
    start_stream(self, timed, replied, context)->streamed = streamed;
}

void api_stream(api *self, const char *path, api_received *passed, api_replied *replied, void *context) {
    start_stream(self, path, replied, context)->passed = passed;
}

const char *api_escape(berth_arena *arena, const char *text) {
    g_autofree char *escaped = g_uri_escape_string(text, NULL, FALSE);
    return berth_format(arena, "%s", escaped);
}

json_t *api_json_at(const json_t *object, const char *const *keys) {
    for (; *keys; keys++) object = json_object_get(object, *keys);
    return (json_t *)object;
}

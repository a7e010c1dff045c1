/* The answers that are not simply a reply of the bus. */
#include "web.h"

#define PLAIN "text/plain; charset=utf-8"

void give_health(G_GNUC_UNUSED berth_plugin *self, exchange *asked, G_GNUC_UNUSED const void *status) {
    exchange_give(asked, PLAIN, "ok\n");
}

static void give_exposition(berth_plugin *self, exchange *asked, const void *plugins) {
    exchange_give(asked, "text/plain; version=0.0.4; charset=utf-8",
                  metrics_text(self, asked->host, plugins, berth_now(self), asked->arena));
}

/* The metrics are about everyone. The roles that may list the plugins may see all the rest of them too. */
void give_metrics(berth_plugin *self, exchange *asked, const void *status) {
    asked->host = berth_copy(asked->arena, BERTH_REPLY_STATUS, status);
    exchange_ask(self, asked, BERTH_REQUEST_PLUGIN_LIST, &(berth_request_plugin_list){0}, give_exposition);
}

void give_session(berth_plugin *self, exchange *asked, const void *secret) {
    visitor_start_session(berth_data(self), asked, ((const berth_reply_secret *)secret)->secret);
    exchange_give(asked, PLAIN, "logged in\n");
    asked->status = MHD_HTTP_SEE_OTHER;
}

void give_farewell(berth_plugin *self, exchange *asked, const void *done) {
    visitor_end_session(berth_data(self), asked);
    exchange_give_message(asked, BERTH_REPLY_DONE, done);
}

/* The text has as many bytes as it stands for, so a reader can work out the next offset. A character that is cut off
 * is left for the next piece, unless nothing else is there: a log that is cut there would never go on. */
static const char *as_text(const char *base64, berth_arena *arena) {
    gsize size = 0;
    g_autofree char *bytes = (char *)g_base64_decode(base64 ? base64 : "", &size);
    if (!size) return "";
    const char *end = bytes + size, *bad = bytes;
    while (!g_utf8_validate(bad, end - bad, &bad)) {
        const bool is_cut =
            !memchr(bad, 0, (size_t)MIN(end - bad, 4)) && g_utf8_get_char_validated(bad, end - bad) == (gunichar)-2;
        if (is_cut && bad > bytes) break;
        bytes[bad - bytes] = '?';
    }
    return berth_format(arena, "%.*s", (int)(bad - bytes), bytes);
}

void give_log(G_GNUC_UNUSED berth_plugin *self, exchange *asked, const void *log) {
    berth_reply_log piece = *(const berth_reply_log *)log;
    piece.data = as_text(piece.data, asked->arena);
    exchange_give_message(asked, BERTH_REPLY_LOG, &piece);
}

void give_series(berth_plugin *self, exchange *asked, const void *now) {
    const server *web = berth_data(self);
    const berth_reply_samples all = series_with_past(web->series, now, asked->arena);
    exchange_give_message(asked, BERTH_REPLY_SAMPLES, &all);
}

void give_csv(G_GNUC_UNUSED berth_plugin *self, exchange *asked, const void *usage) {
    berth_error err;
    const char *text = berth_usage_csv(usage, asked->request.csv.by, asked->arena, &err);
    if (!text) {
        exchange_refuse(asked, MHD_HTTP_BAD_REQUEST, err.code, berth_format(asked->arena, "by: %s", err.message));
        return;
    }
    exchange_add_header(asked, "Content-Disposition", "attachment; filename=\"berth-usage.csv\"");
    exchange_give(asked, "text/csv; charset=utf-8", text);
}

/* Runs any number of libcurl's transfers on the loop of a plugin that acts. In libberth-support. */
#ifndef BERTH_HTTP_H
#define BERTH_HTTP_H

#include <berth/plugin.h>
#include <curl/curl.h>

typedef struct berth_http berth_http;

/* `transfer` is the handle's CURLOPT_PRIVATE. The callback removes the handle. */
typedef void berth_http_ended(void *transfer, CURLcode outcome);

BERTH_API berth_http *berth_http_new(berth_plugin *plugin, berth_http_ended *ended, berth_error *err);
/* In `stop` at the latest, and not from a callback of its own. Its transfers must have been removed. */
BERTH_API void berth_http_free(berth_http *self);
/* Starts a transfer. No callback is made before this returns. */
BERTH_API int berth_http_add(berth_http *self, CURL *easy, berth_error *err);
/* Gives the handle back, and cancels its transfer if that has not ended. Not for use in libcurl's own callbacks. */
BERTH_API void berth_http_remove(berth_http *self, CURL *easy);

#endif

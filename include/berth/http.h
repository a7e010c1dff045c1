/* Any number of libcurl's transfers behind one file descriptor. Times are those of g_get_monotonic_time. */
#ifndef BERTH_HTTP_H
#define BERTH_HTTP_H

#include <berth/values.h>
#include <curl/curl.h>

typedef struct http_loop http_loop;

/* `transfer` is the handle's CURLOPT_PRIVATE. */
typedef void http_ended(void *transfer, CURLcode outcome);

/* `watched` is one more descriptor that makes the loop's readable, or -1. */
BERTH_API http_loop *http_loop_new(int watched, berth_error *err);
/* Its transfers must have been removed. */
BERTH_API void http_loop_free(http_loop *self);
/* For adding and removing transfers. */
BERTH_API CURLM *http_loop_multi(const http_loop *self);
BERTH_API int http_loop_fd(const http_loop *self);
/* Makes the descriptor readable from then on, in place of the time last given. BERTH_NEVER cancels. */
BERTH_API void http_loop_wake_at(http_loop *self, int64_t when);
/* Makes the callbacks. Returns whether the watched descriptor is readable. */
BERTH_API bool http_loop_step(http_loop *self, http_ended *ended);

#endif

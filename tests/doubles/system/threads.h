/* Put before every file of the ThreadSanitizer build. GLib's locks and ZeroMQ's pipes are made of atomics in libraries
 * that are not instrumented, so this tells the sanitizer of the order that they give. That hides far less than
 * suppressing the code that relies on them. */
#pragma once

#include <glib.h>
#include <sanitizer/tsan_interface.h>
#include <zmq.h>

#define THREADS_RELEASE(token, call) (__tsan_release((void *)(token)), call)
#define THREADS_ACQUIRE(token, call)                                                                                   \
    __extension__({                                                                                                    \
        __auto_type threads_result = (call);                                                                           \
        __tsan_acquire((void *)(token));                                                                               \
        threads_result;                                                                                                \
    })

#define g_mutex_lock(mutex) (g_mutex_lock(mutex), __tsan_acquire(mutex))
#define g_mutex_unlock(mutex) THREADS_RELEASE(mutex, g_mutex_unlock(mutex))
#define g_cond_wait(cond, mutex) (THREADS_RELEASE(mutex, g_cond_wait(cond, mutex)), __tsan_acquire(mutex))
#define g_cond_wait_until(cond, mutex, end)                                                                            \
    THREADS_ACQUIRE(mutex, THREADS_RELEASE(mutex, g_cond_wait_until(cond, mutex, end)))

/* The two ends of a pipe have no address in common, so all pipes count as one. */
#define zmq_send(...) THREADS_RELEASE(zmq_ctx_new, zmq_send(__VA_ARGS__))
#define zmq_msg_send(...) THREADS_RELEASE(zmq_ctx_new, zmq_msg_send(__VA_ARGS__))
#define zmq_msg_recv(...) THREADS_ACQUIRE(zmq_ctx_new, zmq_msg_recv(__VA_ARGS__))

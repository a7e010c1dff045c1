/* The values that messages are made of, the arena that holds them, and errors.
 *
 * A zeroed struct is an empty message. Absent text and absent structs are NULL; the decoder guarantees that a
 * required one is not.
 *
 * Later releases add fields at the end of a struct, and values at the end of an enum. A struct with a member named
 * `reserved` keeps its size: build it with designated initializers or BERTH_ADD, so that `reserved` is zero. Any other
 * message's struct may grow, so only read those that you are given. */
#ifndef BERTH_VALUES_H
#define BERTH_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BERTH_API __attribute__((visibility("default")))
#define BERTH_PRINTF(text, first) __attribute__((format(printf, text, first)))

typedef int64_t berth_job_id; /* from 1; 0 is no job */
typedef int64_t berth_time;   /* milliseconds, since 1970 or as a span */
typedef int64_t berth_amount; /* in the resource's unit: see berth_resource_scale */

#define BERTH_NEVER INT64_MAX
#define BERTH_UNLIMITED INT64_MAX

typedef struct {
    bool set;
    int64_t value;
} berth_optional;

typedef struct {
    const char *name;
    berth_amount value;
} berth_named_amount;

typedef struct {
    const char *name, *value;
} berth_label;

/* `capacity` belongs to BERTH_PUSH; leave it 0 in a list that points at your own array. */
#define BERTH_LIST(type)                                                                                               \
    struct {                                                                                                           \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type cannot be put in parentheses */                     \
        uint32_t count, capacity;                                                                                      \
    }

typedef BERTH_LIST(const char *) berth_strings;
typedef BERTH_LIST(int64_t) berth_integers;
typedef BERTH_LIST(berth_named_amount) berth_amounts;
typedef BERTH_LIST(berth_label) berth_labels;

/* Memory that is freed all at once, for one thread at a time. Running out of memory aborts. */
typedef struct berth_arena berth_arena;

BERTH_API berth_arena *berth_arena_new(void);
/* Frees all that it holds, and leaves it ready for use. */
BERTH_API void berth_arena_clear(berth_arena *arena);
/* Takes NULL too. */
BERTH_API void berth_arena_free(berth_arena *arena);
/* Zeroed memory. */
BERTH_API void *berth_alloc(berth_arena *arena, size_t size);
/* Text in the arena, as printf would write it. */
BERTH_API const char *berth_format(berth_arena *arena, const char *format, ...) BERTH_PRINTF(2, 3);
/* For BERTH_PUSH: returns a copy of `items` that has room for more. */
BERTH_API void *berth_grow(berth_arena *arena, const void *items, uint32_t count, uint32_t *capacity, size_t size);

/* Appends a value to a list: BERTH_PUSH(arena, spec->values, "a"). `list` is evaluated more than once, and the
 * value must not depend on it. */
#define BERTH_PUSH(arena, list, ...)                                                                                   \
    ((void)((list).count < (list).capacity ||                                                                          \
            ((list).items = berth_grow(arena, (list).items, (list).count, &(list).capacity, sizeof *(list).items))),   \
     (list).items[(list).count++] = (__VA_ARGS__))

/* Appends a zeroed struct to a list of structs, and returns it. */
#define BERTH_ADD(arena, list) BERTH_PUSH(arena, list, berth_alloc(arena, sizeof **(list).items))

/* The entry of that name, or NULL. */
BERTH_API const berth_amount *berth_amount_of(const berth_amounts *amounts, const char *name);
BERTH_API const char *berth_label_of(const berth_labels *labels, const char *name);

/* Sums and products that stop at the ends of the range instead of wrapping. */
static inline berth_amount berth_add(berth_amount a, berth_amount b) {
    berth_amount sum = 0;
    return __builtin_add_overflow(a, b, &sum) ? (b > 0 ? INT64_MAX : INT64_MIN) : sum;
}

static inline berth_amount berth_multiply(berth_amount a, berth_amount b) {
    berth_amount product = 0;
    return __builtin_mul_overflow(a, b, &product) ? ((a < 0) == (b < 0) ? INT64_MAX : INT64_MIN) : product;
}

/* How many units of an amount make one of the resource: 1000 for `cpu` and for GPUs (`gpu`, and any name that ends
 * in `/gpu`), otherwise 1. */
BERTH_API berth_amount berth_resource_scale(const char *resource);
/* Whether it is one of those names of GPUs. */
BERTH_API bool berth_resource_is_gpu(const char *resource);
/* An amount as a person would write it: "1.5", "8Gi". */
BERTH_API const char *berth_amount_text(berth_arena *arena, const char *resource, berth_amount amount);
/* A span of time as a person would write it: "1h30m", "250ms". */
BERTH_API const char *berth_duration_text(berth_arena *arena, berth_time span);

typedef enum { BERTH_LOG_DEBUG, BERTH_LOG_INFO, BERTH_LOG_WARNING, BERTH_LOG_ERROR } berth_log_level;

/* A function that can fail takes one of these last. It returns 0, or -1 (NULL for a pointer) having filled it. */
typedef struct {
    char code[16]; /* as in reply.error */
    char message[1008];
} berth_error;

/* Both fill the error and return -1. An argument may be err->message, to say more about an earlier failure: berth_fail
 * then keeps its code, and otherwise uses "invalid". */
BERTH_API int berth_fail(berth_error *err, const char *format, ...) BERTH_PRINTF(2, 3);
BERTH_API int berth_fail_as(berth_error *err, const char *code, const char *format, ...) BERTH_PRINTF(3, 4);

/* Reads a span such as "90s", "1h30m", "250ms" or "7d". A number without a unit is refused, except 0. */
BERTH_API int berth_duration_parse(const char *text, berth_time *span, berth_error *err);

#endif

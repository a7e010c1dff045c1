/* Quantities and times as users write them. Errors name the text and the cause, and the caller adds the place. */
#pragma once

#include <berth/manifests.h>

/* The most resources in one list. */
enum { QUANTITY_MAX_RESOURCES = 256 };

/* Billionths of a unit, in which Kubernetes adds quantities before it rounds them. */
typedef __int128 quantity_exact;
enum { QUANTITY_ONE = 1000000000 };

/* Never negative, and at most INT64_MAX units, so that billions of them can be added. */
int quantity_parse_exact(const char *text, quantity_exact *exact, berth_error *err);
/* Rounds up. False if the amount does not fit. */
bool quantity_round(const char *resource, quantity_exact exact, berth_amount *amount);
bool quantity_is_resource_name(const char *name);
/* Whether the text gives memory in thousandths of a byte, where Docker's "512m" means mebibytes. */
bool quantity_is_millibytes(const char *resource, const char *text);
#define QUANTITY_MILLIBYTES "\"%.64s\" is in thousandths of a byte; for mebibytes, write Mi"

/* A Kubernetes quantity such as "500m", "1.5Gi" or "1e3", as an amount of the resource, rounded up. */
int quantity_parse(const char *resource, const char *text, berth_amount *amount, berth_error *err);
/* The same for Berth's own formats, which refuse a size that lacks its unit: millibytes, or a bare number below 1Mi. */
int quantity_parse_strictly(const char *resource, const char *text, berth_amount *amount, berth_error *err);
/* Appends the entries of "cpu=2,memory=1Gi", strictly. A resource that is already in the list is an error. */
int quantity_parse_list(const char *text, berth_arena *arena, berth_amounts *amounts, berth_error *err);

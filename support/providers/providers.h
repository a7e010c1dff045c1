/* The providers behind berth/provider.h. */
#pragma once

#include <berth/ec2.h>
#include <berth/provider.h>
#include <glib.h>
#include <jansson.h>

berth_provider *ec2_provider_new(berth_plugin *plugin, const berth_provider_options *options, berth_error *err);
berth_provider *script_provider_new(berth_plugin *plugin, const char *path, const berth_provider_options *options);
berth_provider *simulated_provider_new(berth_plugin *plugin, const berth_provider_options *options);

/* order.c */
const char *order_as_json(const berth_provider_order *order, berth_arena *arena, berth_error *err);
json_t *tags_as_json(const berth_labels *tags);
/* Copies those of the object's values that are text. */
berth_labels tags_from_json(json_t *object, berth_arena *arena);
bool tags_include(const berth_labels *tags, const berth_labels *wanted);

/* script_answer.c */
typedef enum { SCRIPT_LAUNCH, SCRIPT_LIST, SCRIPT_TERMINATE, SCRIPT_RESERVATION } script_verb;
/* An error has no subject: "printed no JSON". */
int script_answer_read(script_verb verb, const char *output, berth_arena *arena, berth_provider_result *result,
                       berth_error *err);

/* spot_requests.c */
typedef struct {
    berth_plugin *plugin;
    berth_ec2 *client;
    berth_time backoff;
    GHashTable *known; /* by id; NULL once the client is being freed */
} spot_requests;
void spot_requests_cancel(spot_requests *self, const berth_ec2_result *listing, const char *owner);

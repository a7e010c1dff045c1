/* Checks the keys that a source gives. Keys that pass are complete, not past their use and safe to put in a header. */
#include <jansson.h>

#include "support/aws/credentials/lookup.h"

/* While the metadata service cannot renew keys it goes on giving the old ones, and AWS goes on accepting them. */
enum { METADATA_REPRIEVE_MS = 10 * 60 * 1000 };

bool lookup_is_one_line(const char *text) {
    for (; *text; text++)
        if (g_ascii_iscntrl(*text)) return false;
    return true;
}

static int read_expiry(lookup *self, const char *source, const char *text, berth_time reprieve) {
    berth_time *expiry = &self->found.expiry;
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, utc);
    if (!time) return berth_fail(&self->err, "%s gives an expiration that is not an ISO 8601 time", source);
    *expiry = g_date_time_to_unix(time) * 1000 + g_date_time_get_microsecond(time) / 1000;
    berth_time now = g_get_real_time() / 1000;
    if (*expiry <= now) *expiry = now + reprieve;
    return *expiry > now ? 0 : berth_fail(&self->err, "%s gives credentials that expired at %s", source, text);
}

int lookup_accept(lookup *self, const char *source, const char *key, const char *secret, const char *token,
                  const char *expiry) {
    if (!key || !*key) return berth_fail(&self->err, "%s gives no access key id", source);
    if (!secret || !*secret) return berth_fail(&self->err, "%s gives no secret access key", source);
    if (!lookup_is_one_line(key) || !lookup_is_one_line(secret) || (token && !lookup_is_one_line(token)))
        return berth_fail(&self->err, "%s gives credentials with a line break or another control character", source);
    self->found = (found_keys){
        .key = berth_format(self->arena, "%s", key),
        .secret = berth_format(self->arena, "%s", secret),
        .token = token && *token ? berth_format(self->arena, "%s", token) : NULL,
        .expiry = BERTH_NEVER,
    };
    return expiry ? read_expiry(self, source, expiry, 0) : 0;
}

static const char *text_of(const json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name));
}

int lookup_accept_json(lookup *self, const char *source, const char *text, keys_dialect dialect) {
    json_auto_t *keys = json_loads(text, 0, NULL);
    if (!json_is_object(keys)) return berth_fail(&self->err, "%s gives something other than a JSON object", source);
    if (dialect == JSON_OF_PROCESS && json_integer_value(json_object_get(keys, "Version")) != 1)
        return berth_fail(&self->err, "%s must give \"Version\": 1", source);
    if (lookup_accept(self, source, text_of(keys, "AccessKeyId"), text_of(keys, "SecretAccessKey"),
                      text_of(keys, dialect == JSON_OF_PROCESS ? "SessionToken" : "Token"), NULL))
        return -1;
    const char *expiry = text_of(keys, "Expiration");
    return expiry ? read_expiry(self, source, expiry, dialect == JSON_OF_METADATA ? METADATA_REPRIEVE_MS : 0) : 0;
}

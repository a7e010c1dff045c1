/* Classifies failures. Only a code of EC2's is a definite answer: anything else may come from a proxy, after EC2 has
 * acted. The body of such a reply is never quoted, since it could repeat the request's headers in any encoding. */
#include "support/aws/faults.h"

#include <glib.h>
#include <string.h>

enum { MAX_MESSAGE = 800 };

static const struct {
    const char *code;
    ec2_fault_kind kind;
} CODES[] = {
    {"InsufficientInstanceCapacity", EC2_FAULT_CAPACITY},
    {"InsufficientHostCapacity", EC2_FAULT_CAPACITY},
    {"InsufficientReservedInstanceCapacity", EC2_FAULT_CAPACITY},
    {"MaxSpotInstanceCountExceeded", EC2_FAULT_CAPACITY},
    {"Unsupported", EC2_FAULT_CAPACITY},
    {"SpotMaxPriceTooLow", EC2_FAULT_CAPACITY},
    {"UnfulfillableCapacity", EC2_FAULT_CAPACITY},
    {"InsufficientCapacity", EC2_FAULT_CAPACITY},
    {"ReservationCapacityExceeded", EC2_FAULT_CAPACITY},
    {"RequestLimitExceeded", EC2_FAULT_THROTTLED},
    {"EC2ThrottledException", EC2_FAULT_THROTTLED},
    {"RequestThrottled", EC2_FAULT_THROTTLED},
    {"Throttling", EC2_FAULT_THROTTLED},
    {"ThrottlingException", EC2_FAULT_THROTTLED},
    {"InvalidInstanceID.NotFound", EC2_FAULT_UNKNOWN_ID},
    {"InvalidInstanceID.Malformed", EC2_FAULT_UNKNOWN_ID},
    {"InvalidCapacityReservationId.NotFound", EC2_FAULT_UNKNOWN_ID},
    {"InvalidCapacityReservationId.Malformed", EC2_FAULT_UNKNOWN_ID},
    {"AuthFailure", EC2_FAULT_CREDENTIALS},
    {"ExpiredToken", EC2_FAULT_CREDENTIALS},
    {"ExpiredTokenException", EC2_FAULT_CREDENTIALS},
    {"InvalidClientTokenId", EC2_FAULT_CREDENTIALS},
    {"RequestExpired", EC2_FAULT_CREDENTIALS},
    {"SignatureDoesNotMatch", EC2_FAULT_CREDENTIALS},
    {"InternalError", EC2_FAULT_UNANSWERED},
    {"InternalFailure", EC2_FAULT_UNANSWERED},
    {"RequestTimeout", EC2_FAULT_UNANSWERED},
    {"ServiceUnavailable", EC2_FAULT_UNANSWERED},
    {"Unavailable", EC2_FAULT_UNANSWERED},
};

static ec2_fault_kind kind_of(const char *code, ec2_fault_kind otherwise) {
    for (size_t i = 0; i < G_N_ELEMENTS(CODES); i++)
        if (g_str_equal(code, CODES[i].code)) return CODES[i].kind;
    return otherwise;
}

ec2_fault ec2_reply_fault(berth_arena *arena, const ec2_reply *reply, const char *action, const ec2_xml **root) {
    if (reply->failure)
        return (ec2_fault){EC2_FAULT_UNANSWERED, "NoReply",
                           berth_format(arena, "no reply to %s: %s", action, reply->failure)};
    berth_error err = {0};
    *root = ec2_xml_parse(arena, reply->body, reply->size, &err);
    const char *code = ec2_xml_text(*root, "Errors/Error/Code"), *message = ec2_xml_text(*root, "Errors/Error/Message");
    if (code)
        return (ec2_fault){kind_of(code, reply->status >= 500 ? EC2_FAULT_UNANSWERED : EC2_FAULT_REFUSED), code,
                           message ? message : code};
    if (*root && reply->status == 200 && g_str_equal((*root)->name, berth_format(arena, "%sResponse", action)))
        return (ec2_fault){0};
    return (ec2_fault){EC2_FAULT_UNANSWERED, "BadReply",
                       berth_format(arena, "the reply to %s has HTTP status %ld and is not EC2's XML (%s)", action,
                                    reply->status, *root ? "another document" : err.message)};
}

/* A full subnet concerns one of a fleet's pools, as a shortage does. */
static ec2_fault_kind kind_in_fleet(const char *code) {
    if (g_str_equal(code, "InsufficientFreeAddressesInSubnet")) return EC2_FAULT_CAPACITY;
    ec2_fault_kind kind = kind_of(code, EC2_FAULT_REFUSED);
    return kind == EC2_FAULT_CAPACITY || kind == EC2_FAULT_THROTTLED ? kind : EC2_FAULT_REFUSED;
}

ec2_fault ec2_fleet_fault(const ec2_xml *root) {
    ec2_fault weightiest = {0};
    EC2_XML_EACH(item, root, "errorSet/item") {
        const char *code = ec2_xml_text(item, "errorCode"), *message = ec2_xml_text(item, "errorMessage");
        if (code && kind_in_fleet(code) > weightiest.kind)
            weightiest = (ec2_fault){kind_in_fleet(code), code, message ? message : code};
    }
    return weightiest;
}

static void hide(GString *text, const char *secret) {
    if (!secret || !*secret) return;
    char *escaped = g_uri_escape_string(secret, NULL, FALSE);
    g_string_replace(text, secret, "***", 0);
    g_string_replace(text, escaped, "***", 0);
    g_free(escaped);
}

const char *ec2_scrub(berth_arena *arena, const char *text, const ec2_keys *keys) {
    GString *clean = g_string_new(text);
    hide(clean, keys->token);
    hide(clean, keys->secret);
    hide(clean, keys->key);
    for (char *c = clean->str; *c; c++)
        if (g_ascii_iscntrl(*c)) *c = ' ';
    char *valid = g_utf8_make_valid(clean->str, (gssize)MIN(clean->len, MAX_MESSAGE));
    const char *kept = berth_format(arena, "%s", valid);
    g_free(valid);
    g_string_free(clean, TRUE);
    return kept;
}

/* Spells parameters in EC2's Query protocol. The limit on a name's length is also what bounds the nesting. */
#include "formats/fleet/launch_entry.h"

#include <glib.h>
#include <string.h>

enum { MAX_NAME = 255, MAX_FIELDS = 50000, DOUBLE_DIGITS = 17 };

/* The lists that are named differently on the wire. One without `under` is so wherever it stands. */
static const struct {
    const char *under, *key, *wire;
} renamed[] = {
    {NULL, "TagSpecifications", "TagSpecification"},
    {NULL, "Tags", "Tag"},
    {NULL, "BlockDeviceMappings", "BlockDeviceMapping"},
    {NULL, "SecurityGroupIds", "SecurityGroupId"},
    {NULL, "SecurityGroups", "SecurityGroup"},
    {NULL, "NetworkInterfaces", "NetworkInterface"},
    {NULL, "SecondaryInterfaces", "SecondaryInterface"},
    {NULL, "LicenseSpecifications", "LicenseSpecification"},
    {NULL, "ElasticInferenceAccelerators", "ElasticInferenceAccelerator"},
    {NULL, "Ipv4Prefixes", "Ipv4Prefix"},
    {NULL, "Ipv6Prefixes", "Ipv6Prefix"},
    {"", "Ipv6Addresses", "Ipv6Address"},
    {"SecondaryInterfaces", "PrivateIpAddresses", "PrivateIpAddress"},
    {"NetworkInterfaces", "Groups", "SecurityGroupId"},
    {"InstanceRequirements", "CpuManufacturers", "CpuManufacturer"},
    {"InstanceRequirements", "AllowedInstanceTypes", "AllowedInstanceType"},
    {"InstanceRequirements", "ExcludedInstanceTypes", "ExcludedInstanceType"},
    {"InstanceRequirements", "InstanceGenerations", "InstanceGeneration"},
    {"InstanceRequirements", "LocalStorageTypes", "LocalStorageType"},
    {"InstanceRequirements", "AcceleratorTypes", "AcceleratorType"},
    {"InstanceRequirements", "AcceleratorManufacturers", "AcceleratorManufacturer"},
    {"InstanceRequirements", "AcceleratorNames", "AcceleratorName"},
    {"Cpu", "References", "Reference"},
    {"InstanceRequirements", "References", "Reference"},
    {NULL, "ReservationTypes", "ReservationType"},
    {NULL, "CapacityReservationIds", "CapacityReservationId"},
    {NULL, "CapacityReservationResourceGroupArns", "CapacityReservationResourceGroupArn"},
    {NULL, "MarketTypes", "MarketType"},
};

typedef struct {
    berth_arena *arena;
    berth_labels *fields;
    berth_error *err;
} query;

static const char *wire_name(const char *under, const char *key) {
    for (size_t i = 0; i < G_N_ELEMENTS(renamed); i++)
        if (g_str_equal(renamed[i].key, key) && (!renamed[i].under || g_str_equal(renamed[i].under, under)))
            return renamed[i].wire;
    return key;
}

static const char *real_text(berth_arena *arena, double value, int decimals, char style) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *format = g_strdup_printf("%%.%d%c", decimals, style);
    return berth_format(arena, "%s", g_ascii_formatd(text, sizeof text, format, value));
}

const char *ec2_number_text(berth_arena *arena, const json_t *number) {
    if (json_is_integer(number)) return berth_format(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(number));
    double value = json_real_value(number);
    int decimals = 0;
    const char *text = real_text(arena, value, decimals, 'e');
    while (decimals < DOUBLE_DIGITS - 1 && g_ascii_strtod(text, NULL) != value)
        text = real_text(arena, value, ++decimals, 'e');
    int exponent = (int)g_ascii_strtoll(strchr(text, 'e') + 1, NULL, 10);
    return exponent < -4 || exponent >= 16 ? text : real_text(arena, value, MAX(1, decimals - exponent), 'f');
}

static const char *scalar_text(berth_arena *arena, const json_t *value) {
    if (json_is_string(value)) return berth_format(arena, "%s", json_string_value(value));
    if (json_is_number(value)) return ec2_number_text(arena, value);
    return json_is_true(value) ? "true" : "false";
}

static int add_value(const query *q, const char *name, const char *key, json_t *value);

static int add_members(const query *q, const char *name, const char *under, json_t *object) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value) {
        if (!*key || key[strspn(key, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS)])
            return berth_fail(q->err, "\"%.64s\" is not a parameter's name, which has only letters and digits", key);
        g_autofree char *inner = g_strconcat(name, *name ? "." : "", wire_name(under, key), NULL);
        if (add_value(q, inner, key, value)) return -1;
    }
    return 0;
}

static int add_value(const query *q, const char *name, const char *key, json_t *value) {
    if (strlen(name) > MAX_NAME)
        return berth_fail(q->err, "%.64s... is nested too deeply: a name may have %d characters", name, MAX_NAME);
    if (json_is_object(value)) return add_members(q, name, key, value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_autofree char *item = g_strdup_printf("%s.%zu", name, i + 1);
        if (add_value(q, item, key, json_array_get(value, i))) return -1;
    }
    if (json_is_array(value) || json_is_null(value)) return 0;
    if (q->fields->count >= MAX_FIELDS) return berth_fail(q->err, "the request has more than %d fields", MAX_FIELDS);
    BERTH_PUSH(q->arena, *q->fields, (berth_label){berth_format(q->arena, "%s", name), scalar_text(q->arena, value)});
    return 0;
}

int ec2_query_fields(json_t *parameters, berth_arena *arena, berth_labels *fields, berth_error *err) {
    return add_members(&(query){arena, fields, err}, "", "", parameters);
}

static void append_escaped(GString *body, const char *text) {
    for (; *text; text++) {
        if (g_ascii_isalnum(*text) || strchr("-_.~", *text))
            g_string_append_c(body, *text);
        else if (*text == ' ')
            g_string_append_c(body, '+');
        else
            g_string_append_printf(body, "%%%02X", (unsigned char)*text);
    }
}

const char *berth_ec2_form(berth_arena *arena, const berth_labels *fields) {
    g_autoptr(GString) body = g_string_new(NULL);
    for (uint32_t i = 0; i < fields->count; i++) {
        if (i) g_string_append_c(body, '&');
        append_escaped(body, fields->items[i].name);
        g_string_append_c(body, '=');
        append_escaped(body, fields->items[i].value);
    }
    return berth_format(arena, "%s", body->str);
}

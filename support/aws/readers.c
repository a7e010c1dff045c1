/* Turns reply trees into results. Elements may come in any order, and unknown ones are ignored. */
#include "support/aws/readers.h"

#include <glib.h>

#define SIZE_TAG "aws:ec2capacityreservation:incrementalRequestedQuantity"

typedef struct {
    berth_arena *arena;
    berth_ec2_result result;
    const char *unreadable; /* the name of an element that is missing or malformed */
} reader;

static const char *text(reader *r, const ec2_xml *from, const char *path) {
    const char *found = ec2_xml_text(from, path);
    return found ? berth_format(r->arena, "%s", found) : NULL;
}

static const char *text_or(reader *r, const ec2_xml *from, const char *path, const char *otherwise) {
    const char *found = text(r, from, path);
    return found ? found : otherwise;
}

static const char *required(reader *r, const ec2_xml *from, const char *path) {
    if (!ec2_xml_text(from, path)) r->unreadable = *path ? path : "item";
    return text_or(r, from, path, "");
}

/* 0 if absent. The bound keeps products with units in range. */
static int64_t count_in(reader *r, const char *digits, const char *what) {
    gint64 value = 0;
    if (digits && !g_ascii_string_to_signed(digits, 10, 0, INT32_MAX, &value, NULL)) r->unreadable = what;
    return value;
}

static int64_t count(reader *r, const ec2_xml *from, const char *path) {
    return count_in(r, ec2_xml_text(from, path), path);
}

/* 0 if absent. */
static berth_time date(reader *r, const ec2_xml *from, const char *path) {
    const char *found = ec2_xml_text(from, path);
    if (!found) return 0;
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) when = g_date_time_new_from_iso8601(found, utc);
    if (when) return g_date_time_to_unix(when) * 1000 + (g_date_time_get_microsecond(when) + 500) / 1000;
    r->unreadable = path;
    return 0;
}

static berth_labels tags(reader *r, const ec2_xml *from) {
    berth_labels all = {0};
    EC2_XML_EACH(tag, from, "tagSet/item") {
        BERTH_PUSH(r->arena, all, (berth_label){text_or(r, tag, "key", ""), text_or(r, tag, "value", "")});
    }
    return all;
}

/* With several network cards, the instance's own privateIpAddress may be that of any of them. */
static const char *address(reader *r, const ec2_xml *instance) {
    EC2_XML_EACH(card, instance, "networkInterfaceSet/item") {
        if (g_strcmp0(ec2_xml_text(card, "attachment/deviceIndex"), "0") == 0 &&
            count(r, card, "attachment/networkCardIndex") == 0 && ec2_xml_text(card, "privateIpAddress"))
            return text(r, card, "privateIpAddress");
    }
    return text_or(r, instance, "privateIpAddress", text(r, instance, "ipv6Address"));
}

static void read_instances(reader *r, const ec2_xml *from, const char *state_path) {
    EC2_XML_EACH(item, from, "instancesSet/item") {
        berth_ec2_instance instance = {.id = required(r, item, "instanceId"),
                                       .type = text_or(r, item, "instanceType", ""),
                                       .state = required(r, item, state_path),
                                       .address = address(r, item),
                                       .reason_code = text(r, item, "stateReason/code"),
                                       .lifecycle = text(r, item, "instanceLifecycle"),
                                       .launched = date(r, item, "launchTime"),
                                       .tags = tags(r, item),
                                       .zone = text(r, item, "placement/availabilityZone"),
                                       .reservation = text(r, item, "capacityReservationId"),
                                       .spot_request = text(r, item, "spotInstanceRequestId")};
        BERTH_PUSH(r->arena, r->result.instances, instance);
    }
}

static void read_fleet_part(reader *r, const ec2_xml *part) {
    EC2_XML_EACH(id, part, "instanceIds/item") {
        berth_ec2_instance instance = {.id = required(r, id, ""),
                                       .type = text_or(r, part, "instanceType", ""),
                                       .state = "pending",
                                       .lifecycle = text(r, part, "lifecycle")};
        BERTH_PUSH(r->arena, r->result.instances, instance);
    }
}

static void read_reservation(reader *r, const ec2_xml *item) {
    berth_ec2_reservation reservation = {.id = required(r, item, "capacityReservationId"),
                                         .state = required(r, item, "state"),
                                         .type = text_or(r, item, "reservationType", "default"),
                                         .instance_type = text_or(r, item, "instanceType", ""),
                                         .zone = text_or(r, item, "availabilityZone", ""),
                                         .size = count(r, item, "totalInstanceCount"),
                                         .start = date(r, item, "startDate"),
                                         .end = date(r, item, "endDate"),
                                         .ultraserver = ec2_xml_text(item, "launchStatus") != NULL,
                                         .unlaunchable =
                                             !g_strcmp0(ec2_xml_text(item, "launchStatus"), "unlaunchable")};
    berth_labels labels = tags(r, item);
    if (!reservation.size && !g_str_equal(reservation.state, "active"))
        reservation.size = count_in(r, berth_label_of(&labels, SIZE_TAG), SIZE_TAG);
    BERTH_PUSH(r->arena, r->result.reservations, reservation);
}

static const char *gpu_resource(const char *manufacturer) {
    if (!manufacturer || g_ascii_strcasecmp(manufacturer, "NVIDIA") == 0) return "nvidia.com/gpu";
    return g_ascii_strcasecmp(manufacturer, "AMD") == 0 ? "amd.com/gpu" : "gpu";
}

/* A type with a fraction of a GPU has a count of 0; its machines see the fraction as one device. */
static berth_named_amount gpus(reader *r, const ec2_xml *type) {
    berth_named_amount total = {gpu_resource(ec2_xml_text(type, "gpuInfo/gpus/item/manufacturer")), 0};
    EC2_XML_EACH(gpu, type, "gpuInfo/gpus/item") {
        int64_t whole = count(r, gpu, "count");
        total.value += (whole ? whole : count(r, gpu, "logicalGpuCount")) * berth_resource_scale(total.name);
    }
    return total;
}

static void add_resource(reader *r, berth_ec2_type *type, const char *name, int64_t units) {
    if (units)
        BERTH_PUSH(r->arena, type->capacity,
                   (berth_named_amount){name, berth_multiply(units, berth_resource_scale(name))});
}

/* Under the names that Kubernetes and AWS's device plugins give them. */
static void read_extras(reader *r, const ec2_xml *item, berth_ec2_type *type) {
    int64_t devices = 0, cores = 0;
    EC2_XML_EACH(each, item, "neuronInfo/neuronDevices/item") {
        devices += count(r, each, "count");
        cores = berth_add(cores, count(r, each, "count") * count(r, each, "coreInfo/count"));
    }
    add_resource(r, type, "aws.amazon.com/neuron", devices);
    add_resource(r, type, "aws.amazon.com/neuroncore", cores);
    add_resource(r, type, "vpc.amazonaws.com/efa", count(r, item, "networkInfo/efaInfo/maximumEfaInterfaces"));
    add_resource(r, type, "ephemeral-storage", count(r, item, "instanceStorageInfo/totalSizeInGB") * 1000000000);
}

static void read_type(reader *r, const ec2_xml *item) {
    berth_ec2_type type = {.name = required(r, item, "instanceType")};
    berth_amount cpu = count(r, item, "vCpuInfo/defaultVCpus") * berth_resource_scale("cpu");
    berth_amount memory = count(r, item, "memoryInfo/sizeInMiB") << 20;
    berth_named_amount devices = gpus(r, item);
    BERTH_PUSH(r->arena, type.capacity, (berth_named_amount){"cpu", cpu});
    BERTH_PUSH(r->arena, type.capacity, (berth_named_amount){"memory", memory});
    if (devices.value) BERTH_PUSH(r->arena, type.capacity, devices);
    read_extras(r, item, &type);
    BERTH_PUSH(r->arena, r->result.types, type);
}

static void read_listed(reader *r, const ec2_xml *reservation) { read_instances(r, reservation, "instanceState/name"); }

static void read_each(reader *r, const ec2_xml *root, const char *path, void (*read)(reader *, const ec2_xml *)) {
    EC2_XML_EACH(item, root, path) { read(r, item); }
}

int ec2_read_page(ec2_action action, const ec2_xml *root, berth_arena *arena, berth_ec2_result *result,
                  berth_error *err) {
    reader r = {.arena = arena, .result = *result};
    if (action == EC2_RUN_INSTANCES)
        read_listed(&r, root);
    else if (action == EC2_CREATE_FLEET)
        read_each(&r, root, "fleetInstanceSet/item", read_fleet_part);
    else if (action == EC2_TERMINATE_INSTANCES)
        read_instances(&r, root, "currentState/name");
    else if (action == EC2_DESCRIBE_INSTANCES)
        read_each(&r, root, "reservationSet/item", read_listed);
    else if (action == EC2_DESCRIBE_RESERVATIONS)
        read_each(&r, root, "capacityReservationSet/item", read_reservation);
    else if (action == EC2_DESCRIBE_TYPES)
        read_each(&r, root, "instanceTypeSet/item", read_type);
    if (r.unreadable) return berth_fail(err, "the reply to %s has no valid %s", ec2_action_name(action), r.unreadable);
    *result = r.result;
    return 0;
}

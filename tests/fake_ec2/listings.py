"""The Describe calls."""

import re
import time
from fnmatch import fnmatchcase

from .wire import Refusal, groups, number, tag_set, timestamp, values

# The high byte of a state's code means nothing, and is set here so that a client cannot rely on it.
STATE_CODES = {"pending": 0, "running": 16 + 256, "shutting-down": 32, "terminated": 48}
SIZE_TAG = "aws:ec2capacityreservation:incrementalRequestedQuantity"


def state_of(name):
    return {"code": STATE_CODES[name], "name": name}


def paged(world, params, name, items, least=1, most=1000):
    """`items` maps keys to entries. A token is the last key given, so a listing that changes skips nothing."""
    size = min(world.page_size, number(params, "MaxResults", least, most, default=most))
    if "NextToken" in params and not params["NextToken"].startswith("after+/="):
        raise Refusal("InvalidPaginationToken", "The token is not valid.")
    keys = sorted(key for key in items if key > params.get("NextToken", "").removeprefix("after+/="))
    token = f"after+/={keys[size - 1]}" if len(keys) > size else None
    return {name: [items[key] for key in keys[:size]], "nextToken": token}


def known_instances(world, ids):
    unknown = [id for id in ids if id not in world.instances or time.time() < world.instances[id].listed_at]
    if unknown:
        raise Refusal("InvalidInstanceID.NotFound", f"The instance IDs '{', '.join(unknown)}' do not exist")
    return [world.instances[id] for id in ids]


def describe_instance(world, instance, state=None):
    state = state or instance.state
    address = instance.address if time.time() >= instance.addressed_at and state != "terminated" else None
    shape = world.shapes.get(instance.type)
    # The primary interface comes last.
    cards = reversed(range(shape.cards if shape else 1)) if address else []
    interfaces = [
        {
            "privateIpAddress": address.replace("10.0.", f"10.{card}.", 1),
            "attachment": {"deviceIndex": 0, "networkCardIndex": card},
        }
        for card in cards
    ]
    return {
        "instanceId": instance.id,
        "instanceType": instance.type,
        "instanceState": state_of(state),
        "stateReason": instance.reason and {"code": instance.reason, "message": f"{instance.reason}: ended"},
        "launchTime": timestamp(instance.launched),
        "privateIpAddress": address,
        "privateDnsName": f"ip-{address.replace('.', '-')}.ec2.internal" if address else "",
        "subnetId": instance.subnet,
        "placement": {"availabilityZone": world.region + instance.zone},
        "instanceLifecycle": None if instance.market == "on-demand" else instance.market,
        "capacityReservationId": instance.reservation,
        "spotInstanceRequestId": instance.spot_request,
        "clientToken": instance.token,
        "tagSet": tag_set(instance.tags | ({"aws:ec2:fleet-id": instance.fleet} if instance.fleet else {})),
        "networkInterfaceSet": interfaces,
    }


def instance_filter(group):
    name, patterns = group.get("Name", ""), values(group, "Value")
    readers = {
        "instance-id": lambda i: [i.id],
        "instance-state-name": lambda i: [i.state],
        "instance-type": lambda i: [i.type],
        "instance-lifecycle": lambda i: [i.market],
        "client-token": lambda i: [i.token],
        "capacity-reservation-id": lambda i: [i.reservation],
        "tag-key": lambda i: i.tags,
    }
    read = (lambda i: [i.tags.get(name[4:])]) if name.startswith("tag:") else readers.get(name)
    if read is None:
        raise Refusal("InvalidParameterValue", f"The filter '{name}' is invalid")
    if len(patterns) > 200:
        raise Refusal("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
    return lambda i: any(value is not None and fnmatchcase(value, p) for value in read(i) for p in patterns)


def instances(world, params):
    ids = values(params, "InstanceId")
    if ids and "MaxResults" in params:
        raise Refusal("InvalidParameterCombination", "The parameter instancesSet cannot be used with maxResults")
    if world.zones_out and (not ids or any(i.zone in world.zones_out for i in known_instances(world, ids))):
        raise Refusal("Unavailable")  # AWS says only that the call fails.
    filters = [instance_filter(group) for group in groups(params, "Filter")]
    items = {
        i.id: {"reservationId": f"r-{i.id[2:]}", "instancesSet": [describe_instance(world, i)]}
        for i in (known_instances(world, ids) if ids else world.instances.values())
        if time.time() >= i.listed_at and all(matches(i) for matches in filters)
    }
    return paged(world, params, "reservationSet", items, least=5)


def describe_shape(name, shape):
    gpu = {
        "name": shape.gpu_name,
        "manufacturer": "NVIDIA",
        "count": 0 if shape.fractional else shape.gpus,
        "logicalGpuCount": shape.gpus,
        "memoryInfo": {"sizeInMiB": 24576},
    }
    return {
        "instanceType": name,
        "gpuInfo": {"gpus": [gpu]} if shape.gpus else None,
        "vCpuInfo": {"defaultVCpus": shape.cpus},
        "memoryInfo": {"sizeInMiB": shape.memory_mib},
        "networkInfo": {"efaInfo": {"maximumEfaInterfaces": shape.efa} if shape.efa else None},
        "instanceStorageInfo": {"totalSizeInGB": shape.disk_gb} if shape.disk_gb else None,
        "neuronInfo": {"neuronDevices": [{"count": shape.neuron, "coreInfo": {"count": 2}}]} if shape.neuron else None,
    }


def instance_types(world, params):
    names = values(params, "InstanceType")
    if len(names) > 100:
        raise Refusal("InvalidParameterValue", "At most 100 instance types can be given.")
    if unknown := [name for name in names if name not in world.shapes]:
        message = f"The following supplied instance types do not exist: [{', '.join(unknown)}]"
        raise Refusal("InvalidInstanceType", message)
    items = {name: describe_shape(name, world.shapes[name]) for name in names or world.shapes}
    return paged(world, params, "instanceTypeSet", items, least=5, most=100)


def describe_reservation(world, reservation):
    state, is_block = reservation.state, reservation.kind == "capacity-block"
    launch_status = "launchable" if state == "active" else "unlaunchable"
    return {
        "capacityReservationId": reservation.id,
        "state": state,
        "reservationType": reservation.kind,
        "startDate": timestamp(reservation.start),
        "endDate": timestamp(reservation.end) if is_block else None,
        "instanceType": reservation.type,
        "availabilityZone": world.region + "a",
        "totalInstanceCount": reservation.count if state == "active" else 0,
        "availableInstanceCount": world.free_slots(reservation),
        "capacityBlockId": f"cb-{reservation.id[3:]}" if reservation.ultraserver else None,
        "launchStatus": launch_status if reservation.ultraserver else None,
        "tagSet": tag_set({SIZE_TAG: reservation.count} if is_block else {}),
    }


def reservations(world, params):
    ids = values(params, "CapacityReservationId")
    for id in ids:
        if id not in world.reservations:
            kind = "NotFound" if re.fullmatch(r"cr-[0-9a-f]+", id) else "Malformed"
            raise Refusal(f"InvalidCapacityReservationId.{kind}", f"The capacity reservation '{id}' was not found")
    items = {id: describe_reservation(world, world.reservations[id]) for id in ids or world.reservations}
    return paged(world, params, "capacityReservationSet", items)


def spot_prices(world, params):
    items = {
        name: {
            "instanceType": name,
            "availabilityZone": world.region + "a",
            "productDescription": "Linux/UNIX",
            "spotPrice": f"{shape.spot_price:.6f}",
            "timestamp": timestamp(time.time() - 600),
        }
        for name, shape in world.shapes.items()
        if name in (values(params, "InstanceType") or world.shapes)
    }
    page = paged(world, params, "spotPriceHistorySet", items)
    return {**page, "nextToken": page["nextToken"] or ""}


LISTINGS = {
    "DescribeInstances": instances,
    "DescribeInstanceTypes": instance_types,
    "DescribeCapacityReservations": reservations,
    "DescribeSpotPriceHistory": spot_prices,
}

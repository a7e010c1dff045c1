"""The calls that start and end instances. A token that has been answered gives the same answer ever after."""

import math
import time
from dataclasses import replace

from .listings import describe_instance, known_instances, state_of
from .wire import Refusal, groups, number, required, values
from .world import USER_SHUTDOWN

SHORTAGE = "InsufficientInstanceCapacity"


def instance_tags(params):
    specifications = [s for s in groups(params, "TagSpecification") if s.get("ResourceType") == "instance"]
    pairs = [(tag["Key"], tag.get("Value", "")) for s in specifications for tag in groups(s, "Tag")]
    if len(dict(pairs)) < len(pairs) or len(specifications) > 1:
        raise Refusal("InvalidParameterValue", "A tag key or a resource type is given more than once.")
    return dict(pairs)


def named(template, type, subnet):
    specification = {"launchTemplateName": template.name, "version": "1"}
    return {"launchTemplateSpecification": specification, "overrides": {"instanceType": type, "subnetId": subnet}}


class Launcher:
    def __init__(self, world):
        self.world = world
        self.answers = {}

    def launch(self, call, fault):
        params, token = call.params, call.params.get("ClientToken")
        if token is not None and not (token.isascii() and 0 < len(token) <= 64):
            raise Refusal("InvalidParameterValue", "A client token is 1 to 64 ASCII characters.")
        if token in self.answers:
            first, answer = self.answers[token]
            if first != params:
                raise Refusal("IdempotentParameterMismatch", f"The token {token} was used with other parameters.")
            call.replayed = True
            return answer
        call.fault = fault.kind if fault.kind == "short" else call.fault
        answer = (self._create_fleet if call.action == "CreateFleet" else self._run_instances)(call, fault)
        if token is not None:
            self.answers[token] = params, answer
        return answer

    def _template(self, params, name):
        if required(params, name) not in self.world.templates:
            message = f"The specified launch template, with template name {params[name]}, does not exist."
            raise Refusal("InvalidLaunchTemplateName.NotFoundException", message)
        return self.world.templates[params[name]]

    def _allot(self, template, pools, count):
        """Takes from each pool in turn. Returns a pool for each instance, (pool, code) for each pool that ran out, and
        the stocks that were drawn on."""
        reservation = self.world.reservations.get(template.reservation)
        slots = [[self.world.free_slots(reservation) if reservation else 0, "ReservationCapacityExceeded"]]
        allotted, errors, drawn = [], [], []
        for pool in pools:
            stocks = self.world.stocks(template.name, *pool) + (slots if template.reservation else [])
            if pool[0] not in self.world.shapes:
                stocks.append([0, "InvalidFleetConfiguration"])
            while len(allotted) < count:
                if empty := [code for left, code in stocks if left <= 0]:
                    errors.append((pool, empty[0]))
                    break
                allotted.append(pool)
                drawn += stocks
                for stock in stocks:
                    stock[0] -= 1
        return allotted, errors, drawn

    def _start(self, call, fault, template, market, pools, least, count):
        tags = instance_tags(call.params)
        allotted, errors, drawn = self._allot(template, pools, min(count, fault.most))
        if fault.kind == "short":
            errors += [(pools[i % len(pools)], code) for i, code in enumerate(fault.codes)]
        if len(allotted) < least:
            allotted = []
            for stock in drawn:
                stock[0] += 1
        # Whether a fleet's instances carry the caller's token is not documented, so here they do not.
        token = call.params.get("ClientToken") if call.action == "RunInstances" else None
        call.launched = [self.world.create(template, *pool, market, tags, token) for pool in allotted]
        for instance in call.launched:
            if call.action == "CreateFleet":
                instance.fleet = f"fleet-{len(self.answers):08x}"
            elif template.persistent and instance.spot_request:
                self.world.open_requests.add(instance.spot_request)
        call.wanted, call.errors = count, [code for _, code in errors]
        return errors

    def _run_instances(self, call, fault):
        params = call.params
        template = self._template(params, "LaunchTemplate.LaunchTemplateName")
        target = "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId"
        market = params.get("InstanceMarketOptions.MarketType", template.market)
        template = replace(template, market=market, reservation=params.get(target, template.reservation))
        least = number(params, "MinCount", 1, 1000)
        pool = params.get("InstanceType", template.type), params.get("SubnetId", template.subnet)
        self._start(call, fault, template, template.market, [pool], least, number(params, "MaxCount", least, math.inf))
        if not call.launched:
            raise Refusal([*call.errors, SHORTAGE][0])
        instances = [describe_instance(self.world, instance, "pending") for instance in call.launched]
        return {"reservationId": f"r-{call.launched[0].id[2:]}", "instancesSet": instances}

    def _fleet_pools(self, params, template, strategy):
        def rank(override):
            if strategy in ("prioritized", "capacity-optimized-prioritized"):
                return float(override.get("Priority", math.inf))
            shape = self.world.shapes.get(override.get("InstanceType"))
            return shape.spot_price if shape else 0

        overrides = sorted(groups(params, "LaunchTemplateConfigs.1.Overrides") or [{}], key=rank)
        return [(o.get("InstanceType", template.type), o.get("SubnetId", template.subnet)) for o in overrides]

    def _create_fleet(self, call, fault):
        params = call.params
        if params.get("Type") != "instant":
            raise Refusal("InvalidParameterValue", "Only instant fleets are supported.")
        template = self._template(params, "LaunchTemplateConfigs.1.LaunchTemplateSpecification.LaunchTemplateName")
        market = required(params, "TargetCapacitySpecification.DefaultTargetCapacityType")
        if market == "capacity-block" and "OnDemandOptions.CapacityReservationOptions.UsageStrategy" in params:
            raise Refusal("InvalidParameterCombination", "A Capacity Block takes no usage strategy.")
        options = "SpotOptions." if market == "spot" else "OnDemandOptions."
        is_single = "true" in [params.get(options + flag) for flag in ("SingleInstanceType", "SingleAvailabilityZone")]
        if options + "MinTargetCapacity" in params and not is_single:
            raise Refusal("InvalidParameterCombination", "MinTargetCapacity needs a single type or a single zone.")
        pools = self._fleet_pools(params, template, params.get(options + "AllocationStrategy"))
        least = number(params, options + "MinTargetCapacity", 1, 1000, default=1)
        count = number(params, "TargetCapacitySpecification.TotalTargetCapacity", 1, math.inf)
        errors = self._start(call, fault, template, market, pools, least, count)

        def item(pool, **fields):
            return {"launchTemplateAndOverrides": named(template, *pool), "lifecycle": market, **fields}

        ids = {pool: [i.id for i in call.launched if (i.type, i.subnet) == pool] for pool in pools}
        return {
            "fleetId": f"fleet-{len(self.answers):08x}",
            "errorSet": [item(pool, errorCode=code, errorMessage=Refusal(code).message) for pool, code in errors],
            "fleetInstanceSet": [item(p, instanceIds=ids[p], instanceType=p[0]) for p in ids if ids[p]],
        }

    def terminate(self, call):
        ids = values(call.params, "InstanceId")
        if not 0 < len(ids) <= 1000:
            raise Refusal("InvalidParameterCombination", "Give 1 to 1000 instances.")
        if not all(map(self._may_terminate, ids)):
            raise Refusal("UnauthorizedOperation", "You are not authorized to perform this operation.")
        items, instances = [], known_instances(self.world, ids)
        # A protected instance keeps those of its own zone alive, and fails the call.
        kept = {instance.zone: instance.id for instance in instances if instance.protected}
        for instance in (each for each in instances if each.zone not in kept):
            previous = instance.state
            self.world.end(instance.id, USER_SHUTDOWN)
            current = "terminated" if previous == "terminated" else "shutting-down"
            states = {"currentState": state_of(current), "previousState": state_of(previous)}
            items.append({"instanceId": instance.id, **states})
        for id in kept.values():
            raise Refusal("OperationNotPermitted", f"The instance '{id}' may not be terminated.")
        return {"instancesSet": items}

    def _may_terminate(self, id):
        """The policy is asked first, and an instance that EC2 does not know has no tags."""
        instance = self.world.instances.get(id)
        tags = instance.tags if instance and time.time() >= instance.listed_at else {}
        return (self.world.may_terminate or {}).items() <= tags.items()

    def cancel_spot_requests(self, call):
        ids = values(call.params, "SpotInstanceRequestId")
        if not set(ids) <= {instance.spot_request for instance in self.world.instances.values()}:
            raise Refusal("InvalidSpotInstanceRequestID.NotFound")
        self.world.open_requests -= set(ids)
        return {"spotInstanceRequestSet": [{"spotInstanceRequestId": id, "state": "cancelled"} for id in ids]}

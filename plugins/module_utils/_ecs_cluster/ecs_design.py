"""Turns what a user asks of an ECS cluster into a design, refusing one whose tasks could never be placed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._aws import instance_types
from .._aws.instance_types import InstanceType
from .._aws.session import Aws, AwsError
from .._capacity import reservations
from .._ecs import config, fit, hosts, services, task_definition, user_data
from .._ecs.agent_request import MPS, AgentOptions
from .._ecs.template import Design
from .._host.errors import Refusal

IMAGES = {
    "al2023": "/aws/service/ecs/optimized-ami/amazon-linux-2023/gpu/recommended/image_id",
    "al2": "/aws/service/ecs/optimized-ami/amazon-linux-2/gpu/recommended/image_id",
}
LOG_DAYS = (1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653)


def _image(aws: Aws, image: str, kind: InstanceType, metadata: Mapping[str, Any]) -> tuple[str, str]:
    """Its id and root device. The stack's own stays, so that a newer image replaces no instance unasked."""
    same = metadata.get("image") == image
    image_id = metadata["image_id"] if same else image
    if not image_id.startswith("ami-"):
        if image not in IMAGES and not image.startswith("/"):
            raise Refusal(f"image is {image[:80]!r}. It must be al2023, al2, an image's id, or an SSM parameter.")
        image_id = aws.call("ssm:GetParameter", Name=IMAGES.get(image, image))["Parameter"]["Value"]
    wanted = [{"Name": "image-id", "Values": [image_id]}]
    found = aws.items("ec2:DescribeImages", "Images", Filters=wanted, IncludeDeprecated=True)
    if not found:
        raise Refusal(f"The image {image_id} is not in {aws.region}, so no instance could start. Name another.")
    if found[0]["Architecture"] != kind.architecture:
        raise Refusal(
            f"The image {image_id} is for {found[0]['Architecture']}, and {kind.name} is {kind.architecture}."
        )
    return image_id, found[0]["RootDeviceName"]


def _placed(aws: Aws, design: Design, metadata: Mapping[str, Any]) -> Design:
    wanted = [{"Name": "instance-type", "Values": [design.instance_type]}]
    offered = aws.items(
        "ec2:DescribeInstanceTypeOfferings", "InstanceTypeOfferings", LocationType="availability-zone", Filters=wanted
    )
    usable = sorted(item["Location"] for item in offered if design.reservation_zone in (None, item["Location"]))
    if design.subnets:
        found = aws.items("ec2:DescribeSubnets", "Subnets", SubnetIds=list(design.subnets))
        if len({subnet["VpcId"] for subnet in found}) > 1:
            raise Refusal("The subnets must be in one VPC.")
        zones = [subnet["AvailabilityZone"] for subnet in found]
        chosen = sorted(subnet["SubnetId"] for subnet in found if subnet["AvailabilityZone"] in usable)
        design = replace(design, subnets=chosen, vpc=found[0]["VpcId"])
    else:
        # Availability Zones before Local Zones, whose names are longer.
        others = sorted((item["Location"] for item in offered), key=lambda zone: (zone not in usable, len(zone), zone))
        zones = metadata.get("zones") or others[:2]
        design = replace(design, zones=zones)
    if not set(zones) & set(usable):
        where = design.reservation_id or design.instance_type
        raise Refusal(
            f"{where} is in {', '.join(usable) or 'no zone'}, and the subnets are in {', '.join(zones) or 'none'}."
        )
    return design


def _reserved(aws: Aws, design: Design, reservation_id: str, warnings: list[str]) -> Design:
    found = reservations.get(aws, reservation_id)
    if (found.instance_type, found.platform) != (design.instance_type, reservations.LINUX):
        raise Refusal(
            f"{found.id} is for {found.instance_type} with {found.platform}, not {design.instance_type} with Linux."
        )
    if found.state != "active" or not found.usable:
        raise Refusal(f"{found.id} is {found.state} or at its end, so no instance could start in it.")
    if found.size < design.min_size:
        raise Refusal(f"{found.id} holds {found.size} instances, and min_size is {design.min_size}.")
    if found.size < design.max_size:
        warnings.append(f"{found.id} holds {found.size} instances, so the cluster grows no further.")
    size = min(design.max_size, found.size)
    return replace(design, max_size=size, reservation_id=found.id, reservation_zone=found.zone, on_block=found.is_block)


def _task_interfaces(aws: Aws, kind: InstanceType, warnings: list[str]) -> int | None:
    try:
        return None if hosts.account_trunks(aws) else hosts.task_interfaces(kind)
    except AwsError as error:
        warnings.append(f"The network interfaces of awsvpc tasks are not counted. {error}")
        return None


def _check_fit(aws: Aws, design: Design, kind: InstanceType, request: AgentOptions, warnings: list[str]) -> Design:
    reserved = int(request.settings.get(config.RESERVED_MEMORY) or 0)
    likely, at_best = (
        hosts.estimated(kind, request.sharing, reserved, shares) for shares in (hosts.LIKELY, hosts.AT_BEST)
    )
    all_needs = [(service, task_definition.needs_of(service.definition)) for service in design.services]
    if any(needs.network_interface for _service, needs in all_needs):
        # Not in the best case: the instances' role may have trunking although the caller has not.
        likely = replace(likely, network_interfaces=_task_interfaces(aws, kind, warnings))
    for service, needs in all_needs:
        each = max(1, -(-service.count // design.max_size))
        if fit.copies(needs, likely) >= each:
            continue
        advice = " ".join(fit.shortfalls(needs, [likely], each))
        problem = f"{service.count} of the task {service.name} on up to {design.max_size} {kind.name}"
        if fit.copies(needs, at_best) < each:
            raise Refusal(f"ECS could never place {problem}. {advice}")
        warnings.append(f"By our estimate, ECS may not place {problem}. {advice}")
    for what, has in (("cpu", at_best.cpu), ("memory_mib", at_best.memory_mib), ("gpus", at_best.gpus)):
        if (total := sum(service.count * getattr(needs, what) for service, needs in all_needs)) > has * design.max_size:
            raise Refusal(
                f"The tasks together need {total} {what}, and {design.max_size} {kind.name} have "
                f"{has * design.max_size}."
            )
    # As if no two services shared an instance, which errs toward too little room.
    each_fits = {service.name: max(1, fit.copies(needs, likely)) for service, needs in all_needs}
    spare = design.max_size > sum(-(-service.count // each_fits[service.name]) for service in design.services)
    return replace(design, services=[replace(service, has_room=spare) for service in design.services])


def of(aws: Aws, options: Mapping[str, Any], metadata: Mapping[str, Any], warnings: list[str]) -> Design:
    name, settings = options["name"], options["settings"]
    if not 0 <= options["min_size"] <= options["max_size"] or not options["max_size"]:
        raise Refusal("max_size must be 1 or more, and min_size from 0 to max_size.")
    if options["log_retention_days"] not in LOG_DAYS:
        raise Refusal(f"log_retention_days must be one of {', '.join(map(str, LOG_DAYS))}.")
    if secret := [key for key in settings if config.SECRET.search(key) and "PROXY" not in key.upper()]:
        raise Refusal(f"{secret[0]} would stand in the template and the user data, for all to read. Leave it out.")
    request = AgentOptions.of({**options, "cluster": name}, settings)
    given = options["tasks"]
    tasks = [services.sample(request.sharing)] if given is None else services.of(given, options["base_dir"])
    kind = instance_types.describe(aws, options["instance_type"])
    if not kind.gpus:
        raise Refusal(f"{kind.name} has no GPU.")
    if request.sharing == MPS and (kind.gpu_fraction < 1 or options["image"] == "al2"):
        raise Refusal("Sharing by MPS needs a whole GPU, and the Amazon Linux 2023 image. Use default_runtime.")
    design = Design(
        name,
        kind.name,
        options["image"],
        *_image(aws, options["image"], kind, metadata),
        user_data=user_data.render(request),
        services=tasks,
        **{key: options[key] for key in ("disk_gib", "min_size", "max_size", "log_retention_days", "subnets")},
    )
    if options["reservation_id"]:
        design = _reserved(aws, design, options["reservation_id"], warnings)
    design = _check_fit(aws, design, kind, request, warnings)
    if not design.subnets and any(task.definition.get("networkMode") == "awsvpc" for task in tasks):
        warnings.append(
            "In the stack's own subnets, awsvpc tasks reach nothing outside the VPC. Give subnets with a NAT gateway."
        )
    return _placed(aws, design, metadata)

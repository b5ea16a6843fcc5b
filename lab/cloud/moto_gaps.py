"""Where moto differs from AWS in a way that stops a test."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from moto.autoscaling.models import FakeAutoScalingGroup, autoscaling_backends
from moto.ec2.exceptions import InvalidSubnetIdError
from moto.ec2.models import ec2_backends
from moto.ec2.models.instances import Instance
from moto.ec2.models.route_tables import RouteTable
from moto.ecs.models import Cluster, ecs_backends
from moto.moto_api import state_manager


def _delete_route_table(table: Any, account: str, region: str) -> None:
    table._associations.clear()
    ec2_backends[account][region].delete_route_table(table.id)


def _delete_group(group: Any, account: str, region: str) -> None:
    backend = autoscaling_backends[account][region]
    if group.name in backend.autoscaling_groups:
        backend.delete_auto_scaling_group(group.name)


def _free_addresses_on_termination() -> None:
    """moto keeps them, so a subnet would be full after about 120 launches."""
    terminate = Instance.terminate

    def terminate_and_free(instance: Any) -> Any:
        former_state = terminate(instance)
        # A stack may have deleted the subnet first.
        with suppress(InvalidSubnetIdError):
            for address in instance._private_ips:
                instance.ec2_backend.get_subnet(instance.subnet_id).del_subnet_ip(address)
        instance._private_ips.clear()
        return former_state

    Instance.terminate = terminate_and_free


def close() -> None:
    # Deleting a stack leaves its cluster, its route table and so its VPC, and fails on a group that is gone already.
    Cluster.delete = lambda cluster, account, region: ecs_backends[account][region].delete_cluster(cluster.name)
    RouteTable.delete = _delete_route_table
    FakeAutoScalingGroup.delete = _delete_group
    _free_addresses_on_termination()
    # A task moves toward STOPPED each time it is described.
    state_manager.set_transition("ecs::task", {"progression": "manual", "times": 10**9})

"""This host's container instance, through ECS's API and with the host's own credentials."""

from __future__ import annotations

from collections.abc import Mapping

from .._aws import signed
from .._host.errors import FleetError

ACTIVE, DRAINING = "ACTIVE", "DRAINING"


class OwnInstance:
    def __init__(self, cluster: str, arn: str, environment: Mapping[str, str]) -> None:
        partition, _service, region = arn.split(":")[1:4]
        usual = f"https://ecs.{region}.amazonaws.{'com.cn' if partition == 'aws-cn' else 'com'}"
        url = environment.get("AWS_ENDPOINT_URL_ECS") or environment.get("AWS_ENDPOINT_URL") or usual
        keys, bundle = signed.credentials(environment), environment.get("AWS_CA_BUNDLE")
        self.cluster, self.arn, self.id = cluster, arn, arn.rpartition("/")[2]
        self._ecs = signed.Client("ecs", "AmazonEC2ContainerServiceV20141113", region, url, keys, bundle)

    def listed(self, status: str) -> set[str]:
        """The ids of the cluster's instances. The stock instance role is denied this."""
        found: set[str] = set()
        page: dict[str, str] = {}
        while True:
            reply = self._ecs.call("ListContainerInstances", cluster=self.cluster, status=status, **page)
            found |= {arn.rpartition("/")[2] for arn in reply.get("containerInstanceArns", ())}
            if not reply.get("nextToken"):
                return found
            page = {"nextToken": reply["nextToken"]}

    def set_status(self, status: str) -> None:
        arguments = {"cluster": self.cluster, "containerInstances": [self.arn], "status": status}
        if failures := self._ecs.call("UpdateContainerInstancesState", **arguments).get("failures"):
            raise FleetError(f"ECS did not set {self.arn} {status}: {failures[0].get('reason')}.")

"""Reads ECS services and task definitions."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from migrator._errors import BlockedError
from migrator._system.aws import Arn, Aws, error_code, plain_errors

_SERVICES_PER_CALL = 10
# What a deploy tool may set on a service, apart from its task definition and its count.
_SETTINGS = (
    "availabilityZoneRebalancing",
    "capacityProviderStrategy",
    "deploymentConfiguration",
    "deploymentController",
    "enableECSManagedTags",
    "enableExecuteCommand",
    "healthCheckGracePeriodSeconds",
    "launchType",
    "loadBalancers",
    "networkConfiguration",
    "placementConstraints",
    "placementStrategy",
    "platformVersion",
    "propagateTags",
    "schedulingStrategy",
    "serviceRegistries",
    "tags",
)
_SETTINGS_OF_THE_DEPLOYMENT = ("serviceConnectConfiguration", "volumeConfigurations", "vpcLatticeConfigurations")
_SETTINGS_OF_THE_REVISION = ("gatewayConnectors", "monitoring")


@dataclass(frozen=True)
class ServiceId:
    cluster: str
    name: str
    region: str | None = None
    account: str | None = None

    @classmethod
    def parse(cls, text: str) -> "ServiceId":
        """From a service's ARN, or from `cluster/service`."""
        arn = Arn.parse(text)
        parts = (arn.resource.removeprefix("service/") if arn else text).split("/")
        if len(parts) != 2 or not all(parts):
            raise ValueError("a service is given as `cluster/service`, or as an ARN that holds its cluster")
        return cls(parts[0], parts[1], arn.region if arn else None, arn.account if arn else None)

    def __str__(self) -> str:
        return f"{self.cluster}/{self.name}"


def revision_name(task_definition: str) -> str:
    """`family:revision`, from an ARN or from itself."""
    return task_definition.rpartition("/")[2]


def _by_key(tags: list[dict[str, str]]) -> list[dict[str, str]]:
    return sorted(tags, key=lambda tag: tag["key"])


def family_of(task_definition: str) -> str:
    return revision_name(task_definition).partition(":")[0]


@dataclass(frozen=True)
class Service:
    id: ServiceId
    described: dict[str, Any]

    @property
    def arn(self) -> str:
        """Always the long form, which names the cluster."""
        return f"{self.described['serviceArn'].partition(':service/')[0]}:service/{self.id}"

    @property
    def task_definition(self) -> str:
        sets = [each for each in self.described.get("taskSets", []) if each["status"] == "PRIMARY"]
        return str((sets[0] if sets else self.described).get("taskDefinition", ""))

    @property
    def desired_count(self) -> int:
        return int(self.described["desiredCount"])

    @property
    def created_at(self) -> int:
        created = self.described.get("createdAt")
        return int(created.timestamp()) if created else 0

    @property
    def controller(self) -> str:
        return str(self.described.get("deploymentController", {}).get("type", "ECS"))

    @property
    def switches_traffic(self) -> bool:
        strategy = self.described.get("deploymentConfiguration", {}).get("strategy", "ROLLING")
        return self.controller == "CODE_DEPLOY" or strategy != "ROLLING"

    @property
    def tags(self) -> dict[str, str]:
        return {tag["key"]: tag.get("value", "") for tag in self.described.get("tags", [])}

    @property
    def primary(self) -> dict[str, Any]:
        return next((each for each in self.described.get("deployments", []) if each["status"] == "PRIMARY"), {})

    @property
    def revision(self) -> str:
        """The ARN of its service revision, if ECS names one. That of the primary deployment ends in the same number."""
        arns: list[str] = [each["arn"] for each in self.described.get("currentServiceRevisions", [])]
        number = self.primary.get("id", "").rpartition("/")[2]
        return next((arn for arn in arns if arn.endswith(f"/{number}")), arns[0] if arns else "")

    def settings(self) -> dict[str, Any]:
        found = {name: self.described.get(name) for name in _SETTINGS}
        found |= {name: self.primary.get(name) for name in _SETTINGS_OF_THE_DEPLOYMENT}
        # ECS keeps no order, and a generated file should not depend on chance.
        found["tags"] = _by_key(found["tags"] or [])
        return {name: value for name, value in found.items() if value not in (None, [], {})}

    def unsettled(self) -> str:
        """Why a deployment counts as under way, or nothing. A count on the move is only autoscaling."""
        if len(self.described.get("deployments", [])) > 1 or self.primary.get("rolloutState") == "IN_PROGRESS":
            return f"a deployment of {revision_name(self.task_definition)} is under way"
        if self.primary.get("rolloutState") == "FAILED":
            return f"the deployment of {revision_name(self.task_definition)} failed and was not rolled back"
        if len(self.described.get("taskSets", [])) > 1:
            return "a blue/green deployment is under way"
        return ""


class Ecs:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws

    def services(self, ids: Sequence[ServiceId]) -> list[Service]:
        """The live services, in the order asked for. One that is missing or deleted blocks."""
        found = self.existing(ids)
        if missing := [str(each) for each in ids if each not in found]:
            raise BlockedError(
                f"ECS has no active service {', '.join(missing)}",
                "Check the name, the region and the account. A deleted service has nothing to hand over.",
            )
        return [found[each] for each in ids]

    def existing(self, ids: Sequence[ServiceId]) -> dict[ServiceId, Service]:
        groups: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for each in ids:
            groups[each.region, each.cluster].append(each.name)
        found = {
            (region, cluster, described["serviceName"]): described
            for (region, cluster), names in groups.items()
            for start in range(0, len(names), _SERVICES_PER_CALL)
            for described in self._describe(region, cluster, names[start : start + _SERVICES_PER_CALL])
            if described["status"] == "ACTIVE"
        }
        return {
            each: Service(each, found[key]) for each in ids if (key := (each.region, each.cluster, each.name)) in found
        }

    def _describe(self, region: str | None, cluster: str, names: list[str]) -> list[dict[str, Any]]:
        client = self._aws.client("ecs", region)
        with plain_errors(), suppress(client.exceptions.ClusterNotFoundException):
            return list(client.describe_services(cluster=cluster, services=names, include=["TAGS"])["services"])
        return []

    def revision_settings(self, service: Service) -> dict[str, Any]:
        """The settings that ECS shows only on the service's revision."""
        if not (arn := service.revision):
            return {}
        with plain_errors():
            described = self._aws.client("ecs", service.id.region).describe_service_revisions(serviceRevisionArns=[arn])
        if not described.get("serviceRevisions"):
            raise BlockedError(f"ECS does not describe {arn}, which {service.id} runs", "Run the same command again.")
        revision = described["serviceRevisions"][0]
        return {name: revision[name] for name in _SETTINGS_OF_THE_REVISION if revision.get(name)}

    def task_definition(self, service: Service) -> dict[str, Any]:
        """The definition that the service runs, with its tags."""
        described = self._describe_definition(service, service.task_definition, include=["TAGS"])
        return {**described["taskDefinition"], "tags": _by_key(described.get("tags", []))}

    def latest_revision(self, service: Service, family: str) -> str:
        return str(self._describe_definition(service, family)["taskDefinition"]["taskDefinitionArn"])

    def _describe_definition(self, service: Service, name: str, **more: list[str]) -> dict[str, Any]:
        with plain_errors():
            return dict(
                self._aws.client("ecs", service.id.region).describe_task_definition(taskDefinition=name, **more)
            )

    def _revision(self, service: Service, number: int) -> dict[str, Any]:
        """One of the service's family. Empty for a deleted one, which can no longer be described."""
        client, name = self._aws.client("ecs", service.id.region), f"{family_of(service.task_definition)}:{number}"
        with plain_errors(), suppress(client.exceptions.ClientException):
            return dict(client.describe_task_definition(taskDefinition=name)["taskDefinition"])
        return {}

    def is_previous_revision_active(self, service: Service) -> bool:
        number = int(revision_name(service.task_definition).partition(":")[2] or 0)
        return number > 1 and self._revision(service, number - 1).get("status") == "ACTIVE"

    def registrable(self, service: Service, definition: dict[str, Any]) -> dict[str, Any]:
        """A described definition without the fields that only ECS sets."""
        model = self._aws.client("ecs", service.id.region).meta.service_model
        accepted = model.operation_model("RegisterTaskDefinition").input_shape.members
        return {name: definition[name] for name in accepted if name in definition}

    def namespace_name(self, service: Service, namespace: str) -> str:
        if not Arn.parse(namespace):
            return namespace
        with plain_errors():
            client = self._aws.client("servicediscovery", service.id.region)
            return str(client.get_namespace(Id=namespace.rpartition("/")[2])["Namespace"]["Name"])

    def may_be_autoscaled(self, service: Service) -> bool:
        client = self._aws.client("application-autoscaling", service.id.region)
        with plain_errors():
            try:
                found = client.describe_scalable_targets(ServiceNamespace="ecs", ResourceIds=[f"service/{service.id}"])
            except client.exceptions.ClientError as error:
                if error_code(error).startswith("AccessDenied"):
                    return True
                raise
        return bool(found["ScalableTargets"])

    def autoscaled(self, region: str | None) -> set[str]:
        """Each as `cluster/service`."""
        paginator = self._aws.client("application-autoscaling", region).get_paginator("describe_scalable_targets")
        with plain_errors():
            pages = list(paginator.paginate(ServiceNamespace="ecs"))
        return {each["ResourceId"].removeprefix("service/") for page in pages for each in page["ScalableTargets"]}

    def revisions_since(self, service: Service, moment: datetime, most: int) -> int:
        """How many revisions of its family, up to the one that it runs, were registered since then."""
        last, found = int(revision_name(service.task_definition).partition(":")[2]), 0
        for number in range(last, max(0, last - most), -1):
            if described := self._revision(service, number):
                if described.get("registeredAt", moment) <= moment:
                    break
                found += 1
        return found

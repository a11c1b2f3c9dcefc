"""Canaries. As with the real provider, an update that AWS rolls back passes for a success."""

from migrator._system.polling import poll
from migrator.sandbox._provider.resource import HalfMade, Properties, Resource, client, unless_gone


class Canary(Resource):
    token = "aws:synthetics/canary:Canary"
    is_named = True
    updatable = (
        "executionRoleArn",
        "handler",
        "runtimeVersion",
        "s3Bucket",
        "s3Key",
        "schedule",
        "startCanary",
        "vpcConfig",
    )

    def create(self, inputs: Properties) -> Properties:
        name = inputs["name"]
        client("synthetics").create_canary(ArtifactS3Location=inputs["artifactS3Location"], **_settings(inputs))
        status = _settled(name)["Status"]
        if status["State"] == "ERROR":
            reason = f"{status['StateReasonCode']}: {status['StateReason']}"
            raise HalfMade(name, f"creating Synthetics Canary ({name}): waiting for completion: {reason}")
        _start_if_wanted(inputs)
        account, region = client("sts").get_caller_identity()["Account"], client("synthetics").meta.region_name
        return {"id": name, "arn": f"arn:aws:synthetics:{region}:{account}:canary:{name}"}

    def read(self, known: Properties) -> Properties | None:
        if not (canary := _settled(known["id"])):
            return None
        live = {"executionRoleArn": canary["ExecutionRoleArn"], "status": canary["Status"]["State"]}
        if network := canary.get("VpcConfig"):
            live["vpcConfig"] = {"subnetIds": network["SubnetIds"], "securityGroupIds": network["SecurityGroupIds"]}
        return live

    def update(self, old: Properties, new: Properties) -> None:
        """As the real provider: it stops the canary first, and starts it again only for `startCanary`."""
        name = new["name"]
        _stop_if_running(name)
        client("synthetics").update_canary(**_settings(new))
        _settled(name)
        _start_if_wanted(new)

    def delete(self, known: Properties) -> None:
        name = known["name"]
        _stop_if_running(name)
        client("synthetics").delete_canary(Name=name)
        _settled(name)


def _start_if_wanted(inputs: Properties) -> None:
    if inputs.get("startCanary"):
        client("synthetics").start_canary(Name=inputs["name"])
        _settled(inputs["name"])


def _stop_if_running(name: str) -> None:
    if _settled(name).get("Status", {}).get("State") == "RUNNING":
        client("synthetics").stop_canary(Name=name)
        _settled(name)


def _settings(inputs: Properties) -> Properties:
    settings = {
        "Name": inputs["name"],
        "Code": {"Handler": inputs["handler"], "S3Bucket": inputs["s3Bucket"], "S3Key": inputs["s3Key"]},
        "ExecutionRoleArn": inputs["executionRoleArn"],
        "RuntimeVersion": inputs["runtimeVersion"],
        "Schedule": {"Expression": inputs["schedule"]["expression"]},
    }
    if network := inputs.get("vpcConfig"):
        settings["VpcConfig"] = {"SubnetIds": network["subnetIds"], "SecurityGroupIds": network["securityGroupIds"]}
    return settings


def _settled(name: str) -> Properties:
    """The canary once nothing is under way; empty when it is gone."""
    with unless_gone():
        return poll(
            lambda: dict(client("synthetics").get_canary(Name=name)["Canary"]),
            lambda canary: canary["Status"]["State"] in ("READY", "RUNNING", "STOPPED", "ERROR"),
            interval=0.2,
        )
    return {}


KINDS = [Canary()]

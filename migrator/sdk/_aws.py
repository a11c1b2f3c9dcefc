"""The base of steps that call AWS."""

from contextlib import AbstractContextManager
from typing import Any

from pydantic import Field

from migrator._engine.inputs import Model, Text
from migrator._engine.run import Run
from migrator._engine.step import Step
from migrator._errors import BlockedError
from migrator._system.aws import Aws, plain_errors


class AwsSettings(Model):
    region: Text | None = None
    profile: Text | None = Field(default=None, exclude=True)
    role_arn: Text | None = Field(default=None, exclude=True)
    account: Text | None = Field(default=None, pattern=r"^\d{12}$")


class AwsStep(Step):
    """A step with an `aws` input, and boto3 clients that refuse to write outside a real run."""

    aws: AwsSettings = Field(default_factory=AwsSettings, description="Overrides for our own calls to AWS.")

    def client(self, run: Run, service: str) -> Any:
        return self._connect(run).client(service, self.aws.region)

    def translate_errors(self) -> AbstractContextManager[None]:
        return plain_errors()

    def _connect(self, run: Run, region: str | None = None, account: str | None = None) -> Aws:
        """A connection that is checked against the region and account in which a resource is known to be."""
        aws = self._unchecked(run)
        if region and self.aws.region not in (None, region):
            raise BlockedError(
                f"the resource is in {region}, but the `aws` input says {self.aws.region}",
                "Correct the input, or drop it: the region is taken from the resource.",
            )
        actual = aws.account(region or self.aws.region)
        for wanted, source in ((self.aws.account, "the `aws` input says"), (account, "the resource is in")):
            if wanted and wanted != actual:
                raise BlockedError(
                    f"the credentials are for account {actual}, but {source} {wanted}",
                    "Switch credentials, or give the `aws` input a `profile` or `role_arn` for that account.",
                )
        return aws

    def _unchecked(self, run: Run) -> Aws:
        key = (self.aws.profile, self.aws.role_arn, run.mode != "run")
        return run.shared((Aws, key), lambda: Aws(*key))

    def _known_region(self, run: Run) -> str | None:
        """The region, where the step's resources name it and so the environment's does not matter."""
        return None

    def target_identity(self, run: Run) -> dict[str, str]:
        aws = self._unchecked(run)
        region = self._known_region(run) or self.aws.region or aws.default_region
        return {"AWS account": aws.account(region), "AWS region": region or ""}

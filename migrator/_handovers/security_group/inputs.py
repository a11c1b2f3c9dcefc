"""What a person says of a handover."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from migrator._handovers.security_group.handover import Style
from migrator._owners.pulumi.inputs import ExpectedChange, PulumiStack
from migrator.sdk import Model, OneOrMany, Patterns, Text

MissingRules = Literal["block", "restore", "drop"]


def is_group_id(text: str) -> bool:
    return bool(re.fullmatch(r"sg-[0-9a-f]{8,}", text))


def _checked_address(text: str) -> str:
    if not re.fullmatch(r"aws_security_group\.[^\W\d][\w-]*", text):
        raise ValueError(f"{text} is not an address in the root module, such as aws_security_group.canaries")
    return text


class Request(Model):
    group: OneOrMany[Text] = Field(min_length=1, description="Pulumi's name or URN for each group, or its id.")
    address: OneOrMany[Annotated[str, AfterValidator(_checked_address)]] = Field(description="The address for each.")
    pulumi: PulumiStack | None = Field(default=None, description="The stack. A group given by its id needs none.")
    strategy: Literal["adopt", "replace"] = Field(default="adopt", description="Import the group, or make a new one.")
    rules: Style | None = Field(
        default=None, description="The style of a group's own rules. By default, the root's habit."
    )
    config_key: OneOrMany[Text] = Field(
        default=[], description="For each group, the key of Pulumi's config for its id."
    )
    missing_rules: MissingRules | None = Field(
        default=None,
        description="For rules that Pulumi holds and AWS lacks. By default `adopt` blocks, `replace` restores.",
    )
    add_default_tags: bool = Field(default=False, description="`adopt` may add the provider's `default_tags`.")
    expect: list[ExpectedChange] = Field(default=[], description="Further changes that the stack's preview may hold.")
    canary_causes: Patterns = Field(default=[], description="As `causes` of `canary.delete_broken`.")

    @model_validator(mode="after")
    def _lists_pair_up(self) -> Self:
        if len(self.address) != len(self.group) or len(self.config_key) not in (0, len(self.group)):
            raise ValueError("each `group` needs one `address`, and one `config_key` if any has")
        if any(len(set(each)) < len(each) for each in (self.group, self.address, self.config_key)):
            raise ValueError("a `group`, `address` or `config_key` is given twice")
        if not self.pulumi and (self.config_key or not all(map(is_group_id, self.group))):
            raise ValueError("without `pulumi`, each `group` must be an id, and there is no `config_key`")
        return self

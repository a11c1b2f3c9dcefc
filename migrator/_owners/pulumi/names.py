"""A stack's name: `stack`, `org/stack` or `org/project/stack`."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class StackName:
    # Empty for the default one.
    organisation: str
    stack: str

    @classmethod
    def parse(cls, text: str) -> "StackName":
        *qualifiers, stack = text.split("/")
        return cls(qualifiers[0] if qualifiers else "", stack)

    def may_be(self, other: "StackName") -> bool:
        organisations = {self.organisation, other.organisation} - {""}
        return self.stack == other.stack and len(organisations) < 2

    def among(self, listed: Sequence[str]) -> list[str]:
        """Its name in `stack ls`, which leaves out the project, and the organisation if that is the default."""
        exact = [each for each in listed if self.parse(each) == self]
        return exact or [each for each in listed if self.may_be(self.parse(each))]

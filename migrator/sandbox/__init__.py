"""A local cloud for the demo and for tests: moto on a loopback port, and the real Terraform and Pulumi."""

from migrator.sandbox._sandbox import Request, Sandbox

__all__ = ["Request", "Sandbox"]

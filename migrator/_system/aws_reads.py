"""Which of AWS's operations only read, and so may be called in a dry run."""

import re
from typing import Any

_READING_VERB = re.compile(
    r"(Admin|Batch|Transact)?(Describe|List|Get|Head|Lookup|Simulate|Search|Filter|Select|Estimate)(?![a-z])"
)
# The models mark a few of these as read-only, or give them pages.
_WRITING_VERB = re.compile(r"(Batch)?(Create|Put|Update|Delete|Start|Stop|Poll)(?![a-z])")

# Reads of which neither the model nor the verb says so.
_READS = {
    "cloudformation": {"ValidateTemplate"},
    "ecr": {"BatchCheckLayerAvailability"},
    "events": {"TestEventPattern"},
    "logs": {"TestMetricFilter"},
    "route53": {"TestDNSAnswer"},
    "servicediscovery": {"DiscoverInstances"},
    "stepfunctions": {"ValidateStateMachineDefinition"},
    "sts": {"DecodeAuthorizationMessage"},
    "wafv2": {"CheckCapacity"},
}
# They pass for reads, but take a task, use a token up, send a code, create something, or run a query that can write.
_WRITES = {
    "auditmanager": {"GetEvidenceFileUploadUrl"},
    "cognito-identity": {"GetCredentialsForIdentity", "GetId", "GetOpenIdToken", "GetOpenIdTokenForDeveloperIdentity"},
    "cognito-idp": {"GetTokensFromRefreshToken", "GetUserAttributeVerificationCode"},
    "connect": {"GetFederationToken"},
    "emr-containers": {"GetManagedEndpointSessionCredentials"},
    "lightsail": {"GetInstanceAccessDetails"},
    "neptunedata": {"ExecuteOpenCypherExplainQuery"},
    "redshift": {"GetClusterCredentials", "GetClusterCredentialsWithIAM"},
    "redshift-serverless": {"GetCredentials"},
    "sagemaker": {"GetScalingConfigurationRecommendation"},
    "security-ir": {"GetCaseAttachmentUploadUrl"},
    "stepfunctions": {"GetActivityTask"},
    "support": {"GetAttachmentUploadLinks"},
    "timestream-query": {"Query"},
    "waf": {"GetChangeToken"},
    "waf-regional": {"GetChangeToken"},
    "xray": {"GetSamplingTargets"},
}


def only_reads(client: Any, operation: str) -> bool:
    """By the model's `readonly` mark or its paginator. Most models have no marks, so the verb counts too."""
    from botocore import xform_name

    model = client.meta.service_model
    if operation in _WRITES.get(model.service_name, ()) or _WRITING_VERB.match(operation):
        return False
    if operation in _READS.get(model.service_name, ()) or _READING_VERB.match(operation):
        return True
    # botocore has no public way to read the mark.
    is_marked = model.operation_model(operation)._operation_model.get("readonly")
    return bool(is_marked or client.can_paginate(xform_name(operation)))

"""What is particular to a resource type's import. Most types import by their `id`."""

from migrator._owners.terraform.state import Instance

TASK_DEFINITION = "aws_ecs_task_definition"
# The id of a task definition is its family, which would mean whatever revision is live.
_IMPORTED_BY = {TASK_DEFINITION: "arn", "random_password": "result", "random_bytes": "base64"}
_IMPORT_ID_IS_SECRET = ("random_password", "random_bytes")
# No import, or none by what the state has, or one after which the next apply would upgrade or replace it.
_NOT_IMPORTED_BACK = (
    "aws_acm_certificate_validation",
    "aws_iam_policy_attachment",
    "aws_key_pair",
    "aws_security_group_rule",
    "helm_release",
    "local_",
    "null_resource",
    "random_bytes",
    "random_password",
    "random_pet",
    "random_shuffle",
    "tls_",
)


def has_secret_import_id(kind: str) -> bool:
    return kind in _IMPORT_ID_IS_SECRET


def can_be_imported_back(kind: str) -> bool:
    return kind not in _NOT_IMPORTED_BACK and f"{kind.partition('_')[0]}_" not in _NOT_IMPORTED_BACK


def is_imported_by_its_id(kind: str) -> bool:
    return kind not in _IMPORTED_BY


def import_id(instance: Instance) -> str:
    held = instance.attributes
    if instance.type == "aws_ecs_service":
        return f"{(held.get('cluster') or 'default').rpartition('/')[2]}/{held['name']}"
    return str(held.get(_IMPORTED_BY.get(instance.type, "id")) or "")

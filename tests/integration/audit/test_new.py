"""A request that `migrate new` refuses writes nothing."""

from pathlib import Path

import pytest
from support import migrate


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ([], 2, "there is more than one thing"),
        (["ecs-to-ecspreso"], 2, "Did you mean ecs-to-ecspresso?"),
        (["ecs-to-ecspresso"], 2, "there is nothing for ecs-to-ecspresso here"),
        (["--resource", "aws_sns_topic.on"], 2, "Did you mean aws_sns_topic.one?"),
        (["--resource", "aws_sns_topic.one", "-o", "a.txt"], 2, "End it in .yaml"),
    ],
)
def test_bad_request_writes_nothing(root, arguments, code, cause):
    topics = {f"aws_sns_topic.{name}": {"id": f"arn:aws:sns:us-east-1:123456789012:{name}"} for name in ("one", "two")}
    root("a", topics)
    root("b", topics)
    result = migrate("new", *arguments)
    assert (result.returncode, cause in result.stderr, sorted(map(str, Path().iterdir()))) == (code, True, ["a", "b"])

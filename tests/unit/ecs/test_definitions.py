"""ecspresso's JSON, from plain data."""

import random

import pytest
from ecs_definitions_data import container

from migrator._owners.ecspresso.definitions import Renderer
from migrator._owners.ecspresso.templates import Template
from migrator._secrets import looks_secret


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("DB_PASSWORD", "x", True),
        ("apiKey", "x", True),
        ("PGPASS", "x", True),
        ("--requirepass", "x", True),
        ("--key", "x", True),
        ("CACHE_BYPASS", "x", False),
        ("STRIPE_KEY", "x", True),
        ("DATABASE_URL", "postgres://app:pw@db/app", True),
        ("JDBC", "jdbc:mysql://db/app?user=a&password=b", True),
        ("CONFIG", '{"token": "abc"}', True),
        ("X", "q8Zr3Lm9Xw2Kp7Vb4Nc6Td1Y", True),
        ("X", "0123456789abcdef0123456789abcdef", True),
        ("DATABASE_URL", "postgres://db.internal:5432/app", False),
        ("SECRET_ARN", "arn:aws:secretsmanager:us-east-1:123456789012:secret:db-AbC123", False),
        ("TOKEN_TTL", "3600", False),
        ("AUTH_REQUIRED", "true", False),
        ("KEYCLOAK_REALM", "shop", False),
        ("MAIN", "com.example.OrderProcessingServiceApplication", False),
        ("QUEUE", "https://sqs.us-east-1.amazonaws.com/123456789012/orders-production", False),
    ],
)
def test_what_looks_like_a_secret(name, value, secret):
    assert looks_secret(value, name) is secret


@pytest.mark.parametrize(
    ("command", "secret"),
    [
        ("curl -u admin:planted localhost", True),
        ("redis-cli -h db -a planted ping", True),
        ("mysql -uroot -pplanted app", True),
        ("serve --db-password planted", True),
        ("curl -H Authorization:planted localhost", True),
        ("chroot --user 1000:1000 /app", False),
        ("redis-cli -p 6379 ping", False),
        ("serve -p 8080 -a 0.0.0.0", False),
    ],
)
def test_password_on_a_command_line_in_either_form(command, secret):
    for arguments in (["sh", "-c", command], command.split()):
        text = Renderer().render({"containerDefinitions": [{"name": "app", "command": arguments}]})
        assert (text.count("must_env"), "planted" in text) == (secret, False)


def test_secrets_are_found_wherever_people_type_them_and_get_distinct_names():
    first = container(PASSWORD="planted-1", AWS_SECRET_ACCESS_KEY="planted-2") | {
        "command": ["serve", "--db-password", "planted-3", "--token=planted-4", "--port", "80"],
        "healthCheck": {"command": ["CMD-SHELL", "curl https://a:planted-5@localhost"]},
        "logConfiguration": {"options": {"apikey": "planted-6", "name": "datadog"}},
        "secrets": [{"name": "API_TOKEN", "valueFrom": "/shop/token"}],
    }
    renderer = Renderer()
    text = renderer.render({"containerDefinitions": [first, container("side-car", PASSWORD="planted-7")]})
    assert "planted" not in text
    assert all(kept in text for kept in ('"--db-password"', '"80"', '"/shop/token"', '"datadog"'))
    assert sorted(renderer.variables) == [
        "APP_AWS_SECRET_ACCESS_KEY",
        "APP_COMMAND_3",
        "APP_COMMAND_4",
        "APP_HEALTHCHECK_COMMAND_2",
        "APP_LOGCONFIGURATION_OPTIONS_APIKEY",
        "PASSWORD",
        "SIDE_CAR_PASSWORD",
    ]


def test_any_value_survives_being_written_and_read_back():
    rng = random.Random(0)
    for _ in range(300):
        plain, secret = ("".join(rng.choices('{}`"\\\n aé', k=rng.randrange(1, 9))) for _ in range(2))
        definition = {"containerDefinitions": [container(PLAIN=plain, TOKEN=secret)]}
        template = Template.read(Renderer().render(definition).encode())
        assert template.as_json()["containerDefinitions"][0]["environment"][0]["value"] == plain
        assert template.variables_matching(definition) == {"TOKEN": secret}

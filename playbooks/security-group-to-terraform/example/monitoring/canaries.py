import json

import pulumi
import pulumi_aws as aws

JOURNEYS = ["browse", "search", "add-to-cart", "check-out", "track-order"]
VPC_ACTIONS = ["ec2:CreateNetworkInterface", "ec2:DescribeNetworkInterfaces", "ec2:DeleteNetworkInterface"]


def policy(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def create_canaries(group_id, actions):
    trust = policy(Action="sts:AssumeRole", Principal={"Service": "lambda.amazonaws.com"})
    role = aws.iam.Role("canary", assume_role_policy=trust)
    permissions = aws.iam.RolePolicy("canary", role=role.name, policy=policy(Action=actions, Resource="*"))
    for journey in JOURNEYS:
        aws.synthetics.Canary(
            journey,
            name=journey,
            runtime_version="syn-nodejs-puppeteer-9.1",
            handler=f"{journey}.handler",
            s3_bucket="shop-canaries",
            s3_key="scripts.zip",
            artifact_s3_location=f"s3://shop-canaries/{journey}",
            execution_role_arn=role.arn,
            schedule={"expression": "rate(5 minutes)"},
            vpc_config={"subnet_ids": [pulumi.Config().require("subnetId")], "security_group_ids": [group_id]},
            start_canary=True,
            opts=pulumi.ResourceOptions(depends_on=[permissions]),
        )

import pulumi
import pulumi_aws as aws
from canaries import VPC_ACTIONS, create_canaries

config = pulumi.Config()
options = pulumi.ResourceOptions()

group = aws.ec2.SecurityGroup(
    "canaries",
    vpc_id=config.require("vpcId"),
    egress=[{"protocol": "tcp", "from_port": 443, "to_port": 9200, "cidr_blocks": ["10.0.0.0/16"]}],
    tags={"Team": "sre"},
    opts=options,
)

for number, (name, service) in enumerate(config.require_object("services").items()):
    rule = {
        "security_group_id": service["group"],
        "description": "Canaries",
        "from_port": service["port"],
        "to_port": service["port"],
        "opts": options,
    }
    # The first services were opened before the newer rule resource existed.
    if number < 3:
        aws.ec2.SecurityGroupRule(name, type="ingress", protocol="tcp", source_security_group_id=group.id, **rule)
    else:
        aws.vpc.SecurityGroupIngressRule(name, ip_protocol="tcp", referenced_security_group_id=group.id, **rule)

create_canaries(group.id, VPC_ACTIONS)

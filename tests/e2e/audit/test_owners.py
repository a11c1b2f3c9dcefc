"""The built-in owners as a plug-in uses them, with the real tools."""

from pathlib import Path

from helm_fixtures import shop
from support import assert_ok, blocker, create_services, needs_ecspresso, write

import migrator
from migrator import sdk
from migrator.sandbox import _examples

__all__ = ["shop"]

PROGRAM = 'import pulumi_aws as aws\naws.ec2.SecurityGroup("web", name="web", description="web", vpc_id="{}")\n'


def asked(question):
    """What a function of the run answers in a dry run."""
    answers = []

    class Ask(sdk.Check):
        def observe(self, run):
            answers.append(question(run))
            return sdk.Done("asked")

    assert_ok(migrator.plan(migrator.Playbook("ask", [Ask()])))
    return answers[-1]


def test_resource_goes_from_pulumi_to_terraform(sandbox):
    app = Path("app").absolute()
    write(app / "Pulumi.yaml", "name: app\nruntime: python\n")
    write(app / "__main__.py", PROGRAM.format(sandbox.client("ec2").describe_vpcs()["Vpcs"][0]["VpcId"]))
    sandbox.pulumi(app, "stack", "init", "dev")
    pulumi = sdk.load_owner("pulumi", pulumi={"dir": app, "stack": "dev"})
    assert [each.action for each in asked(pulumi.pending)] == ["create"]
    sandbox.pulumi(app, "up", "--yes", "--skip-preview")
    write("infra/main.tf", 'resource "aws_security_group" "web" {\n  name = "web"\n  description = "web"\n}\n')
    sandbox.terraform(Path("infra"), "init")

    terraform = sdk.load_owner("terraform", terraform=Path("infra").absolute())
    (group,) = asked(pulumi.claims)
    steps = sdk.handover(pulumi, terraform, [group], {group.address: "aws_security_group.web"})
    playbook = migrator.Playbook("web", steps, edits="local")
    assert "still declares" in blocker(migrator.run(playbook))
    write(app / "__main__.py", "")
    assert_ok(migrator.run(playbook))

    assert (asked(pulumi.claims), [each.id for each in asked(terraform.claims)]) == ([], [group.id])
    assert sandbox.client("ec2").describe_security_groups(GroupIds=[group.id])["SecurityGroups"]


@needs_ecspresso
def test_ecspresso_claims_its_service_and_has_a_deploy_pending_after_another(sandbox):
    (name,) = create_services(sandbox, 1)
    init = migrator.EcspressoInit(services=[{"service": f"shop/{name}", "dir": "deploy"}])
    assert_ok(migrator.run(migrator.Playbook("init", [init])))
    ecspresso = sdk.load_owner("ecspresso", ecspresso=Path("deploy").absolute())
    assert ([each.id for each in asked(ecspresso.claims)], asked(ecspresso.pending)) == ([f"shop/{name}"], [])
    _examples.deploy(sandbox, "shop/new:2", name)
    assert [each.action for each in asked(ecspresso.pending)] == ["deploy"]


def test_objects_of_a_release_go_from_helms_claims_to_argocds(shop):
    shop.install()
    cluster = {"config_path": "kubeconfig"}
    helm = sdk.load_owner("helm", kubernetes=cluster, namespace=shop.namespace, name="storefront")
    argocd = sdk.load_owner("argocd", kubernetes=cluster)
    installed = asked(helm.claims)
    assert "Deployment" in {each.type for each in installed} and not asked(argocd.claims)
    assert_ok(migrator.run("playbook.yaml"))
    # Argo CD also has the chart's CRDs, which Helm does not record.
    assert not asked(helm.claims) and set(asked(argocd.claims)) >= set(installed)

"""Reads every source's claims. One that cannot be read is noted, and the others go on."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from migrator._audit.claims import ECSPRESSO, PULUMI, TERRAFORM, Claims, Holder
from migrator._errors import MigratorError
from migrator._files import relative
from migrator._owners.ecspresso.claims import DeployLine, ecspresso_claims
from migrator._owners.pulumi.claims import pulumi_claims
from migrator._owners.pulumi.inputs import PulumiStack
from migrator._owners.pulumi.stack import Stack
from migrator._owners.terraform.claims import terraform_claims
from migrator._owners.terraform.inputs import TerraformRoot
from migrator._owners.terraform.root import Root
from migrator._owners.terraform.state import State
from migrator._report.audit import AuditedSource
from migrator.sdk import Run

# Each mostly waits for a program, which waits for a backend.
_READERS = 4
# What code or a state in a form that we do not expect ends in.
_UNREADABLE = (OSError, LookupError, TypeError, ValueError, AttributeError)


@dataclass
class Reading:
    source: AuditedSource
    claims: Claims = field(default_factory=Claims)
    # Equal for two sources exactly when they are the same state.
    place: str = ""
    secrets: list[object] = field(default_factory=list)
    warning: str = ""
    holder: Holder | None = None


def read_all(
    run: Run,
    roots: Sequence[Path],
    stacks: Sequence[tuple[Path, str]],
    configs: Sequence[Path],
    lines: Sequence[DeployLine],
    is_only_config: bool,
) -> list[Reading]:
    # Made before the threads share it.
    _ = run.processes
    jobs = [
        *((TERRAFORM, path, partial(_of_root, run, path)) for path in roots),
        *((PULUMI, path, partial(_of_project, run, path, stack)) for path, stack in stacks),
        *((ECSPRESSO, path, partial(_of_config, run, path, lines, is_only_config)) for path in configs),
    ]

    def read(job: tuple[str, Path, Callable[[], Iterator[Reading]]]) -> list[Reading]:
        tool, path, readings = job
        run.progress(f"reading {tool} {relative(path, run.folder)}")
        return _guarded(tool, relative(path, run.folder), lambda: list(readings()))

    pool = ThreadPoolExecutor(_READERS)
    try:
        found = [each for some in pool.map(read, jobs) for each in some]
    finally:
        pool.shutdown(cancel_futures=True)
    run.secrets.suspect([each.secrets for each in found])
    first = {each.place: each for each in reversed(found)}
    return [each for each in found if not each.place or first[each.place] is each]


def _guarded(tool: str, name: str, read: Callable[[], list[Reading]]) -> list[Reading]:
    try:
        return read()
    except MigratorError as error:
        problem, remedy = "\n".join([error.message, *error.details]), error.remedy
    except _UNREADABLE as error:
        problem = (
            str(error) if isinstance(error, OSError) else f"it is not in the form expected ({type(error).__name__})"
        )
        remedy = "Check that its own tool can read it."
    return [Reading(AuditedSource(tool, name, problem=problem, remedy=remedy))]


def _of_root(run: Run, path: Path) -> Iterator[Reading]:
    root = Root(run, TerraformRoot(dir=path))
    tree = root.tree()

    def of_workspace(workspace: str, label: str) -> list[Reading]:
        state = State(root.setup.read_state(workspace), label)
        holder = Holder(TERRAFORM, label, path, workspace, state.lineage)
        claims = terraform_claims(holder, tree, state)
        is_missing = not state.content.strip() and len(root.setup.workspaces) == 1
        warning = f"{label} has no state. If it is kept somewhere else, that one was not read." * is_missing
        source = AuditedSource(TERRAFORM, label, len(state.managed()))
        return [
            Reading(
                source,
                claims,
                f"{root.setup.place_of(workspace)} {state.lineage}",
                state.sensitive_values(),
                warning,
                holder,
            )
        ]

    for workspace in root.setup.workspaces:
        label = root.path if workspace == "default" else f"{root.path} (workspace {workspace})"
        yield from _guarded(TERRAFORM, label, partial(of_workspace, workspace, label))


def _of_project(run: Run, path: Path, chosen: str) -> Iterator[Reading]:
    def stack(name: str) -> Stack:
        return Stack(run, PulumiStack(dir=path, stack=name))

    def of_stack(name: str, label: str) -> list[Reading]:
        opened = stack(name)
        claims = pulumi_claims(Holder(PULUMI, label, path, name), opened.state())
        top = opened.state().root
        # One stack has up to three names, and those of two organisations can have the same URNs.
        place = f"{top.urn} {top.entry.get('created') or name}" if top else ""
        return [Reading(AuditedSource(PULUMI, label, len(claims.resources)), claims, place)]

    # A project is asked for its stacks without naming one.
    names = [chosen] if chosen else stack("any").pulumi().stacks()
    if not names:
        source = AuditedSource(PULUMI, relative(path, run.folder))
        yield Reading(source, warning=f"{source.name} has no stack in the backend that Pulumi is signed in to.")
    for name in names:
        label = f"{relative(path, run.folder)}:{name}"
        yield from _guarded(PULUMI, label, partial(of_stack, name, label))


def _of_config(run: Run, path: Path, lines: Sequence[DeployLine], is_only_one: bool) -> Iterator[Reading]:
    claims = ecspresso_claims(run, path, lines, is_only_one)
    place = str(claims.deployed[0].holder.path) if claims.deployed else ""
    yield Reading(AuditedSource(ECSPRESSO, relative(path, run.folder), len(claims.deployed)), claims, place)

"""The report on a terminal or in a CI log."""

import re
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment, Segments

from migrator._report import phrases
from migrator._report.model import ReportData, RunStatus, StepReport
from migrator._words import listing

COLOURS = {
    "done": "green",
    "planned": "cyan",
    "running": "cyan",
    "deferred": "yellow",
    "unchecked": "yellow",
    "paused": "yellow",
    "failed": "red",
    "blocked": "red",
    "skipped": "dim",
    "pending": "dim",
}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def printable(words: str) -> str:
    """Drop control characters, so that a name or a tool's output cannot redraw the screen."""
    return re.sub(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", words)


def say(console: Console, words: str = "", style: str = "", indent: int = 0) -> None:
    look, lines = console.get_style(style or "none"), printable(words).expandtabs().split("\n")
    pieces = [piece for line in lines for piece in (Segment(" " * indent + line, look), Segment.line())]
    # The terminal wraps, not we: commands stay whole for copying, and log lines for searching.
    console.print(Segments(pieces), soft_wrap=True)


def print_report(console: Console, report: ReportData, diffs: bool = False) -> None:
    colour = COLOURS["unchecked" if report.ok and report.unchecked else report.status]
    say(console, f"{phrases.title(report)}: {phrases.verdict(report)}", f"bold {colour}")
    if no_return := phrases.no_return(report):
        say(console, no_return, "bold yellow")
    for blocker in report.blockers:
        say(console)
        say(console, f"{phrases.stopped_at(report, blocker)}: {phrases.cause(blocker)}", COLOURS[report.status])
        for line in blocker.details:
            say(console, line, indent=2)
        for line in filter(None, [blocker.remedy, blocker.note]):
            say(console, line)
    if report.patch:
        say(console, f"\n{phrases.patch_advice(report)}", "bold")
    if report.owners:
        say(console)
        say(console, "Owners, before and after", "bold")
    for owner in report.owners:
        say(console, f"{owner.subject}: {owner.before} → {owner.after}", indent=2)
    if report.warnings:
        say(console, "\nWarnings", "bold")
    for warning in report.warnings:
        say(console, f"! {warning}", "yellow", indent=2)
    _print_steps(console, report.steps)
    if report.runbook:
        say(console, f"\n{phrases.RUNBOOK}", "bold")
    for entry in report.runbook:
        say(console, f"{entry.step}: {entry.note}", "dim", indent=2)
    if report.files:
        folded = "" if diffs else " (--diff shows the edits)"
        say(console, f"\n{phrases.files_heading(report)}{folded}", "bold")
    for file in report.files:
        say(console, f"{file.action:<7}{file.path}", indent=2)
        for line in file.diff.splitlines() if diffs else []:
            say(console, line, _DIFF_COLOURS.get(line[:1], ""), indent=4)
    if report.next_command:
        say(console, f"\nNext: {report.next_command}", "bold")


def print_status(console: Console, status: RunStatus) -> None:
    since = f", as of {status.updated_at}" if status.updated_at else ""
    since = phrases.not_checked(sum(step.status == "unchecked" for step in status.steps), ", but") + since
    say(console, f"{phrases.title(status)}: {_status(status)}{since}", f"bold {COLOURS.get(status.status, '')}")
    if status.holder:
        say(console, f"The lock is held by {status.holder}.")
    if status.waiting_for:
        say(console, f"It waits for {listing(status.waiting_for)} to finish.")
    _print_steps(console, status.steps)
    if status.history:
        say(console, "\nHistory", "bold")
    for entry in status.history:
        what = (" at " if entry.action == "ended" else " ").join(filter(None, [entry.action, entry.step]))
        say(console, f"{entry.at}  {entry.who}  {what}" + (f": {entry.detail}" if entry.detail else ""), indent=2)


def print_statuses(console: Console, runs: Sequence[RunStatus]) -> None:
    rows = [("PLAYBOOK", "ENVIRONMENT", "STATUS", "AS OF", "NOTE")]
    for run in runs:
        notes = ["ready" if run.ready else "", run.stopped_at and f"at {run.stopped_at}", run.holder]
        notes.append(f"waits for {listing(run.waiting_for)}" if run.waiting_for else "")
        if unchecked := [step.id for step in run.steps if step.status == "unchecked"]:
            notes.append(f"not checked: {listing(unchecked, most=3)}")
        rows.append((run.playbook, run.environment or "", _status(run), run.updated_at, "; ".join(filter(None, notes))))
    cells = [[" ".join(printable(cell).split()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row, style in zip(cells, ["bold", *(COLOURS.get(run.status, "") for run in runs)], strict=True):
        say(console, "  ".join(map(set_cell_size, row, widths)).rstrip(), style)


def _status(run: RunStatus) -> str:
    return f"rollback {run.status}" if run.rollback and run.status != "rolled back" else run.status


def _print_steps(console: Console, steps: Sequence[StepReport]) -> None:
    if steps:
        say(console, "\nSteps", "bold")
    for step in steps:
        name = "" if step.name == step.id else f": {step.name}"
        say(console, f"{phrases.SYMBOLS[step.status]} {step.status:<8} {step.id}{name}", COLOURS[step.status], 2)
        changes = [phrases.change_line(change, step.status == "deferred") for change in step.changes]
        if lines := "\n".join(filter(None, [step.summary, *step.notes, *changes])):
            say(console, lines, indent=13)

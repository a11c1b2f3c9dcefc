import io

from rich.console import Console
from support import wait_until

from migrator import Event
from migrator._cli import progress


def test_log_gets_news_once_and_a_line_when_it_has_been_silent(monkeypatch):
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 0.2)
    output = io.StringIO()
    shown = progress.Progress(Console(file=output), verbose=False)
    for message in ("", "waiting for the sync", "waiting for the sync"):
        shown.event(Event("run", "adopt", "Adopt", "running", message))
    wait_until(lambda: "  adopt: waiting for the sync (" in output.getvalue())
    shown.event(Event("run", "adopt", "Adopt", "done"))
    shown.stop()
    lines = output.getvalue().splitlines()
    assert (lines[0], lines.count(lines[0])) == ("  adopt: waiting for the sync", 1)
    assert any(line.startswith("✓ adopt: done (") for line in lines)

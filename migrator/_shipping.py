"""Where the shipped playbooks and their examples are."""

from pathlib import Path


def shipped_playbooks() -> dict[str, Path]:
    """The folder of each shipped playbook, by name."""
    package = Path(__file__).parent
    in_wheel = package / "_shipped"
    folder = in_wheel if in_wheel.is_dir() else package.parent / "playbooks"
    return {file.parent.name: file.parent for file in sorted(folder.glob("*/playbook.yaml"))}

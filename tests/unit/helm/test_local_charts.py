"""Charts that Terraform installs from a folder become Git sources."""

from pathlib import Path

import pytest
from support import write

from migrator._handovers.helm.local_charts import unlike_installed
from migrator._owners.helm.records import Record
from migrator._system.git_remote import is_ssh, spellings, without_credentials


@pytest.mark.parametrize(
    ("remote", "url", "over_ssh"),
    [
        ("https://ci:made@up@example.com/a/b.git?token=x", "https://example.com/a/b.git", False),
        ("https://made-up-token@example.com/a/b", "https://example.com/a/b", False),
        ("ssh://git:made-up@example.com:2222/a/b.git", "ssh://git@example.com:2222/a/b.git", True),
        ("git@example.com:a/b.git", "git@example.com:a/b.git", True),
        ("file:///srv/a@b", "file:///srv/a@b", False),
    ],
)
def test_remote_loses_its_credentials_and_keeps_its_ssh_user(remote, url, over_ssh):
    assert (without_credentials(remote), is_ssh(remote)) == (url, over_ssh)


def test_repository_is_recognised_over_https_and_ssh():
    assert "https://example.com/a/b.git" in spellings("git@example.com:a/b.git")
    assert "git@example.com:a/b.git" in spellings("https://example.com/a/b.git")


def test_only_files_that_shape_objects_must_be_as_installed():
    files = {"templates/a.yaml": b"a\n", "templates/NOTES.txt": b"a", "README.md": b"a", "files/a.ini": b"a"}
    write("Chart.yaml", "{name: web, version: 1.0.0}")
    write("values.yaml", "a: 1 # reworded")
    write("templates/a.yaml", "").write_bytes(b"a\r\n")

    def unlike(version="1.0.0", defaults=None, **more):
        chart = (files | {f"templates/{name}": text for name, text in more.items()}, defaults or {"a": 1, "sub": 2})
        return list(unlike_installed(Record("web", "shop", 1, "deployed", "web", version, 0, {}, "", *chart), Path()))

    assert unlike() == []
    assert unlike(b=b"{{ .Files.Get 1 }}") == ["files/a.ini", "templates/b"]
    assert unlike("2.0.0", {"a": 2}) == ["Chart.yaml: web 1.0.0, not web 2.0.0", "values.yaml"]

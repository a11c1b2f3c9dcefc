"""Recognising secrets, and keeping the known ones out of text."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

MASK = "(secret)"

_SECRET_WORDS = re.compile(
    r"passw|passphrase|secret|token|credential|apikey|privatekey|accesskey|authorization|webhook"
    r"|(?:(?<!by)pass|pwd|(?:^|_)(?:pw|auth|dsn|salt|pepper|pat|pin|cookie|signature))(?:_|$)|_keys?(?:_|$)|^keys?_"
)
# Such a name says where a secret is or how it behaves, and does not hold it.
_POINTER_WORDS = re.compile(
    r"_(?:arn|name|path|file|dir|ttl|enabled|timeout|region|length|type|prefix|sock)$|^(?:old)?pwd$"
)
# Unlike `_key_`, these leave little doubt.
_SURE_WORDS = re.compile(r"(?i)(?!.*_id$).*(?:passw|passphrase|secret|token|api_?key|private_?key)")
_SECRET_SHAPES = re.compile(
    r"[a-z][a-z0-9+.-]{0,30}://[^/\s:@]*:[^/\s]+@"
    r"|[^/\s:@]{1,64}:[^/\s:@]{1,200}@(?:tcp|unix)\("
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_(?:live|test)_|sk-|AIza)[\w-]{8,}"
    r"|hooks\.slack\.com/services/\S+"
    r"|\b(?:Bearer|Basic) [\w.+/=-]{12,}"
)
_ASSIGNMENT = re.compile(r"""([\w.-]{1,80})["']?\s*(?:=|(?<=["']):)\s*["']?[^\s"']""")
_PASSWORD_ARGUMENTS = re.compile(
    r"""(?:(?:^|\s)(?:-u|--user|--proxy-user)[\s=]*["']?[^\s:]+:(?!\d+(?:\s|$))
        | \b(?:mysql\w*|mariadb[\w-]*|mongo\w*|sshpass)\b[^|;&]{0,300}?\s-p\s?
        | \b(?:redis|valkey)-cli\b[^|;&]{0,300}?\s-a\s+
        | (?:^|\s)--?[\w-]*(?:pass|password|passwd|secret|token|api-?key)\s+
        | (?i:authorization|[\w-]*(?:token|api-key)):\s*
    )(?!["']?[$-])(\S+)""",
    re.VERBOSE,
)
_LONG_WORD = re.compile(r"[A-Za-z0-9+/_=-]{20,}")
_SHORTEST_DECLARED = 3
_SHORTEST_GUESSED = 8


def secret_name(name: str) -> bool:
    words = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).strip("_")
    return bool(_SECRET_WORDS.search(words)) and not _POINTER_WORDS.search(words)


def looks_secret(value: str, name: str = "", earlier_arguments: Sequence[str] = ()) -> bool:
    """Whether a value should be withheld, judged by its name and its shape. It errs towards yes."""
    if not value or value.lower() in ("true", "false") or re.fullmatch(r"arn:aws[\w-]*:\S+", value):
        return False
    return (
        secret_name(name)
        or name.lower().lstrip("-") == "key"
        or bool(_SECRET_SHAPES.search(value))
        or _ends_in_password(earlier_arguments, value)
        or any(secret_name(key) for key in _ASSIGNMENT.findall(value))
        or any(_looks_random(word) for word in _LONG_WORD.findall(value))
    )


def _ends_in_password(earlier_arguments: Sequence[str], value: str) -> bool:
    line = " ".join([*earlier_arguments, value])
    return any(match.start(1) >= len(line) - len(value) for match in _PASSWORD_ARGUMENTS.finditer(line))


def _looks_random(word: str) -> bool:
    if re.fullmatch(r"[0-9a-fA-F]{32,}", word):
        return True
    # Words and paths switch between lower case, upper case and digits now and then; keys do so all the time.
    runs = re.findall(r"[A-Z][a-z]{2,}|[a-z]+|[A-Z]+|[0-9]+", word)
    return word != word.lower() and len(runs) > len(word) / 3


def strings_in(value: Any) -> Iterator[str]:
    """Every string and number in nested plain data, as text."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from strings_in(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)


class Secrets:
    """The secret values that a run has met."""

    def __init__(self) -> None:
        self._all: set[str] = set()
        self._declared: set[str] = set()
        self._harmless: set[str] = set()
        self._sure: set[str] = set()

    def declare(self, value: Any) -> None:
        """Note a value that the playbook marks secret."""
        for text in strings_in(value):
            if len(text) >= _SHORTEST_DECLARED:
                self._declared |= _spellings(text)
        self._all |= self._declared

    def suspect(self, value: Any) -> None:
        """Note a value that a tool or a guess marks secret. Short ones would mask ordinary words."""
        for text in strings_in(value):
            if len(text) >= _SHORTEST_GUESSED:
                self._all |= _spellings(text)

    def hide(self, text: str) -> None:
        """Note a value that is a secret for sure. Unlike a declared one, it may be met after inputs were hashed."""
        if len(text) >= _SHORTEST_DECLARED:
            self._sure.add(text)
            self._all |= _spellings(text)

    def is_held_by(self, value: Any) -> bool:
        """Whether plain data has a secret in it, beyond a guess."""
        known = self._declared | self._sure
        return any(_SECRET_SHAPES.search(text) or any(each in text for each in known) for text in strings_in(value))

    def found_in(self, content: bytes) -> set[str]:
        """Those beyond a guess. A short one may be there by chance."""
        known = (each for each in self._declared | self._sure if len(each) >= _SHORTEST_GUESSED)
        return {each for each in known if each.encode(errors="surrogateescape") in content}

    def exempt_lines(self, document: str, harmless: str) -> None:
        """A tool marks a whole document for one secret in it. Its lines that are in `harmless` may be shown."""
        lines = {line.strip() for line in harmless.splitlines()}
        self._harmless |= {
            each for each in map(str.strip, document.splitlines()) if any(each in line for line in lines)
        } - {document}

    def suspect_environment(self, environment: Mapping[str, str]) -> None:
        self.suspect([text for name, text in environment.items() if secret_name(name) or _SECRET_SHAPES.search(text)])
        self._sure |= {
            text
            for name, text in environment.items()
            if _SURE_WORDS.match(name) and len(text) >= _SHORTEST_GUESSED and looks_secret(text, name)
        }

    def mask(self, text: str) -> str:
        """Only the values that the run has met."""
        return _mask(text, self._all - (self._harmless - self._declared))

    def redact(self, text: str) -> str:
        return _SECRET_SHAPES.sub(MASK, self.mask(text))

    def redact_declared(self, value: Any) -> Any:
        """Mask declared secrets in plain data. Guesses are left, since a wrong one would corrupt an id."""
        if isinstance(value, Mapping):
            return {_mask(key, self._declared): self.redact_declared(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.redact_declared(item) for item in value]
        if isinstance(value, str):
            return _mask(value, self._declared)
        return MASK if str(value) in self._declared else value


def _spellings(text: str) -> set[str]:
    """A value as it is, as JSON and a shell would quote it, and line by line."""
    lines = [line.strip() for line in text.splitlines() if len(line.strip()) >= _SHORTEST_GUESSED]
    # Go, and so Terraform, Pulumi and Helm, escapes what would mean something in HTML.
    in_go = re.sub("[<>&]", lambda char: f"\\u{ord(char[0]):04x}", json.dumps(text, ensure_ascii=False)[1:-1])
    return {text, json.dumps(text)[1:-1], in_go, text.replace("'", "'\"'\"'"), *lines}


def _mask(text: str, secrets: set[str]) -> str:
    for secret in sorted((secret for secret in secrets if secret in text), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text

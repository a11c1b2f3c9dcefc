"""Address patterns. Outside a quoted key `*` and `?` are wild; inside one, only after `~`."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from migrator._hcl.values import quoted_key, unescaped
from migrator._owners.terraform.address import contains

_KEY = re.compile(r'\[(~?)"((?:[^"\\]|\\.)*)"\]', re.DOTALL)
_WITHIN_A_KEY = {"*": r'(?:[^"\\]|\\.)*', "?": r'(?:[^"\\]|\\u.{4}|\\U.{8}|\\[^uU])'}


def is_wild(pattern: str) -> bool:
    return bool(re.search(r"[*?~]", _KEY.sub(r"\1", pattern)))


def names(pattern: str, address: str) -> bool:
    """Whether a pattern takes in an address. A resource takes in its instances, and a module its contents."""
    return bool(_compiled(pattern).fullmatch(address)) if is_wild(pattern) else contains(plain(pattern), address)


def plain(pattern: str) -> str:
    """With its keys as an address has them."""
    return _KEY.sub(lambda key: f"[{quoted_key(''.join(text for text, _ in _pieces(key[2])))}]", pattern)


def as_written_by_a_person(pattern: str, known: Collection[str]) -> str:
    """Marks each key with a wildcard in it as wild, unless an instance has exactly that key."""
    keys = [each for each in _KEY.finditer(pattern) if not each[1] and any(wild for _, wild in _pieces(each[2]))]

    def marked(some: list[re.Match[str]]) -> str:
        starts = {each.start() for each in some}
        return _KEY.sub(lambda key: f'[~"{key[2]}"]' if key.start() in starts else key[0], pattern)

    def exists(key: re.Match[str]) -> bool:
        candidates = (pattern, marked([each for each in keys if each is not key]))
        return any(_compiled(each, with_contents=True).fullmatch(one) for each in candidates for one in known)

    return marked([each for each in keys if not exists(each)])


def _pieces(key: str) -> Iterator[tuple[str, bool]]:
    """A key's text, with each `*` and `?` apart, and whether that could be wild: not after a backslash."""
    for piece in re.findall(r"\\?[*?]|(?:\\[^*?]|[^\\*?])+", key, re.DOTALL):
        yield (piece[-1], len(piece) == 1) if piece in ("*", "?", r"\*", r"\?") else (unescaped(piece), False)


@lru_cache(maxsize=4096)
def _compiled(pattern: str, with_contents: bool = False) -> re.Pattern[str]:
    expression, position = "", 0
    for key in [*_KEY.finditer(pattern), None]:
        outside = pattern[position : key.start() if key else None]
        expression += re.escape(outside).replace(r"\*", ".*").replace(r"\?", ".")
        if key and key[1]:
            inside = (_WITHIN_A_KEY[t] if wild else re.escape(quoted_key(t)[1:-1]) for t, wild in _pieces(key[2]))
            expression += rf'\["{"".join(inside)}"\]'
        elif key:
            expression += re.escape(plain(key[0]))
        position = key.end() if key else position
    return re.compile(
        expression + (r"(?:[.\[].*)?" if with_contents or pattern.endswith('"]') else r"(?:\[.*\])?"), re.DOTALL
    )

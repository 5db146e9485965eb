"""Warns of a task's missing files and blocked hosts, and of code that counts on its result."""

import posixpath
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from urllib.parse import unquote

from proband.core.encodings import decode
from proband.core.errors import SourceLocation, StudyError
from proband.study.hosts import origin_of, secure
from proband.study.loading.plan import Plan
from proband.study.steps.task import Task

_IN_STYLES = re.compile(r"""(?:url\(\s*["']?|@import\s+["'])([^"')\s]+)""")
_IN_SCRIPTS = re.compile(r"""(?<!href=)(?<!href=\\)["'`](https?://(?!www\.w3\.org/)[^"'`\s\\]+)""")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:", re.IGNORECASE)


def find(plan: Plan) -> Iterator[StudyError]:
    """Yield a warning for each missing file, blocked host and unchecked use of a result."""
    for task in (page for page in plan.pages.values() if isinstance(page, Task)):
        if _is_read_unchecked(plan, task.name):
            yield task.error(
                f"The result of {task} is None for someone who could not finish it, but the "
                "study reads from it without checking.\n"
                f'Check first, as in: if player["{task.name}"]: ...'
            )
        for path, address in _addresses(plan, f"static/{task.file}"):
            if origin := origin_of(f"https:{address}" if address.startswith("//") else address):
                if origin not in plan.study.allow:
                    yield task.error(
                        f"{task} uses {origin} in {path}, which the browser will block.\n"
                        "Put a copy of those files into static/, or add "
                        f'allow=["{secure(origin)}"] to the Study.'
                    )
            elif (wanted := _local(path, address)) and wanted not in plan.files:
                yield task.error(
                    f'{task} asks for "{address}" in {path}, but there is no such file.\n'
                    "Put it into static/, and give its path from that file, without a leading /."
                )


def _is_read_unchecked(plan: Plan, name: str) -> bool:
    """Return True if the study reads a part of the result, but never tests the result itself."""
    own = (p for p in plan.files if p.endswith((".py", ".md", ".html")))
    source = "\n".join(_text(plan, p) for p in own if not p.startswith(("static/", "test_")))
    result = rf"""(?:\[["']{name}["']\]|\bplayer\.{name}\b)"""
    checked = rf"""{result}\s*(?:(?:is|or|and|else)\b|:|-?%\}}|[!=]=)|get\(["']{name}["']"""
    return bool(re.search(rf"{result}(?:\[|\.\w)", source)) and not re.search(checked, source)


def _addresses(plan: Plan, entry: str) -> Iterator[tuple[str, str]]:
    """Yield what the HTML file and its stylesheets load, each after the path of the file."""
    finder = _AddressFinder()
    finder.feed(_text(plan, entry))
    finder.close()
    for address in finder.found:
        yield entry, address
        if (path := _local(entry, address)) and path.endswith(".css") and path in plan.files:
            yield from ((path, found) for found in _IN_STYLES.findall(_text(plan, path)))


def _text(plan: Plan, path: str) -> str:
    content = plan.files[path].content
    return decode(content, SourceLocation(str(plan.folder / path))) if content else ""


def _local(path: str, address: str) -> str | None:
    """Return the study's file that an address in the file `path` means, if it means one."""
    file = unquote(re.split(r"[?#]", address)[0])
    if not file or _SCHEME.match(file) or "${" in file:
        return None
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), file))


class _AddressFinder(HTMLParser):
    """Collects the addresses that an HTML file loads. Links that a person clicks do not count."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []
        self._inside = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given, self._inside = dict(attrs), tag
        is_loaded = tag == "link" and (given.get("rel") or "").lower() == "stylesheet"
        if address := given.get("href" if is_loaded else "src"):
            self.found.append(address.strip())

    def handle_endtag(self, tag: str) -> None:
        self._inside = ""

    def handle_data(self, data: str) -> None:
        if pattern := {"style": _IN_STYLES, "script": _IN_SCRIPTS}.get(self._inside):
            self.found += pattern.findall(data)

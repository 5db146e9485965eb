"""Takes the pictures that a researcher uploads, and puts them in place of marks and addresses."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit

from flask import Blueprint, request

from proband.core import limits
from proband.core.errors import ProbandError
from proband.qualtrics.texts.writing import MISSING_PICTURES
from proband.study.built.document import TODO, JsonItem, type_of, walk
from proband.web.admin.auth.routes import accepts_bytes
from proband.web.builder import translations
from proband.web.builder.files import Folder, folder_of, lock_folders, write_atomically

routes = Blueprint("builder_pictures", __name__)

_KINDS = {
    "png": rb"\x89PNG",
    "jpg": rb"\xff\xd8\xff",
    "gif": rb"GIF8",
    "webp": rb"(?s)RIFF....WEBP",
    "svg": rb"(?s)(\xef\xbb\xbf)?\s*(<\?xml.*?>\s*)?(<!.*?>\s*)*<svg\b",
}
"""How a file of each kind starts. Its name's ending may be wrong."""
_MARK = re.compile(r"<mark>Missing picture: ([^<>]*)</mark>")
_OUTSIDE = re.compile(r"""(?:<img\b[^<>]*?\bsrc=["']|!\[[^\[\]]*\]\()(https://[^\s"'<>(){}]+)""")
_FILE = re.compile(r"static/[\w.-]+")


@routes.post("/<name>.picture")
@accepts_bytes(limits.PICTURE_BYTES)
def upload(name: str) -> dict[str, str]:
    """Save a picture in the study's folder static/, and return its path. None is overwritten."""
    folder, sent = folder_of(name), request.files.get("file")
    content = sent.read() if sent else b""
    if len(content) > limits.PICTURE_BYTES:
        most = limits.PICTURE_BYTES // limits.MB
        raise ProbandError(f"This picture has more than {most} MB.\nSave it in a smaller size.")
    ending = next((one for one, start in _KINDS.items() if re.match(start, content[:2000])), None)
    if not (sent and ending):
        raise ProbandError(
            "This file is no picture that browsers can show.\nSave it as PNG, JPEG, GIF or SVG."
        )
    stem = re.sub(r"[^a-z0-9]+", "-", PurePath(sent.filename or "").stem.lower())[:60].strip("-")
    with lock_folders():
        names = (f"static/{stem or 'picture'}{f'-{n}' * (n > 1)}.{ending}" for n in count(1))
        path = next(one for one in names if _is_free_for(folder, one, content))
        write_atomically(folder.path / path, content)
    return {"path": path}


def _is_free_for(folder: Folder, path: str, content: bytes) -> bool:
    file = folder.path / path
    return not file.exists() or (file.is_file() and file.read_bytes() == content)


@dataclass(frozen=True)
class WantedPicture:
    """Describes a picture that participants cannot see yet: a mark, or a blocked address."""

    source: str
    """What the text has in its place."""
    name: str
    host: str = ""


def wanted_in(study: JsonItem, entry: JsonItem) -> list[WantedPicture]:
    """Return the pictures that one item's texts lack."""
    found = []
    for text in _texts(entry):
        found += [WantedPicture(one[0], html.unescape(one[1])) for one in _MARK.finditer(text)]
        for address in _OUTSIDE.findall(text):
            if (host := _host(address)) not in study.get("allow", ()):
                found.append(WantedPicture(address, html.unescape(address), host))
    return list(dict.fromkeys(found))


def _host(address: str) -> str:
    try:
        return f"https://{urlsplit(address).netloc.lower()}"
    except ValueError:
        return ""


def _texts(entry: JsonItem) -> Iterator[str]:
    values = [entry.get(option.name) for option in type_of(entry).options]
    for value in values:  # The list grows with the lines and cells inside.
        values += value if isinstance(value, list) else []
        yield value if isinstance(value, str) else ""


def _wanted(study: JsonItem, entry: JsonItem, number: str) -> WantedPicture:
    wanted = {str(place): one for place, one in enumerate(wanted_in(study, entry))}
    if number not in wanted:
        raise ProbandError("That picture is no longer missing.\nReload the page.")
    return wanted[number]


def allow_host(study: JsonItem, entry: JsonItem, number: str) -> None:
    """Let the study show files from the website of one of an item's blocked pictures."""
    study["allow"] = [*study.get("allow", ()), *filter(None, [_wanted(study, entry, number).host])]


def put_in_place(folder: Folder, study: JsonItem, entry: JsonItem, argument: str) -> None:
    """Replace a wanted picture in all of a study's texts. `argument` is like `0:static/cat.png`."""
    number, _, path = argument.partition(":")
    picture = _wanted(study, entry, number)
    if not (_FILE.fullmatch(path) and (folder.path / path).is_file()):
        raise ProbandError("That picture has not been uploaded.\nUpload it again.")
    description = html.escape(re.sub(r" \([^()]*\)$", "", picture.name)).replace("{", "&#123;")
    new = path if picture.host else f'<img src="{path}" alt="{description}">'
    old = re.compile(re.escape(picture.source) + (r"""(?=[\s"')])""" if picture.host else ""))

    def replaced(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(replaced, value))
        return old.sub(lambda _: new, value) if isinstance(value, str) else value

    for _, one in walk(study):
        one |= {o.name: replaced(one[o.name]) for o in type_of(one).options if o.name in one}
        if MISSING_PICTURES in one.get(TODO, "") and not any(map(_MARK.search, _texts(one))):
            others = [line for line in one.pop(TODO).splitlines() if line != MISSING_PICTURES]
            one |= {TODO: "\n".join(others)} if others else {}
    translations.follow_edit(folder, study, replaced)

"""This module writes a survey's texts for a study, with their piped values and translations."""

import re
from urllib.parse import urlsplit

from proband.core import limits
from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.expressions.piped import pieces_of, piped_value
from proband.qualtrics.state import EMPTY, ImportState
from proband.qualtrics.survey import Wording
from proband.qualtrics.texts.cleaning import (
    PIPED,
    Cleaned,
    as_line,
    as_prose,
    clean,
    picture_name,
    placeholder,
)
from proband.study.text.templates import dedent, visible_text

MISSING_PICTURES = (
    "Its pictures are not in the file. Download them from your Qualtrics library, and upload each "
    "in place of its mark."
)
_SHORT_LABEL_CHARS = 300
_PICTURE = re.compile(r"(?i)https?://\S+(\.(png|jpe?g|gif|webp|svg|mp[34])|Graphic\.php)(\?\S*)?")
_HAS_LAYOUT = re.compile(r"<(table|ul|ol|img|iframe|video|audio|mark|h\d)\b")


def line(state: ImportState, wording: Wording, prefix: str = "") -> str:
    """Return a text for an option, a row or a label. `prefix` is put before it as it is."""
    by_language = _paragraphs(state, wording)
    return translated(state, {code: prefix + as_line(one) for code, one in by_language.items()})


def prose(state: ImportState, wording: Wording) -> list[str]:
    """Return the texts that show a wording on a page. There are several only if it is very long."""
    by_language = _paragraphs(state, wording)
    if len(as_prose(by_language[""])) <= limits.BUILT_TEXT_CHARS:
        whole = translated(state, {code: as_prose(one) for code, one in by_language.items()})
        return [whole] if whole else []
    if len(by_language) > 1:
        state.account.todo("It is so long that it had to be split. Translate its parts again.")
    texts = [""]
    for paragraph in (as_prose([one]) for one in by_language[""]):
        if len(texts[-1]) + len(paragraph) + 2 > limits.BUILT_TEXT_CHARS:
            texts.append("")
        texts[-1] += f"\n\n{paragraph}"
    return [one.strip() for one in texts if one]


def question_text(state: ImportState, wording: Wording) -> tuple[str, str]:
    """Split a question's text into what leads up to it, which may be empty, and its label."""
    by_language = _paragraphs(state, wording)
    paragraphs = by_language[""]
    start = _label_start(paragraphs)
    if any(len(one) != len(paragraphs) for one in by_language.values()):
        start = 0
    lead = translated(state, {code: as_prose(one[:start]) for code, one in by_language.items()})
    return lead, translated(state, {c: as_line(one[start:]) for c, one in by_language.items()})


def _label_start(paragraphs: list[str]) -> int:
    """Return the place of the paragraph that asks the question, or 0 if the text is short."""
    words = [visible_text(paragraph) for paragraph in paragraphs]
    is_long = sum(map(len, words)) > _SHORT_LABEL_CHARS or _HAS_LAYOUT.search("".join(paragraphs))
    asking = [place for place, one in enumerate(words) if "?" in one]
    filled = [n for n, one in enumerate(words) if one and not _HAS_LAYOUT.search(paragraphs[n])]
    return (asking or filled or [0])[-1] if is_long else 0


def translated(state: ImportState, by_language: dict[str, str]) -> str:
    """Put a text's translations into the catalogs, and return the original."""
    original = by_language[""]
    for code, translation in by_language.items():
        if code and original and translation:
            known = state.catalogs.setdefault(code, {}).setdefault(dedent(original), translation)
            if known != translation:
                state.account.todo(
                    f"The text {excerpt(visible_text(original))} has another translation into "
                    f"{code} elsewhere, which is now used here too. Check it under Translate."
                )
    return original


def _paragraphs(state: ImportState, wording: Wording) -> dict[str, list[str]]:
    """Clean a wording in each language, and put Jinja in place of its piped texts."""
    pipes: dict[str, int] = {}
    cleaned = {}
    for code, source in wording.items():
        marked = "".join(
            f"\ue000{pipes.setdefault(piece, len(pipes))}\ue001" if is_piped else piece
            for piece, is_piped in pieces_of(source)
        )
        cleaned[code] = clean(marked)
        note_losses(state, cleaned[code], source)
    shown = dict(enumerate(_shown(state, pipe) for pipe in pipes))

    def filled(paragraph: str) -> str:
        def value(found: re.Match[str]) -> str:
            is_in_tag = paragraph.rfind("<", 0, found.start()) > paragraph.rfind(
                ">", 0, found.start()
            )
            jinja = shown.get(int(found[1]), "")
            return "" if is_in_tag and jinja.startswith("<mark>") else jinja

        return PIPED.sub(value, paragraph).strip()

    return {code: [*filter(None, map(filled, one.paragraphs))] for code, one in cleaned.items()}


def _shown(state: ImportState, pipe: str) -> str:
    try:
        value = piped_value(state, pipe)
        if len(value.formula) > limits.FORMULA_CHARS and not value.shown:
            raise Unsupported(f"{excerpt(pipe)}, whose formula would be too long")
    except Unsupported as reason:
        state.account.todo(f"Its text shows {reason}. A mark stands there now. Replace it.")
        return placeholder("value", pipe.partition("://")[2].rstrip("}") or "arithmetic")
    if value == EMPTY:
        return ""
    wish = "random_number" if pipe.startswith("${rand") else "calculation"
    return f"{{{{ {value.shown or state.calculate(wish, value.formula)} }}}}"


def note_losses(state: ImportState, cleaned: Cleaned, source: str) -> None:
    """Say in the account what was taken out of a text, and which outside files it shows."""
    if cleaned.losses:
        state.account.current.code[source] = None
        state.account.todo(
            f"Its HTML had {' and '.join(cleaned.losses)}, which was taken out. "
            "IMPORT.md has the original. Check that the text still makes sense."
        )
    for name in cleaned.missing:
        _note_missing(state, name)
    for address in cleaned.addresses:
        if PIPED.match(address):
            host = "an address in a variable"
        else:
            state.account.outside_addresses[PIPED.sub("…", address)] = None
            host = host_of(address)
        state.account.todo(
            f"It shows a picture or another file from {host}, which is blocked for now. "
            "Upload the file, or allow its website in the study's options."
        )


def note_if_picture(state: ImportState, value: str) -> None:
    """List a value that is the address of a picture, since a text may pipe it into a tag."""
    if _PICTURE.fullmatch(value.strip()):
        state.account.outside_addresses[value.strip()] = None


def missing_picture(state: ImportState, description: str, id: str) -> str:
    """Return the mark for a picture from the library, and note that it is missing."""
    _note_missing(state, name := picture_name(description, id))
    return placeholder("picture", name)


def _note_missing(state: ImportState, name: str) -> None:
    state.account.missing_pictures[PIPED.sub("…", name)] = None
    state.account.todo(MISSING_PICTURES)


def host_of(address: str) -> str:
    try:
        return f"https://{urlsplit(address).hostname or ''}"
    except ValueError:
        return excerpt(address)

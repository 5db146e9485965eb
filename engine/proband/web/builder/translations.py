"""Serves the page on which a built study's texts stand beside their translations."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from flask import Blueprint, Response, request

from proband.core import limits
from proband.core.errors import ProbandError, UsageError
from proband.runtime.admin.commands import NotApplicable
from proband.study.built import document
from proband.study.built.document import walk
from proband.study.built.sandbox import check_text
from proband.study.loading.loader import load_unchecked
from proband.study.text import translations
from proband.study.text.built_in import built_in_languages
from proband.study.text.language import parse_locale
from proband.study.text.templates import dedent
from proband.web.admin.responses import done, page, to
from proband.web.builder.files import Folder, folder_of, lock_folders, write_atomically
from proband.web.builder.forms import form_text

routes = Blueprint("builder_translations", __name__)

_ROWS_ON_A_PAGE = 50
_VALUE = re.compile(r"\{\{\s*(.*?)\s*\}\}")


@dataclass(frozen=True)
class TranslationRow:
    """Holds one of a study's texts with its translation, which may be empty."""

    original: str
    translation: str

    @property
    def warning(self) -> str:
        values = [set(_VALUE.findall(text)) for text in (self.original, self.translation)]
        differing = sorted(values[0] ^ values[1]) if self.translation else []
        return f"Only one of the two shows {{{{ {differing[0]} }}}}." if differing else ""


@routes.get("/<name>.translations")
def show(name: str) -> str:
    folder, args = folder_of(name), request.args
    plan, (cells, untranslated) = load_unchecked(folder.path), _cells_shown(folder.read())
    own, *others = plan.study.languages
    code = args["language"] if args.get("language") in others else next(iter(others), None)
    language = plan.language(code)
    texts = dict.fromkeys(
        [*translations.texts_to_translate(plan, language), *cells] if code else ()
    )
    rows = [TranslationRow(text, language.catalog.get(text, "")) for text in texts]
    missing = [row for row in rows if not row.translation]
    listed = missing if args.get("missing") else rows
    pages = max(math.ceil(len(listed) / _ROWS_ON_A_PAGE), 1)
    number = min(max(args.get("page", 1, type=int), 1), pages)
    return page(
        "builder_translations.html",
        name=name,
        title=plan.study.title,
        own=parse_locale(own),
        code=code,
        locales={one: parse_locale(one) for one in others},
        offered={
            one: parse_locale(one) for one in built_in_languages() if one not in plan.languages
        },
        rows=listed[(number - 1) * _ROWS_ON_A_PAGE : number * _ROWS_ON_A_PAGE],
        untranslated=untranslated,
        total=len(rows),
        missing=len(missing),
        number=number,
        pages=pages,
    )


def _cells_shown(study: document.JsonItem) -> tuple[list[str], list[str]]:
    """Return the cells of tables that texts show translated, and the columns that they do not."""
    values = _VALUE.findall(json.dumps(study, ensure_ascii=False))
    cells, untranslated = list[str](), list[str]()
    for _, entry in walk(study):
        head, *rows = entry.get("table") or entry.get("rows") or [[]]
        for place, column in enumerate([entry.get("name", ""), *head[1:]] if rows else ()):
            words = [row[place] for row in rows if any(map(str.isalpha, str(row[place])))]
            uses = [one for one in values if re.search(rf"\b{re.escape(str(column))}\b", one)]
            cells += map(dedent, words) if any("translate" in use for use in uses) else []
            untranslated += [column] if words and any("translate" not in u for u in uses) else []
    return cells, untranslated


@routes.post("/<name>.languages")
def add_language(name: str) -> Response:
    folder, code = folder_of(name), form_text("language")
    if code not in built_in_languages():
        raise ProbandError("Choose a language from the list.")
    with lock_folders():
        study = folder.read()
        if code not in (study.get("language", "en"), *study.get("translations", ())):
            study["translations"] = [*study.get("translations", ()), code]
            folder.save(document.dumps(study))
    return done(None, to(".show", name=name, language=code))


@routes.post("/<name>.translations")
def save(name: str) -> str:
    """Save one translation, and return the words to show under it."""
    folder, code = folder_of(name), form_text("language")
    row = TranslationRow(form_text("original"), form_text("translation"))
    if len(row.translation) > limits.BUILT_TEXT_CHARS or "\0" in row.translation:
        raise ProbandError(f"A text has up to {limits.BUILT_TEXT_CHARS:,} characters.")
    try:
        check_text(row.translation)
    except UsageError as error:
        raise ProbandError(f"Not saved. This translation {error.message}") from None
    with lock_folders():
        if code not in folder.read().get("translations", ()) or not row.original:
            raise NotApplicable("The study no longer has this language.\nReload the page.")
        path = folder.catalog_file(code)
        catalog = translations.read_file(path, code)
        stored = entry.string if (entry := catalog.get(row.original)) and not entry.fuzzy else ""
        if str(stored or "").strip() not in (row.translation, *_earlier()):
            raise NotApplicable(
                "Someone else has changed this translation. Copy yours, and reload the page."
            )
        translations.put(catalog, row.original, row.translation)
        write_atomically(path, translations.as_bytes(catalog))
    return f"Saved. {row.warning}".strip()


def _earlier() -> list[str]:
    """Return the translations that this browser has had in the box, and so may replace."""
    return [text.replace("\r\n", "\n").strip() for text in request.form.getlist("earlier")]


def follow_edit(folder: Folder, study: document.JsonItem, edited: Callable[[str], str]) -> None:
    """Make the same edit to every translation. The old entries stay, for Undo."""
    for code in study.get("translations", ()):
        catalog = translations.read_file(path := folder.catalog_file(code), code)
        for entry in [one for one in catalog if one.id and one.string and not one.fuzzy]:
            if isinstance(entry.id, str) and edited(entry.id) != entry.id:
                translations.put(catalog, edited(entry.id), edited(str(entry.string)))
        write_atomically(path, translations.as_bytes(catalog))

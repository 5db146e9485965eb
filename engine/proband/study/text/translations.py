"""This module collects a study's texts for translators, in the files `locales/*.po`."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.pofile import read_po, write_po
from jinja2 import nodes as jinja

from proband.core.encodings import decode
from proband.core.errors import SourceLocation, StudyError
from proband.study.loading.plan import Plan
from proband.study.text.built_in import PLURAL_FORMS, built_in, counted_messages
from proband.study.text.language import Language, parse_locale, plural_context
from proband.study.text.templates import dedent


def untranslated(plan: Plan) -> Iterator[StudyError]:
    """Yield a warning for each language in which texts or Proband's messages are untranslated."""
    cure = f"Add them to the file with: proband check {plan.folder.name} --write-locales"
    cure = 'Press "Translate" in the builder.' if plan.built and plan.study.languages[1:] else cure
    for language in plan.languages.values():
        where = SourceLocation(str(_catalog_path(plan, language)))
        if missing := [t for t in _study_texts(plan, language) if t not in language.catalog]:
            yield StudyError(
                f'{len(missing)} texts have no translation, such as "{missing[0][:50]}".\n{cure}',
                where,
            )
        if missing := [t for t in _lacking_messages(language) if t not in language.catalog]:
            yield StudyError(
                f"Proband has no built-in messages in {language.locale.english_name} "
                f'("{language.code}"), so participants see {len(missing)} of them in English, '
                f'such as "{missing[0][:50]}".\n{cure}',
                where,
            )


def write_catalogs(plan: Plan) -> Iterator[Path]:
    """Add the missing texts to each language's file, and yield the file's path.

    Nothing is ever removed from a file.
    """
    counted = {built_in("en")[key] for key in counted_messages()}
    for language in plan.languages.values():
        path = _catalog_path(plan, language)
        if not (texts := texts_to_translate(plan, language)):
            continue
        catalog = read_file(path, language.code, plan.name)
        for text in texts:
            if text not in catalog:
                catalog.add(text).flags.clear()
            if text in counted and not language.built_in:
                _add_plural_forms(catalog, text, language)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(as_bytes(catalog))
        yield path


def texts_to_translate(plan: Plan, language: Language) -> list[str]:
    return list(dict.fromkeys([*_study_texts(plan, language), *_lacking_messages(language)]))


def new_catalog(code: str, project: str = "") -> Catalog:
    return Catalog(parse_locale(code), project=project, header_comment="", fuzzy=False)


def read_file(path: Path, code: str, project: str = "") -> Catalog:
    """Return all entries of a .po file, for editing. Without the file, there are none."""
    if not path.exists():
        return new_catalog(code, project)
    catalog = read_po(io.StringIO(decode(path.read_bytes(), SourceLocation(str(path))), None))
    catalog.charset = "utf-8"
    return catalog


def put(catalog: Catalog, original: str, translation: str) -> None:
    """Add or replace a translation, as a confirmed one."""
    entry = catalog.get(original) or catalog.add(original)
    entry.string = translation
    entry.flags.clear()


def as_bytes(catalog: Catalog) -> bytes:
    written = io.BytesIO()
    write_po(written, catalog, width=100)
    return written.getvalue()


def _catalog_path(plan: Plan, language: Language) -> Path:
    return plan.folder / "locales" / f"{language.code}.po"


def _add_plural_forms(catalog: Catalog, text: str, language: Language) -> None:
    """Add an entry for each plural form but "other", with a comment that gives sample numbers."""
    for form in PLURAL_FORMS[:-1]:
        numbers = [str(n) for n in range(1, 200) if language.locale.plural_form(n) == form]
        if numbers and catalog.get(text, plural_context(form)) is None:
            samples = ", ".join(numbers[:6]) + (" and so on" if numbers[6:] else "")
            comment = f"For {samples}. If this is empty, the entry without msgctxt is used."
            catalog.add(text, auto_comments=[comment], context=plural_context(form)).flags.clear()


def _study_texts(plan: Plan, language: Language) -> list[str]:
    """Return the study's own texts, or none if it is written in `language`."""
    if language.code == plan.study.languages[0]:
        return []
    return [text for text in dict.fromkeys(map(dedent, _own_texts(plan))) if _has_words(text)]


def _lacking_messages(language: Language) -> list[str]:
    """Return the English text of each message that neither Proband nor `errors=` words for it."""
    lacking = built_in("en").keys() - language.built_in.keys() - language.errors.keys()
    texts = (text for key, text in built_in("en").items() if key in lacking and "." not in key)
    return list(dict.fromkeys(texts))


def _has_words(text: str) -> bool:
    """Return True if the text has a letter outside its Jinja tags."""
    return any(map(str.isalpha, re.sub(r"(?s)\{[{%].*?[}%]\}", "", text)))


def _own_texts(plan: Plan) -> Iterator[str]:
    """Yield the study's constant texts, and the strings in its templates' `_("...")`."""
    for part in (plan.study, *(part for _, part in plan.parts())):
        yield from (text for text in part.texts() if isinstance(text, str))
    for template in plan.texts.templates.values():
        for call in plan.texts.html_jinja.parse(template).find_all(jinja.Call):
            match call:
                case jinja.Call(node=jinja.Name(name="_"), args=[jinja.Const(value=str(text))]):
                    yield text

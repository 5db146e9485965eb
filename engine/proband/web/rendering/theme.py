"""Finds and renders the templates and static files that give a study its appearance."""

import hashlib
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from types import CodeType
from typing import Any

import jinja2
from flask import request
from jinja2.bccache import Bucket
from markupsafe import Markup

from proband.core.numbers import Rates, to_decimal
from proband.study.forms.view import Question, View
from proband.study.loading.checks import theme_folder
from proband.study.loading.plan import Plan
from proband.study.text import styles
from proband.study.text.built_in import best_match, built_in_languages
from proband.study.text.language import Language
from proband.web.rendering.look import has_pictures, look_of
from proband.web.rendering.referrers import without_referrers


class _MemoryBytecodeCache(jinja2.BytecodeCache):
    """Keeps compiled templates for all themes, so a study's new version need not compile them."""

    def __init__(self) -> None:
        self._code: dict[tuple[str, str], CodeType | None] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.code = self._code.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key, bucket.checksum] = bucket.code


_BYTECODE_CACHE = _MemoryBytecodeCache()


class _Environment(jinja2.Environment):
    """Gives all templates the same dict of globals. Jinja's own ChainMap is slow to copy."""

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        return super().make_globals(d) if d else self.globals


class Theme:
    """Renders templates and finds static files for one version of a study.

    It searches the study's own files, then the folder `on_top`, then the study's theme, and then
    the default theme. Pages that belong to no study use a theme without a plan.
    """

    def __init__(self, plan: Plan | None, on_top: Path | None = None) -> None:
        """Set up the search order. `on_top` is the folder of the kiosk theme or of the admin."""
        self.plan, self.on_top = plan, on_top
        self.look = look_of(plan)
        self._rendered: dict[tuple[int, bool], tuple[Question, Markup]] = {}
        """The HTML by a question's `id`. Keeping the question keeps its `id` from being reused."""
        self.plain_questions: set[int] = set()
        """The `id` of each cached HTML without styles and pictures, which need not be searched."""
        names = dict.fromkeys([plan.study.theme if plan else "default", "default"])
        folders = [on_top, *map(theme_folder, names)]
        self._folders = [folder for folder in dict.fromkeys(folders) if folder]
        default = jinja2.FileSystemLoader(self._folders[-1] / "templates")
        themes = jinja2.FileSystemLoader([folder / "templates" for folder in self._folders])
        # A template can extend the one that it replaces, by a name such as "theme/layout.html".
        prefixed = jinja2.PrefixLoader({"theme": themes, "default": default})
        self._jinja = _Environment(
            loader=jinja2.ChoiceLoader(
                [jinja2.FunctionLoader(self._study_template), themes, prefixed]
            ),
            autoescape=True,
            auto_reload=False,
            cache_size=-1,
            bytecode_cache=_BYTECODE_CACHE,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._jinja.globals.update(
            has_css=bool(plan and "static/study.css" in plan.files),
            version=plan and plan.version,
            look=self.look,
        )

    def add_filters(self, filters: Mapping[str, Callable[..., Any]]) -> None:
        self._jinja.filters.update(filters)

    def add_globals(self, names: Mapping[str, Any]) -> None:
        self._jinja.globals.update(names)

    def render(self, template: str, language: Language, root: str = "../", **names: Any) -> str:
        """Render a template. `root` is the app's root as a relative URL, for building links."""
        plan = self.plan
        base = f"{root}static/{plan.name if plan else '-'}/{self.edition}/"
        html = self._jinja.get_template(template).render(
            names,
            language=language,
            say=language.message,
            study_title=language.translate(plan.study.title) if plan else "Proband",
            static=lambda path: base + path,
        )
        if self.look.hosts:
            html = without_referrers(html)
        # Study code can make a text with half a surrogate pair, which could not be sent.
        return html if html.isascii() else html.encode("utf-8", "backslashreplace").decode()

    def question(self, question: Question, view: View, language: Language, token: str) -> Markup:
        """Return a field's HTML. Most are empty and the same for everyone, and are cached."""
        key = id(question), bool(view.button)
        reusable = question.constant and not view.typed and not view.errors
        if reusable and key in self._rendered:
            return self._rendered[key][1]
        if question.has_default:
            view = replace(view, typed=question.to_show(view.typed))
        names = {"question": question, "view": view} | ({} if reusable else {"token": token})
        html = Markup(self.render(f"fields/{question.widget}.html", language, "../", **names))
        if question.has_default or question.reminds:
            html += Markup(self.render("fields/state.html", language, "../", **names))
        if reusable:
            html = self._rendered.setdefault(key, (question, html))[1]
            if not (styles.may_have_styles(html) or has_pictures(html, False)):
                self.plain_questions.add(id(html))
        return html

    def static_file(self, path: str) -> Path | bytes | None:
        """Return a static file's path or content, or None if there is no such file.

        A study's files are those that it was loaded with, whatever is on disk now.
        """
        if self.plan and (own := self.plan.files.get(f"static/{path}")):
            return self.plan.folder / "static" / path if own.content is None else own.content
        return self._theme_files.get(path)

    @cached_property
    def _theme_files(self) -> dict[str, Path]:
        return {
            path.relative_to(folder / "static").as_posix(): path
            for folder in reversed(self._folders)
            for path in sorted((folder / "static").rglob("*"))
            if path.is_file()
        }

    @cached_property
    def edition(self) -> str:
        """The version in the URLs of static files.

        It changes with the study and with the theme's files, so browsers can cache them for long.
        """
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in self._theme_files.values()))
        return (self.plan.version if self.plan else "") + digest.hexdigest()[:6]

    def _study_template(self, name: str) -> tuple[str, str, None] | None:
        """Return the study's replacement for a theme's template, as Jinja's loader wants it."""
        plan, path = self.plan, f"templates/{name}"
        if plan is None or path not in plan.texts.templates:
            return None
        if any(page.template in (name, path) for page in plan.pages.values()):
            return None  # A page's template that happens to have the name of one of the theme's.
        return plan.texts.templates[path], str(plan.folder / path), None


@cache
def language_without_study(code: str) -> Language:
    """Return a language with only Proband's own messages, for pages that belong to no study."""
    return Language(code, {}, {}, Rates(None, to_decimal(1), to_decimal(0)))


def visitor_language() -> Language:
    """Return the built-in language that suits the browser best, or else English."""
    wishes = request.accept_languages.values()
    return language_without_study(best_match(wishes, built_in_languages()) or "en")

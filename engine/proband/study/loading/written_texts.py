"""This module lists every text that an author has written into a study, with its place."""

from collections.abc import Iterator
from typing import NamedTuple

from proband.core.errors import SourceLocation
from proband.study.loading.plan import Plan


class WrittenText(NamedTuple):
    """Holds one text as the author wrote it, with its Jinja and Markdown."""

    text: str
    where: SourceLocation
    owner: str
    """The subject of a message about the text, such as `page "rules"`."""


def written_texts(plan: Plan) -> Iterator[WrittenText]:
    """Yield the texts of the steps and fields, the templates, and the translations."""
    for node, part in plan.parts():
        texts = [text for text in part.texts() if isinstance(text, str)]
        for name in getattr(getattr(node.step, "fn", None), "writes", ()):
            texts += plan.texts.markdown_variables.get(name, ())
        yield from (WrittenText(text, part.where, str(part)) for text in texts)
    for path, text in plan.texts.templates.items():
        yield WrittenText(text, SourceLocation(str(plan.folder / path)), "This template")
    for code, language in plan.languages.items():
        where = SourceLocation(str(plan.folder / f"locales/{code}.po"))
        yield from (WrittenText(text, where, "A translation") for text in language.catalog.values())

"""This module finds the mistakes that show only when a study is seen as a whole.

Each step and field checks its own arguments when it is created. A name that is used twice or a
missing template can be found only once the plan exists.
"""

import importlib.resources
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import jinja2

from proband.core.encodings import UnknownEncoding, doubt_about
from proband.core.errors import (
    SourceLocation,
    StudyError,
    UsageError,
    counted,
    did_you_mean,
    quoted,
)
from proband.core.ids import is_part
from proband.core.statuses import DROPPED, PARTNER_LEFT, UNMATCHED
from proband.study.fields.base import Field
from proband.study.fields.revising import mismatch
from proband.study.loading import unknown_names, waves_and_claims
from proband.study.loading.hazards import (
    built_logic,
    comparisons,
    designs,
    missing_values,
    python_slips,
    sharing,
    tasks,
    wording,
)
from proband.study.loading.hazards.usage import Usage
from proband.study.loading.plan import Plan
from proband.study.loading.tree import exclusive
from proband.study.loading.written_texts import written_texts
from proband.study.media.playing import MediaField
from proband.study.part import Part
from proband.study.steps.base import Node
from proband.study.steps.flow import End
from proband.study.steps.task import Task
from proband.study.text import mathml
from proband.study.text.templates import dedent

_OWN_CODE = 'Among the study\'s options is "Code for those who cannot finish".'
_TEXT_FILES = (".py", ".html", ".md", ".po", "study.json")


def check(plan: Plan) -> None:
    """Raise a `StudyError` for the first mistake that is found in the study."""
    if not plan.pages:
        raise plan.study.error('The study has no page.\nAdd one: Page("welcome", "Hello.").')
    for node in plan.nodes.values():
        node.step.check(node)
    for _, part in plan.parts():
        for spec in (*part.texts(), *part.dynamic_arguments()):
            part.refuse_async(spec, may_yield=True)
    _check_names(plan)
    _check_revisions(plan)
    _check_groups_and_agents(plan)
    _check_memories(plan)
    _check_files(plan)
    _check_formulas(plan)
    unknown_names.check(plan)
    waves_and_claims.check(plan)


def warnings(plan: Plan) -> Iterator[StudyError]:
    """Yield warnings about things that do not keep the study from loading, but are probably wrong.

    Each is yielded once, even if its step stands at several places.
    """
    usage = Usage(plan)
    found = (
        *missing_values.find(usage),
        *comparisons.find(usage),
        *built_logic.find(plan),
        *sharing.find(usage),
        *python_slips.find(plan),
        *_encodings(plan),
        *wording.find(plan),
        *designs.find(usage),
        *tasks.find(plan),
        *waves_and_claims.warnings(usage),
        *_unreachable(plan),
    )
    yield from {str(warning): warning for warning in found}.values()


def open_todos(plan: Plan) -> Iterator[StudyError]:
    """Yield a warning if a built study still has to-dos, as an imported one may."""
    if plan.todos:
        yield StudyError(
            f"This study has {counted(plan.todos, 'open to-do')}.\n"
            "Work through them in the builder before you field it.",
            SourceLocation(str(plan.folder / "study.json")),
        )


def refuse_sure_failure(plan: Plan) -> None:
    """Raise a `StudyError` if the study loads, but would stop every participant."""
    for warning in missing_values.find(Usage(plan)):
        if isinstance(warning, missing_values.SureFailure):
            raise warning


def _encodings(plan: Plan) -> Iterator[StudyError]:
    """Yield a warning for each of the study's files whose encoding had to be assumed."""
    yield from plan.table_warnings
    for path, file in plan.files.items():
        is_read = path.endswith(_TEXT_FILES) and not path.startswith("static/")
        where = SourceLocation(str(plan.folder / path))
        with suppress(UnknownEncoding):  # Loading has refused it, if the study uses it at all.
            if is_read and file.content and (doubt := doubt_about(file.content, where)):
                yield doubt


def _unreachable(plan: Plan) -> Iterator[StudyError]:
    for node in plan.nodes.values():
        if node.step.kind == "end" and node.next and node.next.step.kind != "end":
            yield node.next.step.error(f"Nobody reaches {node.next.step}: it follows an End.")
    if plan.matches:
        yield from _endings_without_code(plan)


def _endings_without_code(plan: Plan) -> Iterator[StudyError]:
    """Warn if only some of a game's endings have a completion code. Its author may not know all."""
    own = [plan.ending(status) for status in (UNMATCHED, PARTNER_LEFT, DROPPED)]
    steps = [node for step in plan.root.branches[0][:-1] for node in step.walk()]
    ends = [node.step for node in (*steps, *own) if isinstance(node.step, End)]
    lacking = dict.fromkeys(end.status for end in ends if not (end.code or end.redirect))
    if lacking and any(end.code for end in ends):
        yield plan.study.error(
            f"Some endings have a completion code, but not {quoted(lacking)}.\n"
            "If those people must return to a panel, give each of these endings a code too. "
            + (
                _OWN_CODE
                if plan.built
                else "Those that Proband brings about go into endings=[...]."
            )
        )


def theme_folder(name: str) -> Path | None:
    """Return the folder of a theme that comes with Proband, or None if there is no such one."""
    folder = Path(str(importlib.resources.files("proband.themes"))) / name
    return folder if name.isidentifier() and (folder / "templates").is_dir() else None


def _check_names(plan: Plan) -> None:
    """Refuse two variables of one name, unless their branches exclude each other."""
    seen: dict[str, list[tuple[Node, Part]]] = {}
    for node in plan.nodes.values():
        own = [v.name for v in plan.variables(node) if not v.asked and not is_part(v.name)]
        named: list[tuple[str, Part]] = [(name, node.step) for name in own]
        for name, part in named + [(field.name, field) for field in node.step.fields]:
            for other_node, other in seen.get(name, ()):
                if not exclusive(node, other_node):
                    hint = 'name="..."' if node.step.loop else "another name"
                    is_repeat = part is other and isinstance(part, Field)
                    again = ' To ask it again, add .again("new_name").' if is_repeat else ""
                    raise part.error(
                        f'The name "{name}" is taken by {other} at {other.where}.\n'
                        f"Both would fill the same column. Give one of them {hint}.{again}"
                    )
            seen.setdefault(name, []).append((node, part))


def _check_revisions(plan: Plan) -> None:
    """Refuse `revises=` unless it names a field on an earlier page whose answers are comparable."""
    earlier: dict[str, Field] = {}
    for node in plan.nodes.values():
        for field in (field for field in node.step.fields if field.revises is not None):
            name = str(field.revises)
            if name not in earlier:
                hint = did_you_mean(name, earlier, "Name a field on an earlier page.")
                raise field.error(f'{field} revises "{name}", which is not asked before it.{hint}')
            if problem := mismatch(next(earlier[name].variables()), next(field.variables())):
                raise field.error(f'{field} revises "{name}", which {problem}')
        earlier |= {field.name: field for field in node.step.fields}


def _check_groups_and_agents(plan: Plan) -> None:
    """Refuse a group's step that has no `Match` before it, and the name of an unknown agent."""
    for node in plan.nodes.values():
        step, earlier = node.step, (plan.nodes[id] for id in plan.matches)
        if step.per == "group" and not any(match.index < node.index for match in earlier):
            raise step.error(
                f"{step} is for a group, but no group has been formed by then.\n"
                'Put a Match before it, or give it per="session".'
            )
        for name in step.agent_names():
            if name not in plan.study.agents:
                known = [*plan.study.agents, "end", "continue"]
                hint = did_you_mean(name, known, "Add it to Study(agents={...}).")
                raise step.error(f'{step} names the agent "{name}", which does not exist.{hint}')
    for chat in (chat for page in plan.pages.values() for chat in page.model_chats):
        if chat.agent not in plan.models:
            raise chat.error(f'The agent "{chat.agent}" of {chat} is no LLM.\nName one that is.')


def _check_memories(plan: Plan) -> None:
    """Refuse an `LLM` whose `memory=` is neither True, False nor the name of a loop."""
    loops = plan.codebook.passes
    for model in plan.models.values():
        if not isinstance(model.memory, bool) and model.memory not in loops:
            hint = did_you_mean(str(model.memory), loops, "Give True, False or a loop's name.")
            raise model.error(f"LLM has memory={model.memory!r}, which is not a loop.{hint}")


def _check_formulas(plan: Plan) -> None:
    """Refuse a `math(...)` that could not be shown."""
    for text, where, owner in written_texts(plan):
        try:
            # A text is shown without its indentation, but removing that also hides a lost \t.
            for source in (text, dedent(text)) if "math" in text else ():
                mathml.check_formulas(plan.texts.html_jinja.parse(source))
        except UsageError as error:
            raise StudyError(f"{owner} {error.message}", where) from None
        except jinja2.TemplateSyntaxError:
            continue  # `unknown_names` reports that, with the line.


def _check_files(plan: Plan) -> None:
    """Refuse a theme, logo, translation file, template or script that does not exist."""
    study = plan.study
    if not theme_folder(study.theme):
        raise study.error(
            f'There is no theme "{study.theme}".\n'
            "To change the look, keep the default and add static/study.css."
        )
    if study.logo and f"static/{study.logo}" not in plan.files:
        known = [path.removeprefix("static/") for path in plan.files]
        hint = did_you_mean(study.logo, known, "Put it in the study's folder static/.")
        raise study.error(f'There is no logo "{study.logo}".{hint}')
    for code in study.languages[1:]:
        if f"locales/{code}.po" not in plan.files:
            raise study.error(
                f'The language "{code}" has no translations in locales/{code}.po.\n'
                f"Create the file with: proband check {plan.folder.name} --write-locales"
            )
    for page in plan.pages.values():
        if page.template and not plan.texts.locate(page.template):
            known = [path.removeprefix("templates/") for path in plan.texts.templates]
            hint = did_you_mean(page.template, known, "Put a .html or .md file beside study.py.")
            raise page.error(f'{page} has no template "{page.template}".{hint}')
        if path := plan.texts.locate(page.template or ""):
            page.check_template(plan.texts.templates[path])
        needed: dict[str, tuple[str, ...]] = {
            "script": (*page.scripts, *page.libraries),
            "stylesheet": page.styles,
            "file": (page.file,) if isinstance(page, Task) else (),
        }
        played = (field.static_file() for field in page.fields if isinstance(field, MediaField))
        needed["file"] += tuple(filter(None, played))
        for kind, name in ((kind, name) for kind, names in needed.items() for name in names):
            if f"static/{name}" not in plan.files:
                known = [path.removeprefix("static/") for path in plan.files]
                hint = did_you_mean(name, known, "Put it in the folder static/.")
                raise page.error(f'{page} has no {kind} "{name}".{hint}')

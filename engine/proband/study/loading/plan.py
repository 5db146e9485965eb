"""This module defines `Plan`, a study that has been loaded and made ready to run."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

from proband.core import limits
from proband.core.code_timer import CodeTimer
from proband.core.codebook import Codebook, StepEntry, Variable
from proband.core.encodings import decode
from proband.core.errors import SourceLocation, StudyError
from proband.core.signals import hashed_part, page_signals, with_all_signals
from proband.core.statuses import FINISHED
from proband.study.agents import LLM
from proband.study.built.item_types.terms import group_sizes
from proband.study.built.sandbox import RestrictedJinja
from proband.study.definition import Study
from proband.study.loading import tree
from proband.study.loading.files import (
    StoredVersion,
    read_catalog,
    read_files,
    source_file,
    version_of,
)
from proband.study.part import Part
from proband.study.steps.base import Node
from proband.study.steps.claims import Claim
from proband.study.steps.flow import End
from proband.study.steps.loops import Repeating
from proband.study.steps.page import Page
from proband.study.steps.waiting import Match, WaitingStep
from proband.study.steps.waves import Wave
from proband.study.text.built_in import best_match
from proband.study.text.language import Language
from proband.study.text.templates import Environment, Texts

_TEMPLATE_ENDINGS = (".html", ".md")


class Plan:
    """Holds a study together with everything that is derived from it on loading.

    That is the tree of steps (`nodes`, by id), the files, languages, codebook and version. All
    sessions that run this version of the study share one plan. Get one from `loader.load`, which
    also checks it.
    """

    def __init__(
        self,
        study: Study,
        name: str,
        folder: Path,
        used: Iterable[Path],
        built: bytes | None = None,
        stored: StoredVersion | None = None,
    ) -> None:
        """Read the study's files from `folder`, and build its tree and codebook.

        `used` has the files that were read while study.py ran. For a study from the builder,
        `built` is the content of its study.json. Such a study cannot run any code of its own.
        With `stored`, the files are those of that version, whatever is in the folder now.
        """
        self.study = study
        self.code_timer = CodeTimer(study.code_timeout)
        self.built = built is not None
        self.name = name
        """The name by which sessions refer to the study."""
        self.folder = folder
        self.table_warnings: list[StudyError] = []
        """The doubts about the encodings of its tables, which the loader fills in."""
        self.todos = 0
        """The number of a built study's items that have a to-do, which the loader fills in."""
        self.nodes = tree.build(study.body)
        self.root = self.nodes["study"]
        self.pages = {id: n.step for id, n in self.nodes.items() if isinstance(n.step, Page)}

        beside = [*folder.glob("*.html")] + [
            path
            for page in self.pages.values()
            if page.template
            for path in _with_translations(folder / page.template)
        ]
        self.files = dict(stored.files) if stored else read_files(folder, [*used, *beside])
        if built is not None:
            # Leave templates out: one that replaces a theme's would run outside the sandbox.
            kept = {p: f for p, f in self.files.items() if p.startswith(("static/", "locales/"))}
            self.files = kept | {"study.json": source_file(built)}
        templates = {
            path: decode(file.content, SourceLocation(str(folder / path))).replace("\r\n", "\n")
            for path, file in self.files.items()
            if path.endswith(_TEMPLATE_ENDINGS) and not path.startswith("static/")
            if file.content is not None
        }
        self.languages = {
            code: Language(code, read_catalog(folder, self.files, code), study.errors, study.rates)
            for code in study.languages
        }
        self.codebook = with_all_signals(self._codebook())
        self.version = (
            stored.id if stored else version_of(self.files, hashed_part(self.codebook).to_json())
        )
        jinja = RestrictedJinja if self.built else Environment
        # The URL is relative, so it works from /p/... and /join/..., and behind a proxy's sub-path.
        self.texts = Texts(folder, templates, f"../static/{name}/{self.version}/", jinja)
        self.texts.files = self.files

        self.personal = {v.name for v in self.codebook.variables if v.personal}
        self.declared = {v.name: v for v in reversed(self.codebook.variables)}

    @cached_property
    def has_ticks(self) -> bool:
        """True if some page has a function that runs every few seconds."""
        return any(page.every for page in self.pages.values())

    @cached_property
    def has_model_chats(self) -> bool:
        """True if some page has a chat in which a language model takes part."""
        return any(page.model_chats for page in self.pages.values())

    @cached_property
    def has_on_leave(self) -> bool:
        """True if a function must run when someone leaves a group."""
        return any(match.on_leave for match in self.matches.values())

    def parts(self) -> Iterator[tuple[Node, Part]]:
        """Yield every step, field and action, each with the node that it belongs to."""
        for node in self.nodes.values():
            inner = (field for action in node.step.actions for field in action.fields)
            for part in (node.step, *node.step.fields, *node.step.actions, *inner):
                yield node, part

    def language(self, code: str | None) -> Language:
        """Return the language with this code, or the study's first if it has no such one."""
        return self.languages.get(code or "") or self.languages[self.study.languages[0]]

    def best_language(self, wishes: Iterable[str]) -> Language:
        """Return the study's language that best fits `wishes`, the preferred codes in order."""
        return self.language(best_match(wishes, self.languages))

    @cached_property
    def interactive(self) -> bool:
        """True if anything waits or is shared, so that one player can affect another.

        That is so with a waiting step, a live page, or a step for a group or the session.
        """
        steps = [node.step for node in self.nodes.values()]
        return any(
            isinstance(s, WaitingStep) or (isinstance(s, Page) and s.live) for s in steps
        ) or any(step.per != "player" for step in steps)

    @cached_property
    def models(self) -> dict[str, LLM]:
        """The study's agents that are language models, by name."""
        return {name: agent for name, agent in self.study.agents.items() if isinstance(agent, LLM)}

    @cached_property
    def matches(self) -> dict[str, Match]:
        """The study's `Match` steps, by id."""
        return {id: node.step for id, node in self.nodes.items() if isinstance(node.step, Match)}

    @cached_property
    def cohorts(self) -> dict[str, list[str]]:
        """The ids of the `Match` steps that form cohorts, by the cohort's name.

        A `Match` forms a cohort if another one names it in `within=`.
        """
        used = {name for match in self.matches.values() for name in match.within}
        found: dict[str, list[str]] = {}
        for id, match in self.matches.items():
            if match.name and match.name in used:
                found.setdefault(match.name, []).append(id)
        return found

    @cached_property
    def needs_everyone(self) -> bool:
        """True if some step waits for the whole session, which must have a size or be closed."""
        return any(
            (node.step.kind == "wait" and node.step.per == "session")
            or (
                isinstance(node.step, Match)
                and node.step.way(node) in ("random", "perfect_stranger")
                and self.cohorts.keys().isdisjoint(node.step.within)
            )
            for node in self.nodes.values()
        )

    @cached_property
    def group_size(self) -> int:
        """The smallest number of players that can be divided into groups at every `Match`.

        A `Match` whose size is a Python function is left out.
        """
        return self.group_size_with({})

    def group_size_with(self, settings: Mapping[str, Any]) -> int:
        """Return `group_size` for a session whose settings differ from the defaults."""
        settings = {**self.study.settings, **settings}
        return math.lcm(*(n for m in self.matches.values() for n in group_sizes(m.size, settings)))

    @cached_property
    def pages_before_wait(self) -> set[str]:
        """The ids of the pages that come last before a `Wait`."""
        stops = [n for n in self.nodes.values() if isinstance(n.step, Page | WaitingStep)]
        return {page.id for page, then in pairwise(stops) if then.step.kind == "wait"}

    def ending(self, status: str) -> Node:
        """Return the `End` for a status that Proband itself gives, such as "dropped"."""
        return next(n for n in self.root.branches[1] if cast(End, n.step).status == status)

    @cached_property
    def waves(self) -> dict[str, Wave]:
        """The study's `Wave` steps, by id."""
        return {id: node.step for id, node in self.nodes.items() if isinstance(node.step, Wave)}

    @cached_property
    def after_waves(self) -> set[str]:
        """The ids of the steps at which someone ends instead, if they have missed their last wave.

        These are the steps outside any wave that show a page or finish the study, and that no wave
        can follow.
        """
        waves = [self.nodes[id] for id in self.waves]

        def may_follow(wave: Node, node: Node) -> bool:
            loops = {outer for outer in node.ancestors() if outer.step.loop}
            is_later = wave.index > node.index and not tree.exclusive(wave, node)
            return is_later or wave in node.ancestors() or not loops.isdisjoint(wave.ancestors())

        return {
            node.id
            for node in (self.nodes.values() if waves else ())
            if isinstance(node.step, Page | WaitingStep)
            or (isinstance(node.step, End) and node.step.status == FINISHED)
            if not any(may_follow(wave, node) for wave in waves)
        }

    @cached_property
    def claims(self) -> dict[str, Claim]:
        """The study's `Claim` steps, by id."""
        return {id: node.step for id, node in self.nodes.items() if isinstance(node.step, Claim)}

    @cached_property
    def upload_bytes(self) -> int:
        """The largest total size that the uploads of one request may have."""
        pages = (sum(f.upload_bytes() for f in page.fields) for page in self.pages.values())
        return min(max(pages, default=0), limits.ANY_UPLOAD_MB * limits.MB)

    def variables(self, node: Node) -> Iterator[Variable]:
        """Yield the codebook's entries for one step, under their final column names."""
        loops = [*node.loops, node.step.loop] if node.step.loop else list(node.loops)
        variables = list(node.step.variables())
        if self.study.signals and node.id in self.pages:
            variables += page_signals(node.id, variables)
        for variable in variables:
            name = variable.name.replace("{id}", node.id)
            if variable.kind == "result" and node.step.per != "player":
                name = f"{node.step.per}__{name}"
            yield replace(variable, name=name, step=node.id, loops=loops)

    def _codebook(self) -> Codebook:
        nodes, rates = self.nodes.values(), self.study.rates
        passes: dict[str, list[str] | None] = {}
        for step in (node.step for node in nodes if isinstance(node.step, Repeating)):
            known = [*(passes.get(step.loop) or ()), *(step.suffixes() or ())]
            passes[step.loop] = list(dict.fromkeys(known)) or None
        return Codebook(
            title=self.study.title,
            steps=[
                StepEntry(n.id, n.step.kind, [a.id for a in n.ancestors() if a.step.frame])
                for n in nodes
                if n.step.in_codebook
            ],
            variables=[variable for node in nodes for variable in self.variables(node)],
            passes=passes,
            orders={n.step.loop: n.step.per for n in nodes if n.step.loop and n.step.reorders},
            currency=rates.currency,
            point_value=str(rates.point_value),
            show_up_fee=str(rates.show_up_fee),
        )


def _with_translations(template: Path) -> list[Path]:
    """Return a template's path and those of its translations, such as `rules.de.md`."""
    return [template, *template.parent.glob(f"{template.stem}.*{template.suffix}")]

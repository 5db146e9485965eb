"""Renders samples of a study's pages for the archive.

Each page is shown as the first participant with each combination of arms, role and language saw it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from html import unescape
from urllib.parse import unquote

from proband.audit import anonymize
from proband.audit.verify.study_code import PlanOf
from proband.core.errors import StudyError
from proband.core.ids import number_of
from proband.core.position import Position
from proband.runtime.context import SessionContext
from proband.runtime.pages.screen import screen
from proband.runtime.pages.updates import CrowdCache, poll_state
from proband.runtime.sessions.lifecycle import require_session
from proband.runtime.sessions.versions import VersionCache
from proband.store.database import open_database
from proband.store.events import Cause, Event, EventKind, ValueSource
from proband.store.queries.state import SessionState
from proband.store.transaction import Transaction
from proband.study.loading.plan import Plan
from proband.study.text.masked import MASK
from proband.web.rendering.screen import render_screen
from proband.web.rendering.theme import Theme

MOST_VARIANTS = 64
_STATIC = re.compile(r"""\.\./static/[^/"']+/[^/"']+/([^"'()\s?#]+)""")
_VOLATILE_MARKUP = re.compile(
    r""" data-(state|visit|left|poll|data)="[^"]*"|<input type="hidden" name="_[^>]*>"""
)
"""Matches markup that changes from visit to visit. Without it, equal pages can share a file."""


@dataclass(frozen=True)
class PageSample:
    """Describes one rendered page, for its row in `pages/index.html`."""

    version: str
    step: str
    seen_by: str
    """The participant's arms, role and language, such as "frame: gain, role: buyer"."""
    participant: int
    at: Position
    file: str | None
    """The file's name, or None if the page needs erased data or the study's code fails on it."""


@dataclass
class PageSamples:
    """Renders the sample pages of one session.

    `samples` is keyed by (version, step) and then by `seen_by`. It is complete only once `files`
    has been read to the end.
    """

    tx: Transaction
    session: SessionState
    plan_of: PlanOf
    stored: bool
    """True if `plan_of` gives each version's own code. Otherwise other versions are skipped."""
    samples: dict[tuple[str, str], dict[str, PageSample]] = field(default_factory=dict)
    _themes: dict[str, Theme] = field(default_factory=dict)
    _names_by_html: dict[str, str] = field(default_factory=dict)
    _theme_paths: set[str] = field(default_factory=set)

    def files(self) -> Iterator[tuple[str, bytes]]:
        """Yield the path and the content of each page, and of the theme's files that it uses.

        The log is copied event by event into a database in memory, so that each page is rendered
        from the state of its time.
        """
        arms = defaultdict[str, dict[str, str]](dict)
        with closing(open_database(None)) as db, db.write() as past:
            for event, public in anonymize.events(self.tx, self.session):
                past.log.append(_for_rendering(event, public))
                if event.kind == EventKind.SET and event.payload["source"] == ValueSource.DECISION:
                    for name, arm in public.payload["values"].items():
                        if name.endswith("__arm"):
                            arms[event.subject][event.step.removeprefix("assign_")] = str(arm)
                elif event.kind in (EventKind.ARRIVED, EventKind.ENDED):
                    yield from self._sample_page(past, event, arms[event.subject])

    def _sample_page(
        self, past: Transaction, event: Event, arms: dict[str, str]
    ) -> Iterator[tuple[str, bytes]]:
        """Render the page that a player has just reached, unless this variant has a sample."""
        plan = self.plan_of(event.version)
        player = past.state.player(event.session, number_of(event.subject))
        if not (player.primary and (self.stored or plan.version == event.version)):
            return
        session = require_session(past, event.session)
        ctx = SessionContext(
            past, plan, session, event.time, Cause.SERVER, VersionCache(self.plan_of)
        )
        varied = cell.settings if (cell := ctx.cell(player.cell)) else {}
        language = player.language if len(plan.languages) > 1 else None
        variant = {**arms, **varied, "role": player.role, "language": language}
        seen_by = ", ".join(f"{name}: {v}" for name, v in variant.items() if v is not None)
        known = self.samples.setdefault((event.version, event.step), {})
        if (seen_by in known and known[seen_by].file) or len(known) >= MOST_VARIANTS:
            return
        try:
            seen = screen(ctx, player.number, poll_state(ctx, player, CrowdCache()), masked=True)
        except StudyError:
            name = None
        else:
            theme = self._theme(plan, event.version)
            html = _VOLATILE_MARKUP.sub("", render_screen(theme, seen, "-", read_only=True))
            yield from self._theme_files(theme, html)
            html = _STATIC.sub(lambda found: _static_url(plan, event.version, found[1]), html)
            if not (name := self._names_by_html.get(html)):
                name = self._names_by_html[html] = (
                    f"{len(self._names_by_html) + 1:03}-{event.step}.html"
                )
                yield f"pages/{name}", html.encode()
        known[seen_by] = PageSample(
            event.version, event.step, seen_by, player.number, player.position, name
        )

    def _theme(self, plan: Plan, version: str) -> Theme:
        if version not in self._themes or self._themes[version].plan is not plan:
            self._themes[version] = Theme(plan)
        return self._themes[version]

    def _theme_files(self, theme: Theme, html: str) -> Iterator[tuple[str, bytes]]:
        """Yield the theme's static files that a page uses, each only the first time."""
        for path in {unquote(unescape(path)) for path in _STATIC.findall(html)} - self._theme_paths:
            file = theme.static_file(path)
            if file and theme.plan and f"static/{path}" not in theme.plan.files:
                self._theme_paths.add(path)
                yield f"pages/theme/{path}", file if isinstance(file, bytes) else file.read_bytes()


def _for_rendering(event: Event, public: Event) -> Event:
    """Return the version of an event from which the sample pages are rendered.

    A page's code may need personal answers, so those are kept here and masked in the rendered text.
    Labels and the link's private parameters are replaced by masks.
    """
    if event.kind == EventKind.IDENTIFIED and not event.erased:
        params = dict.fromkeys(event.payload["params"], MASK) | public.payload["params"]
        label = event.payload["label"] and f"{MASK} {number_of(event.subject)}"
        return event._replace(payload={"label": label, "params": params})
    return event if event.kind == EventKind.SET and event.personal else public


def _static_url(plan: Plan, version: str, path: str) -> str:
    """Return a static file's address in the archive, relative to `pages/`."""
    own = f"static/{unquote(unescape(path))}" in plan.files
    return f"../source/{version}/static/{path}" if own else f"theme/{path}"

"""Gives the admin's routes what they share: a view of one session, links, pages and replies."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import quote

from flask import Response, g, make_response, redirect, request, url_for
from htmx_flask import request as htmx_request

from proband.agents.llm.settings import unconnected
from proband.core.codebook import Codebook
from proband.export.codings import codable
from proband.runtime.context import SessionContext
from proband.runtime.pages import signals
from proband.runtime.sessions.lifecycle import codebook_of, require_session
from proband.store.queries.state import PlayerState, SessionState
from proband.store.transaction import Transaction
from proband.study.text.language import Language, parse_locale
from proband.web import errors, links
from proband.web.access import current
from proband.web.admin import filters
from proband.web.admin.auth import cookies, logins
from proband.web.admin.results import charts
from proband.web.app_state import app_state, root
from proband.web.rendering.theme import Theme, language_without_study

REDIRECT_HEADER = "Proband-Go"
"""This header tells admin.js to open another page, at an address relative to the request's."""


@dataclass
class SessionView:
    """Reads one session within one read transaction, so that a page shows consistent data.

    `ctx` is None if this server does not serve the session's study. Its data can be read anyway.
    """

    tx: Transaction
    session: SessionState
    ctx: SessionContext | None
    now: float
    _languages: dict[Language, Language] = field(default_factory=dict)

    @cached_property
    def codebook(self) -> Codebook:
        return codebook_of(self.tx, self.session)

    @cached_property
    def language(self) -> Language:
        return Language("en", {}, {}, self.codebook.rates)

    def language_of(self, player: PlayerState, code: str | None = None) -> Language:
        """Return a player's language, or else the one with this `code`, in the session's currency.

        It has the study's own wording and translations, if this server serves the study.
        """
        if self.ctx is None:
            found = language_without_study(code or player.language)
        else:
            plan = self.ctx.plan_of(player.number)
            found = plan.language(code or player.language)
            if code and code not in plan.languages:
                found = language_without_study(code)
        if found not in self._languages:
            rates = self.codebook.rates
            self._languages[found] = Language(found.code, found.catalog, found.errors, rates)
        return self._languages[found]

    @property
    def language_names(self) -> dict[str, str]:
        """The English name of each of the study's languages and of English itself, by code."""
        codes = [*(self.ctx.plan.languages if self.ctx else ()), "en"]
        return {code: parse_locale(code).english_name or code for code in codes}

    @property
    def has_arms(self) -> bool:
        return any(variable.kind == "assigned" for variable in self.codebook.variables)

    @property
    def other_sessions(self) -> list[SessionState]:
        """The other sessions of the same study, which can be taken together with this one."""
        own, sessions = self.session, self.tx.state.sessions()
        return [one for one in sessions if one.study == own.study and one.name != own.name]

    @property
    def has_collections(self) -> bool:
        return any(step.kind in ("claim", "contribute") for step in self.codebook.steps)

    @property
    def has_written_answers(self) -> bool:
        return any(not variable.personal for variable in codable(self.codebook).values())

    @property
    def room(self) -> str | None:
        """The name of the room in which the session is running, if any."""
        return next((r.name for r in self.tx.rooms.all() if r.session == self.session.name), None)

    @property
    def stays_on_earlier_version(self) -> bool:
        """Whether the study's latest version was deployed for new sessions only."""
        deployed = app_state().engine.plans.get(self.session.study)
        return bool(self.ctx and deployed and self.ctx.plan.version != deployed.version)

    def page(self, template: str, **names: Any) -> str:
        """Render one of the session's pages. Its `plan` is None if the session is read-only."""
        # A simulation is shown like any other session, but only its own process can change it.
        plan = self.ctx.plan if self.ctx and self.session.design is None else None
        return page(template, view=self, session=self.session, plan=plan, **names)


@contextmanager
def viewing(name: str, for_screen: bool = False, for_paying: bool = False) -> Iterator[SessionView]:
    """Open a read transaction and yield a view of the named session, or raise `NotFound`.

    It has personal data only if the account may see them, or `for_paying`, which takes labels.
    """
    engine = app_state().engine
    with engine.db.read() if for_paying else current.reading(for_screen=for_screen) as tx:
        session = require_session(tx, name)
        ctx = engine.context(tx, name) if session.study in engine.plans else None
        yield SessionView(tx, session, ctx, engine.clock())


def set_up_theme(theme: Theme) -> None:
    """Add the filters and global names that the admin's templates use."""
    theme.add_filters(filters.FILTERS)
    theme.add_globals(
        {
            "to": to,
            "links": links,
            "may": current.may,
            "sees_link": current.sees_link,
            "signals": signals.FLAGS,
            "unconnected": unconnected,
            "charts": charts,
            "request": request,
            "csrf_token": cookies.csrf_token,
            "request_key": lambda: secrets.token_hex(12),
        }
    )


def to(endpoint: str, **values: Any) -> str:
    """Return an endpoint's URL like `url_for`, but relative and without empty arguments.

    A relative URL works under any prefix that a proxy may add.
    """
    given = {name: value for name, value in values.items() if value not in (None, "")}
    return root() + url_for(endpoint, **given).removeprefix(f"{request.script_root}/")


def page(template: str, **names: Any) -> str:
    """Render an admin template. A full page load also shows the notice that `done` has left."""
    account, note = g.get("account"), None
    if account and not htmx_request.htmx:
        note = logins.take_notice()
    names |= {"account": account, "note": note, "now": app_state().engine.clock()}
    return app_state().admin.render(template, language_without_study("en"), root(), **names)


def done(note: str | None, target: str, stay: bool = False) -> Response:
    """Reply to a form that has made its change: send the browser to `target` and show `note`.

    With `stay`, a page that sent the form through htmx is refreshed in place instead. Participants'
    long polls are woken at once, so that they see the change too.
    """
    app_state().watcher.check_feed()
    note = note and note.encode("utf-8", "backslashreplace").decode()
    if stay and htmx_request.htmx:
        return Response(status=204, headers={"Proband-Done": quote(note or "")})
    if note:
        logins.leave_notice(note)
    if htmx_request.htmx:
        return Response(status=204, headers={REDIRECT_HEADER: target})
    return make_response(redirect(target, 303))


def explain(error: Exception) -> Response:
    """Return the reply to a request that has failed, which is usually an error page.

    An htmx request gets only the message. admin.js shows it in the form, which keeps its input.
    """
    status, message = errors.describe(error)
    if htmx_request.htmx:
        # The message may quote a study's text with half a surrogate pair.
        body = message.encode("utf-8", "backslashreplace")
        return Response(body, status, {"Proband-Problem": "1"}, "text/plain")
    names = {"account": g.get("account"), "note": None, "problem": message}
    return Response(
        app_state().admin.render("problem.html", language_without_study("en"), root(), **names),
        status,
    )

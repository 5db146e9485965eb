"""Holds the objects that all routes share, and has two helpers for the request's path."""

import threading
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from flask import current_app, request

from proband.runtime.engine import Engine
from proband.runtime.pages.screen import Screen
from proband.services.backups import BackupPlan
from proband.study.loading.checks import theme_folder
from proband.study.loading.plan import Plan
from proband.web.participant.chat_activity import ChatActivity
from proband.web.participant.long_poll import Watcher
from proband.web.participant.rate_limit import JoinLimiter
from proband.web.rendering.theme import Theme

_EXPORTS_AT_ONCE = 2


@dataclass
class AppState:
    """Holds one app's engine, themes and limiters. Routes get it from `app_state()`."""

    engine: Engine
    dev_mode: bool = False
    """True under `proband dev` and `demo`, where the gallery is served and pages follow edits."""
    api_token: str | None = None
    backups: BackupPlan | None = None

    def __post_init__(self) -> None:
        self.watcher = Watcher(self.engine.db.feed)
        self.chat_activity = ChatActivity(self.engine)
        self.join_limiter = JoinLimiter()
        self._themes: dict[str | None, tuple[object, dict[str | None, Theme]]] = {}
        self.export_slots = threading.Semaphore(_EXPORTS_AT_ONCE)
        self.last_results: tuple[object, dict[str, Any]] | None = None
        """What the Results tab last showed, after all that this depended on."""

    @property
    def themes(self) -> dict[str | None, Theme]:
        """Each study's theme by the study's name. The key None has the default theme."""
        return self._current_themes(None)

    @property
    def kiosk_themes(self) -> dict[str | None, Theme]:
        """Like `themes`, but with the kiosk theme on top, for participants in a room."""
        return self._current_themes("kiosk")

    def _current_themes(self, on_top: str | None) -> dict[str | None, Theme]:
        """Return the cached themes, with new ones for studies deployed since the last call."""
        plans = self.engine.plans
        cached_plans, themes = self._themes.get(on_top, (None, {}))
        if cached_plans is not plans:
            folder = theme_folder(on_top) if on_top else None
            themes = {
                name: themes[name]
                if name in themes and themes[name].plan is plan
                else Theme(plan, folder)
                for name, plan in [(None, None), *plans.items()]
            }
            self._themes[on_top] = plans, themes
        return themes

    @cached_property
    def admin(self) -> Theme:
        """The theme of the admin and the builder."""
        return Theme(None, Path(__file__).parent / "admin")

    def theme_of(self, screen: Screen) -> Theme:
        """Return the theme for a participant's screen, with that screen's version of the study."""
        return self.theme_for(screen.plan, kiosk=screen.player.seat is not None)

    def theme_for(self, plan: Plan, kiosk: bool = False) -> Theme:
        """Return the theme for one version of a study, which need not be the deployed one."""
        theme = (self.kiosk_themes if kiosk else self.themes)[plan.name]
        return theme if theme.plan is plan else _earlier_theme(plan, theme.on_top)

    def theme_for_static(self, study: str, version: str) -> Theme:
        """Return the theme that a static file's URL names, or else the study's usual theme."""
        name = study if study in self.themes else None
        themes = (self.themes[name], self.kiosk_themes[name], self.admin)
        theme = next((theme for theme in themes if theme.edition == version), None)
        if theme is None and name and (earlier := self.engine.earlier_plan(name, version)):
            return self.theme_for(earlier)
        return theme or themes[0]


_earlier_theme = lru_cache(maxsize=32)(Theme)


def app_state() -> AppState:
    found: AppState = current_app.extensions["proband"]
    return found


def root() -> str:
    """Return the relative URL of the app's root, such as "../" for a request to /p/<token>.

    Relative links keep working under any path prefix that a proxy adds.
    """
    return "../" * (request.path.count("/") - 1) or "./"


def is_under(*prefixes: str) -> bool:
    """Return True if the path's first segment is one of `prefixes`, even if no route matches."""
    return request.path.lstrip("/").partition("/")[0] in prefixes

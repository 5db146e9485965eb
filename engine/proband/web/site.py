"""What the routes of one app share."""

from dataclasses import dataclass
from functools import cached_property

from flask import current_app, request

from proband.runtime.engine import Engine
from proband.web.push import Watcher
from proband.web.theme import Theme


@dataclass
class Site:
    engine: Engine
    showcase: bool = False
    """Whether the front page lists the test sessions, and open pages follow edits."""

    def __post_init__(self) -> None:
        self.watcher = Watcher(self.engine.db)

    @cached_property
    def themes(self) -> dict[str | None, Theme]:
        return {None: Theme(None)} | {name: Theme(plan) for name, plan in self.engine.plans.items()}


def site() -> Site:
    found: Site = current_app.extensions["proband"]
    return found


def root() -> str:
    """The way from this request's address up to the app's."""
    return "../" * (request.path.count("/") - 1) or "./"

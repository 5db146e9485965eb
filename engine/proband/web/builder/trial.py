"""Opens the test session behind the editor's button Try it."""

import re
from dataclasses import dataclass

from proband.agents.llm.settings import unconnected
from proband.runtime.engine import Engine
from proband.runtime.sessions import deploy
from proband.runtime.sessions.lifecycle import SessionOptions
from proband.services import sessions
from proband.store import codec
from proband.study.built import document
from proband.study.built.document import JsonItem
from proband.study.built.item_types.terms import group_sizes
from proband.study.loading.plan import Plan

SUFFIX = "-try"
"""The study is served with this after its name, apart from the version that is deployed."""


@dataclass(frozen=True)
class Trial:
    """Holds the name of the test session, and how many tabs it takes to fill a group."""

    session: str
    people: int
    """The number of people in the largest group."""
    tabs: int
    """The most tabs that it can take until that many have the same treatments."""


def open_trial(engine: Engine, plan: Plan, study: JsonItem) -> Trial:
    """Serve the study as it is now, with its default settings.

    The session of the last try is used again if it still admits people and has those settings.
    """
    deploy.publish(engine, plan, deploy.IfUnsafe.FORCE)
    stand_ins = bool(unconnected(plan))
    with engine.db.read() as tx:
        usable = [
            session.name
            for session in tx.state.sessions()
            if session.runner == plan.name and session.test and session.admits
            if session.paused is None and session.stand_ins == stand_ins
            if codec.from_text(session.settings) == plan.study.settings
            if re.fullmatch(rf"{re.escape(plan.name)}(-[0-9]+)?", session.name)
        ]
    options = SessionOptions(stand_ins=stand_ins)
    name = (
        usable[-1]
        if usable
        else sessions.open_test_session(engine.db, plan, engine.clock(), options)
    )
    return Trial(name, *_tabs_needed(plan, study))


def _tabs_needed(plan: Plan, study: JsonItem) -> tuple[int, int]:
    """Return `Trial.people` and `Trial.tabs`. Each arm may be one person short before one fills."""
    arms = people = tabs = 1
    matches = iter(plan.matches.values())  # Each game or chat has one, in the same order.
    for _, entry in document.walk(study):
        if entry.get("type") == "Treatments":
            arms *= len(entry["table"]) - 1
        if "seats" in entry or entry.get("type") == "Chat":
            match = next(matches)
            persons = max(group_sizes(match.size, plan.study.settings)) - len(match.agents or ())
            people, tabs = max(people, persons), max(tabs, arms * (persons - 1) + 1)
    return people, tabs

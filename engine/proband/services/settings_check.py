"""Tries a new session's settings on a few bots, because they cannot be changed afterwards."""

import random
import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from proband.agents import bots
from proband.core.errors import ProbandError, StudyError
from proband.runtime.pages.visit import Visit
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.sessions.lifecycle import SessionOptions
from proband.services.in_memory import engine_in_memory
from proband.study.built.item_types.terms import rules_in
from proband.study.loading.plan import Plan

_MOVES = 150
_MAX_BOTS = 24


def try_settings(plan: Plan, settings: Mapping[str, Any]) -> None:
    """Raise an error if the study fails with these settings but works with its defaults."""
    error = _first_error(plan, settings) if settings else None
    if error and not _first_error(plan, {}):
        given = ", ".join(f"{key}={value}" for key, value in settings.items())
        raise ProbandError(f"With {given[:200]}, the study fails.\n{error}")


def _first_error(plan: Plan, settings: Mapping[str, Any]) -> StudyError | None:
    """Let one group of bots play for a while, and return the study's first error, if any.

    No job is run, so no model or other service is called. Time passes only for a page's minimum.
    """
    try:
        # The bots may never get to a built game, but its numbers can be worked out without them.
        for argument in (one for _, part in plan.parts() for one in part.dynamic_arguments()):
            for rule in rules_in(argument):
                list(rule.values({**plan.study.settings, **settings}))
    except StudyError as error:
        return error
    errors, rng, now = list[StudyError](), random.Random(0), time.time()
    size = min(plan.group_size_with(settings), _MAX_BOTS)
    options = SessionOptions("trial", settings, 0, size, test=True, stand_ins=True)
    engine = engine_in_memory(plan, options, lambda: now, errors.append)
    with closing(engine.db):
        tokens = [engine.join("trial", JoinRequest()) for _ in range(size)]
        for token in tokens * (_MOVES // size):
            time.sleep(1e-6)  # This lets a gevent worker answer other requests.
            now += engine.show(token).wait_left or 0
            try:
                with engine.read_as_player(token) as (ctx, number):
                    visit = Visit.of(ctx, number)
                    move = bots.choose_move(visit, rng) if visit else None
            except StudyError:
                break  # The bots cannot answer this page, which says nothing about the settings.
            if move:
                engine.submit(token, move.submission)
            if errors:
                break
    return errors[0] if errors else None

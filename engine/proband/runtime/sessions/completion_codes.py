"""Handles a session's own completion codes and redirects, which override the study's.

The admin sets them through `session_controls.set_endings`, and `pages.screen` uses the redirect.
"""

import re
from collections.abc import Mapping
from urllib.parse import quote

from proband.core import limits
from proband.core.errors import ProbandError, did_you_mean
from proband.core.statuses import INVALID
from proband.store.queries.state import PlayerState, SessionState
from proband.study.loading.plan import Plan
from proband.study.steps.flow import End

Endings = Mapping[str, Mapping[str, str]]
"""By status, a mapping that may have the keys "code" and "redirect"."""

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_ADDRESS = re.compile(r"https?://[^\s/{}]+(/[^\s]*)?")


def ends(plan: Plan) -> dict[str, End]:
    """Return the study's first `End` for each status with which a person can end."""
    found: dict[str, End] = {}
    for node in plan.nodes.values():
        if isinstance(node.step, End) and node is not plan.ending(
            INVALID
        ):  # That is for models only.
            found.setdefault(node.step.status, node.step)
    return found


def checked(plan: Plan, endings: Endings) -> dict[str, dict[str, str]]:
    """Return the endings without their blank parts. Raise `ProbandError` if one is not valid."""
    statuses, kept = ends(plan), {}
    for status, given in endings.items():
        if status not in statuses:
            hint = did_you_mean(status, statuses, f"It has: {', '.join(statuses)}.")
            raise ProbandError(f'The study has no ending "{status}".{hint}')
        ending = {key: text for key in ("code", "redirect") if (text := given.get(key, "").strip())}
        if not all(t.isprintable() and len(t) <= limits.URL_PARAM_CHARS for t in ending.values()):
            raise ProbandError(
                f'The code or redirect for "{status}" is too long or has an invisible character.\n'
                f"Use up to {limits.URL_PARAM_CHARS} plain characters."
            )
        link = ending.get("redirect")
        if link and (not _ADDRESS.fullmatch(link) or re.search("[{}]", _PLACEHOLDER.sub("", link))):
            raise ProbandError(
                f'The redirect for "{status}" is not a web address.\n'
                "Start it with https://, and write {code} or {label} where those belong."
            )
        if link and "{code}" in link and not (ending.get("code") or statuses[status].code):
            raise ProbandError(
                f'The redirect for "{status}" uses {{code}}, but that ending has no code.\n'
                "Give it a code too."
            )
        if ending:
            kept[status] = ending
    return kept


def code_of(session: SessionState, player: PlayerState) -> str | None:
    """Return a person's code. One who ended without any gets what the session has for them now."""
    later = session.endings.get(player.status, {}).get("code") if player.human else None
    return player.code or later


def redirect(session: SessionState, player: PlayerState, own: str | None = None) -> str | None:
    """Return the session's redirect for the player's status, or else `own`, that of their `End`.

    Placeholders are filled in from `{code}`, `{label}` and the parameters of the player's link.
    """
    link = session.endings.get(player.status, {}).get("redirect") or own
    return filled_in(link, player.params, player.label, code_of(session, player))


def filled_in(
    link: str | None, params: Mapping[str, str], label: str | None, code: str | None
) -> str | None:
    """Fill in the placeholders of a redirect. Return None if it needs a code and there is none."""
    values = {**params, "label": label, "code": code}
    if link and "{code}" in link and not code:
        return None
    return link and _PLACEHOLDER.sub(lambda match: quote(values.get(match[1]) or "", safe=""), link)

"""Converts studies, sessions, participants and invitations to the API's JSON objects."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from flask import Response

from proband.core.codebook import Codebook
from proband.core.position import scope_text
from proband.export.formats.text import as_json
from proband.export.shapes.payments import payment_due
from proband.export.snapshot import moment, tidy
from proband.store import codec
from proband.store.queries.state import PlayerState, SessionState
from proband.store.queries.tokens import Invitation
from proband.store.transaction import Transaction
from proband.study.loading.plan import Plan
from proband.web import links
from proband.web.access import current


def reply(data: Mapping[str, Any], status: int = 200) -> Response:
    """Return a JSON response. Unlike with `jsonify`, a Decimal is a number with all its digits."""
    body = as_json(data).encode("utf-8", "backslashreplace")
    return Response(body, status, mimetype="application/json")


def study(plan: Plan) -> dict[str, Any]:
    return {
        "name": plan.name,
        "title": plan.study.title,
        "version": plan.version,
        "settings": codec.decode(codec.encode(plan.study.settings), plain=True),
        "pages": list(plan.pages),
        "agents": list(plan.study.agents),
        "actions": list(plan.study.actions),
    }


def session(tx: Transaction, found: SessionState) -> dict[str, Any]:
    return {
        "name": found.name,
        "study": found.study,
        "link": links.join(found.name),
        "opened": moment(found.opened),
        "settings": codec.from_text(found.settings, plain=True),
        "seed": found.seed,
        "size": found.size,
        "test": found.test,
        "entry": found.entry,
        "closed": found.closed,
        "paused": found.paused is not None,
        "holds": found.holds,
        "endings": found.endings,
        "excludes": current.split_excludes(tx, found.excludes)[0],
        "hide_outcomes": found.hide_outcomes,
        "put_away": found.put_away,
        "budget": {key: Decimal(limit) for key, limit in codec.loads(found.budget).items()},
        "tokens": found.tokens,
        "trouble": found.trouble,
        "statuses": tx.state.statuses(found.name),
        "parked": len(tx.state.parked(found.name)),
    }


def participant(tx: Transaction, codebook: Codebook, player: PlayerState) -> dict[str, Any]:
    due = payment_due(tx, codebook, player) if player.human else None
    return {
        "number": player.number,
        "label": player.label,
        "seat": player.seat,
        "kind": player.kind,
        "agent": player.agent,
        "status": player.status,
        "step": player.position.step,
        "scope": scope_text(player.position.scope),
        "visit": player.visit,
        "since": moment(player.ended or player.since or player.started),
        "gone": player.active and player.gone,
        "held": player.held,
        "parked": player.parked is not None,
        "erased": bool(player.erased),
        "flags": player.flags.split(),
        "group": player.group,
        "role": player.role,
        "code": player.code,
        "payoff": tidy(player.payoff),
        "payment": due and due.payment,
        "owed": due and due.owed,
    }


def invitation(session_name: str, one: Invitation) -> dict[str, Any]:
    link = one.key and links.invitation(session_name, one.key)
    return {"label": one.label, "link": link, "participant": one.number}

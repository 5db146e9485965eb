"""Refuses a request that its account may not make. This is the only place that does so."""

from flask import abort, g, request

from proband.core.accounts import Right, UserAccount
from proband.runtime.sessions.lifecycle import NotFound, is_name
from proband.store.transaction import Transaction
from proband.web.access import current, request_values, rules
from proband.web.app_state import app_state, is_under


def check_rights() -> None:
    """Run before each request, once the login or the token has said whose it is."""
    if not is_under("admin", "api") or request.endpoint in (None, *rules.WITHOUT_LOGIN):
        return  # A request without an endpoint gets 404 or 405 next.
    account: UserAccount = g.account
    if (right := rules.RIGHT_OF.get(request.endpoint or "")) is None:
        abort(403, "Nobody may use this address, because no right is named for it.")
    _require_right(account, right)
    if account.studies or not account.may(Right.PERSONAL):
        # The body is read first, so that a slow sender holds no transaction open.
        sessions, studies = request_values.sessions_named(), request_values.studies_named()
        with app_state().engine.db.read() as tx:
            _require_visible(tx, account, sessions, studies)
            if further := rules.further_right(tx):
                _require_right(account, further)


def _require_right(account: UserAccount, right: Right) -> None:
    if not account.may(right):
        abort(403, f"As {account.role}, you may not {right.value}. Ask the server's owner.")


def _require_visible(
    tx: Transaction, account: UserAccount, sessions: list[str], studies: list[str]
) -> None:
    for name in sessions:
        if (session := tx.state.session(name) if is_name(name) else None) is None:
            # The usual message lists all sessions.
            raise NotFound(f'There is no session "{name[:80]}".')
        studies.append(session.study)
    if not all(map(account.has_study, studies)):
        abort(403, "Your account is not for this study. Ask the server's owner.")
    rooms = (tx.rooms.room(name) for name in request_values.rooms_named() if is_name(name))
    if not all(current.may_use(tx, room) for room in rooms if room):
        abort(403, "This room is in use for a study that your account is not for.")

"""Names the right that each route of the admin and the API needs. Any other route is refused."""

from flask import request

from proband.audit.discreet import PersonalTexts
from proband.core.accounts import Right
from proband.export.shapes.registry import UPLOADS
from proband.store.transaction import Transaction
from proband.web.access.request_values import given, json_body, sessions_named

WITHOUT_LOGIN = ("auth.login_form", "auth.login", "auth.welcome", "auth.choose_password")

_ENDPOINTS = {
    Right.LIST: """
        auth.logout sessions.home
        own_account.show own_account.change_password own_account.second_factor own_account.token
        api.openapi api.studies api.list_sessions api.show_session
    """,
    Right.RUN: """
        sessions.qr_code sessions.update
        monitor.show monitor.intervene monitor.change_hold monitor.press_button
        participant.show participant.show_screen participant.correct
        room.overview room.show room.links room.start room.clear room.assign_seat room.change_link
        room.create room.set_seats room.delete
        payment.show payment.bonuses payment.receipts prolific.compare
        runs.prepare runs.show runs.download runs.receipts runs.mark_paid runs.reverse
        api.change_session api.list_participants api.show_participant api.events api.intervene
        api.press
        api_rooms.list_rooms api_rooms.create api_rooms.show api_rooms.set_seats api_rooms.delete
        api_rooms.start api_rooms.clear api_rooms.assign_seat api_rooms.change_link
        api_payments.balances api_payments.list_runs api_payments.prepare api_payments.show
        api_payments.mark_paid api_payments.reverse
    """,
    Right.RESULTS: """
        results.show results.download results.show_funnel data.show data.export api.export
    """,
    Right.PERSONAL: """
        sessions.setup sessions.invite sessions.revoke sessions.download_invitations
        monitor.add_participant participant.transcript participant.download waves.show
        erase.confirm erase.erase api.add_participant api.invitations api.invite api.erase
    """,
    Right.MANAGE: """
        sessions.new_form sessions.new sessions.configure sessions.put_away sessions.delete
        collections.show collections.review versions.show connection.test
        coding.show coding.define coding.run coding.sample coding.save_codes
        builder_index.show builder_index.create builder_deleting.delete
        builder_editor.show builder_editor.check builder_editor.change builder_editor.download
        builder_editor.import_report builder_pictures.upload builder_run.progress
        builder_preview.show builder_preview.static_file builder_questionnaire.show
        builder_translations.show builder_translations.add_language builder_translations.save
        api.open_session api.delete_session
    """,
    Right.ACCOUNTS: """
        accounts.show accounts.add accounts.change accounts.remove accounts.reset
        accounts.turn_off_shared activity.show activity.download api.activity
    """,
}
RIGHT_OF = {name: right for right, names in _ENDPOINTS.items() for name in names.split()}


def further_right(tx: Transaction) -> Right | None:
    """Return the right that this request needs for what it asks, besides that of its route."""
    match request.endpoint:
        case "data.export" | "api.export":
            # A file may have a name inside it, where nothing can mask it.
            is_personal = {text.lower() for text in given("personal")} & {"true", "1"}
            return Right.PERSONAL if is_personal or UPLOADS in given("shape") else None
        case "participant.show":
            return Right.PERSONAL if "personal" in request.args else None
        case "participant.correct" | "monitor.intervene" | "api.intervene":
            texts = PersonalTexts(tx, sessions_named())
            return Right.PERSONAL if any(map(texts.is_personal, given("variable"))) else None
        case "api.change_session":
            return Right.MANAGE if json_body().keys() - {"paused", "closed", "holds"} else None
    return None

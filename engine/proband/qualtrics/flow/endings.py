"""This module makes the End for one of a survey's endings."""

import re
from urllib.parse import quote

from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.expressions.piped import pieces_of, piped_value
from proband.qualtrics.state import EMPTY, ImportState
from proband.qualtrics.texts.cleaning import placeholder
from proband.qualtrics.values import Json, is_on, text
from proband.study.built.document import JsonItem

_STATUSES = {"Screened": "screened_out", "QuotaMet": "full"}
_LEFT_OUT = {
    "EmailThankYou": "Its thank-you email is not sent. Say what you need on the last page.",
    "IgnoreResponse": "Qualtrics did not record these people. Here they are in the data.",
    "ResponseSummary": "Participants no longer get a summary of their answers. Tell them so.",
}


def ending(state: ImportState, options: Json) -> JsonItem:
    """Return an End with these options. Without any, it ends as the survey usually does."""
    if not options:
        with state.account.about("SurveyTermination", "The end of the survey"):
            return ending(state, {"ResponseFlag": "", **state.survey.options})
    status = _STATUSES.get(text(options.get("ResponseFlag")), "finished")
    step: JsonItem = {
        "type": "End",
        "status": "screened_out" if is_on(options.get("Screenout")) else status,
    }
    kind, message = options.get("SurveyTermination"), text(options.get("EOSMessage"))
    if kind == "Redirect":
        try:
            step["redirect"] = _address(state, text(options.get("EOSRedirectURL")).strip())
        except Unsupported as reason:
            state.account.todo(f"It sends nobody on, because its address has {reason}. Give one.")
    elif kind == "DisplayMessage" and message:
        step["text"] = placeholder("message", message)
        state.account.todo(
            "Its message is in your Qualtrics library, and not in the file. Write it in place of "
            "the mark, with any completion code."
        )
    for key, note in _LEFT_OUT.items():
        if is_on(options.get(key)):
            state.account.todo(note)
    if state.account.current.todos:
        state.account.current.is_placed = False  # Each End of this kind needs the same edit.
    return state.account.place_todos(step)


def _address(state: ImportState, source: str) -> str:
    if not re.match(r"https?://\w", source, re.IGNORECASE):
        raise Unsupported(f"the form {excerpt(source)}")
    address = ""
    for piece, is_piped in pieces_of(source):
        if not is_piped:
            address += quote(piece, safe="%/:?#[]@!$&'()*+,;=")
        elif (value := piped_value(state, piece)) != EMPTY:
            shown = value.shown.removesuffix(" | markdown")
            address += f"{{{{ {shown or state.calculate('link_value', value.formula)} }}}}"
    scheme, _, rest = address.partition(":")
    return f"{scheme.lower()}:{rest}"

"""This module applies the options of a built study that are no plain arguments of `Study`.

They are the session settings, the wording of buttons, the Back button and the last pages.
"""

from decimal import Decimal
from typing import Any

from proband.core.errors import did_you_mean
from proband.core.names import variable_problem
from proband.core.statuses import FINISHED, INVALID, OWN_ENDINGS
from proband.study.built.calls import ConstructorCall
from proband.study.built.formulas import settings_read_in
from proband.study.built.items import Item, exact
from proband.study.built.sandbox import parse_text
from proband.study.steps.flow import End

_MESSAGES = {
    "next_button": "next",
    "back_button": "back",
    "required_message": "required",
    "welcome_message": "welcome",
}
"""Maps each option that words a built-in message to that message's key."""
_LAST_PAGE = {"last_page": "text", "code": "code", "redirect": "redirect"}
"""Maps each option about those who finish to the argument of `End` that it gives."""
_EARLY = ("early_ending", "early_code", "early_redirect")
_TRUTH = {"true": True, "false": False}


def share(study: Item) -> None:
    """Let the items inside a study see its options and settings. Call this before making them."""
    study.shared.study = study.values
    for name, default, _ in _setting_rows(study):
        if problem := variable_problem(str(name)):
            raise study.error(f"Session settings: {problem}")
        if name in study.shared.settings:
            raise study.error(f'There are two settings named "{name}".\nRename one of them.')
        if isinstance(default, str):
            study.shared.settings[name] = _TRUTH.get(default.lower(), default)
        else:
            # As an int, a default of 2 would turn a session's 1.6 into an inexact float.
            study.shared.settings[name] = Decimal(exact(default))
    for option in ("redirect", "early_redirect"):
        require_settings(study, settings_read_in(parse_text(study[option] or "")))


def _setting_rows(study: Item) -> list[list[Any]]:
    rows = [row for row in study["settings"] or () if row != ["", "", ""]]
    if any(row[0] == "" for row in rows):
        raise study.error("One of the session settings has no name.\nFill in its first cell.")
    return rows


def require_settings(item: Item, names: list[str]) -> None:
    """Refuse an item that reads a setting which the study does not have."""
    for name in names if item.shared.is_whole else ():
        if name not in item.shared.settings:
            cure = 'Add it to the study\'s table "Session settings".'
            hint = did_you_mean(name, item.shared.settings, cure)
            raise item.error(f'This reads the setting "{name}", which does not exist.{hint}')


def study_arguments(study: Item, given: dict[str, Any]) -> None:
    """Turn the options in `given` into the arguments of `Study`."""
    shared = study.shared
    for option in ("settings", "back", *_LAST_PAGE, *_EARLY):
        given.pop(option, None)
    if others := given.pop("translations", None):
        given["language"] = [study["language"], *others]
    if errors := {key: given.pop(option) for option, key in _MESSAGES.items() if option in given}:
        given["errors"] = errors
    if shared.settings:
        given["settings"] = shared.settings
    if about := {name: str(words) for name, _, words in _setting_rows(study) if words != ""}:
        given["settings_help"] = about
    steps = given.get("steps", [])
    if (last := _last_page(study)) and not (steps and steps[-1].cls is End):
        given["steps"] = [*steps, study.call(End, FINISHED, **last)]
    if shared.agents:
        given["agents"] = shared.agents
    if shared.endings or any(study[option] for option in _EARLY):
        given["endings"] = shared.endings or early_endings(study, study["early_ending"])


def end_arguments(end: Item, given: dict[str, Any]) -> None:
    """Give an End for those who finish what the study has for them, unless it has its own."""
    require_settings(end, settings_read_in(parse_text(given.get("redirect", ""))))
    if end["status"] == FINISHED:
        given |= _last_page(end) | given


def _last_page(item: Item) -> dict[str, Any]:
    study = item.shared.study
    return {argument: study[option] for option, argument in _LAST_PAGE.items() if option in study}


def early_endings(item: Item, text: str | None) -> list[ConstructorCall]:
    """Make an `End` with this text for each way in which Proband ends a person's study."""
    statuses = (status for status in OWN_ENDINGS if status != INVALID)
    return [item.call(End, s, *filter(None, [text]), **early_way_out(item)) for s in statuses]


def early_way_out(item: Item) -> dict[str, Any]:
    """Return the `code` and the `redirect` for those whose study ends early. Each may be None."""
    study = item.shared.study
    return {"code": study.get("early_code"), "redirect": study.get("early_redirect")}

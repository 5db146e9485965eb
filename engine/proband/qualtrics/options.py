"""This module carries over a survey's own options: its title, its languages and its look."""

import re

from babel import Locale, UnknownLocaleError

from proband.qualtrics.account import excerpt
from proband.qualtrics.state import ImportState
from proband.qualtrics.texts.cleaning import plain_words
from proband.qualtrics.values import Json, is_on, keyed, nested, text
from proband.study.built.document import JsonItem
from proband.study.text import translations

_LANGUAGES = {
    "ZH-S": "zh",
    "ZH-T": "zh_Hant",
    "PT-BR": "pt",
    "PT": "pt_PT",
    "NO": "nb",
    "TGL": "fil",
}
_SWITCHES = {
    "PasswordProtection": "The study has no password. Use invitations to limit who takes part.",
    "RefererCheck": "The study does not check where people come from. Use invitations.",
    "BallotBoxStuffingPrevention": (
        'No cookie keeps people from taking part twice. When you open a session, choose "Only '
        'links with an ID, and each ID once".'
    ),
    "Autoadvance": "Pages do not move on by themselves after an answer. Try the study.",
}


_TITLES = {
    "BallotBoxStuffingPrevention": "Prevent multiple submissions",
    "PasswordProtection": "Password protection",
    "RefererCheck": "Referral website",
    "SurveyProtection": "Invitation only",
    "SurveyExpiration": "Survey availability",
    "CustomStyles": "Custom CSS",
}


def register_languages(state: ImportState) -> None:
    for code in (state.survey.language, *state.survey.translated_into):
        if language := _language(state, code):
            state.languages[code] = language
    written = {code for one in state.survey.payloads("SQ") for code in keyed(one, "Language")}
    if unused := sorted(written - {state.survey.language, *state.survey.translated_into}):
        with state.account.about("AvailableLanguages", "Translations that were switched off"):
            state.account.remark(f"The survey does not offer {excerpt(', '.join(unused), 200)}.")


def study_options(state: ImportState) -> tuple[JsonItem, dict[str, bytes]]:
    """Return the options of the study, and the files that it needs besides its study.json."""
    survey, files = state.survey, {}
    _note_left_out(state)
    own = state.languages.get(survey.language, "en")
    found: JsonItem = {"title": _title(state)} | ({} if own == "en" else {"language": own})
    for code in survey.translated_into:
        language = state.languages.get(code) if state.catalogs.get(code) else None
        if language and language not in (own, *found.get("translations", ())):
            found.setdefault("translations", []).append(language)
            files[f"locales/{language}.po"] = _catalog(language, state.catalogs[code])
    if state.needs_signals or any(
        is_on(survey.options.get(k)) for k in ("RecaptchaV3", "RelevantID")
    ):
        found["signals"] = True
    if survey.options.get("ProgressBarDisplay") == "None":
        found["progress_bar"] = False
    for option, key in (("next_button", "NextButton"), ("back_button", "PreviousButton")):
        found |= {option: words} if (words := button_text(survey.options, key)) else {}
    return found | ({"back": True} if survey.has_back_button else {}), files


def button_text(options: Json, key: str) -> str:
    """Return the words on a button, or an empty text if it has only Qualtrics' arrow."""
    words = re.sub("[{}]", "", plain_words(text(options.get(key))))[:100]
    return words if any(map(str.isalnum, words)) else ""


def _title(state: ImportState) -> str:
    shown = plain_words(text(state.survey.options.get("SurveyTitle")))
    is_own = shown and "qualtrics" not in shown.lower() and "|" not in shown
    name = " ".join(text(state.survey.entry.get("SurveyName")).split())
    return (shown if is_own else name)[:200] or "Survey"


def _language(state: ImportState, code: str) -> str | None:
    try:
        return _LANGUAGES.get(code.upper()) or str(Locale.parse(code.replace("-", "_")))
    except (UnknownLocaleError, ValueError):
        with state.account.about(f"language:{code[:40]}", f"The language {excerpt(code)}"):
            state.account.dropped("Proband does not know this code. Set the study's languages.")
        return None


def _catalog(language: str, texts: dict[str, str]) -> bytes:
    catalog = translations.new_catalog(language)
    for original, translation in texts.items():
        translations.put(catalog, original, translation)
    return translations.as_bytes(catalog)


def _note_left_out(state: ImportState) -> None:
    options, account = state.survey.options, state.account
    notes = {key: note for key, note in _SWITCHES.items() if is_on(options.get(key))}
    if options.get("SurveyProtection") == "ByInvitation":
        notes["SurveyProtection"] = "Anyone with the link can take part. Use invitations."
    dates = (text(state.survey.entry.get(f"Survey{one}Date")) for one in ("Start", "Expiration"))
    if is_on(options.get("SurveyExpiration")) or any(date.strip("0-: ") for date in dates):
        notes["SurveyExpiration"] = "The study has no dates. Open and close its session yourself."
    styles = "\n".join(text(one.get("customCSS")) for one in nested(options.get("CustomStyles")))
    sources = {"Header": text(options.get("Header")), "Footer": text(options.get("Footer"))}
    for key, source in (
        sources | {"CustomStyles": styles, "ExternalCSS": text(options.get("ExternalCSS"))}
    ).items():
        if re.sub(r"<br\s*/?>|&nbsp;|\s", "", source):
            account.item(key, f"The option {_TITLES.get(key, key)}").code[source] = None
            notes[key] = "It is left out, and IMPORT.md has it. Put what you need on the pages."
    for key, note in notes.items():
        with account.about(key, f"The option {_TITLES.get(key, key)}"):
            account.dropped(note)

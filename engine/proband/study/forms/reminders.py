"""Points out unanswered questions that have `required="ask"`, once for each question.

The draft lists the questions that were pointed out. A browser's form must list them too, so that
the second request of a double click does not count as having seen the reminder.
"""

from collections.abc import Collection, Mapping

from proband.core.ids import field_of
from proband.study.forms.form import Form
from proband.study.forms.view import PAGE, REMINDED, FormData


def remind(
    form: Form,
    errors: Mapping[str, str],
    draft: FormData,
    sent: FormData,
    shown: Collection[str] | None,
) -> tuple[dict[str, str], FormData]:
    """Return the errors with any reminders added, and the inputs to add to the draft.

    `shown` names the fields that a browser showed. It is None if no browser has `sent` the answers.
    """
    before = list(draft.get(REMINDED, ()))
    seen = [name for name in before if shown is None or name in sent.get(REMINDED, ())]
    due = [name for name in form.fields if name not in seen and (shown is None or name in shown)]
    reminders = reminders_of(form, due)
    if errors:
        reminders.pop(PAGE, None)
    kept = [*dict.fromkeys([*before, *(field_of(name) for name in reminders if name != PAGE)])]
    return reminders | dict(errors), {REMINDED: kept} if kept else {}


def reminders_of(form: Form, names: Collection[str]) -> dict[str, str]:
    """Return a reminder for each unanswered row of these fields, and one for the whole page."""
    say = form.renderer.language.message
    reminders = {
        row.name: say("reminder", form.fields[name].errors)
        for name, result in form.shown().items()
        if result.question.reminds and name in names
        for row in result.unanswered()
    }
    return reminders and reminders | {PAGE: say("reminder_page")}

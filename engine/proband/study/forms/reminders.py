"""Points out unanswered questions that have `required="ask"`, once for each question.

The draft lists the questions that were pointed out. A browser's form must list them too, so that
the second request of a double click does not count as having seen the reminder.
"""

from collections.abc import Collection, Mapping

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
    say, reminders, names = form.renderer.language.message, dict[str, str](), []
    for name, result in form.shown().items():
        is_due = result.question.reminds and name not in seen and (shown is None or name in shown)
        if is_due and (rows := result.unanswered()):
            names.append(name)
            reminders |= {row.name: say("reminder", form.fields[name].errors) for row in rows}
    if reminders and not errors:
        reminders[PAGE] = say("reminder_page")
    kept = [*dict.fromkeys([*before, *names])]
    return reminders | dict(errors), {REMINDED: kept} if kept else {}

"""Defines the admin's forms, and `read`, which fills one from the request and validates it.

A form checks only that its input can be read, for example that a size is a number. Whether that
size is allowed is checked by the services, which the API and the commands use too. The CSRF token
of every form is checked earlier, in `auth.routes`.
"""

import re
from collections.abc import Iterable
from typing import TypeVar

import wtforms
from flask import request
from wtforms.validators import EqualTo

from proband.core import limits
from proband.core.errors import ProbandError
from proband.runtime.admin.commands import AdminCommand
from proband.runtime.sessions.completion_codes import Endings
from proband.runtime.sessions.lifecycle import SessionOptions
from proband.services import sessions
from proband.study.loading.plan import Plan
from proband.study.settings import setting_text
from proband.study.tables.name_lists import encoding_note, read_names
from proband.web.admin.fields import (
    AmountField,
    CheckboxField,
    EntryPolicyField,
    ExactTextField,
    PrefixedField,
    TextField,
    TextListField,
    UploadedFileField,
    WholeNumberField,
)
from proband.web.app_state import app_state

_F = TypeVar("_F", bound=wtforms.Form)


def read(form_class: type[_F]) -> _F:
    """Fill a form from the request and return it, or raise its first error as a `ProbandError`."""
    form = form_class(request.form)
    if not form.validate():
        raise ProbandError(next(error for field in form for error in field.errors))
    return form


class LoginForm(wtforms.Form):
    """Logs someone in. Without a name, the password is the shared one."""

    name = TextField()
    password = ExactTextField()
    code = TextField()


class NewPasswordForm(wtforms.Form):
    """Takes a new password, typed twice."""

    password = ExactTextField()
    again = ExactTextField(validators=[EqualTo("password", "The two passwords differ.")])


class SessionForm(wtforms.Form):
    """Opens a new session."""

    name = TextField()
    settings = PrefixedField(name="setting.")
    seed = WholeNumberField("the seed")
    size = WholeNumberField("the size")
    entry = EntryPolicyField()
    test = CheckboxField()
    stand_ins = CheckboxField()

    def options(self, plan: Plan) -> SessionOptions:
        """Return the options for a session of this study. Refuse a setting that does not fit."""
        defaults = plan.study.settings
        # An unchanged setting keeps its default, which may be of a type that cannot be typed in.
        changed = {
            key: self.settings.text(key)
            for key in self.settings.data
            if key not in defaults or self.settings.text(key) != setting_text(defaults[key]).strip()
        }
        return SessionOptions(
            self.name.data or None,
            sessions.parse_settings(plan, changed),
            self.seed.data,
            self.size.data,
            test=self.test.data or app_state().dev_mode,
            entry=self.entry.data,
            stand_ins=self.stand_ins.data,
        )


class EntryForm(wtforms.Form):
    """Changes a session's size, and whom its public link admits."""

    size = WholeNumberField("the size")
    entry = EntryPolicyField()


class ExcludesForm(wtforms.Form):
    """Chooses the sessions and studies whose participants a session turns away."""

    sessions = TextListField()
    studies = TextListField()


class ReviewForm(wtforms.Form):
    """Passes or rejects one item of a collection."""

    collection = TextField()
    item = WholeNumberField("the item")
    decision = TextField()


class BudgetForm(wtforms.Form):
    """Changes how much a session's language models may use."""

    tokens = WholeNumberField("the tokens")
    money = AmountField("the money")


class EndingsForm(wtforms.Form):
    """Changes a session's completion code and redirect for each status."""

    codes = PrefixedField(name="code.")
    redirects = PrefixedField(name="redirect.")

    def endings(self, statuses: Iterable[str]) -> Endings:
        return {
            status: {"code": self.codes.text(status), "redirect": self.redirects.text(status)}
            for status in statuses
        }


class NameListForm(wtforms.Form):
    """Takes the names of seats or invitees from a file, or else a typed list, or else a count."""

    file = UploadedFileField()
    lines = ExactTextField(name="names")  # Not stripped, so that errors give the right line number.
    count = WholeNumberField("the number")
    warning = ""
    """What `names` has to add to the note that says the list was taken."""

    @property
    def has_list(self) -> bool:
        return bool(self.file.data or self.lines.data.strip())

    def validate_count(self, field: WholeNumberField) -> None:
        """Ignore a mistake in the count if a list is used instead."""
        if self.has_list:
            field.errors = []

    def names(self, seats: bool) -> list[str]:
        """Return the names of the seats or the invitees. A count of 3 gives "1", "2" and "3"."""
        most = limits.SEATS if seats else limits.INVITATIONS
        longest = limits.SEAT_CHARS if seats else limits.URL_PARAM_CHARS
        if (file := self.file.data) and file.filename:
            data, source = file.read(), file.filename[-80:]
            names = read_names(data, source, seats, most, longest)
            self.warning = encoding_note(data, source)
            return names
        if self.has_list:
            return read_names(self.lines.data.encode(), "The list", seats, most, longest)
        if not self.count.data or self.count.data > most:
            raise ProbandError(f"Give a number up to {most:,}, a list, or a file.")
        return [str(number) for number in range(1, self.count.data + 1)]


class RevokeInvitationForm(wtforms.Form):
    """Makes one personal invitation stop working."""

    label = ExactTextField()


class EraseForm(wtforms.Form):
    """Confirms an erasure. The experimenter must type the session's name."""

    confirm = TextField()


class OnceForm(wtforms.Form):
    """Is the base of the forms that must count only once, even if they are sent twice."""

    once = TextField(name="_once")

    @property
    def key(self) -> str | None:
        """The random key that the page gave this form, by which a repeat is recognised."""
        return self.once.data or None


class CommandForm(OnceForm):
    """Is the base of the forms that give an `AdminCommand`."""

    # The study's own inputs have a prefix, so that their names cannot clash with the ones below.
    answers = PrefixedField(name="f.")
    leave_blank = CheckboxField()
    reason = TextField()
    text = TextField()
    page = TextField()
    agent = TextField()
    variable = TextField()
    scope = TextField()

    def command(self, name: str) -> AdminCommand:
        return AdminCommand(
            name,
            key=self.key,
            typed=self.answers.data,
            leave_blank=self.leave_blank.data,
            reason=self.reason.data,
            text=self.text.data,
            page=self.page.data,
            agent=self.agent.data,
            variable=self.variable.data,
            scope=self.scope.data,
        )


class InterventionForm(CommandForm):
    """Gives a command, such as advance or remove, for some participants or for everyone."""

    command_name = TextField(name="deed")
    who = TextListField()
    everyone = CheckboxField()

    def visits(self) -> dict[int, int | None] | None:
        """Map each chosen participant to the visit that the experimenter saw. None is everyone.

        A value of `who` is "7:42" for participant 7 on visit 42, or "7" for any visit.
        """
        if self.everyone.data:
            return None
        matches = (re.fullmatch(r"([0-9]{1,9})(?::([0-9]{1,18}))?", one) for one in self.who.data)
        return {int(match[1]): int(match[2]) if match[2] else None for match in matches if match}


class StudyButtonForm(CommandForm):
    """Presses one of the study's own buttons in the monitor."""

    action_token = TextField()


class HoldForm(OnceForm):
    """Makes everyone wait before a page, or releases them."""

    page = TextField()
    change = TextField(name="deed")


class LateArrivalForm(OnceForm):
    """Adds a participant to a session that has no room."""

    label = TextField()


class NewRoomForm(NameListForm):
    """Creates a room with its seats."""

    name = TextField()
    keyed = CheckboxField()


class RoomSessionForm(SessionForm):
    """Starts a session in a room, either at the ticked seats or unattended."""

    study = TextField()
    mode = TextField()
    seats = TextListField(name="seat")
    uneven = CheckboxField()
    idle = WholeNumberField("the seconds until a reset")

    @property
    def unattended(self) -> bool:
        return self.mode.data == "unattended"

    def validate_idle(self, field: WholeNumberField) -> None:
        """Ignore a mistake in the idle time unless the session is unattended."""
        if not self.unattended:
            field.errors = []


class SeatingForm(OnceForm):
    """Gives a free seat to a late arrival, or to the participant with this `number`."""

    session = TextField()
    seat = ExactTextField()
    number = WholeNumberField("the participant")


class SeatLinkForm(wtforms.Form):
    """Renews or revokes a seat's link."""

    seat = ExactTextField()
    change = TextField(name="deed")

"""Defines the command that the admin's forms and the API pass to `interventions.intervene`.

`study_actions.press` takes one too.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from proband.core.errors import ProbandError
from proband.core.ids import field_of
from proband.study.forms import autofill
from proband.study.forms.form import Form
from proband.study.forms.view import FormData


class NotApplicable(ProbandError):
    """Raised when a command does not fit the participant's state. Nothing has been changed."""


@dataclass(frozen=True)
class AdminCommand:
    """Holds one command of the admin's, with its arguments. Each command reads only some fields."""

    name: str
    """Which command it is: a key of `interventions.COMMANDS`."""
    reason: str = ""
    key: str | None = None
    """A random key that makes the command count once, however often it is sent."""
    text: str = ""
    """A message, an amount of money, or the corrected value of a variable without a field."""
    page: str = ""
    agent: str = ""
    variable: str = ""
    scope: str = ""
    """The pass of the variable that is meant, as in `round=3`."""
    typed: FormData = field(default_factory=dict)
    """Answers as text, the way that a form sends them."""
    answers: Mapping[str, Any] = field(default_factory=dict)
    """Answers as values, the way that the API sends them."""
    leave_blank: bool = False

    def inputs(self, form: Form) -> FormData:
        """Return the non-blank `typed` and `answers` that belong to this form, as its inputs."""
        all_inputs = {
            **self.typed,
            **autofill.filled(form, autofill.form_values(form, self.answers)).typed,
        }
        given = {
            name: values
            for name, values in all_inputs.items()
            if field_of(name) in form.fields and any(text.strip() for text in values)
        }
        # No default may take the place of a row that the admin has left blank.
        for name in {field_of(name) for name in given}:
            if form.fields[name].default is not None and name in form.questions():
                given |= autofill.touched(form.questions()[name])
        return given

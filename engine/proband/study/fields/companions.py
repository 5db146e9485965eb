"""Makes the codebook entries of the variables that go with an answer, such as `name__opt_out`."""

from collections.abc import Iterator
from dataclasses import replace

from proband.core.codebook import Variable
from proband.study.fields.listed import REVERSE, Pairs
from proband.study.forms.view import OPT_OUT, UNTOUCHED
from proband.study.keys import key_text


def opt_out(answer: Variable, pairs: Pairs) -> Variable:
    options = {key_text(value): label if isinstance(label, str) else "" for value, label in pairs}
    return replace(_by_row(answer, OPT_OUT, "Chosen instead of an answer to"), options=options)


def untouched(answer: Variable) -> Variable:
    return _by_row(answer, UNTOUCHED, "Whether the default was left untouched in")


def typed_text(answer: Variable, suffix: str, label: str) -> Variable:
    """Return the entry for the text that is typed beside an option."""
    return replace(answer, name=f"{answer.name}__{suffix}", kind="text", label=label, spread="")


def option_order(answer: Variable, shuffle: bool | str) -> Iterator[Variable]:
    name = answer.name
    if shuffle:
        label = f"Order in which the options of {name} were shown"
        yield Variable(f"{name}__order", "order", label, personal=answer.personal)
    if shuffle == REVERSE:
        label = f"Whether the options of {name} were shown in reverse"
        yield Variable(f"{name}__reversed", "order", label, personal=answer.personal)


def row_order(answer: Variable) -> Variable:
    label = f"Order in which the rows of {answer.name} were shown"
    return Variable(f"{answer.name}__row_order", "order", label, personal=answer.personal)


def _by_row(answer: Variable, kind: str, label: str) -> Variable:
    """Return an entry that has the same rows as the answer."""
    return Variable(
        f"{answer.name}__{kind}",
        kind,
        f"{label} {answer.name}",
        personal=answer.personal,
        repeated=answer.repeated,
        rows=answer.rows,
    )

"""Says in words what each column holds, for codebooks and for statistics programs."""

import re
from collections import defaultdict
from dataclasses import replace

from proband.core.codebook import Codebook, Variable
from proband.export.shapes.columns import Column, tick
from proband.export.snapshot import ColumnLabel
from proband.study.text.templates import visible_text

FIXED = {
    "session": "Session",
    "participant": "Number of the participant in the session",
    "label": "Label or panel ID",
    "kind": "A person, a script or a language model",
    "agent": "Name of the agent",
    "status": "How they ended, or active",
    "group": "Number of the group",
    "role": "Role in the group",
    "payoff": "Points",
    "payoff__total": "Points in the whole study",
    "participant__language": "Language",
    "participant__version": "Version of the study under which they joined",
    "participant__started": "Time of joining (UTC)",
    "participant__ended": "Time of ending (UTC)",
    "participant__step": "Step at which they are, or ended",
    "participant__code": "Completion code",
    "participant__payment": "Payment in money",
    "participant__zone": "The time zone that their browser last named",
    "participant__more_params": "The link's parameters that have no column of their own",
    "participant__seat": "Seat in the room",
    "participant__corrected": "Variables that the experimenter corrected",
    "participant__erased": "Whether their answers have been erased",
    "participant__flags": "Signals of careless or machine-made answers. They prove nothing",
    "participant__model": "The model that was last asked, or stand-in for a script in its place",
    "participant__temperature": "The temperature at which it was last asked",
    "participant__cell": "Which combination of the simulation's design",
    "participant__simulated": "Whether the simulation started them, and no Match seated them",
    "session__test": "Whether these are test data",
}
_NOTES = {
    "advanced": "Whether the experimenter advanced them from the page",
    "defaulted": "Rows that on_timeout supplied in",
}
_VALUE = re.compile(r"(?s)\{\{-?\s*(?:player\.)?(.*?)\s*-?\}\}")
_PICTURE = re.compile(r"!\[([^\]]*)\]\((?:\{\{.*?\}\}|[^)])*\)")
_HTML = re.compile(r"</\w+>|<(?:br|hr|img)\b|&#?\w+;")
_ITEM = re.compile(r"\{\{\s*item\s*\}\}")


def readable(text: str) -> str:
    """Return an author's text on one line, without formatting, with [age] for {{ player.age }}.

    A picture's description stands for it.
    """
    text = _PICTURE.sub(r"\1 ", re.sub(r"(?s)\{%.*?%\}", " ", text))
    text = re.sub(r"\*\*|`", "", _VALUE.sub(_value_name, text))
    return " ".join((visible_text(text) if _HTML.search(text) else text).split())


def _value_name(value: re.Match[str]) -> str:
    read = re.fullmatch(r"""(?:get|label_of)\(["'](\w+)["'].*""", value[1])
    return f"[{read[1] if read else value[1]}]"


def row_label(variable: Variable, row: str) -> str:
    """Return the wording of the question for one row of `each`."""
    label, item = variable.label or variable.name, variable.row_labels.get(row, row)
    return readable(_ITEM.sub(lambda _: item, label) if _ITEM.search(label) else f"{label} {item}")


def with_row_ends(variable: Variable, row: str) -> Variable:
    """Return a scale with the labels of one row's ends, if its rows each have their own."""
    if not variable.options or (low := variable.details.get(f"low end {row}")) is None:
        return variable
    first, *_, last = variable.options
    ends = {first: low, last: variable.details[f"high end {row}"]}
    return replace(variable, options=variable.options | ends)


class ColumnLabels:
    """Makes the label of any column from a codebook."""

    def __init__(self, codebook: Codebook) -> None:
        same_name = defaultdict[str, list[Variable]](list)
        for variable in codebook.variables:
            same_name[variable.name].append(variable)
        self.variables = {name: _merged(found) for name, found in same_name.items()}

    def of(self, column: Column) -> ColumnLabel:
        """Return a column's label and value labels. The label names the column's pass, if any."""
        variable = self.variables.get(column.variable)
        described = (
            _declared_label(variable, column.part)
            if variable
            else ColumnLabel(_undeclared_label(column))
        )
        pairs = zip(column.loops, column.passes, strict=True)
        passes = ", ".join(f"{loop} {key}" for loop, key in pairs)
        return replace(described, label=f"{described.label} ({passes})") if passes else described


def _merged(same_name: list[Variable]) -> Variable:
    """Merge the variables that share a name in different branches of the study.

    If they label one value differently, no label would be right, so the result has no options.
    """
    options: dict[str, str] = {}
    for variable in same_name:
        own = variable.options
        if own is None or any(options.setdefault(v, label) != label for v, label in own.items()):
            options.clear()
            break
    label = " / ".join(dict.fromkeys(variable.label for variable in same_name if variable.label))
    return replace(same_name[0], label=label, options=options or None)


def _declared_label(variable: Variable, part: tuple[str, ...]) -> ColumnLabel:
    """Return the label for one column of a variable that is in the codebook."""
    label = readable(variable.label) or variable.name
    own = with_row_ends(variable, part[0] if part else "").options
    options = {value: readable(text) for value, text in (own or {}).items()}
    if variable.kind.startswith("wave") or variable.kind == "claim":
        label += f": {variable.name.partition('__')[0]}"
    if variable.kind in ("seconds", "timed_out", "signal"):
        label += f": {variable.step}" if variable.kind == "timed_out" else f" {variable.step}"
    if variable.repeated and part:
        label, part = row_label(variable, part[0]), part[1:]
    if not part:
        return ColumnLabel(label, None if variable.spread else options or None, variable)
    ticks = {tick(variable, value): text or value for value, text in options.items()}
    label = f"{label} {ticks.get(part[0], part[0])}"
    if variable.spread == "chosen":
        return ColumnLabel(label, {"False": "Not chosen", "True": "Chosen"}, variable)
    return ColumnLabel(f"{label} (place)" if variable.spread == "ranks" else label, None, variable)


def _undeclared_label(column: Column) -> str:
    """Return the label for one of Proband's own columns, or for a variable set by study code."""
    name = "__".join((column.variable, *column.part))
    head, _, tail = name.partition("__")
    if name in FIXED:
        return FIXED[name]
    if tail.startswith("params__"):
        return f"The parameter {tail.removeprefix('params__')} of the link for the wave {head}"
    if head == "params":
        return f"The link's parameter {tail}"
    if head == "settings" and tail:
        return f"The setting {tail}, which the simulation varies"
    if tail in _NOTES:
        return f"{_NOTES[tail]} {head}"
    if tail in ("group", "role"):
        return f"{FIXED[tail]} from {head}"
    if head == "payoff":
        return f"Points in the pass of {tail}"
    return f"Set by the study's code for the {head}" if tail else "Set by the study's code"

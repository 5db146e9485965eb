"""Lists the variables that `Study(signals=True)` adds to a codebook.

Only the three typing counts are hashed into a study's version. The others came in a later release,
and hashing them would have given each running study with signals a new version.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from proband.core.codebook import Codebook, Variable
from proband.core.field_kinds import Trait, has_trait
from proband.core.ids import is_part

TYPING_COUNTS = {
    "keys": "Keystrokes on the page",
    "pasted": "Characters pasted on the page",
    "switches": "Switches to another tab or window from the page",
}
CLICK_COUNTS = {
    "clicks": "Clicks and taps on the page",
    "first_click": "Seconds until the first click on the page",
    "last_click": "Seconds until the last click on the page",
}
SIMILAR_TO = "similar_to"
DEVICE = "participant__device"
SEVERAL_DEVICES = "several"
DEVICES = {
    "phone": "Phone",
    "tablet": "Tablet",
    "computer": "Computer",
    SEVERAL_DEVICES: "Several kinds",
}


def page_signals(page: str, variables: Iterable[Variable]) -> Iterator[Variable]:
    """Yield the codebook entries for the signals of a page that has these other variables."""
    labels = TYPING_COUNTS | CLICK_COUNTS
    fields = (v for v in variables if v.asked and not (v.personal or is_part(v.name)))
    if any(has_trait(field.kind, Trait.SENTENCES) for field in fields):
        labels[SIMILAR_TO] = "Participant whose text is nearly the same as one on the page"
    return (Variable(f"{page}__{suffix}", "signal", label) for suffix, label in labels.items())


def with_all_signals(codebook: Codebook) -> Codebook:
    """Return the codebook with the signals that it lacks, as one from an earlier release does."""
    if not codebook.has_signals:
        return codebook
    known, variables = {v.name for v in codebook.variables}, []
    for variable in codebook.variables:
        variables.append(variable)
        page = variable.step
        if variable.name == f"{page}__switches" and f"{page}__clicks" not in known:
            found = page_signals(page, (v for v in codebook.variables if v.step == page))
            lacking = (v for v in found if v.name not in known)
            variables += [replace(v, step=page, loops=variable.loops) for v in lacking]
    if DEVICE not in known:
        first_page = next(v.step for v in variables if v.kind == "signal")
        variables.append(Variable(DEVICE, "device", "Kind of device", first_page, options=DEVICES))
    return replace(codebook, variables=variables)


def hashed_part(codebook: Codebook) -> Codebook:
    """Return the codebook without the signals that do not count towards a study's version."""

    def is_hashed(variable: Variable) -> bool:
        if variable.kind == "signal":
            return variable.name.rpartition("__")[2] in TYPING_COUNTS
        return variable.name != DEVICE

    return replace(codebook, variables=list(filter(is_hashed, codebook.variables)))

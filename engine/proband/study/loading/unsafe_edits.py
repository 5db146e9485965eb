"""This module compares two codebooks to find edits that change the meaning of answers.

Each problem is a clause, which becomes part of the message that refuses to deploy the edit.
`remaining_path` finds the edits that harm someone who is taking part.
"""

from collections.abc import Iterator

from proband.core.codebook import Codebook, Variable
from proband.core.ids import field_of
from proband.study.loading.conjoint_edits import broken_conjoints, redrawn_conjoints


def recoded_fields(old: Codebook, new: Codebook) -> Iterator[tuple[str, str]]:
    """Yield the name and the problem for each field whose stored values would change meaning."""
    for before in (v for v in old.variables if v.asked or v.kind in ("item", "opt_out")):
        namesakes = [variable for variable in new.variables if variable.name == before.name]
        same_step = [variable for variable in namesakes if variable.step == before.step]
        for after in (same_step or namesakes)[:1]:
            if reason := _difference(before, after):
                yield before.name, f'the answered field "{before.name}" {reason}'
        field = field_of(before.name)
        if (
            before.kind == "opt_out"
            and not namesakes
            and any(v.name == field for v in new.variables)
        ):
            yield before.name, f'the answered field "{field}" has lost its opt-outs'
    yield from broken_conjoints(old, new)


def changed_arms(old: Codebook, new: Codebook) -> Iterator[tuple[str, str]]:
    """Yield the name and a warning for each variable whose arms or start items have changed."""
    before, after = old.arms(), new.arms()
    for name in before:
        if name in after and set(before[name]) != set(after[name]):
            yield (
                name,
                f'"{name}" had the arms {", ".join(before[name])} and now has '
                f"{', '.join(after[name])}, so people who join from now on are not randomised "
                "together with the earlier ones",
            )
    yield from redrawn_conjoints(old, new)
    starts = {v.name: v.details.get("start") for v in old.variables if v.kind == "claimed"}
    for claimed in (v for v in new.variables if v.kind == "claimed" and v.name in starts):
        if claimed.details.get("start") != starts[claimed.name]:
            yield (
                claimed.name,
                f'the collection "{claimed.details["collection"]}" keeps the items that it began '
                "with, and the changed ones are only for new sessions",
            )


def _difference(before: Variable, after: Variable) -> str | None:
    """Say how a field's stored values would change meaning, or return None if they would not."""
    if before.kind != after.kind:
        return f"has changed from {before.kind} to {after.kind}"
    if before.loops != after.loops or before.repeated != after.repeated:
        return "has moved into or out of a loop, or has gained or lost each="
    # An answer on a slider means a place between its ends. A typed number means itself.
    if before.kind == "slider" and (old := _ends(before)) != (new := _ends(after)):
        return f"went {old}, and now goes {new}"
    for detail, what in (("points", "number of points on its scale"), ("unit", "unit")):
        if before.details.get(detail) != after.details.get(detail):
            return f"has a different {what}"
    rows = {key: text for key, text in after.details.items() if key.startswith("row ")}
    for key, text in before.details.items():
        if key.startswith("row ") and rows.get(key) != text and text in rows.values():
            return f"has its {key} at another place"
    for key, text in before.row_labels.items():
        now = after.row_labels.get(key, text)
        if now != text and text in after.row_labels.values():
            return f'has its row "{text[:60]}" under another name, so two rows would share a column'
    if moved := _moved_label(before, after):
        return f'has its label "{moved}" at another place, as when a scale is reversed'
    if before.options is None or after.options is None:
        return None
    for value, label in before.options.items():
        if value not in after.options:
            return f'has lost the option "{value}"'
        # A reworded label is fine. One that has moved to another value is not.
        if label and after.options[value] != label and label in after.options.values():
            return f'stores the answer "{label}" as another value, as when a scale is reversed'
    return None


def _moved_label(before: Variable, after: Variable) -> str | None:
    """Return a label that has moved along a slider, or to the other end of a row, if any."""
    for key, label in before.details.items():
        if after.details.get(key) == label or not label:
            continue
        if key.startswith("label "):
            places = [other for other in after.details if other.startswith("label ")]
        else:
            end, _, row = key.partition(" end")
            places = [f"low end{row}", f"high end{row}"] if end in ("low", "high") else []
        if any(after.details.get(place) == label for place in places):
            return label
    return None


def _ends(slider: Variable) -> str:
    low, high = (slider.details.get(end, "a varying value") for end in ("min", "max"))
    return f"from {low} to {high}"

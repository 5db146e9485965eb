"""Says what sort of answer each kind of field gives.

Masking, signals, results and erasure go by these traits, not by lists of kinds. They often have
only a codebook, so the traits are looked up by the field's `kind`, not by its class.
"""

from enum import Flag, auto
from functools import cache


class Trait(Flag):
    """Describes one property of a field's answers. A kind of field may have several."""

    FREE_TEXT = auto()
    """The participant writes the answer, so it may reveal who they are."""
    SENTENCES = auto()
    """The answer is typed key by key, so its length can be compared with the keys pressed."""
    OPTION = auto()
    """The answer is picked from options that the study offers."""
    NUMBER = auto()
    """The answer is a number, so results can show a mean."""
    FILE = auto()
    """The answer is an uploaded file."""
    FROM_SCRIPT = auto()
    """A page's script sets the value, and the participant does not answer."""


TRAITS = {
    "text": Trait.FREE_TEXT | Trait.SENTENCES,
    "long_text": Trait.FREE_TEXT | Trait.SENTENCES,
    "email": Trait.FREE_TEXT,
    "date": Trait.FREE_TEXT,
    "choice": Trait.OPTION,
    "choices": Trait.OPTION,
    "ranking": Trait.OPTION,
    "yes_no": Trait.OPTION,
    "consent": Trait.OPTION,
    "likert": Trait.OPTION | Trait.NUMBER,
    "integer": Trait.NUMBER,
    "number": Trait.NUMBER,
    "money": Trait.NUMBER,
    "slider": Trait.NUMBER,
    "upload": Trait.FILE,
    "captured": Trait.FROM_SCRIPT,
    "played": Trait.OPTION | Trait.FROM_SCRIPT,
    "custom": Trait.FREE_TEXT,  # Its codebook entry has the kind that fits its schema.
    "plays": Trait.NUMBER,
    "played_seconds": Trait.NUMBER,
    "failed": Trait.OPTION,
    "opt_out": Trait.OPTION,
    "untouched": Trait.OPTION,
}


@cache
def has_trait(kind: str, traits: Trait) -> bool:
    """Return True if a kind of field has any of these traits.

    An unknown kind counts as free text, so that its answers are masked and erased.
    """
    return bool(TRAITS.get(kind, Trait.FREE_TEXT) & traits)

"""This module turns export tags and other words of a survey into names that a study can use."""

import re
import unicodedata
from collections.abc import Iterable

from proband.core import limits
from proband.study.built.items import name_problem
from proband.study.built.sandbox import LABEL_OF

_ROOM_FOR_NUMBER = 6
# A text that mentions "item" is repeated in each row of a grid, and "study" names the root step.
_TAKEN = ("item", "study", LABEL_OF)


class Names:
    """Hands out names, each only once. Variables and pages share them."""

    def __init__(self, wanted: Iterable[str]) -> None:
        """`wanted` has the names that must stay free for `own`, because the survey uses them."""
        self._reserved = {name for name in wanted if not name_problem(name)} - {*_TAKEN}
        self._taken = {*_TAKEN, *self._reserved}
        self._last_number: dict[str, int] = {}

    def own(self, wish: str, fallback: str) -> str:
        """Return a name from the survey as it is, unless it is not valid or was handed out."""
        if wish in self._reserved:
            self._reserved.remove(wish)
            return wish
        return self.new(wish, fallback)

    def new(self, wish: str, fallback: str = "value") -> str:
        """Return a free name that is as much like `wish` as can be."""
        words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", wish[:200]))
        stem = "_".join(words) or fallback
        if name_problem(stem[: limits.NAME_CHARS].rstrip("_")):
            stem = f"{fallback}_{stem}"
        name = stem[: limits.NAME_CHARS].rstrip("_")
        stem = stem[: limits.NAME_CHARS - _ROOM_FOR_NUMBER].rstrip("_")
        while name in self._taken:
            self._last_number[stem] = self._last_number.get(stem, 1) + 1
            name = f"{stem}_{self._last_number[stem]}"
        self._taken.add(name)
        return name

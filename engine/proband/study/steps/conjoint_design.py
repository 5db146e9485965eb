"""Checks the attributes, weights and forbidden profiles of a `Conjoint`, and draws profiles."""

import hashlib
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate, islice
from typing import Any

from proband.core.errors import UsageError, did_you_mean
from proband.core.numbers import to_decimal
from proband.study.keys import as_list, key_text, refuse_repeats

KEY_COLUMNS = ("session", "participant", "task", "profile", "chosen")
"""The columns that keep their meaning in the shape `conjoint:NAME`, whatever the study names."""

_MOST_ATTRIBUTES = 100
_MOST_LEVELS = 1_000
_MOST_FORBIDDEN = 10_000
_MOST_TRIES_A_PROFILE = 1_000
_MOST_DRAWS = 500_000
"""The most levels that are drawn in one go, for a person or on loading."""
_FOUND_ON_LOADING = 20
_LEVELS_NAMED = 8


@lru_cache(maxsize=4096)
def column_name(attribute: str) -> str:
    """Return an attribute's name in exports: "Country of origin" gives `Country_of_origin`."""
    kept = "".join(c if f"_{c}".isidentifier() else "_" for c in attribute)
    name = re.sub("_+", "_", kept).strip("_")
    is_free = name.isidentifier() and name.lower() not in (*KEY_COLUMNS, "order")
    return name if is_free else f"attribute_{name}".rstrip("_")


class ProfileDesign:
    """Holds the levels of each attribute, their chances, and the combinations that may not occur.

    Creating one raises `UsageError` if its parts do not fit together.
    """

    def __init__(self, attributes: Any, weights: Any, forbid: Any) -> None:
        self.levels = _checked_attributes(attributes)
        self._places = {
            attribute: {key_text(level): place for place, level in enumerate(levels)}
            for attribute, levels in self.levels.items()
        }
        self.chances = self._checked_weights({} if weights is None else weights)
        """The chance of each level, for the attributes whose levels are not equally likely."""
        self._cumulative = {name: list(accumulate(each)) for name, each in self.chances.items()}
        self._rules = self._checked_rules([] if forbid is None else forbid)
        self._matching = self._index_rules()
        self._tries = self._tries_a_profile()

    def draw(self, rng: random.Random, order: Sequence[str]) -> dict[str, Any]:
        """Draw one profile that is not forbidden, with its attributes in this order."""
        # The attributes that no rule names are independent of the rest. So drawing them once has
        # the same result as drawing the whole profile again each time.
        places = next(found for found in self._attempts(rng) if found is not None)
        places |= {name: self._draw_level(name, rng) for name in self.levels if name not in places}
        return {name: self.levels[name][places[name]] for name in order}

    def require_quick(self, profiles: int) -> None:
        """Raise `UsageError` if drawing so many profiles for one person would hold others up."""
        draws = profiles * (len(self.levels) + (self._tries - 1) * len(self._matching))
        if draws > _MOST_DRAWS:
            raise UsageError(
                f"would take too long to draw {profiles:,} profiles for each person.\n"
                "Have fewer tasks or attributes, or forbid fewer profiles."
            )

    def rules_digest(self) -> str:
        """Return a short hash of what is forbidden, whatever its order. It is "" if nothing is."""
        rules = sorted(
            sorted((name, key_text(self.levels[name][p])) for name in rule for p in rule[name])
            for rule in self._rules
        )
        return hashlib.sha256(repr(rules).encode()).hexdigest()[:8] if rules else ""

    def linked(self) -> list[list[str]]:
        """Return each set of attributes that the rules tie together, directly or through others."""
        sets: list[set[str]] = []
        for named in {frozenset(rule) for rule in self._rules if len(rule) > 1}:
            joined = set(named).union(*(one for one in sets if one & named))
            sets = [*(one for one in sets if not one & named), joined]
        return sorted(map(sorted, sets))

    def _draw_level(self, attribute: str, rng: random.Random) -> int:
        """Return the place of a random level among the attribute's levels."""
        if cumulative := self._cumulative.get(attribute):
            return rng.choices(range(len(cumulative)), cum_weights=cumulative)[0]
        # Python promises the same numbers in later versions only for random(), and it is quickest.
        return int(rng.random() * len(self.levels[attribute]))

    def _attempts(self, rng: random.Random) -> Iterator[dict[str, int] | None]:
        """Keep drawing the attributes that rules name. Yield None for each forbidden draw."""
        every_rule = (1 << len(self._rules)) - 1
        while True:
            places, matched = {}, every_rule
            for attribute, by_level in self._matching.items():
                places[attribute] = place = self._draw_level(attribute, rng)
                matched &= by_level[place]
            yield None if matched else places

    def _index_rules(self) -> dict[str, list[int]]:
        """Return, for each level of each attribute that a rule names, the rules that it matches.

        They are the bits of a number, so that thousands of rules cost hardly more than one.
        """
        every_rule = (1 << len(self._rules)) - 1
        naming = dict.fromkeys(self.levels, 0)
        listing = {name: [0] * len(levels) for name, levels in self.levels.items()}
        for number, rule in enumerate(self._rules):
            for attribute, places in rule.items():
                naming[attribute] |= 1 << number
                for place in places:
                    listing[attribute][place] |= 1 << number
        return {
            name: [rules | (every_rule ^ naming[name]) for rules in by_level]
            for name, by_level in listing.items()
            if naming[name]
        }

    def _tries_a_profile(self) -> float:
        """Estimate how many draws an allowed profile takes, and refuse a design that needs many.

        Counting the profiles could take for ever. The seed is fixed, so a study that loads once
        always does.
        """
        affordable = _MOST_DRAWS // max(1, len(self._matching))
        most, found = min(_FOUND_ON_LOADING * _MOST_TRIES_A_PROFILE, affordable), 0
        for tries, places in enumerate(islice(self._attempts(random.Random(0)), most), 1):
            found += places is not None
            if found == _FOUND_ON_LOADING:
                return tries / found
        raise UsageError(
            f"forbids every profile, or all but fewer than one in {most // _FOUND_ON_LOADING:,}.\n"
            "A profile is forbidden if it matches any one entry of forbid=. Remove some, or join "
            "attributes that depend on each other into one."
        )

    def _checked_weights(self, weights: Any) -> dict[str, list[float]]:
        if not isinstance(weights, Mapping):
            raise UsageError(
                f"has {weights!r:.60} for weights=.\n"
                'Give a dict by attribute, such as {"Price": [2, 1, 1]}.'
            )
        chances = {}
        for attribute, given in weights.items():
            self._require_attribute(attribute, "weights=")
            numbers = [_weight(one, attribute) for one in self._per_level(attribute, given)]
            if not (total := sum(numbers)):
                raise UsageError(
                    f'has only the weight 0 for "{attribute}", so no level could be drawn.\n'
                    "Give shares, such as [2, 1]."
                )
            if len(set(numbers)) > 1:
                chances[attribute] = [float(number / total) for number in numbers]
        return chances

    def _per_level(self, attribute: str, given: Any) -> list[Any]:
        """Return an attribute's weights in the order of its levels, from a list or a dict."""
        levels = self.levels[attribute]
        if isinstance(given, Mapping):
            by_place = {self._place(attribute, level, "weights="): given[level] for level in given}
            for place in (place for place in range(len(levels)) if place not in by_place):
                raise UsageError(
                    f'has no weight for the level "{levels[place]}" of "{attribute}".\n'
                    "Give one for each level."
                )
            return [by_place[place] for place in range(len(levels))]
        listed = as_list(given, f'the weights of "{attribute}"')
        if len(listed) != len(levels):
            raise UsageError(
                f'has {len(levels)} levels of "{attribute}", but {len(listed)} weights.\n'
                "Give one for each level."
            )
        return listed

    def _checked_rules(self, forbid: Any) -> list[dict[str, set[int]]]:
        """Return each forbidden combination, with the places of its levels by attribute."""
        listed = [] if isinstance(forbid, Mapping) else _at_most(forbid, _MOST_FORBIDDEN, "forbid=")
        if isinstance(forbid, Mapping) or not all(isinstance(one, Mapping) for one in listed):
            raise UsageError(
                "needs a list of dicts for forbid=.\n"
                'Write forbid=[{"Job": "Surgeon", "Education": "None"}].'
            )
        rules: list[dict[str, set[int]]] = [{} for _ in listed]
        for rule, given in zip(rules, listed, strict=True):
            for attribute, levels in given.items():
                self._require_attribute(attribute, "forbid=")
                several = levels if isinstance(levels, list | tuple | set | range) else [levels]
                rule[attribute] = {self._place(attribute, one, "forbid=") for one in several}
                if not rule[attribute]:
                    raise UsageError(f'has no level of "{attribute}" in forbid=.\nName one.')
        return rules

    def _require_attribute(self, attribute: object, argument: str) -> None:
        if attribute not in self.levels:
            hint = did_you_mean(str(attribute), self.levels, f"It has {_some(self.levels)}.")
            raise UsageError(f'has "{attribute}" in {argument}, but no such attribute.{hint}')

    def _place(self, attribute: str, level: object, argument: str) -> int:
        places, text = self._places[attribute], key_text(level)
        if text not in places:
            hint = did_you_mean(text, places, f"It has {_some(places)}.")
            raise UsageError(
                f'has "{text:.80}" in {argument}, which is no level of "{attribute}".{hint}'
            )
        return places[text]


def _checked_attributes(attributes: Any) -> dict[str, list[Any]]:
    if not isinstance(attributes, Mapping) or not attributes:
        raise UsageError(
            "needs its attributes after its name, and then its steps.\n"
            'Give a dict of lists, such as {"Price": ["€5", "€8"], "Size": ["Small", "Large"]}.'
        )
    columns: dict[str, str] = {}
    for attribute in _at_most(attributes, _MOST_ATTRIBUTES, "its attributes"):
        if not (isinstance(attribute, str) and attribute.strip()):
            raise UsageError(f"has the attribute {attribute!r}.\nGive it a name in quotes.")
        # SPSS ignores the case of names.
        other = columns.setdefault(column_name(attribute).lower(), attribute)
        if other != attribute:
            raise UsageError(
                f'has the attributes "{other}" and "{attribute}", which would fill the same '
                "column.\nRename one of them."
            )
    return {name: _checked_levels(name, levels) for name, levels in attributes.items()}


def _checked_levels(attribute: str, given: Any) -> list[Any]:
    what = f'the levels of "{attribute}"'
    if isinstance(given, Mapping):
        raise UsageError(f"has a dict for {what}.\nGive a list. Chances go into weights=.")
    levels = _at_most(given, _MOST_LEVELS, what)
    if not levels:
        raise UsageError(f'has no levels of "{attribute}".\nGive a list, such as ["Yes", "No"].')
    for level in levels:
        if type(level) not in (str, int, float, Decimal) or not str(level).strip():
            raise UsageError(
                f"has {level!r:.60} among {what}.\n"
                'Give a number or a text that is not empty, such as "Not stated".'
            )
    try:
        refuse_repeats(levels, "level")
    except UsageError as error:
        problem = error.message.partition(".\n")[0]
        raise UsageError(
            f'{problem} in "{attribute}".\nList it once. To show it more often, use weights=.'
        ) from None
    return levels


def _at_most(given: Any, most: int, what: str) -> list[Any]:
    """Return a collection as a list, but refuse a long one without going through all of it."""
    is_lazy = isinstance(given, range | Iterator)
    listed = as_list(islice(given, most + 1) if is_lazy else given, what)
    if len(listed) > most:
        raise UsageError(f"has more than {most:,} entries for {what}.\nGive fewer.")
    return listed


def _weight(given: Any, attribute: str) -> Decimal:
    try:
        if not isinstance(given, str) and (number := to_decimal(given)) >= 0:
            return number
    except ValueError:
        pass
    raise UsageError(
        f'has the weight {given!r:.60} for "{attribute}".\nGive numbers from 0, such as [2, 1].'
    )


def _some(names: Mapping[str, Any]) -> str:
    """Return the first few keys in quotation marks, for a message."""
    listed = ", ".join(f'"{name}"' for name in islice(names, _LEVELS_NAMED))
    return listed + (" and more" if len(names) > _LEVELS_NAMED else "")

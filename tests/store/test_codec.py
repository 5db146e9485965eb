import datetime as dt
import enum
import json
import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePosixPath
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proband import StudyError, register_type
from proband.store.codec import from_text, to_text

pytestmark = pytest.mark.own_database


class Suit(enum.IntEnum):
    HEARTS = 1


@dataclass(frozen=True)
class Card:
    suit: Suit
    worth: Decimal


class Pair(NamedTuple):
    a: int
    b: int


register_type(PurePosixPath, str, PurePosixPath)

atoms = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text(), st.binary()),
    *(st.decimals(allow_nan=False), st.fractions(), st.dates(), st.times(), st.timedeltas()),
    *(st.datetimes(), st.sampled_from(["$", "v"])),
)
values = st.recursive(
    atoms,
    lambda inner: st.one_of(
        st.lists(inner), st.tuples(inner, inner), st.sets(atoms), st.dictionaries(atoms, inner)
    ),
    max_leaves=8,
)


@given(values)
def test_any_value_comes_back_as_it_was(value):
    text = to_text(value)
    json.loads(text, parse_constant=pytest.fail)
    assert from_text(text) == value
    assert to_text(from_text(text)) == text


@pytest.mark.parametrize(
    "value",
    [
        Suit.HEARTS,
        {Card(Suit.HEARTS, Decimal("1.50")): Pair(1, 2)},
        dt.datetime(2030, 7, 1, tzinfo=ZoneInfo("Europe/Berlin")),
        Fraction(1, 3),
        math.inf,
        Counter("aab"),
        defaultdict(list, a=[1]),
        deque([1], 3),
        "\ud800\0",
        np.float32(0.5),
        np.int64(3),
        np.array([[1.5, 2], [3, 4]]),
        np.zeros((0, 2), dtype=int),
        PurePosixPath("a/b"),
    ],
    ids=ascii,
)
def test_special_values_keep_their_type(value):
    back = from_text(to_text(value))
    assert (type(back), repr(back)) == (type(value), repr(value))


def test_an_unknown_type_is_plain_data():
    assert from_text('{"$":"hologram","v":[1]}') == [1]
    assert from_text('{"$":"dataclass","t":"os:system","v":{"a":1}}') == {"a": 1}
    assert from_text(to_text({Card(Suit.HEARTS, 2)}), plain=True) == {'{"suit":1,"worth":2}'}


def test_what_cannot_be_stored_names_the_cure():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(StudyError, match="contains itself"):
        to_text(cycle)
    with pytest.raises(StudyError, match="register_type"):
        to_text(object())

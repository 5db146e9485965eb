"""What is made of a reply from an endpoint that ignores schemas."""

from decimal import Decimal

import pytest

from proband.agents.paper import Button, Paper, Slot
from proband.agents.reading import Unclear, read
from proband.study.fields.base import Wanted

COLOURS = ["Green", "Blue", "Dark blue"]


def slot(key, kind="string", options=()):
    return Slot(key, None, None, Wanted("", {"type": kind}), True, {o: o for o in options})


def answers(reply, *slots):
    return [value for _, value in read(reply, Paper("", [Button("Next", slots)])).answers]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"q1": "Green"}', "Green"),
        ('Sure!\n```json\n{"Q1": "green"}\n```', "Green"),
        ('<think>{"q1": "Blue"}</think>{"q1": "Green"}', "Green"),
        ("Blue pays more, yet green is fair.\n**Choice:** 'project green'.", "Green"),
        ("Answer: dark blue", "Dark blue"),
        ("Choice: blue\n\nAs I said. Choice: Blue", "Blue"),
        ("green.", "Green"),
    ],
)
def test_one_clear_choice_is_read(reply, expected):
    assert answers(reply, slot("q1", options=COLOURS)) == [expected]


@pytest.mark.parametrize(
    "reply",
    [
        *("", "I would not pick green.", "Green is nice.", "Choice: not green", "Choice: red"),
        *("Choice: green or blue", "Choice: green\nChoice: blue", "Choice: evergreen"),
        *('{"q1": "Green", "q1": "Blue"}', '{"q1": "Green"} {"q1": "Blue"}', '{"q1": 1}'),
        *('{"q1": ["Green"]}', '{"q1": "Gre', "{" * 100_000, '{"q1":' * 5_000),
    ],
    ids=lambda reply: reply[:30],
)
def test_nothing_is_guessed(reply):
    with pytest.raises(Unclear):
        answers(reply, slot("q1", options=COLOURS))


def test_numbers_are_read_only_where_they_are_plain():
    number = slot("q1", "number")
    for reply in ('{"q1": 2.50}', "Answer: $2.5", "2.5", "q1: 2.5 points"):
        assert answers(reply, number) == [Decimal("2.5")]
    unclear = ["1,000", "3 or 4", "not 3", "1/2", "5k", "2 million", ".5", "many"]
    for reply in (
        *(f"Answer: {text}" for text in unclear),
        '{"q1": NaN}',
        '{"q1": true}',
        '{"q1": 1e999}',
    ):
        with pytest.raises(Unclear):
            answers(reply, number)


def test_a_written_answer_needs_its_label_so_that_no_error_passes_for_one():
    with pytest.raises(Unclear):
        answers("The server is overloaded. Please try again.", slot("q1"))
    reply = "q1: First line\nsecond line\nq2: Blue, Green"
    assert answers(reply, slot("q1"), slot("q2", "array", COLOURS)) == [
        *("First line\nsecond line", ["Blue", "Green"])
    ]

"""What a Conjoint draws, and which designs it refuses."""

import itertools
import random
from collections import Counter

import pytest

import proband as p
from proband import Choice, Conjoint, Page, StudyError
from proband.study.loading.loader import load
from proband.study.steps.conjoint_design import ProfileDesign, column_name
from support import box_of, write_study

LEVELS = {"a": ["x", "y", "z"], "b": ["x", "y"], "c": [1, 2]}
PICK = Choice("pick", options=[1, 2])
CHI_SQUARED = {2: 13.8, 5: 20.5, 8: 26.1, 11: 31.3}
"""What chance exceeds once in 1,000 times, by degrees of freedom."""


def assert_drawn_as(observed, weights):
    counts, total = Counter(observed), sum(weights.values())
    assert counts.keys() == weights.keys()
    expected = {cell: counts.total() * weight / total for cell, weight in weights.items()}
    distance = sum((counts[cell] - n) ** 2 / n for cell, n in expected.items())
    assert distance < CHI_SQUARED[len(weights) - 1]


def drawn(weights=None, forbid=None):
    design, rng = ProfileDesign(LEVELS, weights, forbid), random.Random(1)
    return [tuple(design.draw(rng, "abc").values()) for _ in range(6_000)]


def test_levels_and_attribute_orders_are_uniform_and_independent():
    box = box_of(Conjoint("pair", LEVELS, Page("task"), profiles=10))
    tasks = [box.join().player["pair"] for _ in range(90)]
    profiles = [(one["a"], one["b"], one["c"]) for task in tasks for one in task]
    assert_drawn_as(profiles, dict.fromkeys(itertools.product(*LEVELS.values()), 1))
    neighbours = [(task[n]["a"], task[n + 1]["a"]) for task in tasks for n in range(0, 10, 2)]
    assert_drawn_as(neighbours, dict.fromkeys(itertools.product("xyz", repeat=2), 1))
    assert all(len({tuple(one) for one in task}) == 1 for task in tasks)
    orders = [tuple(task[0]) for task in tasks]
    assert_drawn_as(orders, dict.fromkeys(itertools.permutations("abc"), 1))


def test_weights_hold_as_a_list_or_by_level():
    found = drawn({"a": [3, 1, 0.5], "b": {"y": 2, "x": 1}, "c": [0, 1]})
    by_a, by_b = {"x": 3, "y": 1, "z": 0.5}, {"x": 1, "y": 2}
    assert_drawn_as(found, {(a, b, 2): by_a[a] * by_b[b] for a in by_a for b in by_b})


def test_a_forbidden_profile_is_drawn_again_as_a_whole():
    found = drawn(
        {"b": [1, 3]}, [{"a": ["x", "y"], "b": "x", "c": 1}, {"c": 2, "a": "z", "b": "y"}]
    )
    banned = {("x", "x", 1), ("y", "x", 1), ("z", "y", 2)}
    allowed = set(itertools.product(*LEVELS.values())) - banned
    assert_drawn_as(found, {cell: 3 if cell[1] == "y" else 1 for cell in allowed})


@pytest.mark.slow
def test_a_design_too_large_to_list_loads_and_draws():
    attributes = {f"a{n}": range(100) for n in range(100)}
    rules = [{f"a{n}": level, f"a{n + 1}": level} for n in range(99) for level in range(100)]
    ann = box_of(Conjoint("pair", attributes, Page("task"), forbid=rules, tasks=10)).join()
    for profile in ann.player["pair"]:
        assert all(profile[f"a{n}"] != profile[f"a{n + 1}"] for n in range(99))


NARROW = {f"a{n}": range(10) for n in range(12)}


@pytest.mark.parametrize(
    ("attributes", "keywords", "words"),
    [
        (LEVELS, {"forbid": [{"b": "x"}, {"b": "y"}]}, "forbids every profile"),
        (LEVELS, {"forbid": [{}]}, "forbids every profile"),
        (LEVELS, {"forbid": [{"b": "x"}], "weights": {"b": [1, 0]}}, "forbids every profile"),
        (NARROW, {"forbid": [{a: range(9)} for a in NARROW]}, "fewer than one in 1,000"),
        (NARROW, {"forbid": [{a: range(3)} for a in NARROW], "tasks": 900}, "take too long"),
        (LEVELS, {"forbid": {"a": "x"}}, "a list of dicts"),
        (LEVELS, {"forbid": [{"d": "x"}]}, '"d" in forbid=, but no such attribute'),
        (LEVELS, {"forbid": [{"b": "z"}]}, 'no level of "b".\nIt has "x", "y"'),
        (LEVELS, {"forbid": [{"b": []}]}, 'no level of "b"'),
        ({"Price": [1]}, {"weights": {"price": [1]}}, 'Did you mean "Price"'),
        (LEVELS, {"weights": [1, 2]}, "a dict by attribute"),
        (LEVELS, {"weights": {"a": [1, 2]}}, '3 levels of "a", but 2 weights'),
        (LEVELS, {"weights": {"b": {"x": 1}}}, 'no weight for the level "y"'),
        (LEVELS, {"weights": {"b": {"x": 1, "y": 1, "q": 1}}}, 'no level of "b"'),
        (LEVELS, {"weights": {"b": [-1, 2]}}, "the weight -1"),
        (LEVELS, {"weights": {"b": [float("nan"), 2]}}, "the weight nan"),
        (LEVELS, {"weights": {"b": [0, 0]}}, "only the weight 0"),
        (LEVELS, {"tasks": 0}, "0 for tasks="),
        (LEVELS, {"profiles": "2"}, "'2' for profiles="),
        (LEVELS, {"choice": PICK}, "name in quotes"),
        (["a", "b"], {}, "a dict of lists"),
        ({"a": "xy"}, {}, "square brackets"),
        ({"a": []}, {}, 'no levels of "a"'),
        ({"a": {"x": 2}}, {}, "Chances go into weights="),
        ({"a": ["x", ""]}, {}, "not empty"),
        ({"a": [1, "1"]}, {}, 'the level "1" twice in "a"'),
        ({"a": range(10**12)}, {}, "more than 1,000 entries"),
        ({"A b": [1], "a-b": [1]}, {}, "the same column"),
    ],
)
def test_a_faulty_design_is_refused_with_its_line(attributes, keywords, words):
    with pytest.raises(StudyError) as raised:
        Conjoint("pair", attributes, Page("task", PICK), **keywords)
    assert words in str(raised.value) and "test_conjoint_design.py:" in str(raised.value)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (Page("task", Choice("picks", options=[1, 2])), 'Did you mean "picks"'),
        (
            Page("task", Choice("pick", options=["A", "B"])),
            'options={1: "Option 1", 2: "Option 2"}',
        ),
        (Page("task", Choice("pick", options=[0, 1])), "one profile's number"),
        (Page("task", Choice("pick", options=[1, 2], each=["ab"])), "one profile's number"),
        (Page("task", p.Choices("pick", options=[1, 2])), "one profile's number"),
        (Page("task", p.Integer("pick", min=0, max=1)), "one profile's number"),
        (Page("task", p.Likert("pick")), "one profile's number"),
        (Page("task", p.YesNo("pick")), "one profile's number"),
        (p.Repeat(2, Page("task", PICK)), "more than once in a task"),
    ],
)
def test_a_choice_that_cannot_hold_a_profiles_number_is_refused(step, words):
    with pytest.raises(StudyError) as raised:
        box_of(Conjoint("pair", LEVELS, step, choice="pick"))
    assert words in str(raised.value)


def test_a_huge_assign_points_to_conjoint(tmp_path):
    source = 'study = Study("T", Assign("cell", dict.fromkeys("abcdef", range(9))), Page("a"))'
    with pytest.raises(StudyError, match="Use a Conjoint"):
        load(write_study(tmp_path, source))


def test_an_attribute_gets_a_name_that_statistics_programs_take():
    given = ["age", "Country of origin", "Price (€)", "401(k)", "Task", "order", "€", "शिक्षा"]
    assert list(map(column_name, given)) == [
        *("age", "Country_of_origin", "Price", "attribute_401_k", "attribute_Task"),
        *("attribute_order", "attribute", "शिक्षा"),
    ]

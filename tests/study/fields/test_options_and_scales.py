"""The order of options and rows, exclusive options, their text boxes, and the labels of scales."""

import itertools
from collections import Counter

import pytest

import proband as p
from proband import Page, Repeat, Study, StudyError
from proband.study.loading.loader import load
from proband.study.loading.unsafe_edits import recoded_fields
from support import assert_rebuilds, box_of, one

PAIRS = {"warm": ("Cold", "Warm"), "fair": ("Unfair", "Fair")}
CHI_SQUARED_AT_0_001 = {1: 10.83, 5: 20.52}
"""By degrees of freedom."""


def assert_uniform(found, outcomes):
    counts, expected = Counter(map(tuple, found)), len(found) / len(outcomes)
    assert set(counts) == set(outcomes)
    statistic = sum((count - expected) ** 2 / expected for count in counts.values())
    assert statistic < CHI_SQUARED_AT_0_001[len(outcomes) - 1], counts


def test_orders_are_uniform_pinned_options_stay_and_one_flip_serves_all_questions():
    page = Page(
        "ask",
        p.Choices("c", options=list("aXbcN"), shuffle=True, pinned=["X"], exclusive=["N"]),
        p.Choice("r", options=[1, 2, 3, 9], shuffle="reverse", pinned=[9]),
        p.Likert("g", each=list("uvw"), points=2, shuffle_rows=True, shuffle="reverse"),
    )
    box = box_of(page)
    for _ in range(360):
        box.join()
    rows = box.table("wide")
    orders = [(a, "X", b, c, "N") for a, b, c in itertools.permutations("abc")]
    assert_uniform([row["c__order"] for row in rows], orders)
    assert_uniform([row["g__row_order"] for row in rows], [*itertools.permutations("uvw")])
    flips = [(*r["r__order"], r["r__reversed"], *r["g__order"], r["g__reversed"]) for r in rows]
    assert_uniform(flips, [(1, 2, 3, 9, False, 1, 2, False), (3, 2, 1, 9, True, 2, 1, True)])


def test_a_person_keeps_their_row_order_and_flip_and_answers_are_stored_in_the_authors_order():
    grid = p.Likert(
        "g", each=list("abcdef"), ends=("No", "Yes"), shuffle_rows=True, shuffle="reverse"
    )
    box = box_of(Repeat(2, Page("ask", grid)))
    flipped = set()
    for ann in [box.join() for _ in range(6)]:
        first = ann.view.fields["g"]
        ann.submit(g=dict(zip("abcdef", [1, 2, 3, 4, 5, 1], strict=True)))
        second = ann.view.fields["g"]
        assert (first.rows, first.options) == (second.rows, second.options)
        assert first.inputs[0].ends[first.options[0] == 5] == "No"
        ann.submit(g=dict.fromkeys("abcdef", 3))
        assert list(ann.player.history("g")[0].items())[:2] == [("a", 1), ("b", 2)]
        flipped.add(first.options[0] == 5)
    assert flipped == {True, False}
    assert_rebuilds(box._engine.db, box._session, box._engine.plans.popitem()[1])


def test_an_exclusive_option_is_refused_with_others_and_is_enough_alone():
    pets = p.Choices("c", options=["Cat", "Dog", "None"], exclusive=["None"], min=2, other=True)
    ann = one(Page("ask", pets))
    assert ann.view.fields["c"].options == ["Cat", "Dog", "other", "None"]
    ann.submit(c=["Cat", "None"])
    assert "“None” cannot be chosen together" in ann.errors["c"]
    ann.submit(c=["Cat"])
    assert "at least 2" in ann.errors["c"]
    ann.submit(c=["None"])
    assert ann.player["c"] == ["None"]


def test_an_options_text_is_needed_and_stored_only_if_the_option_is_chosen():
    options = {1: "Paper", 2: "Radio", 3: "A friend"}
    box = box_of(
        Page(
            "ask",
            p.Choices("c", options=options, text_for=[1, 2]),
            p.Choice("g", options=options, text_for=[3], each=["a", "b"], widget="select"),
        )
    )
    ann = box.join()
    ann.submit(c=[1], g={"a": 3, "b": 1})
    assert "“Paper”" in ann.errors["c"] and "“A friend”" in ann.errors["g"]
    texts = {
        "c__1__text": " Times ",
        "c__2__text": "unticked",
        "g__3__text": {"a": "Bo", "b": "no"},
    }
    ann.submit(c=[1], g={"a": 3, "b": 1}, **texts)
    (row,) = box.table("wide")
    names = "c__1", "c__1__text", "c__2__text", "g__3__text__a", "g__3__text__b"
    assert [row[name] for name in names] == [True, "Times", None, "Bo", None]


def test_a_personal_fields_companions_are_personal_too():
    field = p.Choice(
        "c", options=["u"], text_for=["u"], opt_out=["No"], default="u", personal=True, shuffle=True
    )
    assert [v.personal for v in field.variables()] == [True] * 5


@pytest.mark.parametrize(
    ("keywords", "values"),
    [
        ({"min": -3, "max": 3}, range(-3, 4)),
        ({"min": 0, "points": 11}, range(11)),
        ({"max": 7}, range(1, 8)),
        ({"min": -1, "labels": {-1: "No", 0: "Hm", 1: "Yes"}}, range(-1, 2)),
    ],
)
def test_a_scale_stores_its_own_numbers(keywords, values):
    ann = one(Page("ask", p.Likert("l", **keywords)))
    assert ann.view.fields["l"].options == list(values)
    ann.submit(l=values[0] - 1)
    assert ann.errors
    ann.submit(l=values[0])
    assert ann.player["l"] == values[0]


def test_each_rows_own_ends_label_its_column():
    box = box_of(Page("ask", p.Likert("d", "The brand is", ends=PAIRS, min=-1, max=1)))
    assert "Unfair – Fair" in box.join().view.text
    row = next(row for row in box.table("codebook") if row["column"] == "d__fair")
    assert row["label"] == "The brand is Unfair – Fair"
    assert row["values"] == {"-1": "Unfair", "0": "", "1": "Fair"}


def test_a_sliders_labels_are_spread_evenly_or_placed_by_value():
    spread = p.Slider("a", min=-10, max=lambda player: 10, labels=["Low", "Even", "High"])
    fields = one(Page("ask", spread, p.Slider("b", labels={80: "Most", 20: "Some"}))).view.fields
    assert fields["a"].inputs[0].marks == ((-10, "Low"), (0, "Even"), (10, "High"))
    assert fields["b"].inputs[0].marks == ((20, "Some"), (80, "Most"))


def problems(before, after):
    old, new = (load(Study("S", Page("ask", field))).codebook for field in (before, after))
    return [problem for _, problem in recoded_fields(old, new)]


@pytest.mark.parametrize(
    ("cls", "before", "after"),
    [
        (p.Likert, {"points": 7}, {"min": -3, "max": 3}),
        (p.Likert, {"ends": PAIRS}, {"ends": PAIRS | {"fair": ("Fair", "Unfair")}}),
        (p.Slider, {"ends": ("Bad", "Good")}, {"ends": ("Good", "Bad")}),
        (p.Likert, {"each": {"a": "Calm", "b": "Sad"}}, {"each": {"a": "Sad", "b": "Calm"}}),
        (p.Likert, {"opt_out": ["Unsure"]}, {}),
        (p.Slider, {"labels": {50: "Even"}}, {"labels": {40: "Even"}}),
        (
            p.Text,
            {"opt_out": {8: "Unsure", 9: "Private"}},
            {"opt_out": {8: "Private", 9: "Unsure"}},
        ),
    ],
)
def test_an_edit_that_changes_what_a_number_means_is_found(cls, before, after):
    assert len(problems(cls("x", **before), cls("x", **after))) == 1


def test_rewording_an_end_or_adding_an_opt_out_is_a_safe_edit():
    reworded = p.Likert("x", ends=PAIRS | {"fair": ("Unjust", "Just")}, opt_out=["Unsure"])
    assert problems(p.Likert("x", ends=PAIRS), reworded) == []


CODED = {1: "Cat", 2: "Dog", 9: "None"}
MISTAKES = [
    (lambda: p.Choice("x", options=CODED, shuffle=True, pinned=["None"]), "is stored: 9"),
    (lambda: p.Choice("x", options=["Horse"], shuffle=True, pinned=["Hors"]), 'mean "Horse"'),
    (lambda: p.Choice("x", options=CODED, shuffle=True, pinned=9), "square brackets"),
    (lambda: p.Choice("x", options=CODED, pinned=[9]), "never move"),
    (lambda: p.Choice("x", options=CODED, shuffle="reversed"), 'Write shuffle="reverse"'),
    (lambda: p.Choice("x", options=CODED, exclusive=[9]), 'no argument "exclusive"'),
    (lambda: p.Choices("x", options=CODED, exclusive=[3]), "none of its options"),
    (lambda: p.Choices("x", options=CODED, exclusive=[9], min=3), "Lower min="),
    (lambda: p.Choices("x", options=CODED, widget="select"), "has no widget"),
    (lambda: p.Choice("x", options=CODED, text_for=[3]), "none of its options"),
    (lambda: p.Choice("x", options=CODED, other=True, text_for=["other"]), "box for .other."),
    (lambda: p.Likert("x", shuffle_rows=True), "no rows"),
    (lambda: p.Likert("x", shuffle=True), 'Use shuffle="reverse"'),
    (lambda: p.Likert("x", min=0, max=10, points=10), "0 to 10 makes 11"),
    (lambda: p.Likert("x", min=3, max=-3), "above min="),
    (lambda: p.Likert("x", min=0, max=100), "or else a Slider"),
    (lambda: p.Likert("x", min=-3, max=3, labels=["No", "Yes"]), "7 points and 2 labels"),
    (lambda: p.Likert("x", labels={0: "No", 1: "Yes"}), "give it min="),
    (lambda: p.Likert("x", each=["warm"], ends=PAIRS), "do not match its rows"),
    (lambda: p.Likert("x", ends={"warm": "Cold"}), "needs two ends"),
    (lambda: p.Slider("x", labels={150: "Most"}), "not on its line"),
    (lambda: p.Slider("x", ends=("a", "b"), labels=["a", "b"]), "both ends= and labels="),
    (lambda: p.Slider("x", each=["a"], total=100, show_value=False), "hides the numbers"),
]


@pytest.mark.parametrize(("make", "cure"), MISTAKES)
def test_keywords_that_contradict_each_other_are_refused_with_the_line(make, cure):
    with pytest.raises(StudyError, match=cure) as raised:
        make()
    assert raised.value.where.line == make.__code__.co_firstlineno

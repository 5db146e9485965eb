"""Compare gives the published figures and honest intervals, or a message and no number."""

import csv
import lzma
import random
import sys
from statistics import mean, variance

import pytest

from proband import Choice, Compare, Conjoint, Page, Study
from proband.testing import Sandbox
from support import EXAMPLES


def test_the_amces_are_those_that_cregg_publishes():
    with lzma.open(EXAMPLES / "conjoint_taxes" / "data.csv.xz", "rt") as file:
        rows = [row | {"chose_plan": int(row["chose_plan"])} for row in csv.DictReader(file)]
    base = {"taxrate1": "<10k: 0%", "taxrate2": "10-35k: 5%", "taxrate5": "175-375k: 5%"}
    attributes = [*(f"taxrate{n}" for n in range(1, 7)), "taxrev"]
    found = Compare(rows, attributes, "chose_plan", unit="ID", base=base)
    figures = {one.level: (round(one.value, 7), round(one.se, 7)) for one in found.estimates}
    assert figures["<10k: 25%"] == (-0.2215066, 0.0124979)
    assert figures["10-35k: 35%"] == (-0.1868126, 0.0210747)
    assert figures["175-375k: 35%"] == (0.0716090, 0.0091629)


def two_arms(n=40, seed=1):
    rng = random.Random(seed)
    return [
        {"arm": "ab"[i % 2], "y": rng.gauss(i % 2, 1 + i % 2), "age": rng.randint(18, 80), "g": i}
        for i in range(n)
    ]


def test_two_arms_get_the_difference_in_means_with_welchs_standard_error():
    rows = two_arms(41)
    a, b = ([row["y"] for row in rows if row["arm"] == arm] for arm in "ab")
    (found,) = Compare(rows, "arm", "y").estimates
    assert (found.x, found.level, found.n) == ("arm", "b", 41)
    assert found.value == pytest.approx(mean(b) - mean(a))
    assert found.se == pytest.approx((variance(a) / 21 + variance(b) / 20) ** 0.5)
    (turned,) = Compare(rows, "arm", "y", base={"arm": "b"}).estimates
    assert (turned.level, turned.high, turned.p) == (
        "a",
        *map(pytest.approx, (-found.low, found.p)),
    )


def covers(rows, **options):
    (found,) = Compare(rows, "arm", "y", **options).estimates
    return found.low < 1 < found.high


def test_intervals_cover_the_truth_95_times_in_100():
    share = mean(covers(two_arms(60, seed), controls=["age"]) for seed in range(1000))
    assert 0.935 <= share <= 0.965


def test_they_do_so_for_50_groups_with_correlated_members_but_only_if_clustered():
    def sample(seed):
        rng = random.Random(seed)
        shared = [rng.gauss(group % 2, 1) for group in range(50)]
        return [
            {"arm": group % 2, "group": group, "y": rng.gauss(shared[group], 1)}
            for group in range(50)
            for _ in range(4)
        ]

    samples = list(map(sample, range(1000)))
    share = mean(covers(rows, unit="group") for rows in samples)
    assert 0.935 <= share <= 0.965
    assert mean(map(covers, samples[:200])) < 0.85


def test_groups_with_the_same_number_in_two_sessions_are_two_clusters():
    rows = [row | {"session": row["g"] // 20, "group": row["g"] % 10} for row in two_arms()]
    found = Compare(rows, "arm", "y", unit="group")
    assert found.clusters == 20
    assert "only 20 clusters" in found.warnings[0]


def test_missing_values_are_left_out_and_counted():
    gaps = [{"arm": "a", "y": None}, {"arm": "", "y": 1}, {"arm": "b", "y": float("nan")}, {}]
    found = Compare(two_arms() + gaps, "arm", "y")
    assert found.left_out == 4
    assert found.estimates == Compare(two_arms(), "arm", "y").estimates


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda row: {}, {"y": "agee"}, 'no column "agee".\nDid you mean "age"?'),
        (lambda row: {"y": "much"}, {}, "is not a number: one row has 'much'"),
        (lambda row: {"arm": "a"}, {}, "only one arm"),
        (lambda row: {"g": 1}, {"unit": "g"}, "a single cluster"),
        (lambda row: {"g": row["arm"]}, {"unit": "g"}, "has a single cluster"),
        (lambda row: {"m": row["age"] * 12}, {"controls": ["age", "m"]}, '"m" is collinear'),
        (lambda row: {"m": row["arm"]}, {"controls": "m"}, '"m" is collinear'),
        (lambda row: {"y": 3}, {}, "does not vary"),
        (lambda row: {"y": None}, {}, 'No row has a value for "y"'),
        (lambda row: {}, {"base": {"arm": "c"}}, "no rows with the base 'c'"),
    ],
)
def test_bad_input_gives_its_cause_and_no_number(change, options, cause):
    found = Compare([row | change(row) for row in two_arms()], **{"x": "arm", "y": "y"} | options)
    assert found.estimates == []
    assert cause in found.message


def test_without_statsmodels_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "statsmodels.regression.linear_model", None)
    found = Compare(two_arms(), "arm", "y")
    assert (found.estimates, "pip install statsmodels" in found.message) == ([], True)


def test_an_attribute_does_not_get_the_effect_of_one_that_forbid_ties_it_to():
    """A lift matters only for a penthouse, which never comes without one."""

    def report(session):
        rows = session.table("conjoint:flats")
        noise = random.Random(1)
        for row in rows:
            row["worth"] = (row["Floor"] == "top") * 10 + noise.gauss(0, 0.1)
        return {"Lift": Compare(rows, "Lift", "worth", unit="participant")}

    conjoint = Conjoint(
        "flats",
        {"Floor": ["ground", "first", "top"], "Lift": ["no", "yes"]},
        Page("task", Choice("pick", "Which?", options=[1, 2])),
        tasks=5,
        choice="pick",
        forbid=[{"Floor": "top", "Lift": "no"}],
    )
    box = Sandbox(Study("Flats", conjoint, report=report))
    for person in (box.join() for _ in range(30)):
        for _ in range(5):
            person.submit(pick=1)
    (lift,) = box.report()["Lift"].estimates
    assert abs(lift.value) < 0.05

"""`proband power` finds the powers that theory gives, from the study itself."""

import json

import pytest

from proband.simulation.power.runs import PowerDesign, do_runs
from support import ROOT, run, write_study

TWO_ARMS = ROOT / "benchmarks" / "two_arms"
PAIRS = """
def expected(player, page):
    if page.name == "screen":
        return {"adult": player.random.random() < 0.8}
    if player.session.settings["leave"] and player["arm"] == "b":
        return None
    return {"give": player.random.randint(0, 3) + 5 * (player["arm"] == "b")}

def pay(group):
    for player in group.players:
        player.pay(player.other["give"])

def report(session):
    return {"Giving": Compare(session.table("wide"), "arm", "give", unit="group")}

study = Study(
    "Pairs",
    Page("screen", YesNo("adult", "I am an adult")),
    If(lambda p: not p["adult"], End("screened_out")),
    Match(2, timeout=60),
    Assign("arm", ["a", "b"], per="group"),
    Page("decide", Integer("give", "Give", min=0, max=10)),
    Wait(pay),
    agents={"expected": Scripted(expected)},
    settings={"leave": False},
    report=report,
    currency="EUR",
    point_value=1,
)
"""


def powers(*arguments):
    return json.loads(run("power", *arguments, "--json").stdout)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "effect", "theory"), [(100, 0.2, 0.17), (128, 0.5, 0.8), (100, 0, 0.05)]
)
def test_a_stated_effect_has_the_power_of_a_t_test(n, effect, theory):
    stated = "--outcome=rating", f"--effect={effect}", "--spread=1"
    (found,) = powers(TWO_ARMS, *stated, f"-n{n}", "--runs=1000")
    assert found["power"] == pytest.approx(theory, abs=3 * found["error"])
    assert found["mean"] == pytest.approx(effect, abs=0.02)


def test_a_script_plays_the_study_for_each_size():
    small, large = powers(
        TWO_ARMS, "--agent=expected", "--set=effect=1", "-n60", "-n8", "--runs=20"
    )
    assert list(small) == ["n", "title", "x", "level", "power", "error", "mean"]
    assert (small["n"], small["title"], small["x"], small["level"]) == (
        8,
        "Rating",
        "arm",
        "treated",
    )
    assert small["power"] < 0.6 < 0.85 <= large["power"]
    assert small["error"] == pytest.approx((small["power"] * (1 - small["power"]) / 20) ** 0.5)


def test_a_run_depends_only_on_the_seed_and_has_groups_screening_and_pay(tmp_path):
    design = PowerDesign(str(write_study(tmp_path, PAIRS)), (), 1, "expected")
    first, second = do_runs(design, 40, range(2))
    assert [second] == do_runs(design, 40, range(1, 2)) != [first]
    _, difference, p, _ = first.estimates["Giving", "arm", "b"]
    assert (4 < difference < 6, p < 0.001) == (True, True)
    assert 80 < first.cost < 160
    assert (
        int(first.warnings[0].split()[3]) < 20
    )  # Some were screened out, so there are fewer pairs.


def test_runs_without_an_estimate_count_as_not_significant_and_are_reported(tmp_path):
    study = write_study(tmp_path, PAIRS)
    said = run("power", study, "--agent=expected", "--set=leave=true", "-n12", "--runs=3").output
    assert "Giving, without an estimate" in said
    assert "lacked an estimate in 3 of 3 runs" in said
    assert "only one arm" in said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--agent=expectd"], 'Did you mean "expected"?'),
        ([], "Give either --agent"),
        (["--outcome=consent", "--effect=1", "--spread=1"], "no number or score"),
        (["--outcome=rating", "--effect=1", "--spread=0"], "the spread a number above 0"),
        (["--outcome=rating", "--effect=nan", "--spread=1"], "The effect must be a number"),
    ],
)
def test_a_mistake_is_named_before_any_run(arguments, cause):
    assert cause in run("power", TWO_ARMS, *arguments, code=1).output

from pathlib import Path

from proband.testing import Sandbox


def test_each_partner_follows_its_strategy_and_the_report_counts_cooperation():
    box = Sandbox(Path(__file__).parent)
    ann = box.join()
    while ann.status == "active":
        ann.submit(**({"move": "CCDDDC"[ann.player["round"] - 1]} if ann.page == "decide" else {}))
    answers = {}
    for row in box.table("long"):
        answers[row["partner"]] = answers.get(row["partner"], "") + row["partner_move"]
    assert answers == {
        "always_c": "CCCCCC",
        "always_d": "DDDDDD",
        "tit_for_tat_c": "CCCDDD",
        "tit_for_tat_d": "DCCDDD",
    }
    assert ann.player.payoff == 36 + 9 + 23 + 18
    chart = box.report()["Share of rounds with cooperation"]
    assert [point.value for point in chart.points] == [0.5] * 4


def test_labels_and_their_order_are_counterbalanced():
    box = Sandbox(Path(__file__).parent)
    names = [box.join().player["names"] for _ in range(24)]
    assert {next(iter(one)) for one in names} == {"C", "D"}
    assert {one["C"].lower() for one in names} == {"green", "blue", "one", "two", "1", "2"}

"""Each shortcut for speed gives what the general way gives."""

import random

import pytest

import proband as p
from proband.export.results.splits import Split
from proband.export.results.summaries import summaries
from proband.export.session_set import SessionSet
from proband.runtime.variables.lookup import Lookup
from proband.store.queries.variables import Variables, values_by_pass
from support import box_of, play_bots


@pytest.mark.parametrize("seed", range(6))
def test_history_is_the_same_without_its_shortcut(seed, monkeypatch):
    def play():
        rng, seen = random.Random(seed), []

        def act(player):
            for name in ("each", "carried", "twice", "twice"):
                seen.append(player.history(name))
                if rng.random() < 1 - seed / 20:
                    player[name] = rng.choice([1, None, "a\nb", (2, 3)])
                seen.append(player.history(name))

        start = p.Do(lambda player: player.__setitem__("carried", 0))
        box_of(start, p.Repeat(9, p.Do(act)), p.Page("end")).join()
        return seen

    quick = play()
    monkeypatch.setattr(Lookup, "plain_history", lambda *_: None)
    assert (quick, len(quick)) == (play(), 72)


def test_values_by_pass_gives_each_pass_what_it_would_get_alone():
    def count(player):
        if player.random.random() < 0.6:
            player["sum"] = player.get("sum", 0) + 1

    inner = p.Repeat(3, p.Do(count), name="a"), p.Repeat(3, p.Do(count), name="b")
    box = box_of(p.Do(count), p.Repeat(4, *inner, name="game"), p.Do(count), p.Page("end"))
    for number in range(1, 9):
        box.join()
        with box._engine.db.read() as tx:
            stored = tx.variables.of("sandbox", f"p{number}")
        passes = {one.scope: one.seq for one in stored if one.name in ("a", "b")}
        sums = [one for one in stored if one.name == "sum"]
        alone = [values_by_pass({scope: seq}, sums)[0] for scope, seq in passes.items()]
        assert (values_by_pass(passes, sums), len(alone)) == (alone, 24)


def test_the_results_are_the_same_without_their_shortcut(site_of, monkeypatch):
    site = site_of(
        p.Assign("arm", ["a", "b"]),
        p.Page(
            "ask",
            p.Likert("agree", each=["x", "y"], points=5),
            p.Choices("pets", options=["cat", "dog"]),
            p.Ranking("order", options=["u", "v", "w"]),
            p.Integer("age", min=0, max=99),
            p.Text("word", required=False),
        ),
    )
    play_bots(site.engine, "s", 30)

    def summed():
        with site.db.read() as tx:
            return summaries(SessionSet(tx, ["s"]), Split("arm"))

    quick = summed()
    monkeypatch.setattr(Variables, "plain_answers", lambda *_: None)
    assert (quick, len(quick[1])) == (summed(), 6)

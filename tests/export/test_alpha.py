"""The results page shows each score by arm, with the alpha that the textbook formula gives."""

import random

import numpy as np
import pytest

import proband as p
from proband.export.results.scores import cronbach_alpha, score_summaries
from proband.export.results.splits import Split
from proband.export.session_set import SessionSet
from support import box_of

ROWS = "abcd"


def summaries(box):
    with box._engine.db.read() as tx:
        return score_summaries(SessionSet(tx, ["sandbox"]), Split("arm"), ["x", "y"])[1]


def test_alpha_and_means_match_numpy_and_a_forgotten_reversal_is_named():
    box = box_of(
        p.Assign("arm", ["x", "y"]),
        p.Page("ask", p.Likert("g", each=list(ROWS), points=7, required=False)),
        p.Score("right", "g", reverse=["g__d"], least=3),
        p.Score("forgetful", "g"),
    )
    rng, given = random.Random(1), []
    for _ in range(40):
        trait = rng.randint(2, 6)
        given.append([trait + rng.randint(-1, 1) for _ in ROWS])
        box.join().submit(g=dict(zip(ROWS, given[-1], strict=True)) | {"d": 8 - given[-1][3]})
    box.join().submit(g={"a": 1, "b": 7, "c": 1})
    box.join().submit(g={"a": 1})
    right, forgetful = summaries(box)
    covariances = np.cov(np.array(given), rowvar=False)
    assert right.alpha == pytest.approx(4 / 3 * (1 - covariances.trace() / covariances.sum()))
    assert (right.complete, right.missing, right.against) == (40, 1, [])
    for point in right.means:
        rows = [row for row in box.table() if row["arm"] == point.x and row["right"] is not None]
        assert point.value == pytest.approx(np.mean([float(row["right"]) for row in rows]))
    assert [point.x for point in right.means] == ["x", "y"]
    assert forgetful.against == ["g__d"] and forgetful.alpha < right.alpha


@pytest.mark.parametrize("rows", [[], [[1, 2]], [[1], [2]], [[0.1, 0.2], [0.3, 0.0]]])
def test_alpha_is_not_shown_where_it_is_undefined(rows):
    assert cronbach_alpha(rows) is None


def test_the_page_needs_only_the_codebook(site_of):
    ask = p.Page("ask", p.Likert("x"), p.Likert("y"))
    site = site_of(ask, p.Score("s", ["x", "y"], reverse="y"))
    assert "It needs at least two people" in site.admin().get("sessions/s/results")
    for x, y in ((1, 5), (2, 3), (5, 2)):
        site.join().post(x=str(x), y=str(y))
    site.engine.plans.clear()
    page = site.admin().get("sessions/s/results")
    assert "<b>0.92</b>" in page and "The mean of 2 items, 1 of them reversed" in page

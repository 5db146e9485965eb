from pathlib import Path

from proband.testing import Sandbox


def test_times_are_summarised_by_kind_of_trial():
    box = Sandbox(Path(__file__).parent)
    ann = box.join()
    ann.submit()
    while ann.page == "word":
        trial = ann.player["trial"]
        ann.submit(response=trial["ink"], rt=500 if trial["word"] == trial["ink"] else 700)

    assert "24 of 24" in ann.text
    assert (ann.player["rt_congruent"], ann.player["rt_incongruent"]) == (500, 700)
    assert sum(row["congruent"] for row in box.table("long")) == 12

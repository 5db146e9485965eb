"""Signals and statistical files go together with opt-outs, defaults and revised answers."""

import pyreadstat
import pytest

from proband import Choices, Likert, LongText, Page, Slider
from support import run

ESSAY = "I chose the safe option because I cannot afford to lose money, and the odds seemed poor."
ROWS = list("abcde")


def test_defaults_opt_outs_and_revisions_raise_no_flag(site_of):
    site = site_of(
        Page("a", LongText("why")),
        Page(
            "b",
            LongText("why").again("again", default=lambda player: player["why"]),
            Slider("mood", each=ROWS, default=50),
            Likert("agree", each=ROWS, opt_out=["Unsure"]),
        ),
        signals=True,
    )
    tab = site.join()
    tab.post(why=ESSAY, _signals="90 0 0")
    site.wait(60)
    grids = {f"mood__{row}": 50 for row in ROWS} | {
        f"agree__{row}": "_opt_out:Unsure" for row in ROWS
    }
    tab.post(again=f"{ESSAY} Yes.", **grids, _signals="5 0 0")
    (row,) = site.table()
    assert (row["status"], row["participant__flags"]) == ("finished", None)


@pytest.mark.parametrize(("ending", "code"), [("sav", -99), ("dta", "a")])
def test_an_opt_out_is_a_labelled_missing_value(site_of, tmp_path, ending, code):
    site = site_of(
        Page(
            "a",
            Likert("agree", each=["x", "y"], min=-3, max=3, ends=("No", "Yes"), opt_out=["Unsure"]),
            Choices("shops", options=["Market", "Web"], opt_out=["Unsure"]),
        )
    )
    tab, unsure = site.join(), "_opt_out:Unsure"
    box = tab.find(rf'name="(shops\w*)" value="{unsure}"')
    tab.post(agree__x=-3, agree__y=unsure, **{box: unsure})
    run("export", "s", "--db", site.path, "-o", tmp_path / f"x.{ending}")
    frame, meta = getattr(pyreadstat, f"read_{ending}")(tmp_path / f"x.{ending}", user_missing=True)
    assert [frame[name][0] for name in ("agree__x", "agree__y", "shops__Web")] == [-3, code, code]
    assert meta.variable_value_labels["agree__x"] == {-3: "No", 3: "Yes", code: "Unsure"}

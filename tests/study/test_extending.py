"""The manual's star rating and export format work, and mistakes in such code are explained."""

import os
import re
import subprocess
import sys

import pytest

from proband import CustomField, Page, Picture, Study, StudyError
from proband.testing import Sandbox
from support import ROOT, Site, one, write_study

MANUAL = (ROOT / "docs" / "reference" / "extending.md").read_text()
STARS = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]


def test_the_star_rating_is_short_and_works_from_another_file(tmp_path):
    assert len(STARS.splitlines()) < 40
    study = """
    from stars import Stars
    study = Study("T", Page("a", Stars("film", "Film"), Stars("part", each=["plot", "cast"])))
    """
    site = Site(tmp_path, write_study(tmp_path / "s", study, stars_py=STARS))
    ann = site.join()
    plot, cast = dict.fromkeys(re.findall(r'name="(part[^"]+)"', ann.html))
    ann.post(film='9"><b>', **{plot: "2", cast: "5"})
    assert "Please choose from one to five stars." in ann.html and '"><b>' not in ann.html
    assert len(re.findall(r"\schecked>", ann.html)) == 2
    ann.post(film="4", **{plot: "2", cast: "5"})
    (row,) = site.table()
    assert [value for name, value in row.items() if re.match("film$|part_", name)] == [4, 2, 5]
    assert "3 of 5 stars" in str(site.table("codebook"))


class Colour(CustomField):
    template = '<input name="{{ name }}" value="{{ value }}">'

    def read(self, text):
        return text.lower()

    def bot_answer(self, rng):
        return "RED"


def test_a_field_needs_only_a_template_and_two_methods():
    ann = one(Page("a", Colour("colour")), Page("b"))
    ann.submit(colour=" Blue ")
    assert ann.player["colour"] == "blue"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"read": CustomField.read}, "lacks read"),
        ({"template": "{% if %}"}, "mistake in its line 1"),
        ({"template": '<input name="own">'}, "another name"),
        ({"template": "{{ nmae }}"}, "'nmae' is undefined"),
    ],
)
def test_a_mistake_in_the_class_is_named(changes, message):
    with pytest.raises(StudyError, match=message):
        one(Page("a", type("Own", (Colour,), changes)("own"))).submit(own="a")


def test_an_installed_package_adds_an_export_format(tmp_path):
    site = Site(tmp_path, Study("T", Page("a", Colour("colour"))))
    site.join().post(colour="Red")
    (info := tmp_path / "pipe_tables-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: pipe-tables\nVersion: 1\n")
    entries = "pipes = pipe_tables:write\ncsv = pipe_tables:write\nbroken = nowhere:write"
    (info / "entry_points.txt").write_text(f"[proband.export_formats]\n{entries}\n")
    (tmp_path / "pipe_tables.py").write_text(re.search(r"```py\n(.*?)```", MANUAL, re.DOTALL)[1])

    def export(format):
        output = tmp_path / f"out.{format}"
        line = [sys.executable, "-m", "proband", "export", "s", "--db", site.path, "-o", output]
        env = {**os.environ, "PYTHONPATH": str(tmp_path)}
        done = subprocess.run(line, env=env, capture_output=True, text=True, check=False)
        return done.stderr if done.returncode else output.read_text()

    assert "| red" in export("pipes")
    assert ",red" in export("csv")
    assert 'The format "broken" could not be loaded' in export("broken")


def test_a_picture_is_described_and_a_wrong_result_is_explained(tmp_path):
    assert "A <chart>" in one(Page("a", Picture(lambda player: b"png", "A <chart>"))).text
    for wrong in (lambda player: None, lambda player: b"<svg></svg>"):
        with pytest.raises(StudyError, match="An SVG needs"):
            one(Page("a", Picture(wrong, "A chart"))).submit()
    study = 'study = Study("T", Page("a", Picture(lambda p: b"", "A", format="pdf")))'
    with pytest.raises(StudyError, match=r"study.py:2.*no image format 'pdf'"):
        Sandbox(write_study(tmp_path / "s", study))

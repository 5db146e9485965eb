"""`proband check` warns of conjoints, scores and random orders that measure the wrong thing."""

import pytest

from proband import Choice, Conjoint, Page, Score, Shuffle, Study, Text, YesNo
from proband.export.shapes.labels import readable
from proband.study.loading import checks
from proband.study.loading.loader import load


def conjoint(text, third):
    pick = Choice("pick", options={1: "Option 1", 2: "Option 2", 3: third})
    return [Conjoint("flats", {"Rent": [1, 2]}, Page("p", text, pick), profiles=3, choice="pick")]


def scale(*codes):
    return [Page("p", Choice("a", options=list(codes))), Score("s", ["a"])]


def follow_up(arrange):
    why = Text("why", show_if=lambda player: player["pets"])
    return [Page("p", Shuffle(*arrange(YesNo("pets"), why), Text("other"), pick=2))]


@pytest.mark.parametrize(
    ("wrong", "right", "words"),
    [
        (conjoint("Pick.", "Option 3"), conjoint("{{ player.flats }}", "Option 3"), "none of its"),
        (
            conjoint("{{ player.flats }}", "Neither"),
            [Page("p")],
            '"Neither" as a choice of profile',
        ),
        (scale(1, 2, 3, 98, 99), scale(0, 10, 25, 50, 100), "the answer 98"),
        (scale(-9, 1, 2, 3), scale(0, 100), "the answer -9"),
        (follow_up(lambda *both: both), follow_up(lambda *both: [both]), "shuffled apart"),
    ],
)
def test_the_mistake_gets_a_warning_and_its_cure_none(wrong, right, words):
    (warning,), none = (list(checks.warnings(load(Study("T", *s)))) for s in (wrong, right))
    assert words in warning.message and not none


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ('![A bus]({{ static("bus.svg") }}) Bus', "A bus Bus"),
        ('<p style="color: red">Fish &amp; <b>chips</b></p><p>Now</p>', "Fish & chips Now"),
        ('Is a<b, {{ player.label_of("Q1") }}?', "Is a<b, [Q1]?"),
    ],
)
def test_a_label_in_the_data_has_the_words_that_people_read(text, label):
    assert readable(text) == label

"""Reminders, opt-outs, defaults and asking again: what is accepted, and what the data then say."""

import datetime as dt
from html import unescape

import pytest

import proband as p
from proband import LLM, Page, Repeat, Study, StudyError, simulate
from support import assert_rebuilds, box_of, one, prompt_of

UNSURE = ["Don't know", "Prefer not to say"]
ROWS = {"a": "First", "b": "Second"}


def test_an_unanswered_question_is_pointed_out_once_and_then_accepted():
    ann = one(Page("ask", p.Integer("x", required="ask"), p.Likert("g", "G", "ask", each=ROWS)))
    ann.submit(g={"a": 2})
    assert set(ann.errors) == {"x", "g", "_page"}
    ann.reload()
    ann.submit(g={"a": 2})
    assert (ann.status, ann.player["x"], ann.player["g"]) == ("finished", None, {"a": 2, "b": None})


def test_a_reminder_does_not_excuse_a_required_answer_or_a_wrong_one():
    ann = one(Page("ask", p.Integer("x", required="ask", max=5), p.Text("y")))
    ann.submit()
    assert set(ann.errors) == {"x", "y"}
    ann.submit(x=9)
    assert set(ann.errors) == {"x", "y"} and "5 or less" in ann.errors["x"]
    ann.submit(y="so")
    assert ann.status == "finished"


def test_each_round_has_its_own_reminder():
    ann = one(Repeat(2, Page("ask", p.Text("x", required=lambda player: "ask"))))
    for _ in range(2):
        ann.submit()
        assert ann.errors
        ann.submit()
        assert not ann.errors
    assert ann.status == "finished"


def test_a_double_click_does_not_count_as_having_seen_the_reminder(site_of):
    tab = site_of(Page("ask", p.Text("x", required="ask")), Page("next")).join()
    assert "(optional)" not in tab.html
    assert [tab.post(_shown="x", x="").status_code for _ in range(2)] == [422, 422]
    assert 'name="_reminded" value="x"' in tab.html
    tab.post(_shown="x", x="", _reminded="x")
    assert tab.page == "next"


def test_a_form_cannot_claim_a_reminder_that_was_never_given(site_of):
    tab = site_of(Page("ask", p.Text("x", required="ask"))).join()
    assert tab.post(_shown="x", x="", _reminded="x").status_code == 422


FIELDS = [
    *(p.Integer, p.Number, p.Money, p.Slider, p.Text, p.LongText, p.Email, p.Date),
    *(p.YesNo, p.Consent, p.Likert, p.Upload, p.Captured, p.Choice, p.Choices, p.Ranking),
]


def field_of(cls, **keywords):
    listed = {"options": ["u", "v"]} if cls in (p.Choice, p.Choices, p.Ranking) else {}
    return cls("x", "X", **listed, **keywords)


@pytest.mark.parametrize("cls", FIELDS, ids=lambda cls: cls.__name__)
def test_every_field_offers_opt_outs_and_stores_none_for_them(site_of, cls):
    site = site_of(Page("ask", field_of(cls, opt_out=UNSURE)))
    tab = site.join()
    name = tab.find(r'name="([^"]+)" value="_opt_out:Prefer not to say"')
    tab.post(**{name: "_opt_out:Prefer not to say"})
    row = site.table()[0]
    assert (row["status"], row["x"], row["x__opt_out"]) == ("finished", None, UNSURE[1])


def test_each_row_has_its_own_opt_out_and_none_is_part_of_the_mean(site_of):
    grid = p.Likert("g", "G", each=ROWS, opt_out={-9: "Don't know"})
    site = site_of(Page("ask", grid))
    site.join().post(g__a=4, g__b="_opt_out:-9")
    site.join().post(g__a=2, g__b=5)
    names = "g__a", "g__b", "g__opt_out__a", "g__opt_out__b"
    assert [[row[n] for n in names] for row in site.table()] == [
        [4, None, None, -9],
        [2, 5, None, None],
    ]
    opt_outs = [(r["row"], r["value"]) for r in site.table("answers") if r["field"] != "g"]
    assert opt_outs == [("b", -9)]
    results = site.admin().get("sessions/s/results")
    second = results.partition('id="q-g__b"')[2]
    assert "1 answer" in second and "1 × “<bdi>Don&#39;t know</bdi>”" in second


def test_an_opt_out_is_refused_together_with_an_answer_or_another_opt_out():
    fields = p.Integer("n", opt_out=UNSURE), p.Likert("l", opt_out=UNSURE)
    ann = one(Page("ask", *fields, p.Choices("c", options=["u"], opt_out=UNSURE)))
    ann.submit(n=3, n__opt_out=UNSURE[0], l=2, l__opt_out=UNSURE[0], c__opt_out="No idea")
    assert set(ann.errors) == {"n", "l", "c"}
    assert "cannot be chosen together" in ann.errors["n"]
    ann.submit(n=UNSURE[0], l=UNSURE[1], c=["u"])
    assert [ann.player[f"{name}__opt_out"] for name in "nlc"] == [*UNSURE, None]


def test_validators_skip_an_opt_out_and_a_follow_up_can_read_it():
    age = p.Integer("age", opt_out=UNSURE, validate=lambda value, player: "No" * (value < 18))
    why = p.Text("why", show_if=lambda player: player["age__opt_out"] == UNSURE[1])
    ann = one(Page("ask", age, why))
    ann.submit(age=UNSURE[1])
    assert list(ann.errors) == ["why"]


def test_an_opt_out_counts_when_time_runs_out_and_goes_when_it_is_replaced():
    first = Page("first", p.Integer("x", opt_out=UNSURE))
    last = Page("last", p.Integer("y", opt_out=UNSURE), timeout=5, on_timeout={"y": 0})
    box = box_of(first, Page("between", back=True), last)
    ann = box.join()
    ann.submit(x=UNSURE[0])
    ann.back()
    ann.submit(x=7)
    ann.submit()
    ann.fill(y=UNSURE[0])
    box.advance(6)
    names = "x", "x__opt_out", "y", "y__opt_out"
    assert [box.table("wide")[0][name] for name in names] == [7, None, None, UNSURE[0]]


def test_a_correction_replaces_an_opt_out_and_can_set_one(site_of):
    site = site_of(Page("ask", p.Integer("x", opt_out=UNSURE), p.Slider("s", default=5)))
    site.join().post(x__opt_out=f"_opt_out:{UNSURE[0]}")
    assert "Don&#39;t know" in site.admin().get("sessions/s/participants/1")
    for name, value in ("x", 4), ("s", 6):
        site.intervene(1, "correct", variable=name, answers={name: value}, reason="Told us")
    names = "x", "x__opt_out", "s", "s__untouched"
    assert [site.table()[0][name] for name in names] == [4, None, 6, False]
    site.intervene(1, "correct", variable="x", answers={"x": UNSURE[1]}, reason="Told us")
    assert [site.table()[0][name] for name in names[:2]] == [None, UNSURE[1]]
    assert_rebuilds(site.db, "s", site.plan)


DEFAULTS = {
    p.Integer: 3,
    p.Slider: 50,
    p.Text: "so",
    p.LongText: "one\ntwo",
    p.YesNo: False,
    p.Likert: 3,
    p.Choice: "v",
    p.Choices: ["v"],
    p.Ranking: ["v", "u"],
    p.Consent: True,
    p.Date: dt.date(2024, 2, 29),
}


@pytest.mark.parametrize("cls", DEFAULTS, ids=lambda cls: cls.__name__)
def test_an_untouched_default_is_marked_and_its_source_is_submitted(cls):
    box = box_of(Page("ask", field_of(cls, default=DEFAULTS[cls])))
    ann, bob = box.join(), box.join()
    ann.submit()
    bob.submit(x=DEFAULTS[cls])
    assert ann.player["x"] == bob.player["x"] == DEFAULTS[cls]
    assert [row["x__untouched"] for row in box.table("wide")] == [True, False]
    assert {row["source"] for row in box.table("answers")} == {"submitted"}


def test_a_default_that_was_taken_away_does_not_come_back(site_of):
    ticks = p.Choices("c", required=False, options=["u", "v"], default=["u"])
    site = site_of(Page("ask", ticks, p.Integer("n", default=lambda player: 7, max=9)))
    tab = site.join()
    assert 'value="u" checked' in tab.html and 'name="n" value="7"' in tab.html
    tab.post(c__touched="", n=10, n__touched="")
    assert "checked" not in tab.html + tab.reload()
    tab.post(c__touched="", n=8, n__touched="")
    names = "c", "c__untouched", "n", "n__untouched"
    assert [site.table()[0][name] for name in names] == [[], False, 8, False]


def test_rows_have_their_own_defaults_and_marks():
    ann = one(Page("ask", p.Slider("s", each=["a", "b", "c"], default={"a": 10, "b": 20})))
    ann.submit(s={"b": 25})
    assert list(ann.errors) == ["s"]
    ann.submit(s={"b": 25, "c": 0})
    assert ann.player["s"] == {"a": 10, "b": 25, "c": 0}
    assert ann.player["s__untouched"] == {"a": True, "b": False, "c": False}


def test_when_time_runs_out_an_untouched_default_is_no_answer():
    sliders = p.Slider("s", default=50), p.Slider("t", default=50)
    box = box_of(Page("ask", *sliders, timeout=5, on_timeout={"s": None, "t": None}))
    box.join().fill(t=50)
    box.advance(6)
    names = "s", "s__untouched", "t", "t__untouched"
    assert [box.table("wide")[0][name] for name in names] == [None, True, 50, False]


def test_a_placeholder_stays_text_and_is_no_answer(site_of):
    tab = site_of(Page("ask", p.Text("x", placeholder='Such as "A & B"'))).join()
    assert 'placeholder="Such as &#34;A &amp; B&#34;"' in tab.html
    assert tab.post().status_code == 422


def test_a_question_that_is_asked_again_shows_the_first_answer_and_keeps_both():
    guess = p.Integer("guess", "How many?", min=0, max=99, unit="beans")
    grid = p.Likert("g", "G", each=ROWS, labels=["No", "Yes"], required=False)
    second = Page("second", guess.again("revised", "And now?"), grid.again("g2", required=True))
    box = box_of(Page("first", guess, grid), second)
    ann = box.join()
    ann.submit(guess=40, g={"b": 2})
    text = ann.view.text
    assert "And now?\nYour earlier answer: 40 beans" in text
    assert "First\nNo" in text and "Second\nYour earlier answer: Yes" in text
    ann.submit(revised=100)
    assert set(ann.errors) == {"revised", "g2"}
    ann.submit(revised=55, g2={"a": 1, "b": 1})
    assert [box.table("wide")[0][n] for n in ("guess", "revised", "g__b", "g2__b")] == [
        40,
        55,
        2,
        1,
    ]


def test_an_earlier_personal_answer_is_hidden_from_someone_with_only_the_label(site_of):
    name = p.Text("name", personal=True)
    site = site_of(Page("first", name), Page("second", name.again("name_now")))
    tab = site.join("label=ann")
    tab.post(name="Annabel")
    assert "Annabel" in tab.html
    other = site.join("label=ann").html
    assert "Your earlier answer: •••" in other and "Annabel" not in other


def test_a_model_sees_the_keywords_and_can_opt_out(endpoint, tmp_path):
    page = Page(
        "ask",
        p.Likert("l", min=-1, max=1, ends=("Bad", "Good"), opt_out=UNSURE),
        p.Integer("n", opt_out=UNSURE, placeholder="42"),
        p.Slider("s", labels=["Never", "Unsure", "Always"], default=50),
        p.Choices("c", options=["u", "v", "None"], exclusive=["None"], text_for=["v"]),
        p.Text("t", required="ask"),
    )
    reply = {"q1": UNSURE[0], "q2": None, "q2_instead": UNSURE[1], "q3": 70, "q4": ["v"]}
    endpoint.replies = [reply | {"q4_text_2": "mine", "q5": None}]
    study = Study("S", page, agents={"m": LLM()})
    (row,) = simulate(study, "m", 1, db=tmp_path / "x.db", quiet=True).table("wide")
    names = "l", "l__opt_out", "n", "n__opt_out", "s", "c", "c__v__text", "t"
    assert [row[n] for n in names] == [None, UNSURE[0], None, UNSURE[1], 70, ["v"], "mine", None]
    (request,) = endpoint.requests
    for words in ('-1 means "Bad"', '50 means "Unsure"', 'Filled in already: "50"', 'but "None"'):
        assert words in prompt_of(request)


MISTAKES = [
    (lambda: p.Text("x", required="Ask"), 'Write required="ask"'),
    (lambda: p.Text("x", opt_out="Don't know"), "square brackets"),
    (lambda: p.Integer("x", correct=4, opt_out=UNSURE), "both correct= and opt_out="),
    (lambda: p.Choice("x", options=UNSURE, opt_out=UNSURE[:1]), "as an option and in opt_out="),
    (lambda: p.Likert("x", opt_out={5: "Don't know"}), "as a point and in opt_out="),
    (lambda: p.Likert("x", placeholder="3"), "Use help="),
    (lambda: p.Upload("x", default="a.txt"), "neither default= nor revises="),
    (lambda: p.Choice("x", options={1: "Yes"}, default="Yes"), "not its label"),
    (lambda: p.Slider("x", default=101), "would refuse"),
    (lambda: p.Slider("x", step=5, default=52), "would refuse"),
    (lambda: p.Integer("x", default=1.5), "would refuse"),
    (lambda: p.Likert("x", default=0), "would refuse"),
    (lambda: p.Date("x", min="2020-01-01", default="2019-01-01"), "would refuse"),
    (lambda: p.Ranking("x", options=["u", "v"], default=["u"]), "would refuse"),
    (lambda: p.Choices("x", options=[1, 2], exclusive=[2], default=[1, 2]), "would refuse"),
    (lambda: p.Slider("x", each=["a"], default={"b": 1}), "for the row 'b'"),
    (lambda: p.Integer("x", revises="gues"), 'Did you mean "guess"'),
    (lambda: p.Text("x", revises="guess"), "another kind of field"),
    (lambda: p.Integer("x", revises="guess"), "Give both personal=True"),
    (lambda: p.Action("go", lambda player, x: None, p.Text("x", opt_out=UNSURE)), "page itself"),
]


@pytest.mark.parametrize(("make", "cure"), MISTAKES)
def test_keywords_that_cannot_work_are_refused_on_loading_with_the_line(make, cure):
    with pytest.raises(StudyError, match=cure) as raised:
        box_of(Page("first", p.Integer("guess", personal=True)), Page("ask", make()))
    assert raised.value.where.line == make.__code__.co_firstlineno


def test_a_reload_shows_a_reminder_again(site_of):
    tab = site_of(Page("ask", p.Text("x", required="ask")), Page("next")).join()
    assert "press the button again" not in tab.reload()
    tab.post(_shown="x", x="")
    assert "press the button again" in tab.reload()


@pytest.mark.parametrize(
    ("typed", "touched", "shown"), [(5, '["5"]', 8), (5, "1", 5), (6, '["5"]', 6)]
)
def test_after_back_only_an_untouched_default_follows_a_changed_answer(
    site_of, typed, touched, shown
):
    again = p.Integer("again", default=lambda player: player["guess"])
    site = site_of(Page("first", p.Integer("guess")), Page("second", again, back=True))
    tab = site.join()
    tab.post(guess=5)
    assert 'name="again__touched" value="[&#34;5&#34;]"' in tab.html
    tab.post(_do="back", again=typed, again__touched=touched)
    tab.post(guess=8)
    assert f'name="again" value="{shown}"' in tab.html
    tab.post(again=shown, again__touched=unescape(tab.find(r'again__touched" value="([^"]*)"')))
    assert site.table()[0]["again__untouched"] is (shown == 8)


def test_a_default_counts_as_untouched_if_it_was_edited_after_the_page_was_shown(site_of):
    site = site_of(Page("ask", p.Integer("n", default=20)))
    site.join().post(n=10, n__touched='["10"]')
    site.join().post(n=10, n__touched="[[")
    assert [(row["n"], row["n__untouched"]) for row in site.table()] == [(10, True), (10, False)]

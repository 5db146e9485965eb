"""Written answers that are nearly the same, within one person and between participants."""

import random
import string

import pytest

from proband import LongText, Page, Repeat, Text
from proband.audit.erase.erasure import erase
from proband.core.similar_texts import are_alike, runs_of, search_keys
from proband.store.log import Log
from support import assert_rebuilds

ESSAY = "I chose the safe option because I cannot afford to lose money, and the odds seemed poor."
REWORDED = "i chose the safe option because I can't afford to lose money and the odds seemed bad"
OTHER = "I chose the risky option because it is only a game, and I could afford to lose the money."
CHINESE = "我选择了安全的选项，因为我承受不起损失，而且胜算看起来很小。"
TYPED = {"_signals": "999 0 0"}


def flags(site):
    return [row["participant__flags"] for row in site.table()]


def keys_in(site):
    with site.db.read() as tx:
        return {row[0] for row in tx.log.derived("s", "replies")}


def test_both_authors_of_a_text_are_flagged_and_the_later_names_the_earlier(site_of):
    site = site_of(Page("a", LongText("why")), signals=True)
    for text in (
        OTHER,
        ESSAY,
        "No further comments, thank you.",
        "No further comments, thank you.",
    ):
        site.join().post(why=text, **TYPED)
    site.restart()
    site.join().post(why=REWORDED, **TYPED)
    assert flags(site) == [None, "similar_text", None, None, "similar_text"]
    assert [row["a__similar_to"] for row in site.table()] == [None] * 4 + [2]
    monitor = site.admin().get("sessions/s?state=flagged")
    assert [f'id="p{n}"' in monitor for n in (1, 2, 5)] == [False, True, True]
    assert "similar text" in monitor
    assert_rebuilds(site.db, "s", site.plan)


@pytest.mark.own_database
@pytest.mark.parametrize(
    ("steps", "pages"),
    [
        ([Page("a", Text("x"), Text("y"))], [{"x": ESSAY, "y": REWORDED}]),
        ([Page("a", Text("x", each=[1, 2]))], [{"x__1": CHINESE, "x__2": CHINESE[1:]}]),
        ([Page("a", Text("x")), Page("b", Text("y"))], [{"x": ESSAY}, {"y": ESSAY}]),
        ([Repeat(2, Page("a", Text("x")))], [{"x": ESSAY}, {"x": ESSAY}]),
    ],
    ids=["fields", "rows", "pages", "rounds"],
)
def test_one_text_for_two_questions_is_repeated(site_of, steps, pages):
    site = site_of(*steps, signals=True)
    tab = site.join()
    for answers in pages:
        tab.post(**answers, **TYPED)
    assert flags(site) == ["repeated_text"]


def test_going_back_repeats_nothing(site_of):
    site = site_of(Page("a", Text("x")), Page("b", Text("y"), back=True), signals=True)
    tab = site.join()
    for text in (ESSAY, ESSAY):
        tab.post(x=text, **TYPED)
        tab.post(_do="back")
    tab.post(x=OTHER, **TYPED)
    tab.post(y=ESSAY, **TYPED)
    assert (site.table()[0]["status"], flags(site)) == ("finished", [None])


def test_a_text_that_time_ran_out_on_counts_and_a_default_does_not(site_of):
    page = Page("a", Text("x", each=[1, 2]), timeout=10, on_timeout={"x": OTHER})
    site = site_of(page, signals=True)
    for draft in ({"x__1": "Short"}, {}, *[{"x__1": ESSAY, "x__2": "Short"}] * 2):
        site.join().post(**draft, **TYPED, _do="draft")
    site.wait(11)
    assert flags(site) == [None, None, "similar_text", "similar_text"]


@pytest.mark.own_database
@pytest.mark.parametrize(
    ("content", "is_filed"),
    [
        ([LongText("x", personal=True)], False),
        ([LongText("x", correct=ESSAY)], False),
        ([f"Please type this: {ESSAY}", LongText("x")], True),
    ],
)
def test_personal_and_dictated_texts_are_not_flagged(site_of, content, is_filed):
    site = site_of(Page("a", *content), signals=True)
    for _ in range(2):
        site.join().post(x=ESSAY, **TYPED)
    assert [row["status"] for row in site.table()] == ["finished"] * 2
    assert (flags(site), bool(keys_in(site))) == ([None, None], is_filed)


@pytest.mark.own_database
def test_without_signals_no_text_is_filed(site_of):
    site = site_of(Page("a", LongText("x")))
    site.join().post(x=ESSAY)
    assert site.table()[0]["x"] == ESSAY and keys_in(site) == set()


def test_an_erased_text_leaves_no_key_and_matches_nothing(site_of):
    site = site_of(Page("a", LongText("x")), signals=True)
    for text in (ESSAY, OTHER):
        site.join().post(x=text, **TYPED)
    assert not any(key in str(site.table("log")) for key in keys_in(site))
    erase(site.db, "s", 1, site.engine.clock)
    assert keys_in(site) == set(search_keys("s", OTHER))
    site.join().post(x=ESSAY, **TYPED)
    assert flags(site) == [None] * 3
    assert_rebuilds(site.db, "s", site.plan)


def test_a_label_that_is_erased_from_a_text_is_erased_from_its_keys(site_of):
    site, label = site_of(Page("a", LongText("x")), signals=True), "5f3a9c0d1e2b4a6c8e7f9a0b"
    site.join(f"label={label}").post(x=f"{label} {ESSAY}", **TYPED)
    before = keys_in(site)
    erase(site.db, "s", None, site.engine.clock)
    text = site.table()[0]["x"]
    assert label not in text and keys_in(site) == set(search_keys("s", text)) != before
    assert_rebuilds(site.db, "s", site.plan)


@pytest.mark.own_database
def test_a_page_reads_few_earlier_answers_however_many_are_alike(site_of, monkeypatch):
    site, read, event = site_of(Page("a", LongText("x")), signals=True), [], Log.event
    monkeypatch.setattr(Log, "event", lambda log, seq: read.append(seq) or event(log, seq))
    counts = []
    for _ in range(25):
        tab = site.join()
        read.clear()
        tab.post(x=ESSAY, **TYPED)
        counts.append(len(read))
    assert counts[10] == counts[-1] > counts[0]
    assert flags(site) == ["similar_text"] * 25


def test_keys_find_nearly_all_texts_with_one_word_changed_and_no_others():
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 7))) for _ in range(500)]
    found, seen = 0, set()
    for _ in range(100):
        text = rng.choices(words, k=25)
        changed = [*text[:12], rng.choice(words), *text[13:]]
        text, changed = " ".join(text), " ".join(changed)
        keys = set(search_keys("s", text))
        assert are_alike(runs_of(text), runs_of(changed)) and keys.isdisjoint(seen)
        found += not keys.isdisjoint(search_keys("s", changed))
        seen |= keys
    assert found >= 98


def test_the_keys_are_those_that_stored_databases_have():
    assert search_keys("s", ESSAY)[:2] == ["text 8330d50b4b81c6f7", "text 346c246f6d71502c"]
    assert not set(search_keys("s", ESSAY)) & set(search_keys("another", ESSAY))

"""A model codes written answers after the fact, and the researcher checks it on a blind sample."""

import json
import re

import pytest
from benchmarks.endpoint import Raw, completion

from proband import LLM, Integer, Interview, LongText, Page, Repeat, Text
from proband.audit.erase.erasure import erase
from proband.export.results.agreement import Agreement
from support import ROOT, assert_rebuilds, prompt_of, run

pytestmark = pytest.mark.both_databases

CODES = "Code,Definition\nprice,It mentions money.\nTaste & smell,It mentions the taste.\n"
ANSWERS = ["It is cheap", "It is tasty", "Cheap and tasty", "Zebediah likes it"]


def by_words(request):
    text = json.loads(request["messages"][-1]["content"])["answer"].lower()
    return {"price": "cheap" in text, "Taste_smell": "tasty" in text}


@pytest.fixture
def code(tmp_path, endpoint):
    endpoint.answer = by_words

    def code(site, field="why", *options, codes=CODES, exit=0):
        (file := tmp_path / "codes.csv").write_text(codes)
        arguments = "code", "s", field, "--codes", file, "--db", site.path, *options
        return run(*arguments, code=exit).output

    return code


@pytest.fixture
def site(site_of):
    fields = Text("name", personal=True), LongText("why", "Why tea?", required=False)
    site = site_of(Page("ask", *fields, Integer("age", required=False)))
    for answer in [*ANSWERS, ""]:
        site.join().post(name="Zebediah", why=answer)
    return site


def labels(site):
    return [(row["why__model_price"], row["why__model_Taste_smell"]) for row in site.table()]


def test_the_export_has_the_labels_and_says_who_gave_them(site, code, endpoint):
    assert "4 of 4 answers are labelled by stub with the list codes.csv" in code(site)
    assert labels(site) == [
        (True, False),
        (False, True),
        (True, True),
        (False, False),
        (None, None),
    ]
    assert re.fullmatch(
        r"stub with the list codes.csv \(\w{8}\)", site.table()[0]["why__labelled_by"]
    )
    entry = next(row for row in site.table("codebook") if row["column"] == "why__model_price")
    assert (
        entry["label"].startswith("Model-labelled by stub")
        and entry["details"]["definition"] == "It mentions money."
    )
    assert len(site.table("codes")) == 8 and len(site.table("transcripts")) == 4
    assert (
        "Why tea?" in prompt_of(endpoint.requests[0])
        and "It is" not in endpoint.requests[0]["messages"][0]["content"]
    )
    assert_rebuilds(site.db, "s", site.plan)


def test_no_personal_field_reaches_the_model(site, code, endpoint):
    assert "is a personal field" in code(site, "name", exit=1) and endpoint.requests == []
    code(site)
    assert "Zebediah" not in json.dumps(endpoint.requests)


def test_an_estimate_calls_no_model_and_writes_nothing(site, code, endpoint):
    before = site.table("log")
    assert re.search(
        r"4 of 4 answers .* cost about \d", code(site, "why", "--estimate", "--price", 1000, 1000)
    )
    assert endpoint.requests == [] and site.table("log") == before


def test_it_stops_at_its_budget_and_resumes_without_paying_twice(site, code, endpoint):
    site.change(budget={"tokens": 150})
    for _ in range(2):
        assert "budget of 150 tokens" in code(
            site, "why", "--budget-tokens", 150, "--concurrency", 1, exit=1
        )
    assert len(endpoint.requests) == 2 and labels(site)[2] == (None, None)
    assert "2 of 4 answers are still" in run("code", "s", "why", "--db", site.path).output
    assert len(endpoint.requests) == 4 and labels(site)[2] == (True, True)
    with site.db.read() as tx:
        assert tx.state.session("s").tokens == 0  # The session's own budget is not touched.


def test_another_list_codes_anew_and_the_first_comes_back_from_the_cache(site, code, endpoint):
    code(site)
    code(site, codes=CODES.replace("money", "a price"))
    code(site)
    assert len(endpoint.requests) == 8 and {row["coding"] for row in site.table("codes")} == {
        1,
        2,
        3,
    }
    assert labels(site)[0] == (True, False)


def test_a_reply_that_is_unclear_or_refused_leaves_a_blank_and_never_a_guess(site, code, endpoint):
    endpoint.replies = [
        {"price": "yes", "Taste_smell": False},
        {"price": True},
        "Hm",
        completion("", "content_filter"),
    ]
    said = code(site, "why", "--concurrency", 1)
    assert (
        "2 of 4 answers are labelled" in said
        and "could not be read: 1" in said
        and "refused: 1" in said
    )
    assert labels(site)[:3] == [(None, None), (None, None), (True, True)]


def test_an_endpoint_that_fails_stops_it_with_the_reason(site, code, endpoint):
    endpoint.answer = lambda request: Raw(404, "")
    assert 'has no model "stub"' in code(site, exit=1)


def test_an_erasure_covers_the_codes_and_a_correction_withdraws_them(site, code):
    code(site)
    erase(site.db, "s", 1, lambda: site.now)
    site.intervene(
        2, "correct", variable="why", answers={"why": "It is cheap after all"}, reason="Typo"
    )
    assert labels(site)[:3] == [(None, None), (None, None), (True, True)]
    assert {row["participant"] for row in site.table("codes")} == {3, 4}
    own = [row["payload"] for row in site.table("log", True) if row["owner"] == 1]
    assert "cheap" not in str(own) and "'applies':" not in str(own) and "true" not in str(own)
    code(site)
    assert labels(site)[:2] == [(None, None), (True, False)]
    assert_rebuilds(site.db, "s", site.plan)


def test_each_round_and_row_is_coded_by_itself_in_the_studys_language(site_of, code, endpoint):
    site = site_of(Repeat(2, Page("ask", Text("why", each=["tea", "jam"]))), language="de")
    ann = site.join()
    ann.post(why__tea="cheap", why__jam="tasty")
    ann.post(why__tea="tasty", why__jam="cheap")
    code(site)
    row = site.table()[0]
    assert [row[f"why__model_price__{item}__{n}"] for n in (1, 2) for item in ("tea", "jam")] == [
        True,
        False,
        False,
        True,
    ]
    assert [row["why__model_price__tea"] for row in site.table("long")] == [True, False]
    assert "You are coding" not in prompt_of(endpoint.requests[0])


def test_an_interview_is_coded_by_what_the_person_wrote(site_of, code, endpoint):
    site = site_of(Interview("why", agent="m", topics=["Tea"], questions=1), agents={"m": LLM()})
    endpoint.replies, ann = ["Is it tasty?"], site.join()
    for text in ("Ready", "No, but cheap"):
        ann.post(_action="why", _key=f"a-key-{len(text):04}", text=text)
        site.wait(0)
    ann.post()
    code(site)
    assert labels(site) == [(True, False)] and "Is it tasty?" in prompt_of(endpoint.requests[-1])


@pytest.mark.parametrize(
    ("field", "codes", "words"),
    [
        ("wy", CODES, 'Did you mean "why"'),
        ("age", CODES, "no written answer"),
        ("why", "price,Money\ntaste,Taste\n", 'one called "code"'),
        ("why", CODES + "Price,Again\n", "comes twice"),
        ("why", "code,definition\nlong,\nother,Yes\n", "needs a definition"),
        ("why", "code,definition\n" + "".join(f"c{n},Yes\n" for n in range(51)), "more than 50"),
    ],
)
@pytest.mark.own_database
def test_a_mistake_is_refused_before_any_call(site, code, endpoint, field, codes, words):
    assert words in code(site, field, codes=codes, exit=1) and endpoint.requests == []


def test_the_researcher_codes_blind_and_sees_kappa(site, code):
    code(site)
    admin, path = site.admin(), "sessions/s/coding/why/sample"
    for _ in ANSWERS:
        page = admin.get(path)
        assert "checked" not in page and "Zebediah" not in page and "participants/" not in page
        form = dict(re.findall(r'name="(answer|coding)" value="(\w+)"', page))
        for _ in "12":
            admin.post(path, **form, applies=["price"] * ("It is cheap" in page))
    assert "coded every answer" in admin.get(path)
    table = admin.get("sessions/s/coding").partition('id="agreement"')[2].partition("</table>")[0]
    assert re.findall(r'<td class="n">(.*?)</td>', table)[:6] == ["1", "0", "1", "2", "75%", "0.50"]
    assert labels(site)[2] == (True, True)
    assert sum(row["coded_by"] == "researcher" for row in site.table("codes")) == 8


@pytest.mark.own_database
def test_kappa_is_that_of_the_textbook():
    assert Agreement("a", 20, 5, 10, 15).kappa == pytest.approx(0.4)
    assert Agreement("a", 0, 0, 0, 9).kappa is None


@pytest.mark.own_database
def test_the_bundled_list_codes_a_simulated_interview_and_the_archive_verifies(tmp_path, endpoint):
    db = "--db", tmp_path / "x.db"
    run("simulate", "interview", "--agent", "respondent", "-n", 2, "--session", "pilot", *db)
    said = run("code", "pilot", "why", "--codes", ROOT / "studies/interview/codes.csv", *db).output
    assert "2 of 2 answers are labelled" in said
    run("archive", "pilot", "-o", tmp_path / "x.zip", *db)
    assert "No differences" in run("verify", tmp_path / "x.zip", "--run-stored-source").output


def test_a_second_run_asks_again_where_no_reply_could_be_read(site, code, endpoint):
    endpoint.replies = ["Hm"] * 3
    assert "3 of 4 answers are labelled" in code(site, "why", "--concurrency", 1)
    assert "4 of 4 answers are labelled" in code(site, "why", "--concurrency", 1)

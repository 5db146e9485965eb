import io
import re

import pytest

import proband as p
from proband import End, Page
from support import HTMX, write_study

TWO = Page("a", p.Text("x")), Page("b", p.Text("y", required=False)), Page("c")


def test_second_submit_of_a_page_changes_nothing(site_of):
    site = site_of(*TWO)
    tab = site.join()
    visit = tab.visit
    tab.post(x="first")
    events = len(site.table("log"))
    assert tab.post(_visit=visit, x="second").status_code == 200
    assert (tab.page, site.table()[0]["x"], len(site.table("log"))) == ("b", "first", events)


def test_get_and_head_create_nobody(site_of):
    site = site_of(*TWO)
    for method in (site.client.get, site.client.head):
        assert method("/join/s?PROLIFIC_PID=1").status_code == 200
    assert site.table() == []


def test_pressing_start_twice_makes_one_participant(site_of):
    site = site_of(*TWO)
    key = re.search(r'name="_key" value="(.*?)"', site.client.get("/join/s").text)[1]
    assert site.join(_key=key).path == site.join(_key=key).path
    assert site.join(_key="a").path != site.join(_key="a").path


def test_the_same_panel_id_resumes_without_cookies(site_of):
    site = site_of(*TWO)
    site.join("PROLIFIC_PID=5f3&STUDY_ID=9").post(x="1")
    assert site.join("PROLIFIC_PID=5f3").page == "b"
    assert [(row["label"], row["params__STUDY_ID"]) for row in site.table()] == [("5f3", "9")]


def test_a_panels_unfilled_placeholder_is_nobodys_label(site_of):
    site = site_of(*TWO)
    query = "PROLIFIC_PID={{%25PROLIFIC_PID%25}}"
    assert site.join(query).path != site.join(query).path


def test_a_study_works_without_javascript(site_of):
    more = p.Text("more", required=False, show_if=lambda q: q["x"] == "yes")
    tab = site_of(Page("a", p.Text("x"), more), Page("b")).join()
    refused = tab.post(headers={}, _shown="x", x="yes")
    assert refused.status_code == 422 and "<!doctype" in tab.html and "more questions" in tab.html
    accepted = tab.post(headers={}, _shown="x more", x="yes")
    assert (accepted.status_code, accepted.location) == (303, tab.token)
    assert 'data-page="b"' in tab.reload()


def test_unsent_answers_survive_a_reload_and_a_restart(site_of):
    site = site_of(*TWO)
    tab = site.join()
    assert tab.post(_do="draft", x="half a thought").status_code == 204
    site.restart()
    assert 'value="half a thought"' in tab.reload()
    assert site.table("answers") == []


def test_a_field_that_is_hidden_for_a_moment_keeps_its_draft(site_of):
    tab = site_of(Page("a", p.Integer("n"), p.LongText("why", "Why {{ player.n }}?"))).join()
    tab.post(_do="draft", _shown="n why", n="", why="my essay")
    assert "my essay" not in tab.html
    tab.post(_do="draft", _shown="n", n="6")
    assert "my essay" in tab.html


FIELDS = [
    *(kind("x") for kind in (p.Integer, p.Number, p.Money, p.Slider, p.Email, p.Date, p.YesNo)),
    *(kind("x", options=["a", "b"]) for kind in (p.Choice, p.Choices, p.Ranking)),
    *(p.Likert("x"), p.Upload("x"), p.Text("x", max=2), p.LongText("x", max=2), p.Consent("x")),
]
BAD = [
    "nan",
    "inf",
    "-inf",
    "sNaN",
    "1e9999",
    "9" * 400,
    "\0",
    "1\0",
    "forged",
    "1_0",
    "--1",
    "²³¹x",
]


@pytest.mark.parametrize("field", FIELDS, ids=lambda field: field.kind)
def test_a_bad_answer_is_refused_and_keeps_the_rest(site_of, field):
    tab = site_of(Page("a", field, p.LongText("essay"))).join()
    for bad in [*BAD, ["forged", "a"]]:
        assert tab.post(x=bad, essay="my long essay").status_code == 422, bad
        assert "my long essay" in tab.html


@pytest.mark.parametrize("bad", ["NaN", "{", '"\\u0000"', '"\\ud800"', "9" * 5000, "[" * 99_000])
def test_bad_json_from_a_script_is_refused(site_of, bad):
    assert site_of(Page("a", p.Captured("x"))).join().post(x=bad).status_code == 422


def test_nonsense_requests_get_a_calm_refusal(site_of):
    site = site_of(*TWO)
    tab = site.join()
    for path in (
        "/p/nobody",
        "/p/%00",
        "/join/none",
        "/join/%00",
        "/static/x/y/../../study.py",
        "/",
    ):
        assert site.client.get(path).status_code == 404
    assert site.client.post("/join/s?a=" + "x" * 2001).status_code == 400
    assert tab.post(x="x" * 2_000_001).status_code == 413
    assert tab.post(**{f"k{n}": "" for n in range(5001)}).status_code == 413
    assert tab.post(_visit="9" * 5000, x="1").status_code == 200
    broken = site.client.post(tab.path, data=b"\xff--", content_type="multipart/form-data")
    assert broken.status_code < 500
    assert site.table("answers") == []


def test_an_upload_survives_a_refusal_and_goes_only_to_its_owner_as_a_download(site_of):
    site = site_of(Page("a", p.Upload("file", max_mb=3), p.Integer("n")))
    ann, bob = site.join(), site.join()
    content = b"<script>alert(1)</script>" * 100_000
    assert ann.post(file=(io.BytesIO(content), "../../évil.html"), n="x").status_code == 422
    id = ann.find(r'name="file" value="(\w+)"')
    assert bob.post(file=id, n="1").status_code == 422
    assert ann.post(file=id, n="1").status_code == 200

    download = site.client.get(f"{ann.path}/files/{id}")
    assert download.data == content and download.mimetype == "application/octet-stream"
    assert download.headers["Content-Disposition"].startswith("attachment")
    assert site.client.get(f"{bob.path}/files/{id}").status_code == 404
    assert site.table()[0]["file"] == f"1/{id}-évil.html"
    assert bob.post(file=(io.BytesIO(bytes(5_000_001)), "big")).status_code == 413


def test_the_code_shows_only_after_the_commit(site_of):
    site = site_of(Page("a", p.LongText("x")), End(code="SECRET", redirect="https://example.org/r"))
    tab = site.join()
    assert "SECRET" not in tab.html and "example.org" not in tab.html

    def allow_pages(count):
        site.db._writer.execute(f"PRAGMA max_page_count = {count}")

    allow_pages(1)  # SQLite takes this as: no more than it has now.
    for headers in (HTMX, {}):
        refused = tab.post(headers, x="essay " * 3000)
        assert refused.status_code == 503 and "SECRET" not in refused.text
    assert "essay essay" in refused.text, "without JavaScript, the reply itself keeps the text"
    assert site.table("answers") == []

    allow_pages(10_000)
    tab.post(x="essay " * 3000)
    assert "SECRET" in tab.html and len(site.table("answers")) == 1


def test_pages_are_never_cached_and_load_nothing_foreign(site_of):
    site = site_of(*TWO)
    headers = site.client.get(site.join().path).headers
    assert headers["Cache-Control"] == "no-store" and headers["Referrer-Policy"] == "no-referrer"
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    unsafe = [rule for rule in headers["Content-Security-Policy"].split("; ") if "unsafe" in rule]
    assert unsafe == ["style-src 'self' 'unsafe-inline'"]
    assert site.client.get("/healthz").text == "ok\n"


def test_a_study_overrides_templates_and_css(tmp_path, site_of):
    files = {
        "templates__layout_html": '{% extends "theme/layout.html" %}'
        "{% block footer %}Imprint{% endblock %}",
        "templates__fields__text_html": "<p>Own {{ question.name }}</p>",
        "static__study_css": ":root { --accent: teal }",
        "static__cat_png": "cat",
    }
    source = 'study = Study("T", Page("a", "![A cat](static/cat.png)", Text("x")))'
    site = site_of(write_study(tmp_path / "s", source, **files))
    tab = site.join()
    assert "Imprint" in tab.html and "Own x" in tab.html
    assert "teal" in site.client.get(tab.find(r'href="\.\.([^"]*study\.css)"')).text
    assert site.client.get(tab.find(r'<img src="\.\.([^"]*)"')).text == "cat"


def test_the_browsers_language_is_used_if_the_study_has_it(tmp_path, site_of):
    source = 'study = Study("T", Page("a"), language=["en", "ar", "de"])'
    site = site_of(write_study(tmp_path / "s", source, locales__de_po="", locales__ar_po=""))
    assert (
        "Starten" in site.client.get("/join/s", headers={"Accept-Language": "it,de-CH;q=0.8"}).text
    )
    assert '<html lang="ar" dir="rtl">' in site.join("lang=ar").html

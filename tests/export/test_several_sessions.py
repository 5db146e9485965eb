"""Several sessions are exported and compared as one, and reach SQLite and R with their types."""

import csv
import io
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from xml.etree import ElementTree

import pytest

from proband.runtime.sessions.lifecycle import SessionOptions, open_session
from proband.study.loading.loader import load
from support import API_TOKEN, Site, assert_rebuilds, play_bots, run, write_study

SOURCE = """
def report(session):
    return {"Giving": Compare(session.table("long"), "arm", "give", unit="group")}

study = Study(
    "Pairs",
    Page("about", Integer("age", 'Your "âge"?', min=18, max=99), Text("mail", "M", personal=True),
         Choice("home", "Home", options={"z": "Zürich", "a": "Athens"}), YesNo("ok", "OK")),
    Match(2),
    Assign("arm", ["gain", "loss"], per="group"),
    Repeat(2, Page("decide", Integer("give", "Give", min=0, max=10)), Wait()),
    settings={"stake": 1},
    report=report,
)
"""


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, write_study(tmp_path / "pairs", SOURCE))
    site.api("POST", "/sessions", {"study": "pairs", "name": "t", "settings": {"stake": 2}})
    play_bots(site.engine, "s", 8)
    play_bots(site.engine, "t", 10)
    yield site
    site.db.close()


def test_one_table_keeps_people_and_groups_apart(site):
    text = run("export", "s", "t", "--shape", "long", "--db", site.path).stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len(rows) == 36
    assert len({row["session__participant"] for row in rows}) == 18
    assert len({row["session__group"] for row in rows}) == 9
    assert {(row["session"], row["settings__stake"]) for row in rows} == {("s", "1"), ("t", "2")}
    assert "mail" not in rows[0]
    headers = {"Authorization": f"Bearer {API_TOKEN}"}
    reply = site.client.get("/api/v1/sessions/s/export?shape=long&with=t", headers=headers)
    assert reply.text.splitlines() == text.splitlines()


def test_sessions_of_two_studies_are_refused(site):
    with site.db.write() as tx:
        open_session(tx, load("starter"), site.now, SessionOptions("other"))
    assert "different studies" in run("export", "s", "other", "--db", site.path, code=1).output


def test_the_sqlite_file_has_all_shapes_and_their_keys(site, tmp_path):
    run("export", "s", "t", "--db", site.path, "-o", tmp_path / "all.sqlite")
    with closing(sqlite3.connect(tmp_path / "all.sqlite")) as db:
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        assert tables >= {"wide", "long", "answers", "payments", "codebook", "log", "groups"}
        keys = {row[2] for row in db.execute("PRAGMA foreign_key_list(long)")}
        assert keys == {"sessions", "groups", "participants"}
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        assert db.execute("SELECT typeof(give), count(*) FROM long").fetchone() == ("integer", 36)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r_reads_the_csv_with_types_and_labels(site, tmp_path):
    run("export", "s", "t", "--db", site.path, "-o", tmp_path / "my data.csv")
    code = f"""source("{tmp_path}/my data.R", chdir = TRUE)
    stopifnot(nrow(data) == 18, is.numeric(data$age), !anyNA(data$age), is.logical(data$ok),
      identical(levels(data$home), c("Z\\u00fcrich", "Athens")), !anyNA(data$home),
      identical(levels(data$arm), c("gain", "loss")), !anyNA(data$participant__started),
      inherits(data$participant__started, "POSIXct"),
      attr(data$age, "label") == 'Your "\\u00e2ge"?')
    cat("read")"""
    (tmp_path / "check.R").write_text(code)
    done = subprocess.run(["Rscript", tmp_path / "check.R"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("read", "")


def test_a_script_of_the_researchers_own_is_never_replaced(site, tmp_path):
    (tmp_path / "s.R").write_text("my analysis")
    assert "is your own" in run("export", "s", "--db", site.path, "-o", tmp_path / "s.csv").output
    assert (tmp_path / "s.R").read_text() == "my analysis"


def table(admin, query):
    return list(csv.DictReader(io.StringIO(admin.get(f"sessions/s/results.csv?{query}"))))


def test_the_page_compares_arms_across_sessions_as_the_report_does(site):
    admin = site.admin()
    page = admin.get("sessions/s/results?with=t")
    assert page.count("clustered by group (9 clusters)") == 2
    (own,), (reported,) = (table(admin, f"with=t&figure={f}") for f in ("compare", "report:Giving"))
    assert (own["y"], own["level"], own["base"], own["n"]) == ("give", "loss", "gain", "36")
    assert float(own["se"]) == pytest.approx(float(reported["se"]))
    assert {row["variable"] for row in table(admin, "figure=balance")} >= {"age", "home = z"}
    assert sum(int(row["participants"]) for row in table(admin, "with=t&figure=attrition")) == 18
    pictures = re.findall(r'results\.svg\?([^"]*)"', page)
    assert len(pictures) > 4
    for query in pictures:
        svg = admin.get("sessions/s/results.svg?" + query.replace("&amp;", "&"))
        assert ElementTree.fromstring(svg).tag == "{http://www.w3.org/2000/svg}svg"


def test_a_setting_as_the_treatment_makes_sessions_the_clusters(site):
    page = site.admin().get("sessions/s/results?with=t&by=settings__stake")
    assert "has a single cluster (one session)" in page


def test_hidden_outcomes_are_in_no_page_or_download_until_the_session_is_closed(site):
    admin = site.admin()
    admin.post("sessions/t/hide")
    for path in ("sessions/t/results", "sessions/s/results?with=t"):
        page = admin.get(path)
        assert ('class="estimates"' in page, "Giving" in page, "Attrition" in page) == (0, 0, 1)
    admin.get("sessions/s/results.csv?with=t&figure=compare", 404)
    assert {row["series"] for row in table(admin, "with=t&figure=question:give")}.isdisjoint(
        {"gain", "loss"}
    )
    admin.post("sessions/t/close")
    assert 'class="estimates"' in admin.get("sessions/t/results")
    assert_rebuilds(site.db, "t")

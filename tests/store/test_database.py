import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from proband import Page, Text
from proband.store import schema
from proband.store.database import open_database
from proband.study.errors import ProbandError
from support import write_study


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET payload = '{}'",
        "DELETE FROM events",
        "INSERT OR REPLACE INTO events SELECT * FROM events",
        "DELETE FROM versions",
    ],
)
def test_the_log_refuses_change(site_of, statement):
    site = site_of(Page("page", Text("x")))
    with closing(sqlite3.connect(site.path)) as other:
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            other.execute(statement)
        assert other.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        assert other.execute("PRAGMA user_version").fetchone() == (schema.FORMAT,)
    with site.db.write() as tx:
        assert tx._sql.one("PRAGMA synchronous") == (2,)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE TABLE other (x)", "not a Proband database"),
        (f"PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = 99", "format 99"),
        (None, "cannot be opened"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_and_left_alone(tmp_path, statement, message):
    path = tmp_path / "x.db"
    if statement:
        with closing(sqlite3.connect(path)) as other:
            other.executescript(statement)
    else:
        path.write_text("name,age\n" * 100)
    before = path.read_bytes()
    with pytest.raises(ProbandError, match=message):
        open_database(str(path))
    assert path.read_bytes() == before


def test_each_version_is_stored_and_each_event_names_its_own(tmp_path, site_of):
    source = 'study = Study("T", Page("a", Text("x", "%s")), Page("b", Text("y")))'
    folder = write_study(tmp_path / "s", source % "First", export_csv="secret")
    site = site_of(folder)
    tab, first = site.join(), site.plan.version
    tab.post(x="1")
    site.restart(write_study(folder, source % "Second"))
    tab.post(y="2")

    assert [row["version"] for row in site.table("answers")] == [first, site.plan.version]
    with closing(sqlite3.connect(site.path)) as other:
        stored = b"".join(content for (content,) in other.execute("SELECT content FROM sources"))
    assert b"First" in stored and b"Second" in stored and b"secret" not in stored


def test_a_server_does_not_import_pandas_just_because_it_is_installed():
    code = "import sys, proband.cli.launch; print('pandas' in sys.modules); import pandas"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"

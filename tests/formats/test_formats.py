"""A database of each format opens whole. docs/storage.md says when to add one."""

import hashlib
import json
import random
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from werkzeug.security import generate_password_hash

import backends
from proband.runtime.engine import Engine
from proband.store.database import open_database
from proband.store.postgres import schema as postgres_schema
from proband.store.schema import FORMAT
from proband.study.loading.loader import load
from proband.testing import bots
from proband.web.admin.auth import passwords
from proband.web.app import create_app
from support import PASSWORD, Admin, run

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT + 1))
def sample(request):
    return HERE / str(request.param)


@pytest.fixture
def db(sample, tmp_path):
    return shutil.copy(sample / "sample.sqlite", tmp_path)


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def test_it_exports_all_that_it_did_when_it_was_written(sample, db, tmp_path):
    files = sorted(sample.glob("*.jsonl"))
    assert len(files) >= 9
    for file in files:
        shape = ["--shape", file.stem.replace("-", ":"), "--format", "jsonl", "--personal"]
        now, then = (
            rows(run("export", "s", *shape, "--db", db).stdout),
            rows(file.read_text("utf-8")),
        )
        # A later version may add columns.
        assert then and [{key: row[key] for key in then[0]} for row in now] == then, file.name
    run("export", "s", "--shape", "uploads", "-o", tmp_path / "x.zip", "--db", db)
    with zipfile.ZipFile(tmp_path / "x.zip") as uploads:
        assert [uploads.read(name) for name in uploads.namelist()] == [b"a photo"] * 4


def test_it_verifies_and_its_participants_can_go_on(db):
    assert "Replayed 0" not in run("verify", "s", "--run-stored-source", "--db", db).output
    with closing(open_database(db)) as database:
        with database.read() as tx:
            token = tx.tokens.of("s", 6)
        screen = Engine(database, [load(HERE / "study")]).show(token)
    assert screen.view.typed["town"] == ["Not sent"]


def test_the_sample_study_has_the_version_that_it_had(db):
    """A change to the codebook's stored form would give every running study a new version."""
    with closing(open_database(db)) as database, database.read() as tx:
        assert tx.state.session("s").versions == (load(HERE / "study").version,)


@pytest.mark.parametrize(("name", "number"), [("panel", 1), ("trust_apart", 3)])
def test_waves_and_claims_of_format_2_verify_and_go_on(tmp_path, name, number):
    db = shutil.copy(HERE / "2" / "sample.sqlite", tmp_path)
    assert "Replayed 0" not in run("verify", name, "--run-stored-source", "--db", db).output
    with closing(open_database(db)) as database:
        with database.read() as tx:
            token, then = tx.tokens.of(name, number), tx.log.last_time(name)
        engine = Engine(database, [load(HERE / "apart" / name)], lambda: then)
        screen = engine.show(token)
    assert screen.rest.code == "SLEEP1" if name == "panel" else screen.view.name == "return"


def as_postgres_of_format_1(schemas):
    """The sample's rows in tables that only the first migration has made."""
    url = schemas.location(which="format_1")
    schemas.connection.execute(postgres_schema._MIGRATIONS[0]())
    with closing(
        sqlite3.connect(f"file:{HERE / '1' / 'sample.sqlite'}?immutable=1", uri=True)
    ) as old:
        names = old.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for name in (name for (name,) in names if not name.startswith("_")):
            for row in old.execute(f"SELECT * FROM {name}"):
                marks = ", ".join(["%s"] * len(row))
                schemas.connection.execute(f"INSERT INTO {name} VALUES ({marks})", row)
    schemas.connection.execute(
        "SELECT setval(pg_get_serial_sequence('events', 'seq'), max(seq)) FROM events"
    )
    return url


@pytest.mark.parametrize(
    "kind", ["sqlite", pytest.param("postgres", marks=backends.needs_postgres)]
)
def test_format_1_is_migrated_and_someone_in_the_middle_goes_on(request, tmp_path, kind):
    db = shutil.copy(HERE / "1" / "sample.sqlite", tmp_path)
    if kind == "postgres":
        db = as_postgres_of_format_1(request.getfixturevalue("schemas"))
    for shape in ("wide", "log", "payments"):
        options = ["--shape", shape, "--format", "jsonl", "--personal", "--db", db]
        then = rows((HERE / "1" / f"{shape}.jsonl").read_text("utf-8"))
        now = rows(run("export", "s", *options).stdout)
        assert [{key: row[key] for key in then[0]} for row in now] == then
    with closing(open_database(db)) as database:
        engine = Engine(database, [load(HERE / "study")])
        with database.read() as tx:
            token = tx.tokens.of("s", 6)
            assert (tx.state.session("s").excludes, tx.waves.of("s", 6)) == ({}, [])
        move = bots.choose(engine, token, random.Random(1))
        assert engine.submit(token, move.submission).player.visit > move.visit
    run("verify", "s", "--run-stored-source", "--db", db)


def test_format_1_keeps_its_password_and_logins(tmp_path):
    db, secret = shutil.copy(HERE / "1" / "sample.sqlite", tmp_path), "ab" * 32
    with closing(sqlite3.connect(db)) as old, old:
        old.execute("DELETE FROM passwords")
        old.execute("INSERT INTO passwords VALUES ('admin', ?)", [generate_password_hash(PASSWORD)])
        digest = hashlib.sha256(f"login {secret}".encode()).hexdigest()
        old.execute("INSERT INTO logins VALUES (?, 1e12, NULL)", [digest])
        old.execute("INSERT INTO attempts VALUES ('192.0.2.1', 1e12)")
    with closing(open_database(db)) as database:
        assert passwords.set_up(database, None) is None
        app = create_app(Engine(database, [load(HERE / "study")]))
        assert "p0@example.org" in Admin(app.test_client()).get("sessions/s/export?personal=true")
        client, name = app.test_client(), hashlib.sha256(database.location.encode()).hexdigest()
        client.set_cookie(f"proband_{name[:8]}", secret)
        assert client.get("/admin/accounts").status_code == 200

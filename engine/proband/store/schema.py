"""Defines the database's tables, and the migrations that lead to the current format."""

from contextlib import closing
from functools import cache
from typing import NamedTuple

from proband.core.errors import ProbandError
from proband.store.sqlite_utils_import import Database, Migrations

APPLICATION_ID = 0x50524F42  # "PROB"

migrations = Migrations("proband")

DERIVED = (
    "sessions",
    "players",
    "facts",
    "records",
    "points",
    "places",
    "arms",
    "deadlines",
    "members",
    "acts",
    "replies",
    "waves",
    "items",
    "claims",
)
"""The tables that can be rebuilt from the log."""

FORMAT_1 = """
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, session TEXT NOT NULL, time REAL NOT NULL, subject TEXT NOT NULL,
    kind TEXT NOT NULL, step TEXT NOT NULL, scope TEXT NOT NULL, version TEXT NOT NULL,
    cause TEXT NOT NULL, owner INTEGER, personal INTEGER NOT NULL, payload TEXT NOT NULL,
    run INTEGER, call TEXT
);
CREATE INDEX events_by_subject ON events (session, subject);
CREATE TABLE versions (
    id TEXT PRIMARY KEY, time REAL NOT NULL, engine TEXT NOT NULL, codebook TEXT NOT NULL,
    files TEXT NOT NULL
);
CREATE TABLE sources (digest TEXT PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE uploads (
    session TEXT NOT NULL, owner INTEGER NOT NULL, id TEXT NOT NULL, slot TEXT NOT NULL,
    name TEXT NOT NULL, size INTEGER NOT NULL, kept INTEGER NOT NULL, content BLOB NOT NULL,
    PRIMARY KEY (session, owner, id)
);
CREATE TABLE tokens (
    token TEXT PRIMARY KEY, session TEXT NOT NULL, number INTEGER NOT NULL, start_key TEXT,
    veiled INTEGER NOT NULL DEFAULT 0,
    UNIQUE (session, number, veiled), UNIQUE (session, start_key)
) WITHOUT ROWID;
CREATE TABLE invitations (
    session TEXT NOT NULL, label TEXT NOT NULL, place INTEGER NOT NULL, key TEXT UNIQUE,
    PRIMARY KEY (session, label)
) WITHOUT ROWID;
CREATE TABLE rooms (
    name TEXT PRIMARY KEY, keyed INTEGER NOT NULL, session TEXT, idle REAL
) WITHOUT ROWID;
CREATE TABLE seats (
    room TEXT NOT NULL, name TEXT NOT NULL, place INTEGER NOT NULL, key TEXT, number INTEGER,
    seen REAL NOT NULL DEFAULT 0, used REAL NOT NULL DEFAULT 0, machine TEXT NOT NULL DEFAULT '',
    clash REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (room, name)
) WITHOUT ROWID;
CREATE TABLE passwords (name TEXT PRIMARY KEY, hash TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE logins (digest TEXT PRIMARY KEY, expires REAL NOT NULL, note TEXT) WITHOUT ROWID;
CREATE TABLE published (
    study TEXT PRIMARY KEY, server TEXT NOT NULL, serial INTEGER NOT NULL, folder TEXT NOT NULL,
    content BLOB NOT NULL
);
CREATE TABLE attempts (address TEXT NOT NULL, time REAL NOT NULL);

CREATE TABLE sessions (
    name TEXT PRIMARY KEY, study TEXT NOT NULL, seed INTEGER NOT NULL, settings TEXT NOT NULL,
    size INTEGER, test INTEGER NOT NULL, opened REAL NOT NULL, closed INTEGER NOT NULL DEFAULT 0,
    joined INTEGER NOT NULL DEFAULT 0, versions TEXT NOT NULL DEFAULT '', folder TEXT,
    people INTEGER NOT NULL DEFAULT 0, groups INTEGER NOT NULL DEFAULT 0,
    entry TEXT NOT NULL, paused REAL, holds TEXT NOT NULL DEFAULT '[]',
    endings TEXT NOT NULL DEFAULT '{}', revision INTEGER NOT NULL DEFAULT 0,
    runner TEXT NOT NULL, design TEXT, stand_ins INTEGER NOT NULL,
    budget TEXT NOT NULL DEFAULT '{}', tokens INTEGER NOT NULL DEFAULT 0,
    cost TEXT NOT NULL DEFAULT '0', trouble TEXT, erasures INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE TABLE replies (
    key TEXT NOT NULL, session TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (key, seq)
) WITHOUT ROWID;
CREATE TABLE players (
    session TEXT NOT NULL, number INTEGER NOT NULL, kind TEXT NOT NULL, agent TEXT,
    language TEXT NOT NULL, started REAL NOT NULL, version TEXT NOT NULL, label TEXT,
    params TEXT NOT NULL DEFAULT '{}', status TEXT NOT NULL DEFAULT 'active',
    step TEXT NOT NULL DEFAULT '', scope TEXT NOT NULL DEFAULT '',
    visit INTEGER NOT NULL DEFAULT 0, since REAL NOT NULL DEFAULT 0, back INTEGER,
    rewound INTEGER NOT NULL DEFAULT 0, timed_out INTEGER NOT NULL DEFAULT 0,
    gone INTEGER NOT NULL DEFAULT 0, parked INTEGER, payoff TEXT NOT NULL DEFAULT '0',
    ended REAL, code TEXT, grp INTEGER, member INTEGER, role TEXT, pool TEXT, seat TEXT,
    held INTEGER NOT NULL DEFAULT 0, hold TEXT, message INTEGER,
    revision INTEGER NOT NULL DEFAULT 0, adjustment TEXT NOT NULL DEFAULT '0',
    corrected TEXT NOT NULL DEFAULT '', cell INTEGER, simulated INTEGER NOT NULL DEFAULT 0,
    model TEXT, temperature REAL, erased INTEGER NOT NULL DEFAULT 0,
    flags TEXT NOT NULL DEFAULT '', lost TEXT NOT NULL DEFAULT '',
    timed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, number)
) WITHOUT ROWID;
CREATE UNIQUE INDEX players_by_label ON players (session, label) WHERE label IS NOT NULL;
CREATE INDEX players_parked ON players (session) WHERE parked IS NOT NULL;
CREATE INDEX players_waiting ON players (session, pool, step, scope, visit) WHERE pool IS NOT NULL;
CREATE INDEX players_elsewhere ON players (session, gone) WHERE status = 'active';
CREATE TABLE members (
    session TEXT NOT NULL, grp INTEGER NOT NULL, number INTEGER NOT NULL, member INTEGER NOT NULL,
    role TEXT, step TEXT NOT NULL, scope TEXT NOT NULL, out_step TEXT, out_scope TEXT,
    replaced INTEGER NOT NULL DEFAULT 0, seq INTEGER NOT NULL,
    PRIMARY KEY (session, grp, number)
) WITHOUT ROWID;
CREATE INDEX members_by_player ON members (session, number, step);
CREATE TABLE acts (
    session TEXT NOT NULL, number INTEGER NOT NULL, key TEXT NOT NULL, action TEXT NOT NULL,
    time REAL NOT NULL,
    PRIMARY KEY (session, number, key)
) WITHOUT ROWID;
CREATE INDEX acts_by_time ON acts (session, number, action, time);
CREATE TABLE facts (
    session TEXT NOT NULL, unit TEXT NOT NULL, name TEXT NOT NULL, seq INTEGER NOT NULL,
    step TEXT NOT NULL, scope TEXT NOT NULL, home TEXT NOT NULL, source TEXT NOT NULL,
    hidden INTEGER NOT NULL DEFAULT 0, value TEXT NOT NULL,
    PRIMARY KEY (session, unit, name, seq)
) WITHOUT ROWID;
CREATE INDEX facts_by_home ON facts (session, unit, name, home, seq);
CREATE TABLE records (
    session TEXT NOT NULL, unit TEXT NOT NULL, name TEXT NOT NULL, seq INTEGER NOT NULL,
    time REAL NOT NULL, step TEXT NOT NULL, scope TEXT NOT NULL, owner INTEGER, row TEXT NOT NULL,
    PRIMARY KEY (session, unit, name, seq)
) WITHOUT ROWID;
CREATE TABLE points (
    session TEXT NOT NULL, unit TEXT NOT NULL, seq INTEGER NOT NULL, scope TEXT NOT NULL,
    points TEXT NOT NULL, reason TEXT NOT NULL,
    PRIMARY KEY (session, unit, seq)
) WITHOUT ROWID;
CREATE TABLE places (
    session TEXT NOT NULL, unit TEXT NOT NULL, step TEXT NOT NULL, scope TEXT NOT NULL,
    pool TEXT NOT NULL, arm TEXT NOT NULL, held INTEGER NOT NULL,
    PRIMARY KEY (session, unit, step, scope)
) WITHOUT ROWID;
CREATE TABLE arms (
    session TEXT NOT NULL, pool TEXT NOT NULL, arm TEXT NOT NULL, held INTEGER NOT NULL,
    PRIMARY KEY (session, pool, arm)
) WITHOUT ROWID;
CREATE TABLE deadlines (
    session TEXT NOT NULL, unit TEXT NOT NULL, step TEXT NOT NULL, scope TEXT NOT NULL,
    fixed INTEGER NOT NULL, due REAL NOT NULL, set_at REAL NOT NULL, stopped REAL,
    PRIMARY KEY (session, unit, step, scope, fixed)
) WITHOUT ROWID;
CREATE INDEX deadlines_by_due ON deadlines (due) WHERE stopped IS NULL;

CREATE TABLE drafts (
    session TEXT NOT NULL, number INTEGER NOT NULL, position TEXT NOT NULL, typed TEXT NOT NULL,
    PRIMARY KEY (session, number, position)
) WITHOUT ROWID;
CREATE TABLE presence (
    session TEXT NOT NULL, number INTEGER NOT NULL, expires REAL NOT NULL, away REAL NOT NULL,
    PRIMARY KEY (session, number)
) WITHOUT ROWID;
CREATE INDEX presence_by_expiry ON presence (expires);
CREATE TABLE jobs (
    session TEXT NOT NULL, unit TEXT NOT NULL, step TEXT NOT NULL, scope TEXT NOT NULL,
    due REAL NOT NULL, again REAL NOT NULL, wanted INTEGER NOT NULL, lease TEXT,
    PRIMARY KEY (session, unit, step, scope)
) WITHOUT ROWID;
CREATE INDEX jobs_by_due ON jobs (due);
CREATE TABLE studies (name TEXT PRIMARY KEY, pulse REAL NOT NULL, version TEXT) WITHOUT ROWID
"""

FORMAT_2 = """
ALTER TABLE sessions ADD COLUMN excludes TEXT NOT NULL DEFAULT '{}';
ALTER TABLE sessions ADD COLUMN hide_outcomes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN put_away INTEGER NOT NULL DEFAULT 0;
CREATE INDEX players_dropping_out ON players (session, grp)
    WHERE grp IS NOT NULL AND status != 'finished' AND (gone = 1 OR status != 'active');
CREATE TABLE waves (
    session TEXT NOT NULL, number INTEGER NOT NULL, seq INTEGER NOT NULL, step TEXT NOT NULL,
    scope TEXT NOT NULL, state TEXT NOT NULL, opens REAL NOT NULL, closes REAL, grace REAL,
    early INTEGER NOT NULL DEFAULT 0, began REAL, ended REAL, fee TEXT NOT NULL DEFAULT '0',
    params TEXT NOT NULL DEFAULT '{}',
    PRIMARY KEY (session, number, seq)
) WITHOUT ROWID;
CREATE TABLE items (
    session TEXT NOT NULL, collection TEXT NOT NULL, item INTEGER NOT NULL, state TEXT NOT NULL,
    taken INTEGER NOT NULL, uses INTEGER NOT NULL, draw INTEGER NOT NULL, chain INTEGER NOT NULL,
    generation INTEGER NOT NULL, parent INTEGER, author INTEGER, seq INTEGER NOT NULL, value TEXT,
    review INTEGER NOT NULL,
    PRIMARY KEY (session, collection, item)
) WITHOUT ROWID;
CREATE INDEX items_on_offer ON items (session, collection, taken, generation, draw, item)
    WHERE state = 'offered';
CREATE INDEX items_by_author ON items (session, author, collection) WHERE author IS NOT NULL;
CREATE TABLE claims (
    session TEXT NOT NULL, number INTEGER NOT NULL, step TEXT NOT NULL, scope TEXT NOT NULL,
    collection TEXT NOT NULL, item INTEGER NOT NULL, chain INTEGER NOT NULL,
    times INTEGER NOT NULL, state TEXT NOT NULL,
    PRIMARY KEY (session, number, step, scope)
) WITHOUT ROWID;
CREATE INDEX claims_reserved ON claims (session, collection, item) WHERE state = 'reserved';

CREATE TABLE mails (
    session TEXT NOT NULL, number INTEGER NOT NULL, step TEXT NOT NULL, scope TEXT NOT NULL,
    reminder INTEGER NOT NULL, test INTEGER NOT NULL, state TEXT NOT NULL, due REAL NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0, tried REAL, note TEXT,
    PRIMARY KEY (session, number, step, scope, reminder)
) WITHOUT ROWID;
CREATE INDEX mails_by_due ON mails (test, due) WHERE state = 'due';
CREATE TABLE chats (
    session TEXT NOT NULL, unit TEXT NOT NULL, name TEXT NOT NULL, scope TEXT NOT NULL,
    turn INTEGER NOT NULL, since REAL NOT NULL, latest INTEGER NOT NULL, heard INTEGER NOT NULL,
    forgotten INTEGER NOT NULL, silences INTEGER NOT NULL, drops INTEGER NOT NULL,
    slow INTEGER NOT NULL, lease TEXT, draft TEXT NOT NULL, replaced TEXT NOT NULL,
    PRIMARY KEY (session, unit, name, scope)
) WITHOUT ROWID;
CREATE INDEX chats_with_draft ON chats (session) WHERE lease IS NOT NULL;
CREATE TABLE typing (
    session TEXT NOT NULL, unit TEXT NOT NULL, name TEXT NOT NULL, number INTEGER NOT NULL,
    expires REAL NOT NULL,
    PRIMARY KEY (session, unit, name, number)
) WITHOUT ROWID;
CREATE INDEX typing_by_expiry ON typing (expires);

ALTER TABLE logins ADD COLUMN account TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN account TEXT NOT NULL DEFAULT '';
CREATE TABLE accounts (
    name TEXT PRIMARY KEY, role TEXT NOT NULL, studies TEXT NOT NULL, password TEXT,
    link TEXT UNIQUE, link_expires REAL NOT NULL, token TEXT UNIQUE, second_factor TEXT,
    last_step INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE activity (
    time REAL NOT NULL, who TEXT NOT NULL, via TEXT NOT NULL, kind TEXT NOT NULL, session TEXT,
    what TEXT NOT NULL
);
CREATE INDEX activity_by_time ON activity (time);
CREATE TABLE backups (tried REAL NOT NULL, made REAL, file TEXT, problem TEXT)
"""

# An erasure may replace a payload, and must add the key "erased" to it. The other columns of an
# event never change.
PERMANENT = "seq session time subject kind step scope version cause owner personal run call"
_OLD, _NEW = (", ".join(f"{row}.{name}" for name in PERMANENT.split()) for row in ("OLD", "NEW"))
NO_ERASURE = """NEW.payload NOT LIKE '%"erased":%'"""
# Only a test session's events can be deleted, and only once it has been handed to no runner.
NO_DELETION = (
    "NOT EXISTS (SELECT 1 FROM sessions WHERE name = OLD.session AND test = 1 AND runner = '')"
)


def _refuse(db: Database, table: str, verb: str, when: str = "1") -> None:
    db.execute(
        f"CREATE TRIGGER {table}_no_{verb.lower()} BEFORE {verb} ON {table} WHEN {when} "
        f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
    )


@migrations(name="format_1")
def _format_1(db: Database) -> None:
    for statement in FORMAT_1.split(";"):
        db.execute(statement)

    for table in ("versions", "sources"):
        _refuse(db, table, "UPDATE")
        _refuse(db, table, "DELETE")
    _refuse(db, "events", "DELETE")
    _refuse(db, "events", "UPDATE", f"({_OLD}) IS NOT ({_NEW}) OR {NO_ERASURE}")
    # Without this, INSERT OR REPLACE on another program's connection could overwrite an event.
    _refuse(db, "events", "INSERT", "EXISTS (SELECT 1 FROM events WHERE seq = NEW.seq)")
    db.execute("PRAGMA user_version = 1")


@migrations(name="format_2")
def _format_2(db: Database) -> None:
    for statement in FORMAT_2.split(";"):
        db.execute(statement)
    db.execute("DROP TRIGGER events_no_delete")
    _refuse(db, "events", "DELETE", NO_DELETION)
    _refuse(db, "activity", "UPDATE")
    _refuse(db, "activity", "DELETE")
    db.execute("PRAGMA user_version = 2")


FORMAT = 2
"""The version that the last migration leaves in `PRAGMA user_version`."""


def require_format(name: str, version: int) -> None:
    """Raise an error if the database has a newer format than this Proband can read."""
    if version > FORMAT:
        raise ProbandError(
            f"{name} has format {version}, and this Proband reads up to {FORMAT}.\nUpgrade Proband."
        )


class TableInfo(NamedTuple):
    """Names a table's columns and those of its primary key."""

    columns: list[str]
    key: list[str]


@cache
def tables() -> dict[str, TableInfo]:
    """Return the tables of the current format, by name."""
    with closing(Database(memory=True, execute_plugins=False)) as db:
        migrations.apply(db)
        ours = (table for table in db.tables if not table.name.startswith("_"))
        return {t.name: TableInfo([column.name for column in t.columns], t.pks) for t in ours}

"""A session that the first release began with `signals=True` goes on with all of today's."""

import shutil
from contextlib import closing
from pathlib import Path

from proband.runtime.engine import Engine
from proband.runtime.pages.visit import Submission
from proband.runtime.sessions import deploy
from proband.store.database import open_database
from proband.study.loading.loader import load
from support import exported, run

HERE = Path(__file__).parent


def test_it_keeps_its_version_and_gets_labelled_columns_once_they_have_data(tmp_path):
    db = shutil.copy(HERE / "1" / "sample.sqlite", tmp_path)
    assert "about__clicks" not in exported(db, "s")[0]
    typed = {
        "town": ["A small town by a river, which has a bridge, a church and two bakeries"],
        "mail": ["p6@example.org"],
        "agree__fun": ["1"],
        "agree__fair": ["2"],
        "_signals": ["90 0 0 4 900 8100 9500 phone 1"],
    }
    with closing(open_database(db)) as database:
        with database.read() as tx:
            token, player = tx.tokens.of("s", 6), tx.state.player("s", 6)
        engine = Engine(database, [load(HERE / "study")], lambda: player.since + 30)
        deploy.deploy_all(engine)
        engine.submit(token, Submission(player.visit, typed))
        with database.read() as tx:
            assert tx.state.session("s").versions == (player.version,)
    row = exported(db, "s")[5]
    found = [row[name] for name in ("about__clicks", "participant__device", "participant__flags")]
    assert found == ["4", "phone", "automated"]
    labels = {row["column"]: row["label"] for row in exported(db, "s", "codebook")}
    assert labels["about__clicks"] == "Clicks and taps on the page about"
    assert "is version" not in run("verify", "s", "--study", HERE / "study", "--db", db).output

import logging
import re

import pytest
from click.testing import CliRunner

from proband import Page
from proband.cli import main
from support import ROOT, write_study

ROUNDS = """
from proband import Page, Repeat, Study

study = Study(
    "Rounds",
    Repeat(lambda player: player.session.settings["rounds"], Page("ask")),
    settings={"rounds": 2},
)
"""


def test_no_route_opens_a_write_transaction_itself():
    modules = {path: path.read_text() for path in (ROOT / "engine/proband/web").rglob("*.py")}
    routes = {path: text for path, text in modules.items() if "Blueprint(" in text}
    assert len(routes) > 10
    assert [p for p, text in routes.items() if re.search(r"db\.write\(|\.writing\(", text)] == []


@pytest.mark.parametrize(("rounds", "opened"), [("3", True), ("2.5", False)])
def test_the_command_tries_settings_as_the_admin_does(tmp_path, rounds, opened):
    study, db = write_study(tmp_path / "rounds", ROUNDS), str(tmp_path / "p.db")
    arguments = ["session", "new", str(study), "--set", f"rounds={rounds}", "--db", db]
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code == 0) is opened
    assert ("With rounds=2.5, the study fails." in result.output) is not opened


def test_a_refused_change_takes_the_others_with_it(site_of):
    site = site_of(Page("ask"))
    site.api("PATCH", "/sessions/s", {"size": 5, "holds": ["nowhere"]}, status=422)
    assert site.api("GET", "/sessions/s")["size"] is None


def test_the_servers_log_says_who_changed_what_and_names_nobody(site_of, caplog):
    site = site_of(Page("ask"))
    with caplog.at_level(logging.INFO, "proband"):
        site.change(size=5)
        site.admin().post("sessions/s/participants", label="ann@example.org")
    assert caplog.messages == [
        'The API changed the session "s": size.',
        "The admin logged in from this computer.",
        'The admin added participant 1 to "s".',
    ]

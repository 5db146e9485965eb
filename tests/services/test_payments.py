"""Payment runs add up to what is owed, and no money is on two lists."""

import csv
import http.client
import io
import json
import random
from contextlib import closing
from datetime import timedelta
from decimal import Decimal
from urllib.parse import urlsplit

import pytest

import proband as p
from proband.testing.server import served
from support import API_TOKEN, Site, assert_rebuilds, exported, kill, run, write_study

pytestmark = pytest.mark.both_databases
SOURCE = """
study = Study(
    "Pay",
    Page("ask", Integer("n")),
    Do(lambda player: player.pay(player["n"])),
    If(lambda player: player["n"] == 0, End("screened_out")),
    currency="GBP", point_value="0.125", show_up_fee=2,
)
"""


def pid(number, letter="a"):
    return f"{letter * 20}{number:04}"


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, write_study(tmp_path / "pay", SOURCE))
    for number, points in enumerate([7, 21, 0], 1):
        site.join(f"PROLIFIC_PID={pid(number)}&SESSION_ID={pid(number, 'b')}").post(n=points)
    yield site
    site.db.close()


def correct(site, number, amount):
    site.intervene(number, "pay", amount=amount, reason="Late")


def balances(site, column):
    return [str(row[column]) for row in site.table("balances")]


def test_the_next_run_has_only_what_is_still_owed_and_overpayments_show(site):
    admin, released = site.admin(), site.table("payments")
    for _ in range(2):
        admin.post("sessions/s/runs", _once="the-same-key", without="3")
    admin.post("sessions/s/runs", 409, only="1 2")
    for _ in range(2):
        admin.post("sessions/s/runs/1/paid")
    assert site.table("payments") == released
    assert balances(site, "paid") == ["2.88", "4.63", "0.00"]
    correct(site, 1, "0.37")
    correct(site, 2, "-1")
    assert "by £1.00" in admin.get("sessions/s/payment")
    second = site.api("POST", "payment-runs")
    assert [(line["participant"], line["amount"]) for line in second["lines"]] == [
        (1, 0.37),
        (3, 2),
    ]
    assert "£0.37" in admin.get("sessions/s/runs/2/receipts")
    rows = list(csv.DictReader(io.StringIO(admin.get("sessions/s/runs/2/list.csv"))))
    assert [(row["label"], row["amount"]) for row in rows] == [(pid(1), "0.37"), (pid(3), "2.00")]
    assert balances(site, "overpaid") == ["0.00", "1.00", "0.00"]
    assert [row["kind"] for row in site.table("log")].count("run_paid") == 1
    assert_rebuilds(site.db, "s", site.plan)


def test_a_reversed_run_is_owed_again(site):
    admin = site.admin()
    site.api("POST", "payment-runs")
    site.api("POST", "payment-runs/1/paid")
    assert "meanwhile" in admin.post("sessions/s/runs/1/reversal", 409, cancel="1")
    assert "reason" in admin.post("sessions/s/runs/1/reversal", 422, reason=" ")
    for _ in range(2):
        admin.post("sessions/s/runs/1/reversal", reason=f"The bank refused {pid(1)}")
    site.api("POST", "payment-runs/1/paid", status=409)
    admin.get("sessions/s/runs/1/list.csv", 409)
    assert balances(site, "still_owed") == balances(site, "owed")
    assert site.api("POST", "payment-runs")["total"] == 9.51
    site.api("POST", "participants/1/erasure", {"confirm": "s"})
    assert pid(1) not in json.dumps(site.api("GET", "payment-runs"))
    assert balances(site, "prepared") == ["2.88", "4.63", "2.00"]
    assert_rebuilds(site.db, "s")


def test_a_panel_s_run_lists_what_the_panel_does_not_pay_by_itself(site):
    admin = site.admin()
    admin.post("sessions/s/runs", method="panel")
    for kind, letter in (("participants", "a"), ("submissions", "b")):
        assert admin.get(f"sessions/s/runs/1/{kind}.csv").split() == [
            f"{pid(number, letter)},{amount}"
            for number, amount in ((1, "0.88"), (2, "2.63"), (3, "2.00"))
        ]
    assert admin.get("sessions/s/bonuses.csv") == ""
    assert (
        "in a payment run already"
        in run("export", "s", "--shape=bonuses", "--db", site.path).output
    )
    correct(site, 2, "0.50")
    assert admin.get("sessions/s/bonuses.csv").split() == [f"{pid(2)},0.50"]
    assert site.api("POST", "payment-runs", {"method": "panel"})["by_participant"] == {pid(2): 0.5}


def test_a_later_wave_is_paid_in_a_later_run_under_its_own_submission(site_of):
    site = site_of(
        p.Wave("first", p.Page("a"), p.Do(lambda one: one.pay(1)), fee=2),
        p.Wave(
            "second", p.Page("b"), p.Do(lambda one: one.pay(3)), after=timedelta(hours=1), fee=5
        ),
        currency="GBP",
        point_value=1,
    )
    site.join(f"PROLIFIC_PID={pid(1)}&SESSION_ID={pid(1, 'b')}").post()
    first = site.api("POST", "payment-runs", {"method": "panel"})
    site.wait(4000)
    tab = site.join(f"PROLIFIC_PID={pid(1)}&SESSION_ID={pid(1, 'c')}")
    file = f"Submission id,Participant id,Status\n{pid(1, 'b')},{pid(1)},APPROVED".encode()
    assert 'id="both">1<' in site.admin().post(
        "sessions/s/prolific", 200, file=(io.BytesIO(file), "a.csv")
    )
    while tab.page != "b":
        tab.post(_do="begin")
    tab.post()
    second = site.api("POST", "payment-runs", {"method": "panel"})
    assert [(one["total"], one["by_submission"]) for one in (first, second)] == [
        (3, {pid(1, "b"): 1}),
        (8, {pid(1, "c"): 3}),
    ]


def test_any_order_of_corrections_runs_and_reversals_adds_up(site):
    rng, runs = random.Random(1), 0
    for _ in range(60):
        move, number = rng.randrange(4), rng.randint(1, max(runs, 1))
        if move == 0:
            correct(site, rng.randint(1, 3), str(Decimal(rng.choice([-130, -7, 11, 299])) / 100))
        elif move == 1 and set(balances(site, "still_owed")) != {"0.00"}:
            runs = site.api("POST", "payment-runs", {"method": rng.choice(["direct", "panel"])})[
                "number"
            ]
            assert set(balances(site, "still_owed")) == {"0.00"}
        elif runs and site.api("GET", f"payment-runs/{number}")["reversed"] is None:
            action = ("paid", None) if move == 2 else ("reversal", {"reason": "x"})
            site.api("POST", f"payment-runs/{number}/{action[0]}", action[1])
        for row in site.table("balances"):
            lines = [
                one
                for one in site.table("payment_runs")
                if one["participant"] == row["participant"]
            ]
            assert row["paid"] == sum(one["amount"] for one in lines if one["state"] == "paid")
            assert row["still_owed"] == max(0, row["owed"] - row["paid"] - row["prepared"])
    assert runs > 5


def test_two_runs_around_a_correction_add_up_with_a_kill_before_the_reply(
    site, tmp_path, monkeypatch
):
    monkeypatch.setenv("PROBAND_API_TOKEN", API_TOKEN)

    def send(server, path, body=None):
        connection = http.client.HTTPConnection(urlsplit(server.url).netloc)
        headers = {"Authorization": f"Bearer {API_TOKEN}"}
        connection.request("POST", f"/api/v1/sessions/s/{path}", json.dumps(body or {}), headers)
        return closing(connection)

    def ask(*request):
        with send(*request) as connection:
            return json.loads(connection.getresponse().read(), parse_float=Decimal)

    with served([tmp_path / "pay", "--db", site.path]) as server:
        first = ask(server, "payment-runs")
        with send(server, "payment-runs/1/paid"):  # Its reply is never read.
            while site.table("payment_runs")[0]["state"] != "paid":
                pass
            kill(server)
    with served([tmp_path / "pay", "--db", site.path]) as server:
        assert ask(server, "payment-runs/1/paid")["state"] == "paid"
        ask(
            server, "participants/2/interventions", {"deed": "pay", "amount": "1.01", "reason": "x"}
        )
        second = ask(server, "payment-runs")
        ask(server, "payment-runs/2/paid")
    owed = sum(Decimal(row["owed"]) for row in exported(site.path, "s", "payments"))
    assert (first["total"], second["total"], owed) == (
        Decimal("9.51"),
        Decimal("1.01"),
        Decimal("10.52"),
    )
    assert balances(site, "paid") == balances(site, "owed")
    run("verify", "s", "--db", site.path)


ROWS = [
    ["Submission id", "Participant id", "Status", "Completion code", "Country of residence"],
    [pid(1, "c"), pid(1), "RETURNED", "", "Österreich"],
    [pid(1, "b"), pid(1).upper(), "APPROVED", "C0DE", "Österreich"],
    [pid(2, "b"), pid(2), "TIMED-OUT", "", ""],
    [pid(3, "b"), pid(3), "AWAITING REVIEW", "NOCODE", ""],
    [pid(4, "b"), pid(4), "APPROVED", "<b>", ""],
]


def upload(site, data, status=200):
    return site.admin().post("sessions/s/prolific", status, file=(io.BytesIO(data), "export.csv"))


@pytest.mark.parametrize(("mark", "encoding"), [(",", "utf-8"), (";", "cp1252"), ("\t", "utf-16")])
def test_prolific_s_export_shows_who_finished_on_one_side_only(site, mark, encoding):
    page = upload(site, "".join(mark.join(row) + "\r\n" for row in ROWS).encode(encoding))
    here, there = page.partition('id="only-here"')[2].split('id="only-there"')
    assert 'id="both">1<' in page
    assert [[n for n in range(1, 5) if pid(n) in part] for part in (here, there)] == [[2], [3, 4]]
    assert ("timed out" in here, "never joined" in there, "&lt;b&gt;" in there) == (True,) * 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,status\n1,APPROVED", 'lacks the column "Participant id"'),
        ("Participant id,Status\n5.12E+23,APPROVED", "export.csv:2"),
        (f"Participant id,Status\n{pid(1)}", "no status"),
    ],
)
def test_a_damaged_export_is_refused_with_the_cause(site, text, cause):
    assert cause in upload(site, text.encode(), 422)

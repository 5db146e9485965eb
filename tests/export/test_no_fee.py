"""An ending without the show-up fee is the same wherever money is shown."""

import re

import pytest

import proband as p
from proband import End, Page, StudyError
from proband.audit.erase import erasure
from proband.study.loading.loader import load
from proband.study.text.templates import visible_text
from support import assert_rebuilds, box_of, replayed, write_study

MONEY = {"currency": "GBP", "show_up_fee": 3, "point_value": "0.5"}
TEXT = "You get {{ player.payment | money }}."


def study(folder, fee=False):
    source = f"""
        out = End("screened_out", {TEXT!r}, fee={fee}, code=lambda p: f"C{{p.payment}}")
        steps = Page("ask", YesNo("out")), Do(lambda p: p.pay(1)), If(lambda p: p["out"], out)
        study = Study("T", steps, End("finished", {TEXT!r}), **{MONEY})
    """
    return write_study(folder / "s", source)


@pytest.fixture
def site(site_of, tmp_path):
    """A session in which participant 1 has ended without the fee, and participant 2 with it."""
    made = site_of(study(tmp_path))
    made.tabs = [made.join(f"PROLIFIC_PID={letter * 24}") for letter in "ab"]
    made.tabs[0].post(out="yes"), made.tabs[1].post(out="no")
    return made


def column(site, shape, name):
    return [str(row[name]) for row in site.table(shape)]


@pytest.mark.both_databases
def test_the_ending_the_payments_the_admin_and_the_api_agree(site):
    assert "£0.50" in site.tabs[0].html and "C0.50" in site.tabs[0].html
    assert "£3.50" in site.tabs[1].html
    assert column(site, "payments", "owed") == ["0.50", "3.50"]
    assert column(site, "payments", "bonus") == column(site, "bonuses", "bonus") == ["0.50"] * 2
    assert column(site, "wide", "participant__no_fee") == ["True", "None"]
    assert [one["owed"] for one in site.api("GET", "participants")["participants"]] == [0.5, 3.5]
    assert site.api("GET", "participants/1")["payment"] == 0.5
    admin = site.admin()
    payment = admin.get("sessions/s/payment")
    assert 'id="sum">£4.00' in payment and payment.count("no show-up fee") == 1
    assert "includes the show-up fee" not in payment
    assert 'id="payment">£0.50 <small>no show-up fee' in admin.get("sessions/s/participants/1")
    assert_rebuilds(site.db, "s", site.plan)


@pytest.mark.parametrize("shape", ["wide", "long"])
def test_the_tables_have_the_payment_without_the_fee(site, shape):
    assert column(site, shape, "participant__payment") == ["0.50", "3.50"]


def test_a_receipt_adds_up(site):
    receipts = site.admin().get("sessions/s/receipts").partition('class="receipts"')[2]
    amounts = re.findall(r"£([\d.]+)", visible_text(receipts))
    assert amounts == ["0.00", "0.50", "0.50", "3.00", "0.50", "3.50"]


def test_an_erasure_names_the_right_amount_and_keeps_it(site):
    with site.db.read() as tx:
        assert "They are owed £0.50, unless you have paid it." in erasure.consequences(tx, "s", 1)
    site.api("POST", "participants/1/erasure", {"confirm": "s"})
    assert column(site, "payments", "owed") == ["0.50", "3.50"]
    assert replayed(site.db, "s", site.plan)[0] == []


def test_an_edit_does_not_change_what_those_who_have_ended_are_owed(site, tmp_path):
    site.restart(study(tmp_path, fee=True))
    later = site.join()
    later.post(out="yes")
    assert "£0.50" in site.tabs[0].reload() and "£3.50" in later.html
    site.restart(study(tmp_path))
    assert "£3.50" in later.reload()
    assert column(site, "payments", "owed") == ["0.50", "3.50", "3.50"]


def test_verify_notices_code_that_would_have_paid_the_fee(site, tmp_path):
    other = load(study(tmp_path, fee=True))
    assert any("participant__no_fee" in found for found in replayed(site.db, "s", other)[0])


def test_probands_own_endings_and_a_groups_ending_can_withhold_it():
    box = box_of(
        p.Match(2, timeout=10),
        Page("a"),
        End("failed", TEXT, per="group", fee=False),
        endings=[End("unmatched", TEXT, fee=False)],
        **MONEY,
    )
    people = [box.join() for _ in range(3)]
    people[0].submit()
    box.advance(11)
    assert [person.status for person in people] == ["failed", "failed", "unmatched"]
    assert all("£0.00" in person.text for person in people)
    assert_rebuilds(box._engine.db, "sandbox", box._plan)


def test_an_amount_for_fee_is_refused():
    with pytest.raises(StudyError, match="Give True or False"):
        End("full", fee=0.5)

"""Invitations and reminders reach a real mail server once, or the monitor says why not."""

import email
import email.policy
import random
import socket
import threading
import time as clock
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, time
from urllib.request import Request, urlopen
from zoneinfo import ZoneInfo

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

import backends
from proband import Email, Page, Text, Wave
from proband.core.errors import ProbandError
from proband.runtime.engine import Engine
from proband.runtime.pages.visit import Submission
from proband.runtime.sessions import lifecycle
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.waves import letters
from proband.services.mail import smtp
from proband.services.mail.mailer import Mailer, site_address
from proband.services.mail.smtp import MailServer
from proband.store.database import open_database
from proband.study.loading.loader import load
from proband.testing.chaos.server import SUFFIX, ChaosServer
from support import assert_rebuilds, run, write_study

pytestmark = pytest.mark.both_databases

HOUR, DAY = 3600, 86_400
SITE = "https://lab.example.org/a-rather-long-path/for-the-studies-of-this-lab"


class PostOffice:
    """A real SMTP server on loopback. The hooks' results replace its replies."""

    def __init__(self, **options):
        self.mails, self.on_recipient, self.on_mail = [], lambda address: None, lambda server: None
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self._options, self._controller = options, None
        self.start()

    def start(self):
        self._controller = Controller(
            self, "127.0.0.1", self.port, ready_timeout=30, **self._options
        )
        self._controller.start()

    def close(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    async def handle_RCPT(self, server, session, envelope, address, options):
        if refusal := self.on_recipient(address):
            return refusal
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients, mail.raw = envelope.rcpt_tos, envelope.content.decode()
        self.mails.append(mail)
        return self.on_mail(server) or "250 OK"

    @property
    def subjects(self):
        return [mail["Subject"] for mail in self.mails]


@pytest.fixture
def post(monkeypatch):
    with closing(PostOffice()) as office:
        sender = "Sleep%20Lab%20%3Clab@example.org%3E"
        monkeypatch.setenv("PROBAND_SMTP", f"smtp://127.0.0.1:{office.port}?from={sender}")
        yield office


@pytest.fixture
def panel(site_of, post):
    def make(field=Email, session=None, **second):
        contact = Page(
            "a", field("email", required=False, personal=True), Text("name", required=False)
        )
        options = {"after": DAY, "window": 3 * DAY, "remind": [DAY, 2 * DAY], **second}
        steps = Wave("first", contact), Wave("second", Page("b"), Page("c"), **options)
        return with_mailer(site_of(*steps, contact="email", session=session))

    return make


def with_mailer(site):
    site.mailer = Mailer(site.engine, SITE, MailServer.from_environment())
    return site


def enrol(site, address="ann@example.org", query="", **answers):
    tab = site.join(query)
    tab.post(email=address, **answers)
    return tab


def wait(site, seconds):
    site.wait(seconds)
    site.mailer.send_due()


def test_an_invitation_and_reminders_go_out_until_the_wave_is_done(panel, post):
    site = panel(invitation="Hello {{ player.name }}!", reminder="Still open.")
    tab = enrol(site, name="Zoë")
    assert "We will send you an e-mail" in tab.html
    enrol(site, "")
    wait(site, DAY - 1)
    assert post.mails == []
    wait(site, 1), wait(site, 0), wait(site, DAY)
    invitation, reminder = post.mails
    assert post.subjects == ["Test", "Reminder: Test"]
    assert (invitation["From"], invitation.recipients) == (
        "Sleep Lab <lab@example.org>",
        ["ann@example.org"],
    )
    assert invitation.get_content().split()[:3] == ["Hello", "Zoë!", f"{SITE}{tab.path}"]
    assert reminder.get_content().startswith("Still open.")
    assert f"List-Unsubscribe: <{SITE}{tab.path}/mails>\r\n" in invitation.raw
    tab.reload(), tab.post(_do="begin"), tab.post(), tab.post()
    wait(site, DAY)
    assert len(post.mails) == 2
    assert "Was mailed reminder 1" in site.admin().get("sessions/s/participants/1")
    assert_rebuilds(site.db, "s", site.plan)


def test_someone_who_stopped_halfway_is_reminded_but_not_while_at_work(panel, post):
    site = panel(remind=[HOUR])
    tab = enrol(site)
    wait(site, DAY), wait(site, HOUR - 60)
    tab.reload(), tab.post(_do="begin"), tab.post()
    wait(site, 120)
    assert len(post.mails) == 1
    wait(site, HOUR)
    assert "Please finish by" in post.mails[1].get_content()


def test_a_mail_is_written_when_it_is_sent_and_in_the_persons_language(tmp_path, site_of, post):
    source = """study = Study("T", Wave("first", Page("a", Email("email", personal=True))),
        Wave("second", Page("b"), after=60, window=3600, invitation="Come back."),
        contact="email", language=["en", "de"])"""
    po = 'msgid "Come back."\nmsgstr "{}"\n'
    folder = write_study(tmp_path / "s", source, locales__de_po=po.format("Komm!"))
    site = site_of(folder)
    enrol(site, "typo@example.org", "lang=de")
    site.intervene(
        1, "correct", variable="email", answers={"email": "ann@example.org"}, reason="Typo"
    )
    site.restart(write_study(folder, source, locales__de_po=po.format("Kommen Sie wieder.")))
    wait(with_mailer(site), 60)
    (mail,) = post.mails
    assert mail.recipients == ["ann@example.org"]
    assert all(
        t in mail.get_content()
        for t in ("Kommen Sie wieder.", "Bitte beginnen Sie bis", "abbestellen")
    )


def test_one_click_stops_the_mails_but_opening_the_link_does_not(panel, post):
    site = panel()
    tab = enrol(site)
    assert "Stop these e-mails" in site.client.get(f"{tab.path}/mails").text
    wait(site, DAY)
    stopped = site.client.post(f"{tab.path}/mails", data={"List-Unsubscribe": "One-Click"})
    assert "no more e-mails" in stopped.text
    wait(site, DAY)
    assert len(post.mails) == 1
    site.client.post(f"{tab.path}/mails", data={"again": ""})
    wait(site, DAY)
    assert len(post.mails) == 2


def test_nobody_is_mailed_who_is_erased_or_removed(panel, post):
    site = panel()
    enrol(site), enrol(site)
    run("erase", "s", 1, "--yes", "--db", site.path)
    site.intervene(2, "remove")
    wait(site, DAY), wait(site, DAY)
    assert post.mails == []


def test_a_test_session_shows_its_mails_and_sends_none(panel, post):
    site = panel(session={"test": True}, invitation="<b>Come</b>")
    enrol(site)
    wait(site, DAY)
    assert post.mails == [] and "&lt;b&gt;Come" in site.admin().get("sessions/s/waves")


def test_after_an_outage_only_one_mail_goes_out_and_none_after_the_window(panel, post):
    site = panel(invitation="Come.", reminder="Again.")
    enrol(site, "late@example.org")
    site.wait(DAY)
    enrol(site)
    wait(site, 3.5 * DAY)
    assert [(mail.recipients, mail.get_content()[:5]) for mail in post.mails] == [
        (["ann@example.org"], "Come.")
    ]


def test_a_server_that_is_down_shows_in_the_monitor_and_is_tried_again(panel, post):
    site = panel()
    enrol(site), enrol(site, "bob@example.org")
    post.close()
    wait(site, DAY)
    admin = site.admin()
    assert "Mails cannot be sent just now" in admin.get("sessions/s")
    post.start()
    wait(site, 120), wait(site, 120)
    assert len(post.mails) == 2 and "mail-trouble" not in admin.get("sessions/s")


def test_a_refusal_for_now_is_tried_while_the_wave_is_open_and_one_for_good_never(panel, post):
    site, asked = panel(window=HOUR, remind=[]), Counter()
    replies = {"busy@example.org": "451 Later", "none@example.org": "550 No none@example.org"}
    post.on_recipient = lambda address: asked.update([address]) or replies.get(address)
    for address in (*replies, "ann@example.org"):
        enrol(site, address)
    wait(site, DAY)
    for _ in range(30):
        wait(site, 300)
    assert asked["none@example.org"] == len(post.mails) == 1 and 3 < asked["busy@example.org"] < 8
    html = site.admin().get("sessions/s/waves")
    assert 'id="mails-failed">2<' in html and "550 No …" in html and "none@" not in html


def test_a_mail_that_may_have_arrived_is_not_sent_again(panel, post):
    site = panel(remind=[])
    enrol(site), enrol(site, "bob@example.org")
    post.on_mail = lambda server: server.transport.abort()
    wait(site, DAY)
    post.on_mail = lambda server: None
    wait(site, HOUR), wait(site, HOUR)
    assert sorted(m["To"] for m in post.mails) == ["ann@example.org", "bob@example.org"]
    assert "so it is not sent again" in site.admin().get("sessions/s/waves")


def test_a_slow_server_delays_no_page(panel, post):
    site, reached, release = panel(), threading.Event(), threading.Event()
    enrol(site)
    site.wait(DAY)
    post.on_mail = lambda server: reached.set() or (release.wait(30) and None)
    sending = threading.Thread(target=site.mailer.send_due)
    sending.start()
    assert reached.wait(30)
    assert "finished this part" in enrol(site, "bob@example.org").html and sending.is_alive()
    release.set()
    sending.join()


def test_two_workers_never_take_the_same_mail(panel):
    site = panel()
    enrol(site)
    site.wait(DAY)
    with site.db.read() as tx:
        mail = tx.outbox.next([site.plan.name], False, site.now)
    taken = []
    for _ in "12":
        with site.engine.writing("s") as ctx:
            taken.append(letters.take(ctx, mail, SITE))
    assert taken[0] and taken[1] is None


@pytest.mark.parametrize(
    "address",
    [
        "ann@example.org, eve@example.org",
        "ann@example.org>\r\nRCPT TO:<eve@example.org",
        "Eve <eve@example.org>",
        "=?utf-8?q?eve=40example.org=2C?=@example.org",
        "zoë@example.org",
    ],
)
def test_an_answer_cannot_add_a_recipient(panel, post, address):
    site = panel(field=Text)
    enrol(site, address)
    wait(site, DAY)
    assert post.mails == [] and "not one that a mail can" in site.admin().get("sessions/s")


@pytest.mark.parametrize(
    "name",
    ["x\r\nBcc: eve@example.org", "=?utf-8?q?x=0D=0ABcc:_eve@example.org?=", "x\u2028\x85Bcc: e"],
)
def test_an_answer_cannot_add_a_header(panel, post, name):
    site = panel(subject=lambda p: f"Hi {name}", invitation=lambda p: f"{name}\n.\nQUIT")
    enrol(site, "ann@münchen.example")
    wait(site, DAY)
    (mail,) = post.mails
    assert "Bcc" not in mail and mail.recipients == ["ann@xn--mnchen-3ya.example"]
    assert "QUIT" in mail.get_content()


def test_an_error_in_a_mails_text_shows_in_the_monitor(panel, post):
    site = panel(invitation=lambda p: 1 / 0)
    enrol(site)
    wait(site, DAY)
    assert post.mails == [] and "ZeroDivisionError" in site.admin().get("sessions/s")


def test_it_logs_in_but_never_without_encryption_on_another_machine(panel, monkeypatch):
    def check(server, session, envelope, mechanism, given):
        logins.append((given.login, given.password))
        return AuthResult(success=True)

    logins = []
    with closing(PostOffice(authenticator=check, auth_require_tls=False)) as office:
        monkeypatch.setenv("PROBAND_SMTP", f"smtp://lab@example.org:p%23ss@127.0.0.1:{office.port}")
        site = panel()
        enrol(site)
        wait(site, DAY)
        monkeypatch.setattr(smtp, "_THIS_MACHINE", ())
        wait(site, DAY)
        assert logins == [(b"lab@example.org", b"p#ss")] and len(office.mails) == 1
        assert "STARTTLS" in site.admin().get("sessions/s")


@pytest.mark.own_database
@pytest.mark.parametrize(
    "address",
    [
        "mail.example.org",
        "http://a:secret@host",
        "smtp://a:sec#ret@host",
        "smtp://a:secret@host:x",
        "smtp://a:secret@host",
    ],
)
def test_a_wrong_address_is_refused_without_quoting_it(monkeypatch, address):
    monkeypatch.setenv("PROBAND_SMTP", address)
    with pytest.raises(ProbandError, match="PROBAND_SMTP") as raised:
        MailServer.from_environment()
    assert "secret" not in str(raised.value)


@pytest.mark.own_database
def test_links_that_only_this_computer_can_open_are_not_mailed_out(monkeypatch):
    monkeypatch.setenv("PROBAND_SMTP", "smtp://mail.example.org?from=lab@example.org")
    with pytest.raises(ProbandError, match="Set PROBAND_URL"):
        site_address("http://127.0.0.1:8000", MailServer.from_environment())
    monkeypatch.setenv("PROBAND_URL", f"{SITE}/")
    assert site_address("http://127.0.0.1:8000", MailServer.from_environment()) == SITE


DIARY = """
from datetime import time, timedelta
study = Study("Diary", Wave("first", Page("a", Email("email", personal=True))),
    Repeat(31, Wave("diary", Page("today"), at=time(20), window=timedelta(hours=4),
                    remind=[timedelta(hours=2)], subject="Day {{ player.round }}")),
    contact="email")
"""
ZONES = ["Europe/Berlin", "America/New_York"]


@pytest.mark.slow
def test_a_month_long_diary_on_two_workers_with_kills_sends_no_mail_twice(tmp_path, post):
    """New York changes its clocks on 10 March 2030, and Berlin on 31 March."""
    plan = load(write_study(tmp_path / "diary", DIARY), SUFFIX)
    location, rng = backends.current.location(tmp_path), random.Random(1)
    with (
        closing(open_database(location)) as db,
        closing(ChaosServer(plan, location, tmp_path / "log", workers=2)) as server,
    ):
        server.mail_server = MailServer.from_environment()
        server.move_clock(datetime(2030, 3, 5, 12, tzinfo=UTC).timestamp())
        with db.write() as tx:
            lifecycle.open_session(tx, plan, server.now(), lifecycle.SessionOptions("s"))
        engine, zones, tokens = Engine(db, [plan], server.now), {}, {}
        for n in range(6):
            address, zone = f"p{n}@example.org", ZONES[n % 2]
            zones[address], tokens[address] = zone, engine.join("s", JoinRequest(zone=zone))
            visit = engine.show(tokens[address]).player.visit
            engine.submit(tokens[address], Submission(visit, {"email": [address]}))

        def sending():
            with db.read() as tx:
                return tx.outbox.counts("s", server.now()).get("sending", 0)

        def is_busy():
            with db.read() as tx:
                now, names = server.now(), [plan.name]
                due = tx.outbox.next(names, False, now) or tx.state.next_deadlines(names, 1, now)
            return due or sending() > cut_off

        def on_mail(_):
            mail = post.mails[-1]
            mail.hour = datetime.fromtimestamp(server.now(), ZoneInfo(zones[mail["To"]])).time()
            if len(post.mails) % 45 == 0:  # The server dies before it hears that the mail is taken.
                must_die.set()
                is_dead.wait(60)

        def restart():
            server.kill()
            must_die.clear(), is_dead.set()
            clock.sleep(0.05)
            is_dead.clear()
            left = sending()
            server.start()
            return left

        def answer(address):
            for form in ("_do=begin&", ""):
                visit = engine.show(tokens[address], present=False).player.visit
                url = f"http://127.0.0.1:{server.port}/p/{tokens[address]}"
                urlopen(Request(url, f"{form}_visit={visit}".encode()), timeout=60).close()

        must_die, is_dead, kills, seen = threading.Event(), threading.Event(), 0, 0
        post.on_mail, cut_off = on_mail, restart()
        for hour in range(33 * 24):
            server.move_clock(server.now() + HOUR)
            if hour % 96 == 6:  # Berlin's invitations are due, and this comes at any moment.
                clock.sleep(rng.uniform(0, 0.05))
                must_die.set()
            give_up = clock.monotonic() + 90
            while must_die.is_set() or is_busy():
                if must_die.is_set():
                    kills, cut_off = kills + 1, restart()
                assert clock.monotonic() < give_up, (tmp_path / "log").read_text()
                clock.sleep(0.005)
            for mail in post.mails[seen:]:
                seen += 1
                if mail["To"] < "p2" and mail["Subject"].startswith("Day"):
                    answer(mail["To"])
        server.kill()
        sent = Counter((mail["To"], mail["Subject"]) for mail in post.mails)
        assert set(sent.values()) == {1} and kills >= 10
        # Two people answer each invitation, and four get a reminder too.
        assert len(sent) >= 31 * (6 + 4) - cut_off and cut_off <= 2 * kills
        hours = {(mail["Subject"][0], mail.hour) for mail in post.mails}
        assert hours == {("D", time(20)), ("R", time(22))}
        with db.read() as tx:
            assert tx.state.count_active("s") == 0
        assert_rebuilds(db, "s", plan)
        print(f"{len(sent)} mails, {kills} kills, {cut_off} cut off")

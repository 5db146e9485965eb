"""Has the routes around the page between two waves: its calendar file, and stopping mails."""

import datetime as dt
import hashlib

from flask import Blueprint, abort, redirect, request
from flask.typing import ResponseReturnValue

from proband.runtime.admin.commands import AdminCommand
from proband.runtime.waves import letters
from proband.services import interventions
from proband.services.actor import Actor
from proband.web import links
from proband.web.app_state import app_state, root
from proband.web.downloads import send_bytes

routes = Blueprint("resting", __name__)

_ENTRY_SECONDS = 1800


@routes.get("/p/<token>/calendar.ics")
def calendar(token: str) -> ResponseReturnValue:
    """Send an entry for the person's calendar, at the opening of their next wave."""
    from icalendar import Alarm, Calendar, Event  # It takes 5 MB, and few studies have waves.

    screen = app_state().engine.show(token, present=False)
    if screen.rest is None:
        return redirect(f"../{token}", 303)
    rest, language, link = screen.rest, screen.language, links.participant(token)
    opens, title = rest.wave.opens, language.translate(screen.plan.study.title)
    closes = [language.message("wave_closes", time=rest.closes)] if rest.closes else []
    # The same wave has the same UID, so a second download does not make a second entry.
    whose = f"{screen.session.name}|{screen.session.opened}|{screen.player.number}|{rest.wave.at}"
    entry, alarm, file = Event(), Alarm(), Calendar()
    entry.add("uid", hashlib.sha256(whose.encode()).hexdigest()[:32])
    entry.add("dtstamp", _utc(app_state().engine.clock()))
    entry.add("dtstart", _utc(opens))
    entry.add("dtend", _utc(min(opens + _ENTRY_SECONDS, rest.wave.closes or float("inf"))))
    entry.add("summary", title)
    entry.add("description", "\n".join([link, *closes]))
    entry.add("url", link)
    alarm.add("action", "DISPLAY")
    alarm.add("description", title)
    alarm.add("trigger", dt.timedelta())
    entry.add_component(alarm)
    file.add("version", "2.0")
    file.add("prodid", "-//Proband//Waves//EN")
    file.add_component(entry)
    response = send_bytes(file.to_ical(), "study.ics")
    response.content_type = "text/calendar; charset=utf-8"
    return response


def _utc(time: float) -> dt.datetime:
    return dt.datetime.fromtimestamp(time, dt.UTC)


@routes.route("/p/<token>/mails", methods=["GET", "POST"])
def mails(token: str) -> str:
    """Show a button that stops the person's mails, or that starts them again.

    Opening the link stops nothing, because mail scanners open links too. A mail program's own
    button for unsubscribing sends a POST, which does.
    """
    engine = app_state().engine
    if request.method == "POST":
        engine.choose_mails(token, wanted="again" in request.form)
    with engine.read_as_player(token, present=False) as (ctx, number):
        plan, wanted = ctx.plan_of(number), letters.wants_mail(ctx, number)
        language = plan.language(ctx.player(number).language)
    return app_state().theme_for(plan).render("mails.html", language, root(), wanted=wanted)


@routes.post("/p/<token>/jump")
def jump(token: str) -> ResponseReturnValue:
    """Open the person's next wave at once. Only `proband dev` and `demo` do this."""
    engine = app_state().engine
    with engine.read_as_player(token) as (ctx, number):
        name, is_test = ctx.session.name, ctx.session.test
    if not (app_state().dev_mode and is_test):
        abort(404)
    # A second click is refused, which changes nothing.
    interventions.intervene(engine, name, AdminCommand("open_wave"), {number: None}, Actor())
    return redirect(f"../{token}", 303)

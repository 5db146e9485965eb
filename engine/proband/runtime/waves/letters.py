"""Writes a wave's invitation or reminder at the moment when it is due, and tracks it in the outbox.

`take` marks a mail as being sent, and that is committed before the mail server is asked. A crash
can therefore lose one mail, but never send one twice. `conclude` notes how it went.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

from proband.core import limits
from proband.core.errors import StudyError
from proband.core.ids import player_key
from proband.core.waves import PersonWave, WaveState
from proband.runtime.context import SessionContext
from proband.runtime.variables.access import StudyData
from proband.runtime.waves.zones import zone_of
from proband.store import codec, payloads
from proband.store.events import EventKind
from proband.store.waves.outbox import MailState, OutboxEntry

_AT_WORK_SECONDS = 900
"""Someone who came to a page less than this long ago is at work, and gets no reminder yet.

In a short wave, it is half of the time that they had left."""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 60, 1800
_MOST_TRIES = 7 * 86_400 // _LONGEST_PAUSE_SECONDS
"""A mail for a wave that never closes is given up after about a week."""
_MAY_HAVE_ARRIVED = (MailState.SENT, MailState.SHOWN, MailState.SENDING)


@dataclass(frozen=True)
class Letter:
    """Holds one mail, ready to be sent."""

    mail: OutboxEntry
    address: str
    subject: str
    text: str
    language: str
    stop_link: str


class Delivery(Enum):
    """Says what the mail server has done with a mail."""

    TAKEN = auto()
    LATER = auto()
    """It has surely not taken it, but may at another try."""
    REFUSED = auto()
    UNKNOWN = auto()
    """The connection failed while the mail was under way, so it is not tried again."""


def wants_mail(ctx: SessionContext, number: int) -> bool:
    """Return False if the person has stopped the study's mails."""
    chosen = ctx.tx.log.newest_first(ctx.session.name, player_key(number), EventKind.MAIL_CHOSEN)
    return next((event.read(payloads.MailChosen)["wanted"] for event in chosen), True)


def choose(ctx: SessionContext, number: int, wanted: bool) -> None:
    """Log that a person stops the study's mails, or wants them again."""
    if wanted != wants_mail(ctx, number):
        ctx.emit(EventKind.MAIL_CHOSEN, player_key(number), payload={"wanted": wanted})


def address_of(ctx: SessionContext, number: int) -> str | None:
    """Return the address at which a person is mailed, or None if they have none or want none."""
    name = ctx.plan_of(number).study.contact
    values = ctx.tx.variables.newest(ctx.session.name, player_key(number), name) if name else ()
    given = (codec.from_text(stored.text, plain=True) for stored in values)
    address = next(given, None)
    is_given = isinstance(address, str) and address.strip()
    return str(address).strip() if is_given and wants_mail(ctx, number) else None


def take(ctx: SessionContext, mail: OutboxEntry, site: str) -> Letter | None:
    """Write a mail that is due, and mark it as being sent. `site` is the server's address.

    Return None, and note why in the outbox, if it is not to be sent now.
    """
    outbox, player = ctx.tx.outbox, ctx.player(mail.number)
    mails = outbox.of_wave(mail.session, mail.number, mail.at)
    if mail not in mails:
        return None  # Another worker was quicker.
    wave, address = ctx.tx.waves.last(mail.session, mail.number), address_of(ctx, mail.number)
    is_open = wave and wave.at == mail.at and wave.is_open(ctx.now) and player.active
    # After an outage, several may be due at once. Only the last of them is sent.
    is_overtaken = any(
        other.reminder > mail.reminder and (other.due <= ctx.now or other.tries) for other in mails
    )
    has_begun = wave is not None and wave.state is WaveState.BEGUN
    if not (wave and is_open and address) or is_overtaken or (has_begun and not mail.reminder):
        is_lost = mail.note and address and not (is_overtaken or has_begun)
        outbox.save(mail._replace(state=MailState.FAILED if is_lost else MailState.DROPPED))
        return None
    at_work = min(_AT_WORK_SECONDS, ((wave.deadline or math.inf) - player.since) / 2)
    if has_begun and ctx.now < player.since + at_work:
        outbox.save(mail._replace(due=player.since + at_work))
        return None
    mail = mail._replace(state=MailState.SENDING, tries=mail.tries + 1, tried=ctx.now, note=None)
    was_invited = has_begun or any(m.state in _MAY_HAVE_ARRIVED for m in mails)
    try:
        letter = _write(ctx, mail, wave, address, site, as_reminder=was_invited)
    except StudyError as error:
        ctx.errors.append(error)
        conclude(ctx, mail, Delivery.LATER, str(error))
        return None
    if ctx.session.test:
        mail = mail._replace(state=MailState.SHOWN, note=f"{letter.subject}\n\n{letter.text}")
    outbox.save(mail)
    return letter


def postpone(ctx: SessionContext, mail: OutboxEntry, problem: str) -> None:
    """Note that a mail that is due could not be tried, because the mail server is out of reach."""
    if mail in ctx.tx.outbox.of_wave(mail.session, mail.number, mail.at):
        conclude(ctx, mail._replace(tries=mail.tries + 1, tried=ctx.now), Delivery.LATER, problem)


def conclude(ctx: SessionContext, mail: OutboxEntry, delivery: Delivery, note: str = "") -> None:
    """Note what has become of a mail that `take` has returned."""
    mail = mail._replace(note=note[: limits.MESSAGE_CHARS] or None)
    if delivery is Delivery.TAKEN:
        mail = mail._replace(state=MailState.SENT)
        ctx.emit(EventKind.MAILED, player_key(mail.number), mail.at, {"reminder": mail.reminder})
    elif delivery is Delivery.LATER and mail.tries < _MOST_TRIES:
        pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(mail.tries - 1, 10), _LONGEST_PAUSE_SECONDS)
        mail = mail._replace(state=MailState.DUE, due=ctx.now + pause)
    elif delivery is not Delivery.UNKNOWN:
        mail = mail._replace(state=MailState.FAILED)
    ctx.tx.outbox.save(mail)


def _write(
    ctx: SessionContext,
    mail: OutboxEntry,
    wave: PersonWave,
    address: str,
    site: str,
    as_reminder: bool,
) -> Letter:
    plan, renderer = ctx.plan_of(mail.number), StudyData(ctx, mail.number, mail.at).renderer()
    language, step = renderer.language, plan.waves.get(mail.at.step)
    if step is None:
        raise plan.study.error(f'An edit has removed "{mail.at.step}".\nPut it back.')
    with step.reporting_errors():
        subject = renderer.words(step.subject) or language.translate(plan.study.title)
        text = renderer.words((as_reminder and step.reminder) or step.invitation)
    if as_reminder:
        subject = language.message("mail_reminder", subject=subject)
    link = f"{site}/p/{ctx.tx.tokens.of(mail.session, mail.number)}"
    parts = [text[: limits.MAIL_CHARS] or language.message("wave_open"), link]
    if wave.deadline is not None:
        key = "wave_closes" if wave.began is None else "wave_finish"
        time = language.moment(wave.deadline, zone_of(ctx, mail.number))
        parts.append(language.message(key, time=time))
    parts.append(f"{language.message('mail_stop')}\n{link}/mails")
    one_line = " ".join(subject.split())[: limits.SUBJECT_CHARS]
    return Letter(mail, address, one_line, "\n\n".join(parts), language.tag, f"{link}/mails")

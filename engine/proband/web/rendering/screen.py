"""Renders a participant's `Screen` as HTML."""

import math
import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count

from markupsafe import Markup

from proband.core import limits
from proband.runtime.pages.screen import Screen
from proband.study.forms.view import CLOCK_PLACE, ActionView, Prose, Question, View
from proband.study.text import styles
from proband.web.rendering import policy
from proband.web.rendering.look import has_pictures
from proband.web.rendering.theme import Theme

_EDIT_POLL_SECONDS = 2
_RELOAD_SECONDS = 5
_CHANGING_TEXT = Markup('<div class="prose" id="_text{}" aria-live="polite">{}</div>')


def render_screen(
    theme: Theme,
    screen: Screen,
    token: str,
    partial: bool = False,
    follow_edits: bool = False,
    read_only: bool = False,
    hold_clock: Callable[[str, int], float | None] | None = None,
) -> str:
    """Return the screen as a whole document, or with `partial` as the fragment that htmx swaps in.

    With `follow_edits`, the page reloads when the study is edited. A `read_only` page is for
    someone other than the participant: it has no scripts, and does not update itself.
    `hold_clock` is `Engine.hold_clock`, which is called only for a timed page with pictures.
    """
    poll, view = screen.watch.poll_interval, screen.view
    if follow_edits:
        poll = min(poll or _EDIT_POLL_SECONDS, _EDIT_POLL_SECONDS)
    if not partial:
        policy.allow_for_study(screen.plan.study.allow)
    form = screen.form
    blocks = list(_blocks(theme, form, screen, token)) if form else []
    look, held = theme.look, None
    if view:
        unknown = [block for block in blocks if id(block) not in theme.plain_questions]
        html = "".join([view.title, *unknown, view.button or ""])
    elif screen.rest:
        html = screen.rest.html
    else:
        html = screen.waiting or (screen.ending.html if screen.ending else "")
    has_styles = styles.may_have_styles(html)
    waits = view and not read_only and look.waits_for_pictures and has_pictures(html, has_styles)
    if waits and hold_clock and screen.seconds_left is not None:
        held = hold_clock(token, screen.player.visit)
        if held:
            left = max(0, screen.seconds_left - held)
            screen = replace(screen, watch=replace(screen.watch, seconds_left=left))
    return theme.render(
        "screen.html" if partial else "document.html",
        screen.language,
        screen=screen,
        view=view,
        token=token,
        key=secrets.token_hex(12) if form and form.live else "",
        test=screen.session.test,
        poll=poll,
        refresh=_reload_seconds(screen),
        follow_edits=follow_edits,
        partial=partial,
        still=read_only,
        blocks=blocks,
        places_clock=CLOCK_PLACE in html,
        pictures=limits.PICTURE_SECONDS if waits else 0,
        held=held is not None,
        light=has_styles and not look.own_dark_mode and styles.sets_colours(html),
    )


def _reload_seconds(screen: Screen) -> int | None:
    """Return after how many seconds a browser without JavaScript reloads the page, if at all.

    A reload loses what has been typed. A page with inputs therefore reloads only when its time is
    up or the session is paused.
    """
    view = screen.view
    if screen.rest:
        return math.ceil(screen.watch.poll_interval or 0) or None
    waits = [] if screen.seconds_left is None else [max(1, math.ceil(screen.seconds_left))]
    actions = view.actions.values() if view else ()
    has_inputs = view and (view.fields or any(one.fields and not one.is_busy for one in actions))
    if screen.paused or (screen.player.active and (view is None or view.live) and not has_inputs):
        waits.append(_RELOAD_SECONDS)
    return min(waits, default=None)


def _blocks(theme: Theme, view: View, screen: Screen, token: str) -> Iterator[Markup]:
    """Yield the HTML of each text, question and action on the page."""

    def field(question: Question) -> Markup:
        return theme.question(question, view, screen.language, token)

    # A morph skips the text, because the page's script may have changed it. Only on a live page
    # can the server have newer text.
    prose = Markup(
        '<div class="prose">{}</div>' if view.live else '<div class="prose" hx-morph-skip>{}</div>'
    )
    changing = count(1)
    if view.styles or view.libraries:
        yield Markup(theme.render("page_files.html", screen.language, view=view))
    for block in view.blocks:
        if isinstance(block, Question):
            yield field(block)
        elif isinstance(block, ActionView) and block.hidden:
            continue
        elif isinstance(block, ActionView):
            yield Markup(
                theme.render("action.html", screen.language, action=block, view=view, field=field)
            )
        elif isinstance(block, Prose) and block.changes:
            yield _CHANGING_TEXT.format(next(changing), block.html)
        else:
            yield prose.format(block.html) if isinstance(block, Prose) else block.html

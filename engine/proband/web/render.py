"""A Screen as HTML."""

from collections.abc import Iterator

from markupsafe import Markup

from proband.runtime.screens import Screen
from proband.study.view import Prose, Question, View
from proband.web.theme import Theme

_WATCH_SECONDS = 2
_LONGEST_POLL_SECONDS = 60


def render_screen(
    theme: Theme, screen: Screen, token: str, partial: bool = False, follow_edits: bool = False
) -> str:
    idle = screen.plan.study.idle
    # Often enough that one lost request does not make anyone count as gone.
    poll = min(idle / 3, _LONGEST_POLL_SECONDS) if idle else _LONGEST_POLL_SECONDS
    if screen.watch or follow_edits:
        poll = min(poll, _WATCH_SECONDS)
    return theme.render(
        "screen.html" if partial else "document.html",
        screen.language,
        screen=screen,
        view=screen.view,
        token=token,
        test=screen.session.test,
        poll=poll if screen.player.active or follow_edits else None,
        follow_edits=follow_edits,
        blocks=list(_blocks(theme, screen.view, screen, token)) if screen.view else [],
    )


def _blocks(theme: Theme, view: View, screen: Screen, token: str) -> Iterator[Markup]:
    for block in view.blocks:
        if isinstance(block, Question):
            yield theme.question(block, view, screen.language, token)
        elif isinstance(block, Prose):
            # A page's script may have changed it, and the server has nothing new to say.
            yield Markup('<div class="prose" hx-morph-skip>{}</div>').format(block.html)
        else:
            yield block.html

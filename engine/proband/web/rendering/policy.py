"""Writes the Content-Security-Policy, which tells a browser what a page may load and run."""

import re
from collections.abc import Sequence
from functools import lru_cache

from flask import g, has_request_context

_SELF = "'self'"
_FIXED = "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
_STRICT = f"default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; {_FIXED}"


def allow_for_study(hosts: Sequence[str]) -> None:
    """Give the current request's page the policy of a study that allows these hosts.

    Outside a request, as for the archive, this does nothing.
    """
    if has_request_context():
        g.policy = _for_study(" ".join([_SELF, *hosts]))


def allow_for_task(hosts: Sequence[str], own_host: str) -> None:
    """Let a task's file run as on any web server, but apart from the pages around it.

    The sandbox holds even if someone opens the file outside its frame. Within it, Safari does not
    take this server for 'self', and needs its address with a scheme.
    """
    is_plain = re.fullmatch(r"[\w.:-]+", own_host, re.ASCII)
    own = [f"http://{own_host}", f"https://{own_host}"] if is_plain else []
    sources = " ".join([_SELF, *own, *hosts])
    g.policy = (
        f"default-src {sources} data: blob: 'unsafe-inline' 'unsafe-eval'; form-action {sources}; "
        f"frame-ancestors {' '.join([_SELF, *own])}; "
        "sandbox allow-scripts allow-forms allow-modals allow-pointer-lock allow-downloads "
        "allow-popups allow-popups-to-escape-sandbox allow-orientation-lock"
    )


def allow_only_own_styles() -> None:
    """Let the current request's page use the styles and pictures that it contains, and no more."""
    g.policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; {_FIXED}"


def current() -> str:
    """Return the policy for the current request's response."""
    policy: str = g.get("policy", _STRICT)
    return policy


@lru_cache(maxsize=64)
def _for_study(sources: str) -> str:
    # Every browser knows style-src, so `style=` works in all of them. Those that also know
    # style-src-elem go on blocking <style>.
    return (
        f"default-src 'self'; img-src {sources} data: blob:; media-src {sources} data: blob:; "
        f"frame-src {sources}; style-src 'self' 'unsafe-inline'; style-src-elem 'self'; {_FIXED}"
    )

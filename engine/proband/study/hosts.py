"""Checks the hosts in `Study(allow=...)`, from which pages may show pictures, media and frames.

They are written into a header of each page, so nothing but a scheme, a name and a port may pass.
"""

import re
from urllib.parse import urlsplit

from proband.core import limits
from proband.core.errors import UsageError

_NAME = re.compile(r"(?:[a-z0-9-]{1,63}\.){0,10}[a-z0-9-]{1,63}")
_LOOPBACK = ("localhost", "127.0.0.1")
_USUAL_PORTS = {"https": 443, "http": 80}
_EXAMPLE = 'Give addresses such as "https://example.org".'


def origin_of(address: str) -> str | None:
    """Return the scheme, host and port of a web address, or None if it has no valid ones.

    For example, "HTTPS://Example.org:443/cat.png" gives "https://example.org".
    """
    try:
        parts = urlsplit(address)
        name, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    if parts.scheme not in _USUAL_PORTS or not _NAME.fullmatch(name):
        return None
    suffix = "" if port in (None, _USUAL_PORTS[parts.scheme]) else f":{port}"
    return f"{parts.scheme}://{name}{suffix}"


def secure(origin: str) -> str:
    """Return an origin in the form that can be allowed: with https, unless it is this computer."""
    is_local = urlsplit(origin).hostname in _LOOPBACK
    return origin if is_local else origin.replace("http://", "https://")


def checked_hosts(given: object) -> tuple[str, ...]:
    """Return the origins that `allow=` names. Raise `UsageError` for an entry that is not one."""
    entries = [given] if isinstance(given, str) else given
    if not isinstance(entries, list | tuple | set):
        raise UsageError(f"has allow={given!r:.80}, which is not a list.\n{_EXAMPLE}")
    if len(entries) > limits.ALLOWED_HOSTS:
        raise UsageError(
            f"allows more than {limits.ALLOWED_HOSTS} hosts.\nPut the pictures into static/."
        )
    return tuple(sorted(set(map(_checked_host, entries))))


def _checked_host(entry: object) -> str:
    problem = f"has {entry!r:.80} in allow="
    if not isinstance(entry, str) or len(entry) > limits.URL_VALUE_CHARS:
        raise UsageError(f"{problem}, which is not an address.\n{_EXAMPLE}")
    if "*" in entry:
        raise UsageError(f"{problem}, with a wildcard.\nName each host in full. {_EXAMPLE}")
    if re.search(r"""[\s;,'"\\]""", entry) or not entry.isprintable():
        raise UsageError(f"{problem}, which is not one address.\n{_EXAMPLE} Each is an entry.")
    origin = origin_of(entry if "://" in entry else f"https://{entry}")
    if origin is None:
        raise UsageError(f"{problem}, which is not the address of a website.\n{_EXAMPLE}")
    if "://" not in entry or origin != secure(origin):
        raise UsageError(f'{problem}, without https://.\nWrite "{secure(origin)}".')
    if not re.fullmatch(r"\w+://[^/?#@]+/?", entry):
        raise UsageError(f'{problem}, which is more than a host.\nWrite "{origin}".')
    return origin

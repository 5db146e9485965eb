"""Reads the `X-Forwarded-` headers that a reverse proxy adds to a request.

No other module reads them. Werkzeug's `ProxyFix` is not used, because it must be told how many
proxies there are, and Proband runs with or without one and has no setting for that.
"""

import ipaddress
import re

from flask import request

IPAddress = ipaddress.IPv4Address | ipaddress.IPv6Address

# Some proxies add the port, as in 10.0.0.1:4711 or [::1]:4711.
_WITH_PORT = re.compile(r"([0-9.]+):[0-9]+|\[(.+)\](?::[0-9]+)?")


def client_address() -> IPAddress | None:
    """Return the IP address of the browser that sent this request, or None if it is unknown.

    Anyone can send `X-Forwarded-For`, so it is ignored if the connection comes from a public
    address. On this machine or a private network, the sender is taken for a proxy. Only the last
    entry counts, because the proxy added it and the browser may have made up the others.
    """
    peer = _parse_address(request.remote_addr or "")
    if peer and peer.is_global:
        return peer
    named = _parse_address(request.headers.get("X-Forwarded-For", "").rpartition(",")[2])
    # Fewer limits apply to this machine, so no other may claim to be it.
    is_false = named and named.is_loopback and peer and not peer.is_loopback
    return peer if is_false else named or peer


def sender_of(address: IPAddress) -> str:
    """Return the name under which an address's requests are counted for a limit.

    For IPv6 that is its /64 network, since one internet connection has all of it.
    """
    if address.version == 4 or address.is_loopback:
        return str(address)
    return str(ipaddress.IPv6Network((int(address), 64), strict=False))


def public_address(path: str) -> str:
    """Return the full URL of `path`, with the scheme, host and prefix that the browser used.

    Behind a proxy, "join/coffee" may give "https://uni.example/lab/join/coffee". These headers are
    accepted from any sender, because they affect only the response to that sender.
    """
    scheme = _first_forwarded("Proto", request.scheme)
    prefix = _first_forwarded("Prefix", request.script_root).rstrip("/")
    return f"{scheme}://{public_host()}{prefix}/{path}"


def public_host() -> str:
    """Return the host name that the browser used, with its port if it gave one."""
    return _first_forwarded("Host", request.host)


def _first_forwarded(name: str, default: str) -> str:
    """Return a header's first entry, which is from the proxy nearest to the browser."""
    return request.headers.get(f"X-Forwarded-{name}", default).partition(",")[0].strip()


def _parse_address(text: str) -> IPAddress | None:
    """Return None if `text` is not an IP address. `::ffff:10.0.0.1` is read as `10.0.0.1`."""
    with_port = _WITH_PORT.fullmatch(text := text.strip())
    try:
        address = ipaddress.ip_address(with_port[1] or with_port[2] if with_port else text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address

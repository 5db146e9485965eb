"""This module sets up the `openai` package's client for an endpoint: its headers and its TLS."""

import os
import platform
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from proband.agents.endpoints.provider import Endpoint

MACOS_CERTIFICATES = "/etc/ssl/cert.pem"
"""The certificate authorities that come with macOS. Python from python.org has none of its own."""


def open_client(endpoint: Endpoint) -> Any:
    """Return an `openai.OpenAI` for the endpoint. It never retries a request by itself."""
    import openai

    return openai.OpenAI(
        base_url=endpoint.url,
        api_key=endpoint.key or "none",
        max_retries=0,
        http_client=_macos_server_client(endpoint) if _is_macos_server() else None,
    )


def header_overrides(endpoint: Endpoint) -> dict[str, Any]:
    """Return what keeps the environment's headers away from an endpoint that a study names.

    The `openai` package adds these to every request, and they may hold secrets.
    """
    import openai

    if endpoint.name == Endpoint.default().name:
        return {}
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    custom = [line.partition(":")[0].strip() for line in lines if ":" in line]
    needed = {
        "authorization": f"Bearer {endpoint.key or 'none'}",
        "content-type": "application/json",
    }
    names = ["OpenAI-Organization", "OpenAI-Project", *custom]
    return {name: needed.get(name.lower(), openai.Omit()) for name in names}


def _is_macos_server() -> bool:
    """Return True on macOS in a server, whose workers are forked and run under gevent."""
    monkey = sys.modules.get("gevent.monkey")
    return platform.system() == "Darwin" and bool(monkey and monkey.is_module_patched("ssl"))


def _macos_server_client(endpoint: Endpoint) -> Any:
    """Return an HTTP client that asks macOS neither to check certificates nor for its proxies.

    The default client does the first through truststore, which fails on gevent's sockets. And
    either call into the system can crash a process that has been forked.
    """
    # These must be imported after gevent has patched the standard library.
    import ssl
    from urllib import request

    import openai

    context = ssl.create_default_context()  # This reads SSL_CERT_FILE and SSL_CERT_DIR.
    is_chosen = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    if not is_chosen and Path(MACOS_CERTIFICATES).is_file():
        context.load_verify_locations(MACOS_CERTIFICATES)
    address, proxies = urlsplit(endpoint.name), request.getproxies_environment()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if request.proxy_bypass_environment(address.netloc, proxies):  # type: ignore[attr-defined]
        proxy = None
    elif proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    return openai.DefaultHttpxClient(verify=context, proxy=proxy, trust_env=False)

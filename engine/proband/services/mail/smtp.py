"""Reads the mail server's address from the environment, and hands mails over to that server."""

import os
import re
import smtplib
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from urllib.parse import parse_qs, unquote, urlsplit

from proband.core.errors import ProbandError
from proband.runtime.waves.letters import Delivery, Letter

_TIMEOUT_SECONDS = 60
_PORTS = {"smtp": 587, "smtps": 465}
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_EXAMPLE = "smtp://user:password@mail.example.org:587?from=lab@example.org"
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_ADDRESS = re.compile(rf"{_ATOM}(\.{_ATOM})*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*")
_JOINERS = "\u200c\u200d"  # Persian and Hindi words need these invisible characters.
# A long link in a header must stay on one line, or mail programs cannot read it.
_ON_THE_WIRE = policy.SMTP.clone(refold_source="none")


class Unreachable(Exception):
    """Raised when no connection to the mail server can be made. No mail has been tried."""


@dataclass(frozen=True)
class MailServer:
    """Says where and as whom to send mails."""

    host: str
    port: int
    starts_encrypted: bool
    user: str
    password: str = field(repr=False)
    sender: str
    sender_name: str

    @classmethod
    def from_environment(cls) -> "MailServer | None":
        """Return the server that PROBAND_SMTP names, or None if that is not set."""
        if not (given := os.environ.get("PROBAND_SMTP", "").strip()):
            return None
        try:
            url = urlsplit(given)
            host, port = url.hostname, url.port or _PORTS[url.scheme]
            if not host or url.scheme not in _PORTS or url.fragment or url.path.strip("/"):
                raise ValueError
        except (ValueError, KeyError):
            # The message must not quote it, because it has a password.
            raise ProbandError(
                f"PROBAND_SMTP is not a mail server's address.\nWrite it like {_EXAMPLE}. In the "
                "password, write %23 for #, %2F for / and %3F for a question mark."
            ) from None
        user, password = unquote(url.username or ""), unquote(url.password or "")
        named = parse_qs(url.query.replace("+", "%2B")).get("from", [user])[0]
        name, sender = parseaddr(named)
        if not named and host in _THIS_MACHINE:
            sender = "proband@localhost"
        if not (sender := ascii_address(sender)):
            raise ProbandError(
                "PROBAND_SMTP does not say whom the mails are from.\n"
                "Add an address at its end, like ?from=lab@example.org"
            )
        return cls(host, port, url.scheme == "smtps", user, password, sender, name)

    @property
    def is_local(self) -> bool:
        return self.host in _THIS_MACHINE


def ascii_address(text: str) -> str:
    """Return one plain address as a mail server takes it, or "" if the text is anything else."""
    local, _, domain = text.rpartition("@")
    with suppress(UnicodeError):
        address = f"{local}@{domain.encode('idna').decode()}"
        # A mail program would decode "=?...?=" into other characters.
        if _ADDRESS.fullmatch(address) and "=?" not in address:
            return address
    return ""


class MailConnection:
    """Holds one open connection to the mail server, which can take several mails."""

    def __init__(self, server: MailServer) -> None:
        """Connect, encrypt and log in. Raise `Unreachable` if any of that fails."""
        self._server, self._smtp = server, smtplib.SMTP()
        self.is_usable = True
        try:
            self._open()
        except (OSError, UnicodeError) as error:
            self.close()
            where = f"{server.host}:{server.port}"
            raise Unreachable(f"The mail server {where} cannot be used: {_said(error)}") from None

    def _open(self) -> None:
        server, secure = self._server, ssl.create_default_context()
        address = server.host, server.port
        if server.starts_encrypted:
            self._smtp = smtplib.SMTP_SSL(*address, timeout=_TIMEOUT_SECONDS, context=secure)
        else:
            self._smtp = smtplib.SMTP(*address, timeout=_TIMEOUT_SECONDS)
            self._smtp.ehlo_or_helo_if_needed()
            # This machine's own mail server seldom has a certificate for "localhost".
            if not server.is_local and (server.user or self._smtp.has_extn("starttls")):
                self._smtp.starttls(context=secure)
        self._smtp.ehlo_or_helo_if_needed()
        if server.user:
            self._smtp.login(server.user, server.password)

    def send(self, letter: Letter) -> tuple[Delivery, str]:
        """Hand one mail over. Return what became of it and, unless it was taken, why."""
        if not (address := ascii_address(letter.address)):
            return Delivery.REFUSED, "Their address is not one that a mail can be sent to."
        content, is_under_way = self._message(letter, address), False
        try:
            code, reply = self._smtp.mail(self._server.sender)
            if code != 250:
                raise smtplib.SMTPSenderRefused(code, reply, self._server.sender)
            code, reply = self._smtp.rcpt(address)
            if code in (250, 251):
                is_under_way = True
                code, reply = self._smtp.data(content)
        except smtplib.SMTPDataError as error:
            code, reply = error.smtp_code, _said(error).encode()
        except OSError as error:
            self.is_usable = False
            delivery = Delivery.UNKNOWN if is_under_way else Delivery.LATER
            return delivery, f"The mail server failed: {_said(error)}"
        if code == 250:
            return Delivery.TAKEN, ""
        if code < 400:  # smtplib gives -1 for a reply that it cannot read.
            self.is_usable = False
            return Delivery.UNKNOWN if is_under_way else Delivery.LATER, "Its reply was unclear."
        with suppress(OSError):
            self._smtp.rset()
        said = re.sub(re.escape(address), "…", reply.decode(errors="replace"), flags=re.IGNORECASE)
        delivery = Delivery.REFUSED if code >= 500 else Delivery.LATER
        return delivery, f"The mail server said: {code} {said}"

    def _message(self, letter: Letter, address: str) -> bytes:
        server, message = self._server, EmailMessage()
        message["From"] = Address(server.sender_name, addr_spec=server.sender)
        message["To"] = address
        # The library decodes "=?...?=", through which an answer could bring in a line break.
        subject = letter.subject.replace("=?", "= ?")
        message["Subject"] = "".join(c for c in subject if c.isprintable() or c in _JOINERS)
        message["Date"] = formatdate()
        message["Message-ID"] = make_msgid(domain=server.sender.partition("@")[2])
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(letter.text.encode(errors="replace").decode(), cte="quoted-printable")
        message["Content-Language"] = letter.language
        message.set_raw("List-Unsubscribe", f"<{letter.stop_link}>")
        message["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
        return message.as_bytes(policy=_ON_THE_WIRE)

    def close(self) -> None:
        with suppress(OSError):
            self._smtp.quit()
        self._smtp.close()


def _said(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPResponseException):
        reply = error.smtp_error
        text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
        return f"{error.smtp_code} {text}"
    return str(error) or type(error).__name__

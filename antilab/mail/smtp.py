"""An SMTP client for bytes (RFC 5321), which keeps its connection from one message to the next.

It pipelines (RFC 2920), and passes a client's address on by Postfix's XCLIENT or XFORWARD.
`smtplib` does neither, and mangles messages whose lines end in LF.
"""

import contextlib
import re
import socket
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from antilab.mail.headers import regular

Address = tuple[str, int] | str  # a host and a port, or the path of a Unix socket

_MOST_LINE = 4096
_MOST_LINES = 200  # of one reply
_PIPELINED = 100  # commands sent before their replies are read, so that neither side's buffer fills
_REPLY = re.compile(rb"([2-5]\d\d)(?:([ -])(.*?))?\r?\n", re.DOTALL)
_NEEDS_XTEXT = re.compile(rb"[^!-*,-<>-~]")
_CONTROL = re.compile(r"[\0\r\n]")
_CLOSING = 421
_NOT_OBEYED = (500, 501, 502, 503, 504, 550)  # of XCLIENT and XFORWARD: these refuse the command, not the client


class Reply(NamedTuple):
    code: int
    text: str  # its lines, joined by "\n"

    @property
    def ok(self) -> bool:
        return self.code < 400

    def __str__(self) -> str:
        return f"{self.code} {' '.join(self.text.splitlines())}"


class SmtpError(Exception):
    """There was no conversation to be had. Whether the message arrived is unknown."""


def connect(address: Address, timeout: float | None = None, source: str | None = None) -> socket.socket:
    if isinstance(address, str):
        with contextlib.ExitStack() as undo:
            connection = undo.enter_context(socket.socket(socket.AF_UNIX))
            connection.settimeout(timeout)
            connection.connect(address)
            undo.pop_all()
    else:
        connection = socket.create_connection(address, timeout, (source, 0) if source else None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def stuffed(message: bytes) -> bytes:
    """What follows DATA. No bare CR or LF is left, which a server might take for the end of a line."""
    return (b"\n" + regular(message)).replace(b"\n.", b"\n..")[1:].replace(b"\n", b"\r\n") + b".\r\n"


class Client:
    """For one thread at a time, but any thread may `close` it. It connects when it has to.

    `source` is the address to connect from. `starttls` encrypts where the server offers to, without
    checking its certificate, as mail servers do (RFC 7435).
    """

    def __init__(
        self,
        address: Address,
        *,
        timeout: float | None = 300,
        source: str | None = None,
        starttls: bool = False,
        hostname: str = "localhost",
    ) -> None:
        self._address, self._timeout, self._source = address, timeout, source
        self._starttls, self._hostname = starttls, hostname
        self._socket: socket.socket | None = None
        self._offers: dict[str, list[str]] = {}
        self._greeted_as = ""
        self._posing = False  # XCLIENT has changed whom the server takes us for

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(
        self,
        sender: str,
        recipients: Sequence[str],
        message: bytes,
        *,
        client_ip: str = "",
        helo: str = "",
        name: str = "",
    ) -> list[Reply]:
        """For each recipient, the reply that refused it, or else the final one. `name` is the client's DNS name."""
        if any(map(_CONTROL.search, (sender, *recipients))):
            raise SmtpError("an address holds a control character")
        client = {"ADDR": f"IPV6:{client_ip}" if ":" in client_ip else client_ip, "NAME": name, "HELO": helo}
        try:
            replies, go_on = self._begin(sender, recipients, message, client)
            if go_on:
                self._write(stuffed(message))
                final = self._read()
                replies = [final if reply.ok else reply for reply in replies]
        except BaseException as error:
            self._drop()
            if isinstance(error, OSError | ValueError):
                raise SmtpError(getattr(error, "strerror", None) or str(error) or type(error).__name__) from None
            raise
        if not go_on or any(reply.code == _CLOSING for reply in replies):
            self.close()  # simpler than RSET, and no server counts the refusal against later mail
        return replies

    def close(self) -> None:
        if connection := self._socket:
            with contextlib.suppress(OSError, ValueError):
                connection.settimeout(0)
                connection.send(b"QUIT\r\n")
        self._drop()

    def _drop(self) -> None:
        connection, self._socket = self._socket, None
        if connection:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # wakes a thread that is reading
            self._replies.close()
            connection.close()

    def _begin(
        self, sender: str, recipients: Sequence[str], message: bytes, client: Mapping[str, str]
    ) -> tuple[list[Reply], bool]:
        """All before the message itself, which is safe to repeat if a kept connection has gone stale."""
        if self._socket and (not self._posing or (client["ADDR"] and "XCLIENT" in self._offers)):
            try:
                replies, go_on = self._envelope(sender, recipients, message, client)
                if go_on or all(reply.code != _CLOSING for reply in replies):
                    return replies, go_on
            except (OSError, SmtpError) as error:
                if isinstance(error, TimeoutError) or not self._socket:
                    raise
        self.close()
        self._open(client["HELO"] or self._hostname)
        return self._envelope(sender, recipients, message, client)

    def _open(self, helo: str) -> None:
        self._use(connect(self._address, self._timeout, self._source))
        self._posing = False
        reply = self._read()
        if reply.ok:
            reply = self._greet(helo)
        if reply.ok and self._starttls and "STARTTLS" in self._offers and self._ask("STARTTLS").ok:
            import ssl

            assert self._socket
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            self._replies.close()  # with whatever was sent ahead in the clear
            self._use(context.wrap_socket(self._socket))
            reply = self._greet(helo)
        if not reply.ok:
            raise SmtpError(f"the server refused the connection: {reply}")

    def _use(self, connection: socket.socket) -> None:
        self._replies = connection.makefile("rb")
        self._socket = connection

    def _greet(self, helo: str) -> Reply:
        self._greeted_as = helo
        word = re.sub(r"[^!-~]", "?", helo)
        reply = self._ask(f"EHLO {word}")
        lines = [line.upper().split() for line in reply.text.splitlines()[1:] if line.strip() and reply.ok]
        self._offers = {keyword: parameters for keyword, *parameters in lines}
        return self._ask(f"HELO {word}") if reply.code in (500, 502) else reply

    def _introduce(self, client: Mapping[str, str]) -> Reply:
        """Say whose mail this is, as far as the server wants to know."""
        helo = client["HELO"] or self._hostname
        if client["ADDR"] and "ADDR" in self._offers.get("XCLIENT", ()):
            self._posing = True
            reply = self._describe("XCLIENT", client)
            return self._greet(helo) if reply.ok else reply
        reply = Reply(250, "") if helo == self._greeted_as else self._greet(helo)
        if reply.ok and client["ADDR"] and "ADDR" in self._offers.get("XFORWARD", ()):
            return self._describe("XFORWARD", client)
        return reply

    def _describe(self, verb: str, client: Mapping[str, str]) -> Reply:
        wanted = (name for name in client if name in self._offers[verb])
        reply = self._ask(" ".join((verb, *(f"{name}={_xtext(client[name]) or '[UNAVAILABLE]'}" for name in wanted))))
        if reply.code in _NOT_OBEYED:
            raise SmtpError(f"the server answered {verb} with {reply}")
        return reply

    def _envelope(
        self, sender: str, recipients: Sequence[str], message: bytes, client: Mapping[str, str]
    ) -> tuple[list[Reply], bool]:
        if not (reply := self._introduce(client)).ok:
            return [reply] * len(recipients), False
        mail = f"MAIL FROM:<{sender}>"
        if "8BITMIME" in self._offers and not message.isascii():
            mail += " BODY=8BITMIME"
        if "SMTPUTF8" in self._offers and not all(map(str.isascii, (sender, *recipients))):
            mail += " SMTPUTF8"
        commands = [mail, *(f"RCPT TO:<{recipient}>" for recipient in recipients), "DATA"]
        ahead = "PIPELINING" in self._offers and len(commands) <= _PIPELINED
        if ahead:
            self._write(_encode(*commands))
        replies = []
        for command in commands[:-1]:
            reply = self._read() if ahead else self._ask(command)
            if not reply.ok and (command is mail or reply.code == _CLOSING):
                return [reply] * len(recipients), False
            replies.append(reply)
        del replies[0]
        if not any(reply.ok for reply in replies):
            return replies, False
        data = self._read() if ahead else self._ask("DATA")
        if data.ok and data.code != 354:
            raise SmtpError(f"the server answered DATA with {data}")
        return [data if reply.ok else reply for reply in replies], data.ok

    def _ask(self, command: str) -> Reply:
        self._write(_encode(command))
        return self._read()

    def _write(self, data: bytes) -> None:
        if not (connection := self._socket):
            raise SmtpError("the connection was closed")
        connection.sendall(data)

    def _read(self) -> Reply:
        lines = []
        for _ in range(_MOST_LINES):
            line = self._replies.readline(_MOST_LINE)
            if not (match := _REPLY.fullmatch(line)):
                raise SmtpError(f"the server said {line[:80]!r}, not SMTP" if line else "the server hung up")
            lines.append((match[3] or b"").decode(errors="replace"))
            if match[2] != b"-":
                return Reply(int(match[1]), "\n".join(lines))
        raise SmtpError("the server's reply does not end")


def _encode(*commands: str) -> bytes:
    return "".join(f"{command}\r\n" for command in commands).encode(errors="surrogateescape")


def _xtext(text: str) -> str:
    """RFC 3461, section 4."""
    return _NEEDS_XTEXT.sub(lambda found: b"+%02X" % ord(found[0]), text.encode(errors="replace")).decode()

"""Taking mail in: for the site's own domains only, and with 250 only once it is on the disk."""

import asyncio
import json
import os
import random
import re
import sqlite3
import time
from collections.abc import Sequence
from email.utils import formatdate
from functools import partial
from pathlib import Path
from typing import NamedTuple

from aiosmtpd.smtp import SMTP, Envelope, Session

from antilab.corpus import cleaning
from antilab.gateway.door import NO_ROOM, Handler, peer_of
from antilab.gateway.journal import Journal
from antilab.gateway.lanes import Lane
from antilab.gateway.rules import Rules, mailbox_of
from antilab.gateway.store import source_name
from antilab.mail import headers
from antilab.settings.gateway import Gateway

_MOST_RECIPIENTS = 1000
_LONGEST_HEADER = 2**20
_MOST_HOPS = 100  # RFC 5321, 6.3
_RESERVE = 2**28  # bytes left free, or a quarter of a small disk, so that stored mail can still be passed on
_LARGE = 2**17  # a larger message is examined in a thread
# The real mail system trusts the gateway, and may relay user%other@, other!user@ and "user@other"@.
_ROUTED = re.compile("[%!@]")


class _Facts(NamedTuple):
    message_id: str
    kind: str
    digest: bytes | None
    rule: str | None
    hops: int


class Intake(Handler):
    def __init__(self, journal: Journal, settings: Gateway, out: Path, rules: Rules, lanes: Sequence[Lane]) -> None:
        super().__init__(journal.notices)
        self._journal, self._settings, self._out, self._rules = journal, settings, out, rules
        self._lanes = lanes
        self.stopping = False

    async def handle_EHLO(
        self, server: SMTP, session: Session, envelope: Envelope, hostname: str, lines: list[str]
    ) -> list[str]:
        session.host_name = hostname
        offered = [line for line in lines[:-1] if not line.startswith("250-AUTH")]
        return ["\r\n".join([*offered, "250 PIPELINING"])]

    async def handle_MAIL(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        if not address.isprintable():
            return "553 5.1.7 Bad sender address"
        envelope.mail_from = address
        return "250 2.1.0 OK"

    async def handle_RCPT(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        local, _, domain = mailbox_of(address).rpartition("@")
        ours = local and domain in self._settings.domains and not _ROUTED.search(local)
        if not address.isprintable():
            return "553 5.1.3 Bad recipient address"
        if not ours and address.lower() != "postmaster":  # RFC 5321, 4.5.1
            return "550 5.7.1 Relaying denied"
        if len(envelope.rcpt_tos) >= _MOST_RECIPIENTS:
            return "452 4.5.3 Too many recipients"
        envelope.rcpt_tos.append(address)
        return "250 2.1.5 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        raw = headers.regular(envelope.original_content or b"")
        recipients = list(dict.fromkeys(envelope.rcpt_tos))
        if len(raw) > _LONGEST_HEADER and not raw.startswith(b"\n") and raw.find(b"\n\n", 0, _LONGEST_HEADER) < 0:
            return "552 5.3.4 Header too big"
        if not self._has_room(len(raw)):
            self.notices(f"The disk of {self._out} is nearly full, so senders are told to try later.")
            return NO_ROOM
        examine = partial(self._examine, raw, recipients)
        facts = await asyncio.to_thread(examine) if len(raw) > _LARGE else examine()
        if facts.hops > _MOST_HOPS:
            return "554 5.4.6 Too many hops"
        if self.stopping:
            return "451 4.3.2 Shutting down, try again later"
        sender = "" if envelope.mail_from == "<>" else envelope.mail_from or ""
        number = await self._journal.write(partial(self._store, session, sender, recipients, raw, facts))
        for lane in random.sample(self._lanes, len(self._lanes)):
            lane.wake()
        return f"250 2.0.0 Stored as {source_name(number)}"

    def _has_room(self, size: int) -> bool:
        disk = os.statvfs(self._out)
        return disk.f_bavail * disk.f_frsize >= 2 * size + min(_RESERVE, disk.f_blocks * disk.f_frsize // 4)

    def _examine(self, raw: bytes, recipients: list[str]) -> _Facts:
        fields, body = cleaning.parse(raw)
        return _Facts(
            headers.first(fields, b"message-id").strip(b"<>")[:250].decode(errors="replace"),
            cleaning.kind_of(fields),
            cleaning.body_digest(body),
            self._rules.broken_by(recipients, raw),
            len(headers.values(fields, b"received")),
        )

    def _store(
        self, session: Session, sender: str, recipients: list[str], raw: bytes, facts: _Facts, db: sqlite3.Connection
    ) -> int:
        now, address = time.time(), peer_of(session.peer)
        helo = re.sub(r"[^\w.:\[\]-]", "_", (session.host_name or "")[:255], flags=re.ASCII)
        sampled = random.random() < self._settings.audit
        number = db.execute(
            "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (now, address, helo, sender, json.dumps(recipients), *facts[:4], sampled),
        ).lastrowid
        assert number
        protocol = "ESMTPS" if session.ssl else "ESMTP" if session.extended_smtp else "SMTP"
        only = f"\n\tfor <{recipients[0]}>" if len(recipients) == 1 else ""  # or it would show blind copies
        received = (
            f"Received: from {helo} ([{'IPv6:' * (':' in address)}{address}])\n"
            f"\tby {self._settings.name} (antilab) with {protocol} id {source_name(number)}{only}; {formatdate(now)}\n"
        )
        gap = b"\n" * raw.startswith((b" ", b"\t"))  # such a first line would continue our header
        db.execute("INSERT INTO bodies VALUES (?, ?)", (number, received.encode() + gap + raw))
        db.execute("INSERT INTO verdicts (message, contestant, due) SELECT ?, id, ? FROM contestants", (number, now))
        if self._settings.forward:
            rows = [(number, recipient, now) for recipient in recipients]
            db.executemany("INSERT INTO outbox (message, recipient, due) VALUES (?, ?, ?)", rows)
        return number

"""Passing mail on to the real mail system. Nothing is ever bounced, and nothing is given up."""

import sqlite3
import time

from antilab.gateway import store
from antilab.gateway.journal import Journal
from antilab.gateway.lanes import Line, SmtpLane, pause_after
from antilab.mail.smtp import Reply, SmtpError

_CONNECTIONS = 8
_TIMEOUT = 600  # RFC 5321, 4.5.3.2.6: giving up sooner on the last reply makes duplicates
_RECIPIENTS = 100  # in one transaction: all that a server must take


class Forwarder(SmtpLane):
    def __init__(self, journal: Journal, endpoint: str, hostname: str) -> None:
        super().__init__(journal, endpoint, hostname, _CONNECTIONS, _TIMEOUT)

    def due(self, limit: int) -> list[int]:
        rows = self.journal.reader.execute(
            "SELECT DISTINCT message FROM outbox INDEXED BY outbox_due WHERE due <= ? ORDER BY due LIMIT ?",
            (time.time(), limit),
        )
        return [number for (number,) in rows]

    async def take(self, number: int, line: Line) -> None:
        db = self.journal.reader
        query = "SELECT recipient, attempts FROM outbox WHERE message = ? AND due <= ? LIMIT ?"
        attempts = dict(db.execute(query, (number, time.time(), _RECIPIENTS)))
        mail = store.stored(db, number)
        if not attempts or not mail:  # it was discarded meanwhile
            return
        try:
            replies = await self.send(line, lambda client: client.send(mail.sender, list(attempts), mail.raw))
        except SmtpError as error:
            replies = [Reply(0, str(error))] * len(attempts)

        def record(db: sqlite3.Connection) -> None:
            for (recipient, before), reply in zip(attempts.items(), replies, strict=True):
                if reply.code // 100 == 2:
                    db.execute("DELETE FROM outbox WHERE message = ? AND recipient = ?", (number, recipient))
                    continue
                due = None if reply.code >= 500 else time.time() + pause_after(before + 1)
                db.execute(
                    "UPDATE outbox SET due = ?, attempts = ?, reason = ? WHERE message = ? AND recipient = ?",
                    (due, before + 1, _reason(reply), number, recipient),
                )

        await self.journal.insist(record)
        for reply in replies:
            if reply.code >= 500:
                self.journal.notices(f"{self.endpoint} refused mail, which is held. `antilab gateway queue` lists it.")
            elif reply.code // 100 != 2:
                self.journal.notices(f"Mail for {self.endpoint} will be tried again", _reason(reply))


def _reason(reply: Reply) -> str:
    return f"{reply.code or ''} {reply.text}".strip()[:500].encode(errors="replace").decode()

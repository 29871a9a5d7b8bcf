"""An SMTP server for mail as it really is: aiosmtpd, with lines of any length and a faster DATA."""

import asyncio
from typing import Any

from aiosmtpd.smtp import MISSING, SMTP, syntax

_END = b"\r\n.\r\n"


class Server(SMTP):
    """One connection. `envelope.content` has the message as it was sent, less the dot-stuffing."""

    line_length_limit = 2**18  # here only the size of the buffer

    def __init__(self, handler: Any, *, hostname: str = "localhost", **options: Any) -> None:
        # Without a name, aiosmtpd asks the DNS for one at each connection.
        super().__init__(handler, hostname=hostname, **{"enable_SMTPUTF8": True, "ident": "ESMTP", **options})

    @syntax("DATA")
    async def smtp_DATA(self, arg: str) -> None:
        assert self.envelope
        if arg or not self.envelope.rcpt_tos:
            await super().smtp_DATA(arg)  # which refuses it
            return
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        message = await self._read_message()
        status: Any = "552 5.3.4 Message too big"
        if message is not None:
            self.envelope.content = self.envelope.original_content = message
            status = await self._call_handler_hook("DATA")
        self._set_post_data_state()  # type: ignore[no-untyped-call]
        await self.push("250 OK" if status is MISSING else status)

    async def _read_message(self) -> bytes | None:
        """None if it is over the size limit. Only a dot between two CRLFs ends it."""
        limit = self.data_size_limit or float("inf")
        data = bytearray(b"\r\n")
        too_big = False
        while not data.endswith(_END):
            if too_big or len(data) > 2 * limit + len(_END):  # at most every other byte is stuffing
                too_big = True
                del data[: -len(_END)]
            try:
                data += await self._reader.readuntil(b".\r\n")
            except asyncio.LimitOverrunError as error:
                data += await self._reader.readexactly(error.consumed)
            self._reset_timeout()
        message = bytes(data[:-3]).replace(b"\r\n.", b"\r\n")[2:]
        return None if too_big or len(message) > limit else message

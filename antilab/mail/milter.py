"""The milter protocol's wire format, version 6, as in libmilter's mfdef.h and Postfix's milter8.c.

A packet is its length, one letter that names the command or reply, and data.
"""

import struct

VERSION = 6
MOST_BYTES = 2**21  # of one packet

# Commands, from the mail server.
ABORT, BODY, CONNECT, MACROS, END_OF_BODY, HELO = b"A", b"B", b"C", b"D", b"E", b"H"
HEADER, MAIL, END_OF_HEADER, NEGOTIATE, QUIT, RECIPIENT, DATA = b"L", b"M", b"N", b"O", b"Q", b"R", b"T"
# Replies.
ACCEPT, CONTINUE, DISCARD, REJECT, TEMPFAIL = b"a", b"c", b"d", b"r", b"t"
ADD_RECIPIENT, DELETE_RECIPIENT = b"+", b"-"
ADD_HEADER, INSERT_HEADER, CHANGE_HEADER, ADD_RECIPIENT_WITH = b"h", b"i", b"m", b"2"
QUARANTINE, REPLY_CODE, SKIP = b"q", b"y", b"s"
# Replies that come before a decision: the changes above, a new body or sender, and a sign of life.
CHANGES = (
    ADD_RECIPIENT, ADD_RECIPIENT_WITH, DELETE_RECIPIENT, ADD_HEADER, INSERT_HEADER, CHANGE_HEADER, QUARANTINE,
    b"b", b"e", b"p",
)  # fmt: skip

# What a milter may change.
MAY_ADD_RECIPIENT, MAY_DELETE_RECIPIENT = 0x04, 0x08
ALL_CHANGES = 0x1FF
# For each command: the flag that asks not to be sent it, and the flag that says it will get no reply.
NOT_SENT = {
    CONNECT: 0x01, HELO: 0x02, MAIL: 0x04, RECIPIENT: 0x08, BODY: 0x10, HEADER: 0x20, END_OF_HEADER: 0x40, DATA: 0x200,
}  # fmt: skip
NO_REPLY = {
    HEADER: 0x80, CONNECT: 0x1000, HELO: 0x2000, MAIL: 0x4000, RECIPIENT: 0x8000, DATA: 0x10000,
    END_OF_HEADER: 0x40000, BODY: 0x80000,
}  # fmt: skip
NO_UNKNOWN_COMMANDS = 0x100
MAY_SKIP = 0x400
LEADING_SPACE = 0x100000  # a header's value keeps the space after its colon

OPTIONS = struct.Struct("!III")  # the data of NEGOTIATE: version, changes, flags


def packet(letter: bytes, data: bytes = b"") -> bytes:
    return (len(data) + 1).to_bytes(4) + letter + data


def take_packet(buffer: bytearray) -> tuple[bytes, bytes] | None:
    """Remove the first packet from what has arrived, and give its letter and data; None until it is whole."""
    if len(buffer) < 4:
        return None
    size = int.from_bytes(buffer[:4])
    if not 0 < size <= MOST_BYTES:
        raise ValueError(f"a milter packet cannot have {size} bytes")
    if len(buffer) < 4 + size:
        return None
    whole = bytes(buffer[4 : 4 + size])
    del buffer[: 4 + size]
    return whole[:1], whole[1:]

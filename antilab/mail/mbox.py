"""Mailbox files: reading the variants that people have, and writing mboxrd (RFC 4155).

Not every writer quotes the body lines that start with "From ", so such a line divides two messages
only if it looks like an envelope and no Content-Length header that fits says otherwise.
"""

import re
from collections.abc import Iterator
from typing import IO

BOM = b"\xef\xbb\xbf"
ENVELOPE = b"From mail@antilab.test Thu Jan  1 00:00:00 1970\n"

_CHUNK = 1 << 16
_LOOKAHEAD = 2048  # an envelope line and the name of the header after it

_FIELD = rb"[!-9;-~]+[ \t]*:"
_MAIL_FIELD = (
    rb"(?i:from|to|cc|subject|date|sender|reply-to|received|return-path|message-id|mime-version|status"
    rb"|delivered-to|envelope-to|in-reply-to|references|(?:x|content|list|dkim|arc)-[\w-]+)[ \t]*:"
)
_MAYBE_TIME = rb"(?: [^\n]{0,80}?\d:\d\d[^\n]{0,200})?[ \t\r]*\n"
_DATED = rb"From [^\n]{0,400}?\b[A-Z][a-z]{2},? [A-Z][a-z]{2} +\d\d? +\d\d?:\d\d[^\n]{0,20} \d{4}[^\n]*\n"
_DATED_ENVELOPE = re.compile(_DATED)
_ENVELOPE_AND_HEADER = re.compile(
    b"|".join(
        [
            _DATED + _FIELD,
            rb"From (?:-|MAILER-DAEMON|[^\s@]*@\S+|)" + _MAYBE_TIME + _FIELD,
            rb"From [^\s@]*@\S+ [^\n]{0,30}\b\d{4}\b[^\n]{0,30}\n" + _MAIL_FIELD,
            rb"From \S+" + _MAYBE_TIME + _MAIL_FIELD,
        ]
    )
)
_ANY_MAIL_FIELD = re.compile(b"^" + _MAIL_FIELD, re.MULTILINE)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d{1,12})[ \t\r]*\n", re.IGNORECASE)
_NEEDS_QUOTE = re.compile(rb"^(?=>*From )", re.MULTILINE)
_QUOTE = re.compile(rb"^>(?=>*From )", re.MULTILINE)


class MessageTooLargeError(Exception):
    """A message of the mailbox is longer than the reader's limit."""


def encode(message: bytes) -> bytes:
    """One message as it stands in a mailbox; join several to make one.

    Every message gets the same envelope, in place of its own if it has one, and a final line end.
    """
    message = message.removeprefix(BOM)
    if message.startswith(b"From "):
        message = message.partition(b"\n")[2]
    if message and not message.endswith(b"\n"):
        message += b"\n"
    return ENVELOPE + _NEEDS_QUOTE.sub(b">", message) + b"\n"


def has_envelope(head: bytes) -> bool:
    """Whether a file that starts with these bytes can be a mailbox."""
    return head.removeprefix(BOM).lstrip().startswith(b"From ")


def starts_mailbox(head: bytes) -> bool:
    """Whether these bytes leave no doubt of it: a README may start with "From " too."""
    return bool(_ENVELOPE_AND_HEADER.match(head.removeprefix(BOM).lstrip()))


def has_mail_headers(head: bytes) -> bool:
    """Whether the first paragraph has a header field that mail has and other files do not."""
    head = head.removeprefix(BOM).lstrip()
    blank = _BLANK_LINE.search(head)
    return bool(_ANY_MAIL_FIELD.search(head, 0, blank.start() if blank else len(head)))


def read(stream: IO[bytes], limit: int) -> Iterator[bytes]:
    """The messages of a stream that starts with an envelope: without envelopes, and unquoted."""
    window = _Window(stream)
    window.reach(_CHUNK)
    window.data = window.data.removeprefix(BOM).lstrip()
    while window.data:
        end = _next_envelope(window, limit)
        end = max(end, _declared_end(window, end, limit))
        yield _unwrap(bytes(window.data[:end]))
        del window.data[:end]


class _Window:
    """The part of a stream from the current message to as far as has been looked."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.data = bytearray()

    def reach(self, size: int) -> bool:
        while len(self.data) < size and (more := self.stream.read(_CHUNK)):
            self.data += more
        return len(self.data) >= size

    def has_envelope_at(self, start: int) -> bool:
        self.reach(start + _LOOKAHEAD)
        if _ENVELOPE_AND_HEADER.match(self.data, start, start + _LOOKAHEAD):
            return True
        after_blank_line = self.data.endswith((b"\n\n", b"\n\r\n"), 0, start)
        return after_blank_line and bool(_DATED_ENVELOPE.match(self.data, start, start + _LOOKAHEAD))


def _next_envelope(window: _Window, limit: int) -> int:
    """Where the next message starts, or the end of the stream."""
    position, end = 0, None
    while end is None and position <= limit:
        size = len(window.data)
        if found := window.data.find(b"\nFrom ", position) + 1:
            position = found
            end = found if window.has_envelope_at(found) else None
        elif window.reach(size + 1):
            position = max(position, size - len(b"From "))
        else:
            end = size
    if end is None or end > limit:
        raise MessageTooLargeError
    return end


def _declared_end(window: _Window, end: int, limit: int) -> int:
    """Where Content-Length says that the next message starts, if one does start there; else 0."""
    blank = _BLANK_LINE.search(window.data, 0, end)
    length = blank and _CONTENT_LENGTH.search(window.data, 0, blank.end())
    if not blank or not length:
        return 0
    declared = blank.end() + int(length[1])
    if not end < declared <= limit or not window.reach(declared):
        return 0
    window.reach(declared + _LOOKAHEAD)
    gap = window.data[declared : declared + 4]
    declared += len(gap) - len(gap.lstrip(b"\r\n"))
    return declared if declared == len(window.data) or window.has_envelope_at(declared) else 0


def _unwrap(text: bytes) -> bytes:
    if text.endswith(b"\n\r\n"):
        text = text[:-2]
    elif text.endswith(b"\n\n"):
        text = text[:-1]
    message = text.partition(b"\n")[2]
    return _QUOTE.sub(b"", message) if b">From " in message else message

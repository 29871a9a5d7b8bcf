"""A message as the plain text that its reader would see. Nothing here raises on malformed mail."""

import binascii
import codecs
import re
from dataclasses import dataclass

from lxml import etree

from antilab.mail import headers, mime

_SHOWN = ("From", "Reply-To", "To", "Cc", "Date", "Subject", "List-Id")
_LONGEST_FIELD, _MOST_PARTS, _MOST_LISTED = 2000, 20, 50
_ENCODED_WORD = re.compile(r"=\?([\w.:-]{1,40})(?:\*[\w-]{1,20})?\?([bq])\?([!->@-~]*)\?=(?: (?==\?))?", re.IGNORECASE)
_FILE_NAME = re.compile(rb'^(?:content-[^\n]{0,200}?|[ \t]{1,20})(?:file)?name\*?="?([^"\n;]{1,200})', re.I | re.M)
_BLOCKS = frozenset({"p", "div", "br", "tr", "li", "table", "blockquote", "hr", "h1", "h2", "h3", "h4", "h5", "h6"})
_UNSEEN = frozenset({"script", "style", "title"})


@dataclass(frozen=True)
class Readable:
    headers: dict[str, str]  # only those that a mail program shows, so no filter's verdict
    text: str
    links: list[str]  # where the HTML's links lead
    attachments: list[str]


def readable(raw: bytes) -> Readable:
    fields, body = headers.split(headers.without_envelope(headers.regular(raw)).lstrip(b"\n"))
    shown = {name: _field(value) for name in _SHOWN if (value := headers.first(fields, name.lower().encode()))}
    texts: dict[bool, list[str]] = {False: [], True: []}
    for _, part in zip(range(_MOST_PARTS), mime.text_parts(fields, body), strict=False):
        encoded = body[part.start : part.end]
        texts[part.html].append(_text(_decoded(encoded, part.encoding), part.charset.decode("latin-1")))
    page = _Page()
    for text in filter(str.strip, texts[True]):
        etree.fromstring(text.encode(errors="replace"), etree.HTMLParser(target=page, encoding="utf-8"))  # type: ignore[call-overload]
    # The HTML is what most people see, and spam fills the other alternative with innocent words.
    text = page.text() or "\n\n".join(texts[False]).strip()
    names = dict.fromkeys(_field(name) for name in _FILE_NAME.findall(headers.join(fields, body)))
    if not (text or names or any(texts.values())):
        text = _text(body, "")
    return Readable(shown, text, list(page.links)[:_MOST_LISTED], list(names)[:_MOST_LISTED])


def _decoded(encoded: bytes, encoding: bytes) -> bytes:
    if encoding == b"base64":  # leniently, as mail programs do: it may be cut off
        letters = re.sub(rb"[^A-Za-z0-9+/]", b"", encoded.partition(b"=")[0])
        return binascii.a2b_base64(letters[: len(letters) - (len(letters) % 4 == 1)] + b"==")
    return mime.decode(encoded, encoding) or encoded


def _text(data: bytes, charset: str) -> str:
    try:
        slow = codecs.lookup(charset).name in ("punycode", "idna")  # they take quadratic time, and are no charsets
        text = data.decode("utf-8" if slow else charset, "replace")
    except (LookupError, ValueError):
        text = data.decode("utf-8", "replace")
    return text.encode(errors="replace").decode()  # some codecs yield lone surrogates


def _field(value: bytes) -> str:
    """With the encoded words of RFC 2047 decoded."""

    def word(found: re.Match[str]) -> str:
        data = found[3].encode()
        return _text(_decoded(data, b"base64") if found[2] in "bB" else binascii.a2b_qp(data, header=True), found[1])

    return _ENCODED_WORD.sub(word, _text(value[:_LONGEST_FIELD], ""))


class _Page:
    """A target for lxml's parser, which keeps the words and the links."""

    def __init__(self) -> None:
        self.links: dict[str, None] = {}
        self._pieces: list[str] = []
        self._unseen = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._unseen = tag in _UNSEEN
        self._pieces.append("\n" if tag in _BLOCKS else " " if tag == "td" else "")
        if tag == "img":
            self._pieces.append(f"[{attributes.get('alt') or 'image'}]")
        if tag == "a" and (link := attributes.get("href")):
            self.links[link[:300]] = None

    def end(self, tag: str) -> None:
        self._unseen = False
        self._pieces.append("\n" * (tag in _BLOCKS and tag != "br"))

    def data(self, text: str) -> None:
        if not self._unseen:
            self._pieces.append(text.replace("\n", " "))

    def close(self) -> None:
        self._pieces.append("\n")

    def text(self) -> str:
        lines = (" ".join(line.split()) for line in "".join(self._pieces).split("\n"))
        return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()

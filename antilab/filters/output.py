"""Reading a verdict and a score out of the message that a filter hands back."""

import re

from antilab.filters.contract import FilterFailure, Verdict, checked_verdict
from antilab.filters.manifest import Manifest
from antilab.mail import headers

_TWO_LABELS = frozenset(("ham", "spam"))


def untagged(message: bytes, spam_header: str | None) -> bytes:
    """The message without its sender's own copy of the filter's header, which could pass for the verdict."""
    if not spam_header:
        return message
    name, start = _parts(spam_header)
    end = re.search(rb"(?:^|\n)\r?\n|\Z", message)
    assert end
    if name == b"subject":  # only the tag goes
        tag = rb"\s+".join(map(re.escape, start.split()))
        pattern, kept = rb"^(subject[ \t]*:\s*)(?:%b\s*?)+" % tag, rb"\1"
    else:
        pattern, kept = rb"^%b[ \t]*:.*\n?(?:[ \t].*\n?)*" % re.escape(name), b""
    head, body = message[: end.end()], message[end.end() :]
    return re.sub(pattern, kept, head, flags=re.IGNORECASE | re.MULTILINE) + body


def verdict_of(output: bytes, sent: bytes, manifest: Manifest) -> Verdict:
    """Of a filter that hands the message back, tagged or not. Nothing that the sender wrote in the body counts."""
    label = "spam" if manifest.spam_header and has_header(output, manifest.spam_header) else "ham"
    if not manifest.score:
        return Verdict(label)
    body = headers.regular(sent).partition(b"\n\n")[2].strip(b"\n")
    head, blank, rest = headers.regular(output).partition(b"\n\n")
    return checked_verdict(_TWO_LABELS, label, find_score(head + blank + rest.replace(body, b""), manifest.score))


def has_header(output: bytes, wanted: str) -> bool:
    """Whether the header block has a field like `wanted`: its name, and the start of its value, in any case."""
    message = headers.without_envelope(output.replace(b"\r\n", b"\n"))
    fields, _ = headers.split(message + b"\n\n")
    if not any(map(headers.name_of, fields)):
        raise FilterFailure(f"answered {output[:80]!r}, which does not start with mail headers")
    name, start = _parts(wanted)
    return any(value.lower().startswith(start) for value in headers.values(fields, name))


def find_score(output: bytes, pattern: str | None) -> float | None:
    found = re.search(pattern.encode(), output, re.MULTILINE) if pattern else None
    if not found or found[1] is None:
        return None
    try:
        return float(found[1])
    except ValueError:
        raise FilterFailure(f"gave the score {found[1][:80]!r}, which is not a number") from None


def _parts(spam_header: str) -> tuple[bytes, bytes]:
    field = spam_header.encode().lower()
    return field.partition(b":")[0].strip(), headers.value_of(field)

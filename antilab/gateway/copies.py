"""The copy of a message that a filter or product is shown: without any verdict that its sender may have forged."""

import re
from collections.abc import Iterable

from antilab.corpus import cleaning
from antilab.mail import headers

TRACKING = b"X-Antilab-Id"


def without_marks(raw: bytes, marks: Iterable[str]) -> bytes:
    """`marks` are the contestants' verdict headers. All lose the same ones, so that all see the same mail."""
    names, tags = {TRACKING.lower()}, []
    for mark in map(str.encode, marks):
        if headers.name_of(mark) != b"subject":
            names.add(headers.name_of(mark))
        elif tag := headers.value_of(mark):
            tags.append(rb"\s+".join(map(re.escape, tag.split())))
    fields, body = cleaning.parse(raw)
    kept = []
    for field in fields:
        name = headers.name_of(field)
        if name == b"subject" and tags:
            field = re.sub(rb"(?i)\A([^:]*:)(?:\s*(?:%b))+" % b"|".join(tags), rb"\1", field)
        if name not in names and not cleaning.is_telltale(name):
            kept.append(field)
    return headers.join(kept, body)

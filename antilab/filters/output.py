"""Reading a verdict and a score out of the message that a filter hands back."""

import re

from antilab.filters.contract import FilterFailure
from antilab.mail import headers


def has_header(output: bytes, wanted: str) -> bool:
    """Whether the header block has a field like `wanted`: its name, and the start of its value, in any case."""
    message = headers.without_envelope(output.replace(b"\r\n", b"\n"))
    fields, _ = headers.split(message + b"\n\n")
    if not any(map(headers.name_of, fields)):
        raise FilterFailure(f"answered {output[:80]!r}, which does not start with mail headers")
    field = wanted.encode().lower()
    start = headers.value_of(field)
    name = field.partition(b":")[0].strip()
    return any(value.lower().startswith(start) for value in headers.values(fields, name))


def find_score(output: bytes, pattern: str | None) -> float | None:
    found = re.search(pattern.encode(), output, re.MULTILINE) if pattern else None
    if not found or found[1] is None:
        return None
    try:
        return float(found[1])
    except ValueError:
        raise FilterFailure(f"gave the score {found[1][:80]!r}, which is not a number") from None

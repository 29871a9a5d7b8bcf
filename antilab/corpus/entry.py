"""What every reader yields and the store packs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

# What a replay does with a message. Only a TREC index asks for anything but "both".
Use = Literal["both", "classify", "train"]

# Takes a notice for the user about mail that was left out or is in doubt.
Notify = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class Entry:
    name: str  # the path inside the corpus; the same name twice is the same message again
    label: str  # lower case: ham, spam, grey or another category
    raw: bytes  # the file untouched, or one message of a mailbox with its quoting undone
    genre: str = ""  # the corpus's own word for this sort of mail, if it has one
    use: Use = "both"
    indexed: bool = False  # it has its place in the order from a TREC index

"""How much a corpus may hold. Input past a limit is refused by name, before it fills memory or disk."""

from antilab.errors import InputError

MAX_MESSAGE_BYTES = 64 << 20  # large providers accept 25 to 50 MB
MAX_LIST_BYTES = 256 << 20  # an index of some millions of lines
MAX_ARCHIVE_FILES = 2_000_000
MAX_ARCHIVE_BYTES = 32 << 30  # unpacked
MAX_EXPANSION = 200  # mail packs 3 to 30 times
ALWAYS_UNPACKED_BYTES = 1 << 30  # up to here, any expansion will do


def unpacked_limit(packed_size: int) -> int:
    """How many bytes an archive or a compressed file of this size may unpack to."""
    return min(MAX_ARCHIVE_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * packed_size))


def message_too_large(where: str) -> InputError:
    return InputError(
        f"{where} is larger than {MAX_MESSAGE_BYTES >> 20} MiB, the limit for one message. Take it out of the corpus."
    )


def unpacks_too_large(where: str, limit: int) -> InputError:
    return InputError(
        f"{where} unpacks to more than {limit >> 20:,} MiB, the limit for a file of its size. "
        "If it does hold mail, unpack it and give the result as the corpus."
    )

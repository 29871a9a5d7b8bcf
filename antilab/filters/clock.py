"""Simulated time for a program that was not written for it, through libfaketime.

The program's clock stands still at the time of the current call, so what it reads is exact.
"""

import contextlib
import os
from functools import cache
from pathlib import Path
from typing import Self

from antilab.errors import AntilabError

_FIRST = 1_704_067_200  # what it shows before the first call: 1 January 2024, when pre-training begins
_PLACES = ("lib/*/faketime", "lib*/faketime", "local/lib/faketime")


class Clock:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.variables = {
            "LD_PRELOAD": _library(),
            "FAKETIME_TIMESTAMP_FILE": str(file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_FMT": "%s",
            "NO_FAKE_STAT": "1",
            "TZ": "UTC",
        }

    def __enter__(self) -> Self:
        self._descriptor = os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o600)
        self.set(_FIRST)
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def set(self, time: float) -> None:
        """One write of a fixed length, so that a reader never finds the file empty."""
        os.pwrite(self._descriptor, f"{time:016.3f}\n".encode(), 0)


@cache
def _library() -> str:
    for place in _PLACES:
        with contextlib.suppress(StopIteration):
            return str(next(Path("/usr").glob(f"{place}/libfaketimeMT.so.1")))
    raise AntilabError("`clock: simulated` needs libfaketime. Install it: sudo apt install libfaketime")

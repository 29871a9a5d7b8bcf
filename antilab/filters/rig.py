"""What the instances of one filter share inside one job: their files, the clock, and the count of failures."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from antilab.errors import AntilabError, MachineError
from antilab.filters.package import Filter
from antilab.filters.watchdog import Watchdog

FAILURE_LIMIT = 0.01  # of a run's planned calls
_MOST_STDERR = 2**20


@dataclass
class Tally:
    """What a filter cost in one job, and how often it failed."""

    planned: int = 0  # calls, in the whole run
    seconds: float = 0.0
    failures: int = 0
    last_failure: str = ""
    inexact: set[str] = field(default_factory=set)  # why the same seed might give another log
    stderr: bytes = b""

    def check(self) -> None:
        if self.failures > FAILURE_LIMIT * self.planned:
            raise AntilabError(
                f"{self.failures:,} of a run's {self.planned:,} planned calls to the filter failed, which is "
                f"over {FAILURE_LIMIT:.0%}, so the test stops without rates.\n{self.last_failure}"
            )


@dataclass(frozen=True)
class Rig:
    filter: Filter
    folder: Path  # the package, on this machine
    scratch: Path
    labels: frozenset[str]
    stderr: IO[bytes]
    watchdog: Watchdog
    tally: Tally

    def describe(self, problem: str, subject: str) -> str:
        """A failure in full: what happened, the command, the message at fault and the end of stderr."""
        if shutil.disk_usage(self.scratch).free < 2**20:
            raise MachineError(f"there is no space left in {self.scratch.parent}")
        manifest = self.filter.manifest
        lines = [
            f"The filter {self.filter.name} {problem}.",
            f"  command: {manifest.command or manifest.entry}",
        ]
        if subject:
            lines.append(f"  message: {subject}")
        tail = _tail(self.stderr, 1500).decode(errors="replace").strip().splitlines()[-10:]
        lines.append("  stderr:  " + ("\n           ".join(tail) or "(nothing)"))
        return "\n".join(lines)


@contextlib.contextmanager
def open_rig(
    chosen: Filter, folder: Path, scratch: Path, planned: int, categories: Iterable[str] = ()
) -> Iterator[Rig]:
    """For the main thread of a process of its own, whose standard output and error it takes over."""
    labels = frozenset(("ham", "spam", "unsure", *categories))
    with contextlib.ExitStack() as stack:
        stderr = stack.enter_context((scratch / "stderr").open("a+b", buffering=0))
        if chosen.manifest.interface == "python":
            stack.enter_context(_printing_to(stderr))
        watchdog = stack.enter_context(Watchdog(chosen.manifest.timeout / 1000))
        rig = Rig(chosen, folder, scratch, labels, stderr, watchdog, Tally(planned))
        yield rig
        rig.tally.stderr = _tail(stderr, _MOST_STDERR)


def _tail(file: IO[bytes], size: int) -> bytes:
    sys.stdout.flush()
    sys.stderr.flush()
    return os.pread(file.fileno(), size, max(0, os.fstat(file.fileno()).st_size - size))


@contextlib.contextmanager
def _printing_to(file: IO[bytes]) -> Iterator[None]:
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    for stream in saved:
        os.dup2(file.fileno(), stream)
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)

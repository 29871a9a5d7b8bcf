"""A machine as seen from inside: its facts, its depot, and the jobs that run on it.

This module and what it imports are also sent as text to machines where nothing is installed
(see `parcels.machine_side`). So they use the standard library alone, and pass only plain values.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from antilab.cluster.depot import Depot
from antilab.cluster.zygote import Child, Zygote
from antilab.errors import MachineError

BEAT = 2  # seconds between signs of life, both ways
MASTER_PATIENCE = 12  # seconds of silence after which the master gives a machine up
MACHINE_PATIENCE = 20  # and after which a machine ends all that it runs for the master


def _free_memory() -> int:
    """In bytes, within the limit of our container, if any."""
    fields = Path("/proc/meminfo").read_text().split()
    free = int(fields[fields.index("MemAvailable:") + 1]) * 1024
    with contextlib.suppress(OSError, ValueError):
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def facts() -> dict[str, Any]:
    system = "Linux"
    with contextlib.suppress(OSError, IndexError):
        system = Path("/etc/os-release").read_text().split("PRETTY_NAME=")[1].splitlines()[0].strip("\"'")
    glibc = None
    with contextlib.suppress(OSError, ValueError):
        glibc = (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None
    return {
        "python": "{}.{}".format(*sys.version_info),
        "processor": os.uname().machine,
        "glibc": glibc,
        "system": system,
        "cores": len(os.sched_getaffinity(0)),
        "memory": _free_memory(),
        "address": [*os.environ.get("SSH_CONNECTION", "").split()[2:], None][0],
    }


class Host(Depot):
    facts = staticmethod(facts)

    def __init__(self, directory: str) -> None:
        super().__init__(directory)
        self._zygote: Zygote | None = None
        self._children: dict[str, Child] = {}
        self._cancelled: set[str] = set()
        self._lock = threading.Lock()

    def answer(self, method: str, *arguments: Any) -> tuple[Any, str | None]:
        """A call from afar: its value, or what went wrong."""
        try:
            return getattr(self, method)(*arguments), None
        except MachineError as error:
            return None, str(error)
        except OSError as error:
            return None, f"{error.strerror or error} ({error.filename or self._root})"
        except Exception as error:
            return None, f"{method} failed: {error!r}"

    def warm(self, path: Sequence[str], preload: Sequence[str]) -> None:
        """Get ready for jobs, which will find their modules on `path`."""
        if self._zygote:
            self._zygote.close()
        self._zygote = Zygote(path, preload)

    def run(self, name: str, order: bytes, note: Callable[[Any], None] = lambda _: None) -> tuple[bytes | int, float]:
        assert self._zygote
        with self._lock:
            child = self._children[name] = self._zygote.fork()
            if name in self._cancelled:
                child.cancel()
        try:
            return child.run(order, note)
        finally:
            del self._children[name]

    def cancel(self, name: str) -> None:
        """Also works on a job that has yet to arrive."""
        with self._lock:
            self._cancelled.add(name)
            if child := self._children.get(name):
                child.cancel()

    def close(self) -> None:
        if self._zygote:
            self._zygote.close()
        super().close()

"""The one process that the master starts over SSH. Like `host`, it is sent as text.

It answers the master's calls and supervises the Dask worker. A remote process outlives its SSH
connection, so the resident ends all below it when its input ends or the master falls silent.
"""

import contextlib
import os
import queue
import select
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from antilab.cluster import guard
from antilab.cluster.channel import Channel
from antilab.cluster.host import BEAT, MACHINE_PATIENCE, Host
from antilab.errors import MachineError

_WORKER = "import sys; sys.path[:0] = {path!a}; import antilab.cluster.worker; antilab.cluster.worker.main()"


class Pipes:
    """Two descriptors as one stream, which ends after a silence."""

    def __init__(self, incoming: int, outgoing: int, patience: float | None) -> None:
        self._incoming, self._outgoing, self._patience = incoming, outgoing, patience

    def sendall(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._outgoing, rest) :]

    def recv(self, size: int) -> bytes:
        ready = select.select([self._incoming], [], [], self._patience)[0]
        return os.read(self._incoming, size) if ready else b""

    def fileno(self) -> int:
        return self._incoming

    def close(self) -> None:
        os.close(self._incoming)
        os.close(self._outgoing)

    @classmethod
    def take_standard(cls, patience: float | None) -> "Pipes":
        """Move stdin and stdout out of the way of stray output and of child processes."""
        pipes = cls(os.dup(0), os.dup(1), patience)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        return pipes


class Resident(Host):
    def __init__(self, directory: str, master: Channel) -> None:
        super().__init__(directory)
        self._master = master
        self._worker: subprocess.Popen[bytes] | None = None

    def start_worker(self, path: Sequence[str], options: dict[str, Any]) -> int:
        """Returns its port. Should it end, the master is told why."""
        worker = self._worker = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER.format(path=list(path))],
            stdin=subprocess.PIPE,  # secrets go here, not in the arguments; and it ends when this closes
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        assert worker.stdin
        assert worker.stdout
        last_words: deque[bytes] = deque(maxlen=1)
        listener = _start(lambda: last_words.extend(worker.stderr or ()))

        def obituary() -> str:
            return f"its worker {guard.describe_exit(worker.wait())}"

        channel = Channel(Pipes(worker.stdout.fileno(), worker.stdin.fileno(), None))
        try:
            channel.send({**options, "local_directory": self.folder("work")})
            port: int = channel.recv()
        except (EOFError, OSError):
            listener.join(5)
            raise MachineError(f"{obituary()}: {b''.join(last_words).decode(errors='replace').strip()}") from None
        _start(lambda: self._master.send(obituary()))
        return port

    def end(self) -> None:
        if self._worker:
            self._worker.kill()
        _start(self.close)
        deadline = time.monotonic() + 5  # for the guards to remove their scratch folders
        while any(guard.children()) and time.monotonic() < deadline:
            guard.reap()
            time.sleep(0.02)
        guard.end_descendants()


def _start(body: Callable[[], object]) -> threading.Thread:
    def run() -> None:
        with contextlib.suppress(OSError):  # the master has gone, as the main thread will find
            body()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def main(directory: str) -> None:
    """Calls are `(method, *arguments)`, and answers `(value, problem)`. None is a sign of life."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    master = Channel(Pipes.take_standard(MACHINE_PATIENCE))
    guard.adopt_orphans()
    resident = Resident(directory, master)
    calls: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()

    def beat() -> None:
        while True:
            master.send(None)
            time.sleep(BEAT)

    def serve() -> None:
        while True:
            master.send(resident.answer(*calls.get()))

    try:
        for number in (signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        _start(beat)
        _start(serve)
        while True:
            if call := master.recv():
                calls.put(call)
    finally:
        resident.end()
        os._exit(0)

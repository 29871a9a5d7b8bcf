"""One command's stay inside a Dask worker, ours or anybody's. Like `host`, it is sent as text."""

import contextlib
import threading
import time
import zlib
from typing import Any

from antilab.cluster.host import BEAT, Host

_PROGRESS_INTERVAL = 1  # seconds

_tenants: dict[str, "Tenant"] = {}


class Tenant(Host):
    def __init__(self, name: str, worker: Any, directory: str, lease: float) -> None:
        super().__init__(directory)
        self._name, self._worker, self._lease = name, worker, lease
        self._leaving = threading.Event()
        self.renew()
        threading.Thread(target=self._stay, daemon=True).start()

    def _stay(self) -> None:
        """A worker that no resident watches must itself notice that the master has gone."""
        while not self._leaving.wait(BEAT) and time.monotonic() < self._expiry:
            self._tell(None)
        del _tenants[self._name]
        self.close()

    def _tell(self, message: Any) -> None:
        with contextlib.suppress(Exception):  # the worker is closing; the master will miss our beat
            self._worker.log_event(self._name, message)

    def renew(self) -> None:
        self._expiry = time.monotonic() + self._lease

    def leave(self) -> None:
        self._leaving.set()

    def work(self, name: str, order: bytes, takes_slot: bool) -> tuple[bytes | int, float]:
        due = 0.0

        def note(value: Any) -> None:
            nonlocal due
            if not isinstance(value, float) or time.monotonic() >= due:
                due = time.monotonic() + _PROGRESS_INTERVAL
                self._tell((name, value))

        if not takes_slot:
            from distributed import secede

            secede()
        ending, pause = self.run(name, order, note)
        return ending if isinstance(ending, int) else zlib.compress(ending, 1), pause


def answer(name: str, method: str, *arguments: Any) -> tuple[Any, str | None]:
    if method == "arrive":
        from distributed import Worker

        address, directory, lease = arguments
        workers = [worker for worker in Worker._instances if worker.status.name in ("running", "paused")]
        worker = next(w for w in workers if address in (w.address, w.contact_address))
        _tenants[name] = Tenant(name, worker, directory, lease)
        return None, None
    if tenant := _tenants.get(name):
        return tenant.answer(method, *arguments)
    return None, "it heard nothing from the master for too long"

"""A station is a machine that is ready for jobs, however it is reached. This machine is one."""

import contextlib
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from antilab import places
from antilab.cluster import depot
from antilab.cluster.channel import pack
from antilab.cluster.guard import unwrap
from antilab.cluster.jobs import Asset
from antilab.cluster.zygote import Order, Zygote


class Station(Protocol):
    name: str
    slots: int
    memory: int
    assets: Mapping[str, str]

    def start(
        self, order: Order, note: Callable[[Any], None], done: Callable[[bytes], None]
    ) -> Callable[[], None]:
        """Returns a way to cancel. `done` is called once, whatever happens, with an outcome."""


def cores() -> int:
    return len(os.sched_getaffinity(0))


def free_memory() -> int:
    """In bytes, within the limit of our container, if any."""
    fields = Path("/proc/meminfo").read_text().split()
    free = int(fields[fields.index("MemAvailable:") + 1]) * 1024
    with contextlib.suppress(OSError, ValueError):
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


class LocalStation:
    def __init__(self, slots: int | None, preload: Sequence[str]) -> None:
        self._zygote = Zygote(preload)
        self.name = "localhost"
        self.slots = slots or cores()
        self.memory = free_memory()
        self.assets: Mapping[str, str] = {}

    def provide(self, assets: Sequence[Asset]) -> None:
        self.assets = {asset.key: self._provide(asset) for asset in assets}

    def _provide(self, asset: Asset) -> str:
        source = str(asset.path.absolute())
        if not asset.install:
            return source
        copy = depot.installed_path(places.cache("installed"), asset.key)
        if not depot.is_installed(copy):
            order = Order(
                depot.install, (asset.title, source, str(copy), asset.install, asset.root), self.name, {}
            )
            unwrap(self._zygote.fork().run(pack(order), print))
        return str(copy)

    def start(
        self, order: Order, note: Callable[[Any], None], done: Callable[[bytes], None]
    ) -> Callable[[], None]:
        packed = pack(order)
        child = self._zygote.fork()
        threading.Thread(target=lambda: done(child.run(packed, note)), daemon=True).start()
        return child.cancel

    def close(self) -> None:
        self._zygote.close()

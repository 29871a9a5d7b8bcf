"""Giving a machine what it lacks, however it is reached."""

import contextlib
import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from antilab.cluster import parcels
from antilab.cluster.install import installed
from antilab.cluster.jobs import Asset
from antilab.errors import MachineError

_CHUNK = 1 << 20

Call = Callable[..., Any]  # `call(method, *arguments)` on the machine's `Host`


@dataclass(frozen=True)
class Provided:
    path: Sequence[str]  # where its jobs find their modules
    assets: Mapping[str, str]
    sent: int


class Supplier:
    """Serves all the machines of one command at once."""

    def __init__(self, assets: Sequence[Asset], preload: Sequence[str]) -> None:
        self.preload = list(preload)
        self._assets = [(asset, parcels.of_asset(asset)) for asset in assets]
        self._code = parcels.of_code(preload)
        self._libraries: dict[str, parcels.Parcel] = {}
        self._lock = threading.Lock()

    def provide(self, call: Call, facts: Mapping[str, Any]) -> Provided:
        sent = 0

        def send(parcel: parcels.Parcel) -> str:
            nonlocal sent
            for _ in range(2):  # what an earlier upload left may be damaged
                if found := call("find", parcel.key):
                    return str(found)
                sent += _upload(call, parcel)
            if found := call("find", parcel.key):
                return str(found)
            raise MachineError(f"{parcel.key} arrived damaged twice. Check its disk")

        with self._lock:
            libraries = parcels.of_libraries(facts)
            libraries = self._libraries.setdefault(libraries.key, libraries)
        path = [send(parcel) for parcel in [*self._code, libraries]]
        warm = functools.cache(lambda: call("warm", path, []))
        assets = {asset.key: installed(call, asset, send(parcel), warm) for asset, parcel in self._assets}
        return Provided(path, assets, sent)

    def close(self) -> None:
        for parcel in [*self._code, *self._libraries.values(), *(parcel for _, parcel in self._assets)]:
            with contextlib.suppress(OSError):
                parcel.close()


def _upload(call: Call, parcel: parcels.Parcel) -> int:
    start: int | None = call("begin", parcel.key, parcel.digest())
    if start is None:
        return 0
    offset = start
    while chunk := parcel.read(offset, _CHUNK):
        call("append", chunk)
        offset += len(chunk)
    call("finish", parcel.key)
    return offset - start

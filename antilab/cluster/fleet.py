"""What the commands do with machines. Light to import: SSH and Dask load only when they are needed."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from antilab.cluster.dispatch import Dispatcher
from antilab.cluster.jobs import Asset, Executor
from antilab.cluster.machines import Machine
from antilab.cluster.station import LocalStation
from antilab.errors import AntilabError

if TYPE_CHECKING:
    from antilab.settings.ssh import Ssh


@dataclass(frozen=True)
class Fleet:
    machines: Sequence[Machine]
    ssh: "Ssh"
    jobs: int | None = None  # slots on each machine, whatever the list says
    accept_new_hosts: bool = False
    scheduler: str | None = None  # the address of a Dask cluster to use instead of the machines
    notify: Callable[[str], None] = lambda notice: None


@dataclass(frozen=True)
class Built:
    machine: Machine
    slots: int = 0
    sent: int = 0  # bytes
    problem: str | None = None


def build(fleet: Fleet, assets: Sequence[Asset]) -> list[Built]:
    with open_executor(fleet, assets, ()) as executor:
        return [Built(fleet.machines[0], executor.slots["localhost"])]


@contextlib.contextmanager
def open_executor(fleet: Fleet, assets: Sequence[Asset], preload: Sequence[str]) -> Iterator[Executor]:
    if fleet.scheduler or not all(machine.is_local for machine in fleet.machines):
        raise AntilabError("Only localhost can run jobs so far.")
    with contextlib.closing(LocalStation(fleet.jobs or fleet.machines[0].slots, preload)) as station:
        try:
            station.provide(assets)
        except AntilabError as error:
            raise AntilabError(f"No machine can be used.\n  localhost: {error}") from None
        yield Dispatcher([station], fleet.notify)

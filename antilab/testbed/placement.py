"""Which machine is home to each server and spammer."""

from collections.abc import Sequence
from dataclasses import dataclass

from antilab.settings.schema import Settings
from antilab.world import identity


@dataclass(frozen=True)
class Placement:
    """What one machine is home to. A server comes with its users and an instance of each filter."""

    machine: str
    sites: range
    spammers: range

    @property
    def servers(self) -> list[str]:
        return [identity.server_name(site) for site in self.sites]


def place(settings: Settings, machines: Sequence[str]) -> list[Placement]:
    """Servers are dealt out in turn, and the spammers after them."""
    count = len(machines)
    return [
        Placement(
            machine,
            range(number, settings.servers, count),
            range((number - settings.servers) % count, settings.spammers, count),
        )
        for number, machine in enumerate(machines)
    ]

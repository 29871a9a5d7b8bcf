"""Which machine is home to each server and spammer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from antilab.settings.schema import Settings
from antilab.world import identity
from antilab.world.chance import Ints
from antilab.world.messages import CAMPAIGN, NOBODY
from antilab.world.plan import Plan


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


def origins(plan: Plan, machines: int) -> Ints:
    """For each message of the run, the number of its sender's home, as `place` deals them.

    Outsiders and lists have no home, and are spread over the machines by name.
    """
    rows = len(plan.leaves_from)
    turn = np.where(plan.leaves_from == NOBODY, plan.messages.sender[:rows], plan.leaves_from)
    spam = np.flatnonzero(plan.messages.kind[:rows] == CAMPAIGN)
    campaign = plan.messages.send[spam] - plan.messages.send[spam[:1]]
    turn[spam] = plan.settings.servers + plan.spammers[campaign]
    return turn % machines

"""One job for a whole run, where the sites are not independent.

The job keeps the one order of events, and each instance lives on its site's home machine. An event
ends before the next begins, so the log does not depend on where the instances are.
"""

import os
import time
from array import array
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from antilab.cluster.jobs import Workplace
from antilab.corpus.store import Store
from antilab.errors import InputError
from antilab.experiment.piece import Piece, total_tally
from antilab.filters.contract import Mail, Verdict
from antilab.filters.rig import Tally
from antilab.testbed.job import Order, is_shared
from antilab.testbed.placement import place
from antilab.testbed.stage import Stage, categories_of
from antilab.world.plan import make_plan


class Network:
    """The job's hold on its agents."""

    def __init__(self, workplace: Workplace, order: Order) -> None:
        self._order, self._agents = order, workplace.agents
        self.addresses = workplace.addresses
        listed = [machine for machine in order.machines if machine in self._agents]
        self.homes = place(order.settings, listed or list(self._agents))
        self.home_of = dict(sorted((site, home.machine) for home in self.homes for site in home.sites))
        self._hosts = [home.machine for home in self.homes if home.sites]
        if order.filter.manifest.runs_alone and len(self._hosts) < len(self.home_of):
            raise InputError(
                f"The filter {order.filter.name} runs once on a machine at a time, but this test needs all its "
                f"{len(self.home_of)} servers at once. List more machines, or use --set servers={len(self._hosts)}."
            )

    def call(self, machine: str, *request: Any) -> Any:
        agent = self._agents[machine]
        agent.send(request)
        return agent.recv()

    def call_all(self, requests: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
        """The machines work at the same time."""
        for machine, request in requests.items():
            self._agents[machine].send(request)
        return {machine: self._agents[machine].recv() for machine in requests}

    def call_hosts(self, *request: Any) -> dict[str, Any]:
        """On each machine that has a site."""
        return self.call_all(dict.fromkeys(self._hosts, request))

    def start(self, stage: Stage, categories: Iterable[str]) -> frozenset[str]:
        """Start the filter's service and instances, and pre-train them. Gives their abilities."""
        order, manifest = self._order, self._order.filter.manifest
        self.call_hosts("open", order.filter, categories, os.urandom(16).hex())
        service = {}
        if manifest.service:
            service["ANTILAB_SERVICE"] = self.call(self._hosts[0], "start_service", order.seed)
        ring = [self.call(machine, "reserve", site) for site, machine in self.home_of.items()]
        variables: dict[str, dict[int, dict[str, str]]] = {machine: {} for machine in self._hosts}
        for site, machine in self.home_of.items():
            peers = ring[site + 1 :] + ring[:site] if "peers" in manifest.abilities else []
            variables[machine][site] = {**service, "ANTILAB_PEERS": ",".join(peers)}
        started = self.call_all({machine: ("start", order.seed, own) for machine, own in variables.items()})
        abilities: frozenset[str] = started[self._hosts[0]]
        if "peers" in manifest.abilities:
            self.call_hosts("await_peers")
        lessons = stage.lessons if "learn" in abilities else []
        # Only a list is learned once and copied, and what peers or a service learn cannot be copied.
        self.call_hosts("brief", stage.planned_calls(abilities), tuple(lessons) if is_shared(order.filter) else lessons)
        for site, machine in self.home_of.items():
            self.call(machine, "pretrain", site)
        return abilities

    def close(self) -> Tally:
        tallies: list[Tally] = [self.call(machine, "close") for machine in reversed(self._hosts)]  # the service last
        latencies = array("f", (seconds for tally in tallies for seconds in tally.latencies))
        return replace(total_tally(tallies), latencies=latencies)


class FarInstance:
    """Stands for the instance in an agent."""

    def __init__(self, network: Network, site: int, abilities: frozenset[str]) -> None:
        self.abilities = abilities
        self._network, self._site, self._home = network, site, network.home_of[site]
        self._hears = {label: self._ask("hears", label) for label in ("ham", "spam")}

    def _ask(self, *request: Any) -> Any:
        return self._network.call(self._home, "instance", self._site, *request)

    @property
    def training_errors(self) -> int:
        return int(self._ask("training_errors"))

    @property
    def declined(self) -> int:
        return int(self._ask("declined"))

    def classify(self, mail: Mail, source: str) -> Verdict:
        verdict: Verdict = self._ask("classify", mail, source)
        return verdict

    def outbound(self, mail: Mail, source: str) -> bool:
        return bool(self._ask("outbound", mail, source))

    def hears(self, label: str) -> bool:
        return bool(self._hears[label])

    def feedback(self, mail: Mail, message_id: str, label: str, source: str) -> bool:
        return bool(self._ask("feedback", mail, message_id, label, source))


# Plays a run, given a function that starts the filter and gives its abilities.
Play = Callable[[Network, Stage, Callable[[], frozenset[str]]], dict[int, bytes]]


def conduct_run(workplace: Workplace, order: Order, play: Play) -> Piece:
    began = time.perf_counter()
    network = Network(workplace, order)
    store = Store(workplace.assets[order.corpus_key])
    plan = make_plan(order.settings, store, order.seed, order.model)
    stage = Stage(plan, store, order.sites, is_shared(order.filter), workplace.advance)
    content = play(network, stage, lambda: network.start(stage, categories_of(store)))
    machines = ", ".join(home.machine for home in network.homes)
    return Piece(content, plan.digest, network.close(), time.perf_counter() - began, machines)


def play_network(workplace: Workplace, order: Order) -> Piece:
    """With the built-in server."""

    def play(network: Network, stage: Stage, start: Callable[[], frozenset[str]]) -> dict[int, bytes]:
        abilities = start()
        return stage.play({site: FarInstance(network, site, abilities) for site in order.sites})

    return conduct_run(workplace, order, play)

"""One job: some sites of one run, against one filter. This is the whole run, from seed to log."""

import gc
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

from antilab.cluster.jobs import Workplace
from antilab.corpus.store import Store
from antilab.experiment.piece import Piece
from antilab.filters.contract import Mail, instance_seed
from antilab.filters.instance import Instance
from antilab.filters.package import Filter
from antilab.filters.rig import Rig, open_rig
from antilab.settings.schema import Settings
from antilab.testbed.ledger import Ledger, describe_sources
from antilab.testbed.pacing import Pacer
from antilab.testbed.schedule import Schedule
from antilab.testbed.site import Agenda, Site, play
from antilab.world import identity
from antilab.world.compose import Composer
from antilab.world.messages import CAMPAIGN
from antilab.world.plan import Plan, make_plan


@dataclass(frozen=True)
class Order:
    settings: Settings
    filter: Filter
    corpus_key: str
    seed: int
    sites: Sequence[int]


def play_sites(workplace: Workplace, order: Order) -> Piece:
    began = time.perf_counter()
    gc.set_threshold(50_000)  # a run makes millions of tuples, and no cycles
    store = Store(workplace.assets[order.corpus_key])
    plan = make_plan(order.settings, store, order.seed)
    folder = workplace.assets[order.filter.digest]
    categories = set(store.labels) - {"grey"}
    with open_rig(order.filter, folder, workplace.scratch, 0, categories) as rig:
        stage = Stage(plan, store, rig, order.sites, workplace.advance)
        content: dict[int, bytes] = {}
        # One site at a time needs one instance at a time. Paced sites must share the wall clock.
        together = order.settings.time_scale != "max" and not order.filter.manifest.runs_alone
        for sites in [order.sites] if together else [[site] for site in order.sites]:
            content |= stage.play(sites)
    return Piece(content, plan.digest, rig.tally, time.perf_counter() - began, workplace.machine)


class Stage:
    """What the sites of a job share."""

    def __init__(
        self, plan: Plan, store: Store, rig: Rig, sites: Sequence[int], advance: Callable[[float], None]
    ) -> None:
        self._plan, self._store, self._rig = plan, store, rig
        self._composer = Composer(plan, store)
        self._schedule = Schedule(plan, self._composer, shared="peers" in rig.filter.manifest.abilities)
        self._sources = describe_sources(store)
        self._deliveries = self._schedule.deliveries(range(plan.settings.servers))
        self._advance = _counter(advance, self._schedule.deliveries(sites))

    def play(self, numbers: Sequence[int]) -> dict[int, bytes]:
        """Play these sites in one order of events, and return each one's part of the log."""
        plan, settings = self._plan, self._plan.settings
        agenda: Agenda = []
        with ExitStack() as stack:
            instances = {number: stack.enter_context(self._instance(number)) for number in numbers}
            for instance in instances.values():
                self._pretrain(instance)
            ledgers = {number: Ledger(number, settings.users_per_server, self._sources) for number in numbers}
            sites = {n: Site(plan, self._store.names, instances[n], ledgers[n], agenda) for n in numbers}
            events = self._schedule.events(numbers, "outbound" in instances[numbers[0]].abilities)
            if settings.time_scale == "max":
                play(events, sites, agenda, None, self._advance)
            else:
                pacer = Pacer(settings.time_scale, settings.lag_tolerance / 1000)
                play(events, sites, agenda, pacer.wait, self._advance)
                pacer.wait(settings.duration)
                pacer.check()
        return {
            number: ledgers[number].close(self._composer, instance.training_errors, instance.declined)
            for number, instance in instances.items()
        }

    def _instance(self, site: int) -> Instance:
        return Instance(self._rig, instance_seed(self._plan.seed, identity.server_name(site)))

    def _pretrain(self, instance: Instance) -> None:
        self._rig.tally.planned = self._deliveries
        if "learn" in instance.abilities:
            self._rig.tally.planned += len(self._plan.pretraining) * self._plan.settings.servers
            instance.train(self._lessons)

    @cached_property
    def _lessons(self) -> list[tuple[Mail, str, str]]:
        plan, rows = self._plan, self._plan.pretraining
        return [
            (mail, "spam" if kind == CAMPAIGN else "ham", self._store.names[source])
            for (_, mail), kind, source in zip(
                self._composer.compose(rows), plan.messages.kind[rows], plan.source[rows], strict=True
            )
        ]


def _counter(advance: Callable[[float], None], total: int) -> Callable[[], None]:
    """Something to call at each delivery, which reports a hundred times in all."""
    step = total // 100 + 1
    done = 0

    def count() -> None:
        nonlocal done
        done += 1
        if not done % step:
            advance(done / total)

    return count

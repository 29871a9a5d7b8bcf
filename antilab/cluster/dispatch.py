"""Which job goes to which station, and what happens when an attempt fails."""

import queue
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from antilab.cluster.guard import unwrap
from antilab.cluster.jobs import Job, Result
from antilab.cluster.station import Station
from antilab.cluster.zygote import Crash, Order
from antilab.errors import AntilabError, MachineError


class Dispatcher:
    def __init__(self, stations: Sequence[Station], notify: Callable[[str], None]) -> None:
        self._station = stations[0]
        self._notify = notify

    @property
    def slots(self) -> Mapping[str, int]:
        return {self._station.name: self._station.slots}

    def run(
        self, jobs: Sequence[Job[Result]], progress: Callable[[Job[Result], float], None]
    ) -> Iterator[tuple[Job[Result], Result]]:
        station = self._station
        events: queue.SimpleQueue[tuple[Job[Result], Any]] = queue.SimpleQueue()
        waiting = deque(jobs)
        running: dict[Job[Result], Callable[[], None]] = {}
        failures: dict[Job[Result], int] = {}

        def post(job: Job[Result], value: Any) -> None:
            events.put((job, value))

        def fill() -> None:
            while waiting and len(running) < station.slots:
                job = waiting[0]
                if running and sum(other.memory for other in [job, *running]) > station.memory:
                    return
                if job.exclusive and any(other.exclusive == job.exclusive for other in running):
                    return
                order = Order(job.function, job.argument, station.name, station.assets, job.exclusive)
                running[waiting.popleft()] = station.start(order, partial(post, job), partial(post, job))

        try:
            fill()
            while running:
                job, value = events.get()
                if isinstance(value, float):
                    progress(job, value)
                    continue
                del running[job]
                try:
                    result = unwrap(value)
                except (Crash, MachineError) as error:
                    failures[job] = failures.get(job, 0) + 1
                    if failures[job] == 3:
                        raise AntilabError(f"{job.title} failed three times: {error}") from None
                    self._notify(f"{job.title} will run again: {error}")
                    waiting.appendleft(job)
                    fill()
                else:
                    fill()
                    yield job, result
        finally:
            for cancel in running.values():
                cancel()

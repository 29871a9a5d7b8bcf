"""A testbed test on the master: which runs there are, and how each is cut into jobs."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from antilab.cluster.jobs import Job
from antilab.experiment.fanout import PlannedRun, conduct, pieces_per_run
from antilab.experiment.piece import Piece
from antilab.experiment.study import Study
from antilab.results import layout
from antilab.results.summary import Report
from antilab.testbed.job import Order, play_sites
from antilab.testbed.placement import place
from antilab.world.size import check_limits, size_of
from antilab.world.sources import check_fit, pools_of

PROTOCOL = "testbed"
PRELOAD = ("antilab.testbed.job",)
# Settings that cannot change a log.
IRRELEVANT = ("time_scale", "lag_tolerance", "replay", "gateway")
_MOST_DELIVERIES = 1_100_000  # of one job, whose part of the log is held in memory
_BYTES_PER_DELIVERY = 600


def run_test(study: Study, seeds: Sequence[int]) -> Report:
    check(study)
    return conduct(study, study.identity(PROTOCOL, IRRELEVANT), plan_runs(study, seeds), PRELOAD)


def check(study: Study) -> None:
    """Refuse, before any work, a world that is too large or a corpus that is too small."""
    check_limits(study.settings)
    pools = pools_of(study.store, study.settings)
    check_fit(pools, study.settings)
    if pools.disputed:
        study.fleet.notify(
            f"Left out: {pools.disputed} messages whose copies are labelled both spam and not spam. "
            "`antilab corpus check` lists them."
        )


def plan_runs(study: Study, seeds: Sequence[int], folder: Path = Path()) -> list[PlannedRun]:
    """Seed by seed, so that a test that is cut short has the same runs of each filter."""
    return [
        PlannedRun(
            layout.log_path(folder / layout.folder_name(chosen.name), seed),
            study.log_header(PROTOCOL, chosen, seed),
            partial(_jobs, Order(study.settings, chosen, study.corpus_key, seed, range(study.settings.servers))),
            study.settings.duration / 1000,
        )
        for seed in seeds
        for chosen in study.filters
    ]


def _jobs(order: Order, slots: Mapping[str, int], runs: int) -> list[Job[Piece]]:
    settings, manifest = order.settings, order.filter.manifest
    deliveries = size_of(settings).deliveries
    homes = [home for home in place(settings, list(slots)) if home.sites]
    share = max(1, sum(slots.values()) // len(homes))
    jobs = []
    for home in homes:
        if settings.time_scale == "max":
            least = -(-deliveries // (len(homes) * _MOST_DELIVERIES))
            pieces = max(least, pieces_per_run(runs, share, len(home.sites)))
        else:  # each job lasts as long as the whole run
            pieces = max(1, share // runs)
        for first in range(min(pieces, len(home.sites))):
            sites = home.sites[first::pieces]
            jobs.append(
                Job(
                    f"run {order.seed} of {order.filter.name}",
                    play_sites,
                    Order(settings, order.filter, order.corpus_key, order.seed, sites),
                    home.machine,
                    exclusive="filter" if manifest.runs_alone else None,
                    memory=deliveries * _BYTES_PER_DELIVERY,
                )
            )
    return jobs

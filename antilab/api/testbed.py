"""The main job: `build` and `runs`."""

from dataclasses import dataclass
from typing import Unpack

from antilab.api.options import Options, seeds_of, settings_of, study_of
from antilab.cluster import fleet
from antilab.experiment.study import Study
from antilab.results.summary import Report
from antilab.testbed.placement import Placement, place
from antilab.testbed.runs import check, run_test
from antilab.world.size import check_limits


@dataclass(frozen=True)
class Deployment:
    study: Study
    machines: list[fleet.Built]
    homes: dict[str, Placement]  # of the machines that can be used


def build(**options: Unpack[Options]) -> Deployment:
    """Put antilab, the corpus and the filters on the machines, and say what each is home to."""
    study = _study(options)
    check(study)
    machines = fleet.build(study.fleet, study.assets)
    homes = place(study.settings, [built.machine.name for built in machines if not built.problem])
    return Deployment(study, machines, {home.machine: home for home in homes})


def runs(count: int, seed: int = 1, **options: Unpack[Options]) -> Report:
    """Play `count` runs of the testbed, with the seeds from `seed` on, building first if needed."""
    seeds = seeds_of(count, seed)
    return run_test(_study(options), seeds)


def _study(options: Options) -> Study:
    settings = settings_of(options)
    check_limits(settings)
    return study_of(options, settings)

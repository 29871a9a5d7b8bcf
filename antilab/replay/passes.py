"""A replay on the master: which passes there are, and how each is cut into jobs."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from antilab.cluster.jobs import Executor, Job, Workplace
from antilab.corpus.store import Store
from antilab.experiment.fanout import PlannedRun, conduct, pieces_per_run
from antilab.experiment.piece import Piece
from antilab.experiment.study import Study
from antilab.filters.package import Filter
from antilab.replay import fit, unlearning
from antilab.replay.bench import Pass
from antilab.replay.folds import Share, play_folds
from antilab.replay.online import play_pass
from antilab.replay.plan import FOLDED, Protocol, make_plan
from antilab.results import layout
from antilab.results.summary import Report
from antilab.settings.schema import Settings

PRELOAD = ("antilab.replay.online", "antilab.replay.unlearning")
_IRRELEVANT = sorted(Settings.model_fields.keys() - {"corpus", "replay", "scoring"})
_MOST_JOBS = 32  # of one pass: each must hold enough messages to notice a filter that keeps failing


def run_replay(study: Study, protocol: Protocol, seeds: Sequence[int], told: Filter | None = None) -> Report:
    """`told` is the one of the study's filters that is a self-training command."""
    study = replace(study, settings=_with_order(study))
    settings, notify = study.settings, study.fleet.notify
    fit.check(protocol, settings, study.store)
    if told:
        fit.check_self_training(protocol, settings, study.store)
    for doubt in fit.doubts(protocol, settings, study.store, study.filters):
        notify(doubt)

    identity = study.identity(protocol, _IRRELEVANT)
    if _passes_are_alike(protocol, settings, study.store):
        if len(seeds) > 1:
            notify(f"Playing one pass, not {len(seeds)}: all would be the same, and would seem to be more evidence.")
        seeds, identity["seed"] = seeds[:1], seeds[0]

    passes = [
        Pass(protocol, settings, chosen, study.corpus_key, seed, chosen is told)
        for seed in seeds
        for chosen in study.filters
    ]
    cutter = _Cutter(study, passes[: len(study.filters)])
    runs = [PlannedRun(_log_of(one), _header(study, one), partial(cutter.jobs, one)) for one in passes]
    return conduct(study, identity, runs, PRELOAD, cutter.check_unlearning)


def _with_order(study: Study) -> Settings:
    settings = study.settings
    if settings.replay.order != "auto":
        return settings
    replay = settings.replay.model_copy(update={"order": "given" if study.store.indexed else "mixed"})
    return settings.model_copy(update={"replay": replay})


def _passes_are_alike(protocol: Protocol, settings: Settings, store: Store) -> bool:
    """Whether every seed would have each message classified after the same training."""
    replay = settings.replay
    if replay.noise:
        return False
    if protocol == "cross":  # with a fold for each source, it is loo
        return replay.folds == len(set(store.sources(settings.corpus.duplicates).tolist()))
    return protocol == "loo" or (replay.order == "given" and not replay.pretrain)


def _log_of(one: Pass) -> Path:
    return layout.log_path(Path(layout.folder_name(one.filter.name)), one.seed)


def _header(study: Study, one: Pass) -> dict[str, object]:
    replay = one.settings.replay
    return study.log_header(one.protocol, one.filter, one.seed, _IRRELEVANT) | {
        "order": replay.order,
        "folds": replay.folds if one.protocol == "cross" else None,
        "told": 1 if one.told else None,
    }


class _Cutter:
    """Cuts passes into jobs."""

    def __init__(self, study: Study, one_of_each_filter: Sequence[Pass]) -> None:
        self._study = study
        self._passes = one_of_each_filter
        first = one_of_each_filter[0]
        self._folds = len(make_plan(first.protocol, first.settings, study.store, first.seed).folds)
        self._shares: dict[str, int] = {}  # for each filter that unlearns, the jobs of a pass

    def check_unlearning(self, executor: Executor) -> None:
        """Always with seed 0, so that the choice is the same for every pass, whichever command plays it."""
        if not self._folds or self._study.settings.replay.retrain:
            return
        pairs = {
            one.filter.name: [
                self._job("the unlearning check", one, unlearning.examine, (replace(one, seed=0), has_learned))
                for has_learned in (False, True)
            ]
            for one in self._passes
        }
        findings = dict(executor.run([job for pair in pairs.values() for job in pair], lambda job, share: None))
        for name, pair in pairs.items():
            (first, in_batches), (second, _) = (findings[job] for job in pair)
            if objection := unlearning.objection(first, second):
                self._study.fleet.notify(f"{name} {objection}, so each of {self._folds:,} folds trains it afresh.")
            else:
                # Each job begins by learning the whole corpus, which only batches make cheap. The slots have no
                # say: a log must not depend on them even if the check has missed something.
                self._shares[name] = 8 if in_batches and self._folds >= 1000 else 2

    def jobs(self, one: Pass, slots: Mapping[str, int], runs: int) -> list[Job[Piece]]:
        job = partial(self._job, f"pass {one.seed}", one)
        if one.protocol not in FOLDED:
            return [job(play_pass, one)]
        unlearns = one.filter.name in self._shares
        if unlearns:
            count = self._shares[one.filter.name]
        else:
            count = min(pieces_per_run(runs, sum(slots.values()), self._folds), _MOST_JOBS)
        edges = [self._folds * number // count for number in range(count + 1)]
        return [job(play_folds, Share(one, range(*ends), unlearns)) for ends in itertools.pairwise(edges)]

    def _job(self, title: str, one: Pass, function: Callable[[Workplace, Any], Any], argument: object) -> Job[Any]:
        manifest = one.filter.manifest
        return Job(
            f"{title} of {one.filter.name}",
            function,
            argument,
            exclusive="filter" if manifest.runs_alone else None,
            memory=self._study.store.path.stat().st_size + int(manifest.memory),  # an instance keeps its lessons
        )

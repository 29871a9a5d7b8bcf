"""cross and loo: each fold is classified by an instance that knows all the other folds.

All mail has the same time here, so that a message's place in the corpus tells nothing.
"""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from antilab.cluster.jobs import Workplace
from antilab.errors import AntilabError
from antilab.experiment.piece import Piece
from antilab.filters.contract import ERROR, Verdict
from antilab.filters.instance import Instance
from antilab.filters.rig import FAILURE_LIMIT
from antilab.replay.bench import Bench, Pass, open_bench
from antilab.results import writer

# A fold, its verdicts, and the log's line on the learning that failed or was declined on the way.
Outcome = tuple[int, list[Verdict], str]


@dataclass(frozen=True)
class Share:
    """Some folds of a pass."""

    order: Pass
    folds: range
    unlearning: bool


def play_folds(workplace: Workplace, share: Share) -> Piece:
    began = time.perf_counter()
    content, errors = {}, 0
    with open_bench(workplace, share.order) as bench:
        plan, tally = bench.plan, bench.rig.tally
        if not share.unlearning:
            tally.planned = len(plan.folds) * (len(plan.pretraining) + len(plan.messages))
        starts = [0, *itertools.accumulate(map(len, plan.folds))]
        method = _by_unlearning if share.unlearning else _by_retraining
        for done, (fold, verdicts, training) in enumerate(method(bench, share.folds), 1):
            lines = [
                bench.line(number, place, verdict, fold=fold + 1 if plan.protocol == "cross" else None)
                for place, number, verdict in zip(itertools.count(starts[fold]), plan.folds[fold], verdicts)
            ]
            content[fold] = "".join((*lines, training)).encode()
            # Nearly all the calls of retraining are lessons, among which failed verdicts would not show.
            errors += verdicts.count(ERROR)
            if errors > FAILURE_LIMIT * 2 * len(plan.messages):
                raise AntilabError(
                    f"The filter failed on {errors:,} of a run's {len(plan.messages):,} messages, "
                    f"so the test stops without rates.\n{tally.last_failure}"
                )
            workplace.advance(done / len(share.folds))
    return Piece(content, plan.digest, tally, time.perf_counter() - began, workplace.machine)


def _by_retraining(bench: Bench, folds: Sequence[int]) -> Iterator[Outcome]:
    for fold in folds:
        with bench.instance(all_but(bench, bench.plan.folds[fold])) as instance:
            verdicts = classify(bench, instance, bench.plan.folds[fold])
        yield fold, verdicts, writer.training(instance.training_errors, instance.declined)


def _by_unlearning(bench: Bench, folds: Sequence[int]) -> Iterator[Outcome]:
    """One instance serves fold after fold. A fold that it cannot forget gets a fresh one."""
    plan = bench.plan
    left = list(reversed(folds))
    while left:
        with bench.instance(all_but(bench, plan.folds[left[-1]])) as instance:
            logged, ready = (0, 0), True
            while ready:
                fold = left.pop()
                verdicts = classify(bench, instance, plan.folds[fold])
                errors, declined = instance.training_errors, instance.declined
                yield fold, verdicts, writer.training(errors - logged[0], declined - logged[1])
                logged = errors, declined
                ready = bool(left) and swap(bench, instance, plan.folds[fold], plan.folds[left[-1]])


def swap(bench: Bench, instance: Instance, back: Sequence[int], away: Sequence[int]) -> bool:
    """Learn some messages and unlearn others. False if any of that failed or was declined."""
    before = instance.training_errors + instance.declined
    if "learn" in instance.abilities:
        instance.train(bench.lessons(back))
        instance.untrain(bench.lessons(away))
    return instance.training_errors + instance.declined == before


def all_but(bench: Bench, held: Sequence[int]) -> Iterator[int]:
    left_out = set(held)
    return (number for number in bench.plan.messages if number not in left_out)


def classify(bench: Bench, instance: Instance, numbers: Sequence[int]) -> list[Verdict]:
    return [instance.classify(bench.mail(number), bench.store.names[number]) for number in numbers]

"""From one log to what its rates and intervals need."""

from collections import Counter
from dataclasses import astuple, dataclass
from pathlib import Path

from antilab.errors import InputError
from antilab.results.intervals import Sample
from antilab.results.reader import Header, read_batches

UNDECIDED = ("grey", "pending")  # truths that are in neither class


@dataclass
class Counts:
    """Scored deliveries. `unsure` and `errors` are also counted within `fn` and `tn`."""

    tp: int = 0
    fn: int = 0
    fp: int = 0
    tn: int = 0
    unsure: int = 0
    errors: int = 0
    feedback: int = 0
    feedback_errors: int = 0
    declined: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def scored(self) -> int:
        return self.tp + self.fn + self.fp + self.tn


@dataclass(frozen=True)
class Run:
    header: Header
    deliveries: int  # scored or not
    counts: Counts
    spam: Sample  # a hit is the verdict spam
    ham: Sample  # every other category


def count_run(path: Path) -> Run:
    counts = Counts()
    outcomes: Counter[tuple[str | None, ...]] = Counter()
    try:
        for batch in read_batches(path):
            messages = []
            for element in batch.elements:
                get = element.get
                if verdict := get("verdict"):
                    messages.append((get("group") or get("source"), get("truth"), verdict, get("scored")))
                elif element.tag == "feedback":
                    counts.feedback += 1
                elif element.tag == "training":
                    counts.feedback_errors += int(get("errors", 0))
                    counts.declined += int(get("declined", 0))
                elif element.tag == "message":
                    raise ValueError("a message has no verdict")
            outcomes.update(messages)
        spam, ham = _samples(outcomes, counts)
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}. Delete it, and repeat the run.") from None
    return Run(batch.header, outcomes.total(), counts, spam, ham)


def _samples(outcomes: Counter[tuple[str | None, ...]], counts: Counts) -> tuple[Sample, Sample]:
    spam, ham = Sample(), Sample()
    for (source, truth, verdict, scored), count in outcomes.items():
        if source is None or not truth:
            raise ValueError("a message has no source or no truth")
        if scored == "0" or truth in UNDECIDED:
            continue
        sample = spam if truth == "spam" else ham
        sample.trials[source] = sample.trials.get(source, 0) + count
        if verdict == "spam":
            sample.hits[source] = sample.hits.get(source, 0) + count
        elif verdict == "error":
            sample.unknown[source] = sample.unknown.get(source, 0) + count
            counts.errors += count
        elif verdict == "unsure":
            counts.unsure += count
    counts.tp, counts.fp = sum(spam.hits.values()), sum(ham.hits.values())
    counts.fn, counts.tn = sum(spam.trials.values()) - counts.tp, sum(ham.trials.values()) - counts.fp
    return spam, ham

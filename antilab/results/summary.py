"""One filter's result over its runs, and the report that holds those of a test."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from antilab.errors import InputError
from antilab.results import layout
from antilab.results.counts import Counts, Run, count_run
from antilab.results.intervals import Rate, estimate

JSON_FORMAT = 1


@dataclass(frozen=True)
class Result:
    filter: str
    protocol: str
    runs: int
    deliveries: int
    counts: Counts
    tp_rate: Rate | None  # None without any spam
    fp_rate: Rate | None
    unsure_share: float
    demo: bool
    inexact: tuple[str, ...]  # why the same seeds might give other logs
    filter_share: float | None  # of the jobs' time
    logs: tuple[Path, ...]


@dataclass(frozen=True)
class Report:
    out: Path
    results: tuple[Result, ...]
    time_scale: float | None  # reached: the simulated time of all runs over the wall time
    notes: tuple[str, ...] = ()  # what a reader of the rates must know

    @property
    def had_errors(self) -> bool:
        return any(result.counts.errors or result.counts.feedback_errors for result in self.results)

    def as_json(self) -> dict[str, Any]:
        results = [asdict(result) for result in self.results]
        for result in results:
            del result["logs"]
            result["exact"] = not result["inexact"]
        head = {"format": JSON_FORMAT, "out": str(self.out), "results": results}
        return head | {"time_scale": self.time_scale, "notes": self.notes}


def summarise(out: Path, logs: Iterable[Path], notes: Sequence[str] = ()) -> Report:
    """A result for each folder of logs, in the order met."""
    folders: dict[Path, list[Path]] = {}
    for log in logs:
        folders.setdefault(log.parent, []).append(log)
    timing = _read_json(out / layout.TIMING)
    time_scale = timing["simulated"] / timing["wall"] if timing.get("simulated") else None
    return Report(out, tuple(map(_result, folders.values())), time_scale, tuple(notes))


def summarise_folder(out: Path) -> Report:
    """From the logs alone. The other files, where they are still there, add timings and tell of missing runs."""
    logs = layout.find_logs(out)
    planned = [out / name for name in _read_json(out / layout.TEST).get("logs", ())]
    place = {folder: number for number, folder in enumerate(dict.fromkeys(log.parent for log in planned))}
    logs.sort(key=lambda log: place.get(log.parent, len(place)))
    missing = len(set(planned) - set(logs))
    notes = [f"{missing} of the {len(planned)} runs have no log: repeat the command, with this --out, to finish."]
    return summarise(out, logs, notes if missing else ())


def _result(logs: list[Path]) -> Result:
    runs = [count_run(log) for log in logs]
    _check_alike(logs, runs)
    header = runs[0].header
    counts = sum((run.counts for run in runs), Counts())
    timings = [_read_json(layout.timing_of(log)) for log in logs]
    busy = sum(timing.get("job_seconds", 0) for timing in timings)
    return Result(
        header.filter,
        header.protocol,
        len(runs),
        sum(run.deliveries for run in runs),
        counts,
        estimate([run.spam for run in runs], hits_are_wrong=False),
        estimate([run.ham for run in runs], hits_are_wrong=True),
        counts.unsure / max(counts.scored, 1),
        header.demo,
        tuple(sorted({why for run in runs for why in run.header.inexact.split(", ") if why})),
        sum(timing.get("filter_seconds", 0) for timing in timings) / busy if busy else None,
        tuple(logs),
    )


def _check_alike(logs: list[Path], runs: list[Run]) -> None:
    """A log that was copied in from another test, or twice, must not be averaged in."""
    first, seen = runs[0].header, dict[int, Path]()
    for log, run in zip(logs, runs, strict=True):
        for what in ("filter", "protocol", "corpus"):
            if getattr(run.header, what) != getattr(first, what):
                raise InputError(f"{log} and {logs[0]} are not of the same {what}. Keep them in separate folders.")
        if seen.setdefault(run.header.seed, log) != log:
            raise InputError(f"{log} and {seen[run.header.seed]} have the same seed. Remove one of them.")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        data: dict[str, Any] = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return data

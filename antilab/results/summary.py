"""The report on one test or several: a result for each folder of logs, and their comparisons."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from antilab.errors import InputError
from antilab.results import layout
from antilab.results.comparison import Comparison, compare
from antilab.results.counts import Counts, Run
from antilab.results.result import Reading, Result, read_result
from antilab.results.saved import Test, TestTiming, points_of

JSON_FORMAT = 1
_PLAIN = Reading()
_NOT_IN_JSON = ("detail", "logs", "headers", "roc", "spread")


@dataclass(frozen=True)
class Report:
    out: Path
    results: tuple[Result, ...]
    time_scale: float | None  # reached: the simulated time of all runs over the wall time
    notes: tuple[str, ...] = ()  # what a reader of the rates must know
    comparisons: tuple[Comparison, ...] = ()
    aliases: dict[str, str] | None = None  # if anonymous: the real name behind each alias
    corrections: Path | None = None  # the file of corrected labels
    detailed: bool = False  # whether every measure was asked for
    others: tuple[Path, ...] = ()  # the further folders of a comparison

    @property
    def folders(self) -> tuple[Path, ...]:
        return (self.out, *self.others)

    @property
    def had_errors(self) -> bool:
        counts = sum((result.counts for result in self.results), Counts())
        return bool(counts.errors or counts.unscored_errors or counts.feedback_errors)

    def as_json(self) -> dict[str, Any]:
        data = {
            "format": JSON_FORMAT,
            "out": "" if self.aliases else str(self.out),
            "results": [_plain(result) | {"exact": not result.inexact} for result in self.results],
            "comparisons": _plain(self.comparisons),
            "time_scale": self.time_scale,
            "notes": self.notes,
        }
        if any(result.detail for result in self.results):
            data["details"] = [{"name": result.name, **(_plain(result.detail) or {})} for result in self.results]
        return data


def summarise(out: Path, logs: Iterable[Path], notes: Sequence[str] = (), reading: Reading = _PLAIN) -> Report:
    """A result for each folder of logs, in the order met."""
    return _report({out: list(logs)}, list(notes), reading)


def summarise_folder(out: Path, reading: Reading = _PLAIN) -> Report:
    """From the logs alone. The other files, where they are still there, add timings and tell of missing runs."""
    return summarise_folders([out], reading)


def summarise_folders(outs: Sequence[Path], reading: Reading = _PLAIN) -> Report:
    notes: list[str] = []
    tests, seen = {}, set[Path]()
    for out in outs:
        tests[out] = _logs_of(out, notes, "the test" if reading.anonymous or len(outs) == 1 else str(out))
        if seen & (own := {log.resolve() for log in tests[out]}):
            raise InputError(f"The logs in {out} are given twice. Name each folder once.")
        seen |= own
    return _report(tests, notes, reading)


def _logs_of(out: Path, notes: list[str], title: str) -> list[Path]:
    logs = layout.find_logs(out)
    planned = [out / name for name in Test.read(out / layout.TEST).logs]
    place = {folder: number for number, folder in enumerate(dict.fromkeys(log.parent for log in planned))}
    logs.sort(key=lambda log: place.get(log.parent, len(place)))
    if missing := len(set(planned) - set(logs)):
        notes.append(
            f"{missing} of the {len(planned)} runs of {title} have no log: repeat the command, with its --out, "
            "to finish."
        )
    if strays := [log for log in set(logs) - set(planned) if log.parent in place]:
        notes.append(
            f"{len(strays)} of the logs, such as {min(strays).name}, were not written by {title}, and are averaged "
            "in. Their settings agree, but they may be of another version of the filter."
        )
    return logs


def _report(tests: dict[Path, list[Path]], notes: list[str], reading: Reading) -> Report:
    results: list[Result] = []
    runs: list[list[Run]] = []
    for out, logs in tests.items():
        folders: dict[Path, list[Path]] = {}
        for log in logs:
            folders.setdefault(log.parent, []).append(log)
        for own, point in zip(folders.values(), points_of(out, list(folders)), strict=True):
            result, counted = read_result(own, point, reading)
            results.append(result)
            runs.append(counted)
    if reading.corrections:
        notes.append(reading.corrections.check())
    aliases = None
    if reading.anonymous:
        results, runs, aliases = _anonymous(results, runs)
    results = _named(results, reading.anonymous)
    pending = any(result.gold and result.gold.pending for result in results)
    if pending and len(results) > 1:
        notes.append("The filters are not compared while mail is pending: it is the very mail that they disagree on.")
    out, *others = tests
    timing = TestTiming.read(None if others else out / layout.TIMING)
    return Report(
        out,
        tuple(results),
        timing.simulated / timing.wall if timing.simulated and timing.wall else None,
        tuple(notes),
        () if pending else tuple(compare(results, runs)),
        aliases,
        reading.corrections.path if reading.corrections else None,
        reading.detailed,
        tuple(others),
    )


def _named(results: list[Result], anonymous: bool) -> list[Result]:
    """A sweep of one filter names its results by their points. Equal names are told apart by their folders."""
    alone = len({result.filter for result in results}) == 1
    names = []
    for result in results:
        point = ", ".join(f"{key}={value}" for key, value in result.point.items())
        names.append(result.filter if not point else point if alone else f"{result.filter}, {point}")
    counts = Counter(names)
    for number, result in enumerate(results):
        if counts[names[number]] > 1:
            folder = result.logs[0].parent
            if folder.name == layout.folder_name(result.filter):
                folder = folder.parent
            names[number] += f" ({number + 1 if anonymous else folder})"
    return [replace(result, name=name) for result, name in zip(results, names, strict=True)]


def _anonymous(results: list[Result], runs: list[list[Run]]) -> tuple[list[Result], list[list[Run]], dict[str, str]]:
    """Lettered and ordered by catch rate, since the order of the names or of the command would give them away."""
    rank: dict[str, tuple[float, int]] = {}
    for result in results:
        rank.setdefault(result.filter, (-(result.tp_rate.mean if result.tp_rate else 0), result.counts.fp))
    alias = {name: f"Filter {_letters(number)}" for number, name in enumerate(sorted(rank, key=rank.__getitem__))}
    order = sorted(range(len(results)), key=lambda number: list(alias).index(results[number].filter))
    hidden = [
        replace(
            one, filter=alias[one.filter], version="", tuning=one.tuning if one.tuning in ("", "default") else "changed"
        )
        for one in results
    ]
    return [hidden[n] for n in order], [runs[n] for n in order], {letters: name for name, letters in alias.items()}


def _letters(number: int) -> str:
    return (_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value) if field.name not in _NOT_IN_JSON)
        return {name: _plain(getattr(value, name)) for name in names}
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else value

"""Printing a report, and ending with the exit code that it calls for."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from antilab.cli.terminal import say, show, show_json, show_table

if TYPE_CHECKING:
    from antilab.results.intervals import Rate
    from antilab.results.requirements import Requirement
    from antilab.results.summary import Report, Result


def requirements(texts: Sequence[str]) -> "list[Requirement]":
    """Parsed before the work starts, so that a slip does not cost a test."""
    from antilab.results.requirements import Requirement

    return [Requirement.parse(text) for text in texts]


def conclude(report: "Report", as_json: bool, wanted: "Sequence[Requirement]") -> None:
    if as_json:
        show_json(report.as_json())
    else:
        show_report(report)
    for note in report.notes:
        say(note)
    breaches = [breach for result in report.results for one in wanted if (breach := one.breach(result))]
    for breach in breaches:
        say(breach)
    if report.had_errors:
        say("Some calls to the filter failed. The .stderr files beside the logs say how.")
    raise SystemExit(1 if breaches else 3 if report.had_errors else 0)


def show_report(report: "Report") -> None:
    for result in report.results:
        _show_result(result)
        show()
    if report.time_scale:
        show(f"Time scale reached: {report.time_scale:,.0f}")
    show(f"Logs: {report.out}")


def _show_result(result: "Result") -> None:
    counts = result.counts
    corpus = " on the demo corpus (generated mail: not a measure of real use)" if result.demo else ""
    show(f"{result.filter}: {result.runs:,} run{'s' * (result.runs > 1)}, {result.deliveries:,} deliveries{corpus}")
    show_table(
        ("", "mean", "95% on this corpus", "95% on mail like it", "messages"),
        [
            (
                "true-positive rate",
                *_cells(result.tp_rate),
                f"{counts.tp:,} of {counts.tp + counts.fn:,} spam",
            ),
            (
                "false-positive rate",
                *_cells(result.fp_rate),
                f"{counts.fp:,} of {counts.fp + counts.tn:,} ham",
            ),
        ],
    )
    facts = [
        f"unsure {percent(result.unsure_share)}",
        f"errors {counts.errors:,}",
        f"feedback {counts.feedback:,}",
    ]
    for count, what in (
        (counts.feedback_errors, "feedback errors"),
        (counts.declined, "learning declined"),
        (result.deliveries - counts.scored, "not scored"),
    ):
        if count:
            facts.append(f"{what} {count:,}")
    if result.filter_share is not None:
        facts.append(f"{result.filter_share:.0%} of the time was the filter's")
    show("; ".join(facts))
    if result.inexact:
        show(f"Not exact ({', '.join(result.inexact)}): the same seeds may give other logs.")


def _cells(rate: "Rate | None") -> tuple[str, str, str]:
    if rate is None:
        return "none", "", ""
    return percent(rate.mean), span(rate.low, rate.high), span(rate.corpus_low, rate.corpus_high)


def span(low: float, high: float) -> str:
    return f"{percent(low)} to {percent(high)}"


def percent(share: float) -> str:
    """Two decimals, and more near 0 and 1, so that a rare error is never rounded away."""
    gap = 100 * min(abs(share), abs(1 - share))
    return f"{100 * share:.{min(6, max(2, 1 - math.floor(math.log10(gap)))) if gap else 2}f}%"

"""What a job hands back. Jobs import this module, so it stays light."""

from collections.abc import Sequence
from dataclasses import dataclass

from antilab.filters.rig import Tally


@dataclass(frozen=True)
class Piece:
    """Part of one run's log, such as some sites or some folds."""

    content: dict[int, bytes]  # elements of the log, by their place in it
    mail: str  # the digest of the whole run's mail, as this job computed it
    tally: Tally
    seconds: float
    machine: str


def total_tally(tallies: Sequence[Tally]) -> Tally:
    """Of several parts of one run. The latencies stay with the parts."""
    return Tally(
        planned=max(tally.planned for tally in tallies),
        seconds=sum(tally.seconds for tally in tallies),
        failures=sum(tally.failures for tally in tallies),
        last_failure=max(tally.last_failure for tally in tallies),
        inexact=set().union(*(tally.inexact for tally in tallies)),
        stderr=b"".join(tally.stderr for tally in tallies),
        version=" / ".join(sorted({tally.version for tally in tallies} - {""})),
    )

"""What a job hands back. Jobs import this module, so it stays light."""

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

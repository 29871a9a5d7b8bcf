"""Results, from logs alone."""

import os
from pathlib import Path

from antilab.results import layout
from antilab.results.summary import Report, summarise_folder


def report(out: str | os.PathLike[str] | None = None) -> Report:
    """The results in an --out folder; by default, the newest under results/."""
    return summarise_folder(Path(out).expanduser() if out else layout.newest())

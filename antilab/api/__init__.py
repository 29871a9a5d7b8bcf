"""What the command line and notebooks call. Each name is loaded when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from antilab.api.options import Options as Options
    from antilab.api.results import report as report
    from antilab.api.testbed import build as build
    from antilab.api.testbed import runs as runs

_HOMES = {"Options": "options", "report": "results", "build": "testbed", "runs": "testbed"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__} has no attribute {name}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)

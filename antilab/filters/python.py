"""The python interface: a class that runs inside the job's own process."""

import os
import sys
import traceback
import types
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from antilab.filters.contract import Adapter, Context, FilterFailure, Mail, Verdict, checked_verdict
from antilab.filters.manifest import Manifest


class Python(Adapter):
    def __init__(self, manifest: Manifest, context: Context) -> None:
        assert manifest.entry
        self._context = context
        self._labels = context.labels
        file, _, name = manifest.entry.rpartition(":")
        os.environ.update(context.variables)
        self._filter = self._guard(lambda: getattr(_import(context.folder, file), name.strip())(context))
        if not hasattr(self._filter, "classify"):
            raise FilterFailure(f"has no method classify in {manifest.entry}")
        self._classify = self._filter.classify
        methods = {name for name in ("learn", "unlearn", "outbound") if hasattr(self._filter, name)}
        self.abilities = frozenset(methods | ({"peers"} & set(manifest.abilities)))
        self.batches = frozenset(name for name in ("learn_many", "unlearn_many") if hasattr(self._filter, name))
        if hasattr(self._filter, "close"):
            context.cleanup.callback(self._guard, self._filter.close)

    def classify(self, mail: Mail) -> Verdict:
        try:
            answer = self._classify(mail)
        except (Exception, SystemExit) as error:
            raise self._failure(error) from None
        if isinstance(answer, (tuple, list)) and 1 <= len(answer) <= 3:
            return checked_verdict(self._labels, *answer)
        return checked_verdict(self._labels, answer)

    def learn(self, mail: Mail, label: str) -> bool:
        return self._guard(self._filter.learn, mail, label) is not False

    def unlearn(self, mail: Mail, label: str) -> bool:
        return self._guard(self._filter.unlearn, mail, label) is not False

    def learn_many(self, lessons: Sequence[tuple[Mail, str]]) -> int:
        return int(self._guard(lambda: int(self._filter.learn_many(lessons) or 0)))

    def unlearn_many(self, lessons: Sequence[tuple[Mail, str]]) -> int:
        return int(self._guard(lambda: int(self._filter.unlearn_many(lessons) or 0)))

    def outbound(self, mail: Mail) -> bool:
        self._guard(self._filter.outbound, mail)
        return True

    def _guard(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            raise self._failure(error) from None

    def _failure(self, error: BaseException) -> FilterFailure:
        """Its own lines of the stack go to its stderr."""
        folder = str(self._context.folder)
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.filename.startswith(folder):
                place = f"{os.path.relpath(frame.filename, folder)}, line {frame.lineno}: {frame.line}\n"
                self._context.stderr.write(place.encode(errors="replace"))
        return FilterFailure(f"raised {type(error).__name__}: {error!s:.300}")


def _import(folder: Path, file: str) -> types.ModuleType:
    """A fresh copy of the module and of its neighbours, so that no global passes between instances."""
    os.chdir(folder)
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    for name in _neighbours(folder):
        module = sys.modules.get(name)
        if module and str(folder) in str(getattr(module, "__file__", None) or getattr(module, "__path__", "")):
            for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == name]:
                del sys.modules[loaded]
    module = sys.modules["antilab_filter"] = types.ModuleType("antilab_filter")
    module.__file__ = str(folder / file)
    exec(_compile(folder / file), module.__dict__)
    return module


@cache
def _neighbours(folder: Path) -> set[str]:
    return {path.name.partition(".")[0] for path in folder.iterdir()}


@cache
def _compile(path: Path) -> types.CodeType:
    return compile(path.read_bytes(), path, "exec", dont_inherit=True)

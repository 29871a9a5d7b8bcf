"""The --out folder: claiming it, continuing it, and writing files whole or not at all."""

import contextlib
import fcntl
import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from antilab import __version__
from antilab.errors import InputError
from antilab.results import layout
from antilab.settings.schema import Settings

_FORMAT = 1


@contextlib.contextmanager
def claim(out: Path | None, identity: Mapping[str, Any], settings: Settings, logs: Sequence[Path]) -> Iterator[Path]:
    """Hold the folder for one test, whose `logs` are relative to it. A test that gets nowhere leaves nothing."""
    made = not (out and out.exists())
    try:
        if out:
            out.mkdir(parents=True, exist_ok=True)
        out = out or new_folder()
        lock = os.open(out, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"Cannot use {out or layout.RESULTS} for results: {error.strerror}.") from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another antilab is writing to {out}. Wait for it, or choose another --out.") from None
        except OSError:  # some network file systems cannot lock a folder
            pass
        _record(out, {"antilab": __version__, **identity}, settings, logs)
        try:
            yield out
        finally:
            if not any(out.rglob("*.xml")):
                _clear(out, made)
    finally:
        os.close(lock)


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.stem}.part")
    try:
        with part.open("wb") as file:
            file.writelines(chunks)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def write_json(path: Path, data: Any) -> None:
    write_whole(path, [json.dumps(data, indent=1).encode(), b"\n"])


def add_timing(out: Path, wall: float, simulated: float) -> None:
    """Add one command's seconds to those of the commands that worked on this folder before."""
    path = out / layout.TIMING
    earlier = json.loads(path.read_bytes()) if path.exists() else {"wall": 0, "simulated": 0}
    write_json(path, {"wall": earlier["wall"] + wall, "simulated": earlier["simulated"] + simulated})


def new_folder() -> Path:
    layout.RESULTS.mkdir(exist_ok=True)
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for number in itertools.count(1):
        out = layout.RESULTS / (stamp if number == 1 else f"{stamp}-{number}")
        with contextlib.suppress(FileExistsError):
            out.mkdir()
            break
    return out


def _record(out: Path, identity: Mapping[str, Any], settings: Settings, logs: Sequence[Path]) -> None:
    for part in out.rglob(".run-*.part"):
        part.unlink()
    names = [log.as_posix() for log in logs]
    if any(not path.name.endswith(".part") for path in out.iterdir()):
        try:
            earlier = json.loads((out / layout.TEST).read_bytes())
            differences = list(_differences(earlier["identity"], json.loads(json.dumps(identity))))
            if not differences:
                names = [*earlier["logs"], *names]
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{out} holds files that are not a test's. Choose a new or empty --out.") from None
        if differences and any(out.rglob("*.xml")):
            raise InputError(f"{out} holds a different test: {'; '.join(differences[:5])}. Choose another --out.")
    write_json(out / layout.TEST, {"format": _FORMAT, "identity": identity, "logs": list(dict.fromkeys(names))})
    text = yaml.dump(settings.model_dump(mode="json"), Dumper=yaml.CSafeDumper, sort_keys=False)
    write_whole(out / layout.SETTINGS, [text.encode()])


def _differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in dict.fromkeys([*old, *new]):
            yield from _differences(old.get(key), new.get(key), f"{name}.{key}")
    elif old != new:
        name = name.removeprefix(".").removeprefix("settings.")
        if name == "corpus" or name.endswith(".package") or isinstance(old, dict) or isinstance(new, dict):
            yield f"{name} differs"
        else:
            yield f"{name} was {old}, and is now {new}"


def _clear(out: Path, made: bool) -> None:
    for name in (layout.TEST, layout.SETTINGS, layout.TIMING):
        (out / name).unlink(missing_ok=True)
    if made:
        with contextlib.suppress(OSError):
            out.rmdir()

"""A machine's own copies of assets, and their install scripts."""

import contextlib
import fcntl
import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from antilab.cluster.guard import describe_exit
from antilab.cluster.jobs import Workplace
from antilab.cluster.scratch import remove
from antilab.errors import AntilabError

_SHOWN_LINES = 40


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    with open(f"{path}.lock", "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def installed_path(parent: Path, key: str) -> Path:
    """Machines may share a home folder, but a script may also change the machine that it runs on."""
    return parent / socket.gethostname() / key


def is_installed(copy: Path) -> bool:
    return Path(f"{copy}.done").exists() and copy.is_dir()


def install(workplace: Workplace, argument: tuple[str, str, str, str, bool]) -> None:
    """A job: copy a folder and run its script in the copy, unless that has succeeded before."""
    title, source, target, script, root = argument
    copy = Path(target)
    copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(copy):
        if is_installed(copy):
            return
        Path(f"{copy}.done").unlink(missing_ok=True)
        remove(copy)
        shutil.copytree(source, copy, symlinks=True)
        copy.chmod(0o700)
        # A file, not a pipe, which a daemon started by the script would hold open.
        with open(workplace.scratch / "output", "w+b") as output:
            command = ["sudo", "-n"] * (root and os.geteuid() != 0) + _interpreter(copy / script)
            try:
                status = subprocess.call([*command, f"./{script}"], cwd=copy, stdout=output, stderr=output)
            except OSError as error:
                raise AntilabError(f"{script} of {title} needs {command[0]}: {error.strerror}") from None
            output.seek(max(0, output.seek(0, os.SEEK_END) - 8192))
            lines = output.read().decode(errors="replace").splitlines()[-_SHOWN_LINES:]
        if status:
            shown = "".join(f"\n    {printable(line)}" for line in lines) or " (no output)"
            raise AntilabError(f"{script} of {title} {describe_exit(status)}:{shown}")
        Path(f"{copy}.done").touch()


def _interpreter(script: Path) -> list[str]:
    """Scripts often arrive without their executable bit, or without a #! line."""
    line = os.fsdecode(script.read_bytes().partition(b"\n")[0]).strip()
    return (line[2:].split(None, 1) if line.startswith("#!") else []) or ["sh"]


def printable(text: str) -> str:
    """What another program wrote, made safe for a terminal."""
    return "".join(c if c.isprintable() or c in "\t\n" else ascii(c)[1:-1] for c in text)

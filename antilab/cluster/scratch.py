"""Scratch folders, and telling a full machine from a faulty job."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from antilab.errors import MachineError

_ROOM_IN_MEMORY = 1 << 30
_FULL = 1 << 20


def _free(folder: str | Path) -> int:
    status = os.statvfs(folder)
    return status.f_bavail * status.f_frsize


def scratch_path() -> Path:
    """An unused name, in memory where there is room."""
    in_memory = os.access("/dev/shm", os.W_OK) and _free("/dev/shm") >= _ROOM_IN_MEMORY
    parent = "/dev/shm" if in_memory else os.environ.get("TMPDIR") or "/tmp"
    return Path(parent, f"antilab-{os.urandom(6).hex()}").absolute()


def check_room(folder: Path) -> None:
    """Raises `MachineError` if the folder's disk is full: what failed there is then no filter's fault."""
    with contextlib.suppress(FileNotFoundError):
        if _free(folder) < _FULL:
            raise MachineError(f"the disk that holds {folder.parent} is full")


def remove(folder: Path) -> None:
    """Remove a folder of ours, whatever the programs that used it did to modes and owners."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):
        quietly("chmod", "-R", "u+rwX", "--", str(folder))
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):  # what is left was made through sudo
        quietly("sudo", "-n", "rm", "-rf", "--one-file-system", "--", str(folder))


def quietly(*command: str) -> bool:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
    except OSError:
        return False

"""Who is who in SSH: the keys that machines must show, and the keys that we show them."""

import contextlib
import getpass
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import paramiko
from paramiko.agent import AgentSSH
from paramiko.pkey import UnknownKeyType

from antilab.errors import InputError, MachineError


class HostKeys(paramiko.MissingHostKeyPolicy):
    """The keys known for one host. ssh-keygen finds them, as it knows hashed names and patterns."""

    _writing = threading.Lock()

    def __init__(self, name: str, files: Sequence[str], accept_new: bool) -> None:
        self._name, self._files, self._accept_new = name, files, accept_new
        self._known: dict[tuple[str, str], str] = {}
        self._revoked: set[str] = set()
        for file in filter(os.path.isfile, files):
            found = subprocess.run(["ssh-keygen", "-F", name, "-f", file], capture_output=True).stdout
            for words in map(str.split, found.decode(errors="replace").splitlines()):
                if words[0] == "@revoked":
                    self._revoked.update(words[3:4])
                elif words[0][0] not in "#@" and len(words) > 2:
                    self._known[words[1], words[2]] = file

    def prefer_known(self, transport: paramiko.Transport) -> paramiko.Transport:
        """A host has keys of several types, and we may know only one."""
        types = {kind for kind, _ in self._known}
        options = transport.get_security_options()
        options.key_types = sorted(
            options.key_types, key=lambda kind: ("ssh-rsa" if kind.startswith("rsa-") else kind) not in types
        )
        return transport

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        shown = f"the host key of {self._name} ({key.get_name()} {key.fingerprint})"
        if key.get_base64() in self._revoked:
            raise InputError(f"{shown} has been revoked. Ask whoever runs the machine")
        if (key.get_name(), key.get_base64()) in self._known:
            return
        if file := next(iter(self._known.values()), None):
            raise InputError(
                f"{shown} has changed, so it may be another machine. If you know why it changed, "
                f"remove the old key: ssh-keygen -R '{self._name}' -f {file}"
            )
        if not self._accept_new:
            raise InputError(f"{shown} is unknown. If it is the right one, add --accept-new-hosts")
        self._remember(Path(self._files[0]), f"{self._name} {key.get_name()} {key.get_base64()}\n".encode())

    def _remember(self, path: Path, line: bytes) -> None:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._writing, path.open("ab") as file:
                file.write(line if path.read_bytes()[-1:] in (b"", b"\n") else b"\n" + line)
        except OSError as error:
            raise InputError(f"its host key cannot be saved in {path}: {error.strerror}") from None


class Locked(MachineError):
    """No key was accepted, but one more needs its passphrase."""


class _Agent(AgentSSH):
    """paramiko's own can reach only the agent that SSH_AUTH_SOCK names."""

    def __init__(self, connection: socket.socket) -> None:
        super().__init__()
        self._connect(connection)  # type: ignore[attr-defined]


class Keyring:
    """Our private keys. Each passphrase is asked for once, and only if nothing else lets us in."""

    def __init__(self) -> None:
        self._unlocked: dict[str, paramiko.PKey] = {}
        self._locked: set[str] = set()

    def log_in(self, transport: paramiko.Transport, user: str, files: Sequence[str], agent: str, only: bool) -> None:
        locked: list[str] = []
        with socket.socket(socket.AF_UNIX) as connection:
            held: Sequence[paramiko.PKey] = ()
            with contextlib.suppress(OSError, paramiko.SSHException):
                connection.connect(agent)
                held = _Agent(connection).get_keys()
            for key in self._candidates(files, held, only, locked):
                with contextlib.suppress(paramiko.SSHException):
                    transport.auth_publickey(user, key)
                if transport.is_authenticated():
                    return
        if locked:
            self._locked.update(locked)
            raise Locked(f"the key {locked[0]} needs its passphrase. Run this in a terminal, or use ssh-add")
        raise MachineError(f"it accepted no key for the user {user}. Set ssh.identity, or use ssh-copy-id")

    def _candidates(
        self, files: Sequence[str], held: Sequence[paramiko.PKey], only: bool, locked: list[str]
    ) -> Iterator[paramiko.PKey]:
        """The named keys come first, since sshd hangs up after six wrong ones."""
        rest = list(held)
        for file in files:
            public = ""
            with contextlib.suppress(OSError):
                public = Path(file.removesuffix(".pub") + ".pub").read_text(errors="replace")
            if same := [key for key in rest if key.get_base64() in public]:
                rest.remove(same[0])
                yield same[0]
                continue
            try:
                yield self._unlocked.get(file) or paramiko.PKey.from_path(file)
            except (TypeError, paramiko.PasswordRequiredException):  # TypeError is cryptography's way
                locked.append(file)
            except (OSError, ValueError, paramiko.SSHException, UnknownKeyType):
                continue
        yield from rest if locked or not only else ()

    def unlock(self) -> bool:
        """Ask for the passphrases that logins have missed. Call it from the main thread."""
        before = len(self._unlocked)
        while self._locked and sys.stdin and sys.stdin.isatty():
            file = self._locked.pop()
            for _ in range(3):
                with contextlib.suppress(EOFError, TypeError, ValueError, paramiko.SSHException):
                    passphrase: Any = getpass.getpass(f"Passphrase for {file}: ").encode()  # it must be bytes
                    self._unlocked[file] = paramiko.PKey.from_path(file, passphrase)
                    break
        return len(self._unlocked) > before

"""Reaching machines the way the user's own `ssh` would, with every host key checked."""

import contextlib
import logging
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import fabric
import paramiko

from antilab.cluster.identities import HostKeys, Keyring
from antilab.cluster.machines import Machine
from antilab.errors import AntilabError, InputError, MachineError, printable
from antilab.settings.ssh import Ssh

_TIMEOUT = 15  # seconds to connect, unless ssh_config has a ConnectTimeout
_MAX_HOPS = 10
_AT_HOP = "at the jump host"

logging.getLogger("paramiko").addHandler(logging.NullHandler())  # or it prints tracebacks


class Dialer:
    """Opens connections, from any thread. Machines behind one jump host share one connection to it."""

    def __init__(self, settings: Ssh, accept_new_hosts: bool) -> None:
        if not shutil.which("ssh"):
            raise AntilabError("Using other machines needs ssh. Install it: apt-get install openssh-client")
        for name in ("identity", "config"):
            if (file := getattr(settings, name)) and not os.path.isfile(os.path.expanduser(file)):
                raise InputError(f"ssh.{name} is {file}, but there is no such file.")
        self.keyring = Keyring()
        self._settings, self._accept_new = settings, accept_new_hosts
        self._hops: dict[tuple[str, ...], fabric.Connection] = {}
        self._hop_failures: dict[tuple[str, ...], tuple[float, AntilabError]] = {}
        self._hop_locks: dict[tuple[str, ...], threading.Lock] = defaultdict(threading.Lock)

    def connect(self, machine: Machine) -> fabric.Connection:
        user = ["-l", machine.user] if machine.user else []
        port = ["-p", str(machine.port)] if machine.port else []
        return self._connect([*user, *port, "--", machine.host], 0)

    def close(self) -> None:
        for hop in self._hops.values():
            hop.close()

    def _resolve(self, arguments: list[str]) -> dict[str, list[str]]:
        config = ["-F", os.path.expanduser(self._settings.config)] if self._settings.config else []
        done = subprocess.run(["ssh", "-G", "-T", *config, *arguments], capture_output=True)
        if done.returncode:
            raise InputError(f"ssh says: {printable(' '.join(os.fsdecode(done.stderr).split()))}")
        options: dict[str, list[str]] = {}
        for line in os.fsdecode(done.stdout).splitlines():
            name, _, value = line.partition(" ")
            options.setdefault(name, []).append(value)
        return options

    def _connect(self, arguments: list[str], depth: int) -> fabric.Connection:
        options = self._resolve(arguments)
        option = {name: values[0] for name, values in options.items() if values[0] != "none"}
        host, port, user = option["hostname"], int(option["port"]), option["user"]
        timeout = int(option.get("connecttimeout", 0)) or _TIMEOUT
        tokens = {"%": "%", "h": host, "p": str(port), "r": user, "n": arguments[-1], "d": str(Path.home())}

        def expand(text: str) -> str:
            return os.path.expanduser(re.sub("%(.)", lambda match: tokens.get(match[1], match[0]), text))

        files = f"{option.get('userknownhostsfile', os.devnull)} {option.get('globalknownhostsfile', '')}".split()
        host_keys = HostKeys(
            option.get("hostkeyalias") or (host if port == 22 else f"[{host}]:{port}"),
            list(map(os.path.expanduser, [self._settings.known_hosts] if self._settings.known_hosts else files)),
            self._accept_new,
        )
        identities = [os.path.expanduser(self._settings.identity)] if self._settings.identity else []
        identities += map(expand, options.get("identityfile", []))
        agent = options.get("identityagent", ["SSH_AUTH_SOCK"])[0].replace("SSH_AUTH_SOCK", "$SSH_AUTH_SOCK")
        agent = os.path.expandvars(expand(agent.replace("$$", "$")))

        def log_in(transport: paramiko.Transport) -> None:
            self.keyring.log_in(transport, user, identities, agent, option["identitiesonly"] == "yes")

        with contextlib.ExitStack() as undo:
            try:
                stream: Any
                if "proxyjump" in option:
                    hop = self._hop(tuple(option["proxyjump"].split(",")), depth + 1)
                    stream = hop.transport.open_channel("direct-tcpip", (host, port), ("", 0), timeout=timeout)
                elif "proxycommand" in option:
                    stream = _through_command(expand(option["proxycommand"]))
                else:
                    stream = socket.create_connection((host, port), timeout)
                    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                undo.callback(stream.close)
                more = {
                    "sock": stream,
                    "banner_timeout": timeout,
                    "auth_strategy": SimpleNamespace(authenticate=log_in),
                    "transport_factory": lambda *a, **k: host_keys.prefer_known(paramiko.Transport(*a, **k)),
                }
                # A blank ssh_config: Fabric's own reading of it misses Include, and trusts any hop.
                # And one Config each, since a connection rebuilds it while other threads would be reading it.
                config = fabric.Config(ssh_config=paramiko.SSHConfig(), lazy=True)
                connection = fabric.Connection(host, user, port, config, connect_timeout=timeout, connect_kwargs=more)
                connection.client.set_missing_host_key_policy(host_keys)
                undo.callback(connection.client.close)
                connection.open()
            except (OSError, EOFError, paramiko.SSHException) as error:
                reason = getattr(error, "strerror", None) or getattr(error, "text", None) or str(error)
                if isinstance(error, EOFError) or re.search("protocol banner|No existing session", reason):
                    reason = "no SSH server answered"
                raise MachineError(f"cannot connect to {host} port {port}: {printable(reason)}") from None
            undo.pop_all()
        return connection

    def _hop(self, route: tuple[str, ...], depth: int) -> fabric.Connection:
        if depth > _MAX_HOPS:
            raise InputError("its ProxyJump goes round in a circle. Give the jump host `ProxyJump none`")
        asked = time.monotonic()
        with self._hop_locks[(str(depth), *route)]:
            when, failure = self._hop_failures.get(route, (0, None))
            if failure and when > asked:  # or each machine behind a dead hop would wait for it in turn
                raise failure
            if route not in self._hops or not self._hops[route].is_connected:
                earlier = ["-J", ",".join(route[:-1])] if route[:-1] else []
                try:
                    self._hops[route] = self._connect([*earlier, "--", _as_url(route[-1])], depth)
                except AntilabError as error:
                    named = str(error).startswith(_AT_HOP)
                    failure = error if named else type(error)(f"{_AT_HOP} {route[-1]}: {error}")
                    self._hop_failures[route] = time.monotonic(), failure
                    raise failure from None
            return self._hops[route]


def _as_url(hop: str) -> str:
    return "ssh://" + hop.removeprefix("ssh://")


def _through_command(command: str) -> socket.socket:
    """A ProxyCommand. It ends when its input does."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(command, shell=True, stdin=theirs.fileno(), stdout=theirs.fileno())
    threading.Thread(target=process.wait, daemon=True).start()
    return ours

"""The master's end of one SSH connection: calls to the resident, signs of life, and tunnels."""

import contextlib
import os
import queue
import shlex
import socket
import threading
from collections.abc import Callable
from typing import Any

import fabric
import paramiko

from antilab import places
from antilab.cluster.channel import Channel, pack
from antilab.cluster.host import BEAT, MASTER_PATIENCE, facts
from antilab.cluster.parcels import machine_side
from antilab.cluster.station import value_of
from antilab.cluster.zygote import Crash
from antilab.errors import AntilabError, MachineError, printable

_BROKEN = (OSError, EOFError, paramiko.SSHException)
_LOGIN_TIMEOUT = 60  # seconds
_MAX_BANNER = 1 << 20


def _start(body: Callable[..., object], *arguments: Any) -> threading.Thread:
    def run() -> None:
        with contextlib.suppress(*_BROKEN):  # `Link._listen` notices, and reports it
            body(*arguments)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


class Link:
    def __init__(self, connection: fabric.Connection, python: str | None, directory: str) -> None:
        self.on_failure: Callable[[AntilabError], None] = lambda error: None
        self._connection = connection
        self._answers: queue.SimpleQueue[tuple[Any, str | None]] = queue.SimpleQueue()
        self._over = threading.Event()
        self._listeners: list[socket.socket] = []
        deadline = threading.Timer(_LOGIN_TIMEOUT, connection.close)  # not all of paramiko's waits have one
        deadline.daemon = True
        deadline.start()
        try:
            self._session: paramiko.Channel = connection.create_session()
            self._boot(python, directory)
        except BaseException as error:
            connection.close()
            raise MachineError(_reason(error)) if isinstance(error, _BROKEN) else error from None
        finally:
            deadline.cancel()
        self._session.settimeout(MASTER_PATIENCE)
        self._listener = _start(self._listen)
        _start(self._beat)

    def _boot(self, python: str | None, directory: str) -> None:
        """Any login shell can run `sh`, and whatever it prints comes before the hello."""
        hello = f"antilab-{os.urandom(8).hex()}"
        usual = [f"python{facts()['python']}", "python3", *(f"python3.{minor}" for minor in range(11, 16))]
        pythons = shlex.quote(python or " ".join(dict.fromkeys(usual)))
        script = (places.shipped("deploy") / "bootstrap.sh").read_text()
        self._session.exec_command("exec sh")
        self._session.sendall(f"pythons={pythons} hello={hello}; echo $hello begins\n{script}".encode())
        said = b""
        while not said.endswith(f"{hello}\n".encode()):
            if not (more := self._session.recv(4096)) or len(said) > _MAX_BANNER:
                _, began, last = said.decode(errors="replace").rpartition(f"{hello} begins")
                reason = printable(" ".join(last.split())[-400:])
                raise MachineError(
                    reason if began and reason else f"its login did not get as far as Python: {reason!r}"
                )
            said += more
        package, (loader, names) = machine_side()
        start = f"\nsys.modules[{package + '.cluster.resident'!a}].main({directory!a})"
        self._session.sendall(pack((loader + start, names)))
        self._channel = Channel(self._session)
        self._channel.recv()

    def _beat(self) -> None:
        while not self._over.wait(BEAT):
            self._channel.send(None)

    def _listen(self) -> None:
        failure: AntilabError
        try:
            while not isinstance(message := self._channel.recv(), str) or self._over.is_set():
                if isinstance(message, tuple):
                    self._answers.put(message)
            failure = Crash(message)
        except _BROKEN as error:
            failure = MachineError(_reason(error))
        unexpected = not self._over.is_set()
        self._over.set()
        self._answers.put((None, str(failure)))
        if unexpected:
            self.on_failure(failure)
        self._drop()

    def call(self, method: str, *arguments: Any) -> Any:
        with contextlib.suppress(*_BROKEN):
            self._channel.send((method, *arguments))
        answer = self._answers.get()
        if answer[1] is not None and self._over.is_set():
            self._answers.put(answer)  # for the next caller too
        return value_of(answer)

    def offer(self, port: int) -> int:
        """Make one of our loopback ports appear on the machine's loopback. Returns its number there."""

        def join(channel: paramiko.Channel) -> None:
            with channel:
                _splice(socket.create_connection(("127.0.0.1", port)), channel)

        try:
            number: int = self._connection.transport.request_port_forward(
                "127.0.0.1", 0, lambda channel, *_: _start(join, channel)
            )
        except _BROKEN as error:
            refused = "its sshd refuses to forward ports. Ask for AllowTcpForwarding"
            raise MachineError(refused if self._connection.is_connected else _reason(error)) from None
        return number

    def reach(self, port: Callable[[], int]) -> int:
        """The other way round, for a port that need not be known until the first connection."""
        listener = socket.create_server(("127.0.0.1", 0))
        self._listeners.append(listener)

        def join(near: socket.socket) -> None:
            with near:
                _splice(
                    near,
                    self._connection.transport.open_channel("direct-tcpip", ("127.0.0.1", port()), ("", 0)),
                )

        def accept() -> None:
            with listener:
                while True:
                    _start(join, listener.accept()[0])

        _start(accept)
        return int(listener.getsockname()[1])

    def close(self) -> None:
        """Returns when the machine has cleared up, or else soon."""
        self._over.set()
        with contextlib.suppress(*_BROKEN):
            self._session.shutdown_write()
        self._listener.join(3)
        self._drop()

    def _drop(self) -> None:
        self._over.set()
        for listener in self._listeners:
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(*_BROKEN):
            self._connection.transport.close()


def _reason(error: BaseException) -> str:
    return "it stopped answering" if isinstance(error, TimeoutError) else "the SSH connection was closed"


def _splice(near: socket.socket, far: paramiko.Channel) -> None:
    """Copy both ways until either ends. Fabric's own tunnels poll, and copy a kilobyte at a time."""

    def inward() -> None:
        try:
            while data := far.recv(1 << 18):
                near.sendall(data)
        finally:
            near.shutdown(socket.SHUT_RDWR)

    with near, far:
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        _start(inward)
        while data := near.recv(1 << 18):
            far.sendall(data)

"""Whole messages over a byte stream. Only for streams whose other end is trusted: they are pickles."""

import pickle
import struct
import threading
from typing import Any, Protocol

_SIZE = struct.Struct("!Q")
_SMALL = 1 << 16


class Stream(Protocol):
    """The part of a socket that a channel uses."""

    def sendall(self, data: bytes, /) -> None: ...
    def recv(self, size: int, /) -> bytes: ...
    def fileno(self) -> int: ...
    def close(self) -> None: ...


def pack(message: Any) -> bytes:
    return pickle.dumps(message, protocol=5)  # fixed: the ends may run different versions of Python


class Channel:
    """Any thread may send; one receives. Nothing is read ahead, so `select` works on it."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._sending = threading.RLock()

    def send(self, message: Any) -> None:
        self.send_bytes(pack(message))

    def recv(self) -> Any:
        return pickle.loads(self.recv_bytes())

    def send_bytes(self, data: bytes) -> None:
        size = _SIZE.pack(len(data))
        with self._sending:
            for part in [size + data] if len(data) < _SMALL else [size, data]:
                self.stream.sendall(part)

    def recv_bytes(self) -> bytes:
        """Raises EOFError once the other end has gone."""
        return self.read(_SIZE.unpack(self.read(_SIZE.size))[0])

    def read(self, size: int) -> bytes:
        parts = []
        while size:
            parts.append(self.stream.recv(min(size, 1 << 18)))
            if not parts[-1]:
                raise EOFError("the connection was closed")
            size -= len(parts[-1])
        return b"".join(parts)

    def fileno(self) -> int:
        return self.stream.fileno()

    def close(self) -> None:
        self.stream.close()

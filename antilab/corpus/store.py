"""The packed corpus: one memory-mapped file, named after its content.

The file holds the messages, a table of integers with a row for each, the text columns as JSON,
and the offsets of those two. It is a cache, not a format: raise `_VERSION` to have it made again.
"""

import contextlib
import hashlib
import json
import mmap
import os
import struct
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from antilab import places
from antilab.corpus import cleaning, readers
from antilab.corpus.entry import Entry, Notify, Use
from antilab.errors import InputError

_VERSION = 3
_FOOTER = struct.Struct("<QQ")
_ROW = struct.Struct("<8q")
_RAW, _SUBJECT, _MIME, _MIME_END, _BODY, _BODY_END, _SAME_BODY, _SAME_NAME = range(8)


class Store:
    """Messages are numbered from 0, in the corpus's own order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        table, text = _FOOTER.unpack(self._bytes[-_FOOTER.size :])
        self._view = memoryview(self._bytes)
        self._rows = self._view[table:text]
        columns = json.loads(self._bytes[text : -_FOOTER.size])
        self.digest: str = columns["digest"]
        self.names: list[str] = columns["names"]
        self.labels: list[str] = columns["labels"]
        self.kinds: list[cleaning.Kind] = columns["kinds"]
        self.genres: list[str] = columns["genres"]
        self.uses: list[Use] = columns["uses"]
        self.indexed: bool = "indexed" in columns  # all of it is in the order of TREC indexes

    def __len__(self) -> int:
        return len(self.names)

    def raw(self, number: int) -> bytes:
        row = _ROW.unpack_from(self._rows, number * _ROW.size)
        return self._bytes[row[_RAW] : row[_SUBJECT]]

    def message(self, number: int, headers: Literal["clean", "raw"]) -> bytes:
        """The message as a replay hands it to a filter."""
        return cleaning.clean(self.raw(number)) if headers == "clean" else self.raw(number)

    def parts(self, number: int) -> tuple[bytes, bytes, memoryview]:
        """What simulated mail keeps of a source: its subject field, its MIME fields and its body."""
        _, subject, mime, mime_end, body, body_end, _, _ = _ROW.unpack_from(self._rows, number * _ROW.size)
        data = self._bytes
        return data[subject:mime], data[mime:mime_end], self._view[body:body_end]

    def genre(self, number: int) -> str:
        """The corpus's own genre for a message, or else its kind. Spam has no kind unless it is broken."""
        kind = self.kinds[number]
        return self.genres[number] or (kind if kind == "broken" or self.labels[number] != "spam" else "")

    def sources(self, duplicates: Literal["group", "keep"]) -> NDArray[np.int64]:
        """For each message, the number of the first message that counts as the same source."""
        return np.frombuffer(self._rows, "<i8").reshape(-1, 8)[:, _SAME_BODY if duplicates == "group" else _SAME_NAME]


def open_corpus(specs: Sequence[str], notify: Notify = readers.to_stderr) -> Store:
    """The store for what `--corpus` names, packed now unless the files are as they were last time.

    Notices about mail that was left out are given every time, not only when the files are read.
    """
    folder = places.cache("corpora")
    fingerprint = readers.fingerprint(specs)
    known = folder / f"{fingerprint}-{_VERSION}.json"
    notices: list[str] = []
    try:
        name, notices = json.loads(known.read_bytes())
        store = Store(folder / name)
    except (FileNotFoundError, ValueError):
        notices.clear()
        store = pack(readers.read(specs, notices.append), folder)
        if fingerprint:
            known.write_text(json.dumps([store.path.name, notices]))
    for notice in notices:
        notify(notice)
    return store


def find_store(digest: str) -> Store | None:
    """The store that a log names, if it is still in the cache."""
    path = places.cache("corpora") / _file_name(digest)
    return Store(path) if digest.isalnum() and path.exists() else None


def _file_name(digest: str) -> str:
    return f"{digest}-{_VERSION}.store"


def pack(entries: Iterable[Entry], folder: Path) -> Store:
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".", suffix=".part") as file:
        records = [_append(file, entry) for entry in entries]
        if not records:
            raise InputError("The corpus holds no messages. Check the path given to --corpus or corpus.path.")
        first_body: dict[bytes | str, int] = {}
        first_name: dict[str, int] = {}
        for number, record in enumerate(records):
            record["row"].append(first_body.setdefault(record["body"] or record["names"], number))
            record["row"].append(first_name.setdefault(record["names"], number))
        columns: dict[str, Any] = {
            column: [record[column] for record in records] for column in ("names", "labels", "kinds", "genres", "uses")
        }
        if all(record["indexed"] for record in records):
            columns["indexed"] = True
        content = b"".join(record["content"] for record in records) + json.dumps(columns).encode()
        columns["digest"] = hashlib.sha256(content).hexdigest()[:32]
        table = file.tell()
        file.write(np.array([record["row"] for record in records], "<i8").tobytes())
        text = file.tell()
        file.write(json.dumps(columns).encode() + _FOOTER.pack(table, text))
        file.flush()
        os.fsync(file.fileno())
        path = folder / _file_name(columns["digest"])
        with contextlib.suppress(FileExistsError):
            os.link(file.name, path)
    return Store(path)


def _append(file: IO[bytes], entry: Entry) -> dict[str, Any]:
    fields, body = cleaning.parse(entry.raw)
    subject, mime = cleaning.kept_headers(fields)
    row = [file.tell()]
    for piece in (entry.raw, subject, mime):
        row.append(row[-1] + file.write(piece))
    if entry.raw.endswith(body):
        row += [row[_SUBJECT] - len(body), row[_SUBJECT]]
    else:
        row += [row[-1], row[-1] + file.write(body)]
    return {
        "row": row,
        "content": hashlib.sha256(entry.raw).digest(),
        "body": cleaning.body_digest(body),
        "names": entry.name,
        "labels": entry.label,
        "kinds": cleaning.kind_of(fields),
        "genres": entry.genre,
        "uses": entry.use,
        "indexed": entry.indexed,
    }

"""A spec's files as one tree, which is the same for a folder, a tar and a zip, wrapped or not."""

import os
import posixpath
import re
import sys
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO

from antilab.corpus import archives, files, formats
from antilab.corpus.files import MAILDIR_PARTS, File
from antilab.corpus.labels import stem, told_by
from antilab.corpus.specs import STANDARD_INPUT, Spec
from antilab.errors import InputError

_ARCHIVE_NAME = re.compile(r".*\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))", re.IGNORECASE)
_IN_MAILBOX = re.compile(r"(.+)#\d+")


@dataclass(frozen=True)
class Tree:
    name: str  # of the folder or archive; empty for a single file
    files: list[File]  # in natural order, without the stray ones


def load(spec: Spec, spool: IO[bytes]) -> Tree:
    name = os.path.basename(os.path.abspath(spec.path))
    if os.path.isdir(spec.path):
        found = _folder(spec.path, spool)
        if name in MAILDIR_PARTS:
            found = [replace(file, path=f"{name}/{file.path}") for file in found]
            name = os.path.basename(os.path.dirname(os.path.abspath(spec.path)))
        return Tree(name, _tidy(found))
    file = _stream(spec.path, spool) if spec.is_stream else File(name, os.path.getsize(spec.path), spec.path)
    if archives.is_archive(formats.head(file)) or _ARCHIVE_NAME.fullmatch(name):
        return Tree(stem(file.name), _tidy(archives.unpack(file, spool)))
    return Tree("", [file])


def _stream(path: str, spool: IO[bytes]) -> File:
    if path != STANDARD_INPUT:
        with open(path, "rb") as pipe:
            return files.put(spool, "stdin", path, archives.chunks(pipe))
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("Nothing is piped to standard input. Pipe a mailbox in, or give a path for the -.")
    return files.put(spool, "stdin", "standard input", archives.chunks(sys.stdin.buffer))


def _folder(folder: str, spool: IO[bytes]) -> list[File]:
    """The files of a folder, with each archive in it as if it had been unpacked there."""
    found: dict[str, File] = {}
    for path, status in files.walk(folder):
        if files.is_stray(path):
            continue
        loose = File(path, status.st_size, os.path.join(folder, path))
        for file in _unpacked(loose, spool) if _ARCHIVE_NAME.fullmatch(path) else [loose]:
            if (other := found.setdefault(file.path, file)) is not file:
                raise InputError(f"{other.where} is there again as {file.where}. Keep one of the two.")
    return list(found.values())


def _unpacked(archive: File, spool: IO[bytes]) -> list[File]:
    members = archives.unpack(archive, spool)
    tops = {"".join(member.folders[:1]) for member in members}
    has_own_folders = tops.isdisjoint({"", *MAILDIR_PARTS}) and (
        any(map(told_by, tops)) or (len(tops) == 1 and not told_by(archive.name))
    )
    place = archive.folders if has_own_folders else [*archive.folders, stem(archive.name)]
    return [replace(member, path="/".join([*place, member.path])) for member in members]


def _tidy(found: list[File]) -> list[File]:
    """In order, and without what mail programs keep beside their mail folders."""
    folders = {tuple(file.folders) for file in found}
    aside = {(*folder[:-1], "tmp") for folder in folders if not MAILDIR_PARTS.isdisjoint(folder[-1:])}
    aside |= {(*folder[:-1], "Attachments") for folder in folders if folder[-1:] == ("Messages",)}
    unwanted = {folder for folder in folders if any(folder[: n + 1] in aside for n in range(len(folder)))}
    kept = (file for file in found if tuple(file.folders) not in unwanted)
    return sorted(kept, key=lambda file: files.natural(unicodedata.normalize("NFC", file.path)))


class Finder:
    """Looks up the paths that a list of labels gives, from the list's own folder."""

    def __init__(self, tree: Tree, listing: File, spool: IO[bytes]) -> None:
        self.listing, self.spool = listing, spool
        self.files = {file.path: file for file in tree.files}
        self.mailboxes: set[str] = set()  # those whose messages are in `files`

    def find(self, written: str) -> File | None:
        if file := self._whole_file(written):
            return file
        part = _IN_MAILBOX.fullmatch(written)
        mailbox = part and self._whole_file(part[1])
        if not part or not mailbox:
            return None
        if mailbox.path not in self.mailboxes:
            self.mailboxes.add(mailbox.path)
            for number, raw in formats.messages(mailbox, lambda _: None):
                if number:
                    path = mailbox.path + number
                    self.files[path] = files.put(self.spool, path, mailbox.where + number, [raw])
        return self.files.get(mailbox.path + written.removeprefix(part[1]))

    def _whole_file(self, written: str) -> File | None:
        path = posixpath.normpath(posixpath.join(*self.listing.folders, written))
        if path in self.files:
            return self.files[path]
        if not self.listing.spool:
            beside = os.path.dirname(self.listing.where)
            if os.path.isabs(written) and (inside := self._inside(written, beside)):
                return inside
            if file := files.on_disk(os.path.join(beside, written), path):
                return file
        return self._by_loose_name.get(_loose(path))

    def _inside(self, absolute: str, beside: str) -> File | None:
        relative = os.path.relpath(absolute, beside or ".")
        return self.files.get(posixpath.normpath(posixpath.join(*self.listing.folders, relative)))

    @cached_property
    def _by_loose_name(self) -> dict[str, File | None]:
        """Windows and macOS tell names apart neither by case nor by how an accent is stored."""
        found: dict[str, File | None] = {}
        for path, file in self.files.items():
            found[_loose(path)] = None if _loose(path) in found else file
        return found


def _loose(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()

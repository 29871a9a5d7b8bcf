"""Filter packages: finding the one that `--filter` names, and making it ready to send to machines."""

import difflib
import hashlib
import os
import re
import shutil
import tarfile
import tempfile
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from antilab import places
from antilab.errors import InputError
from antilab.filters.manifest import Manifest
from antilab.settings.document import Document

MANIFEST = "filter.yaml"
INSTALL_SCRIPT = "filter_install.sh"
MOST_BYTES = 4 * 2**30
MOST_FILES = 200_000
_NOT_CONTENT = {"__pycache__", ".git", ".hg", ".venv", ".DS_Store", ".mypy_cache", ".ruff_cache"}
_VARIANT = re.compile(r"(.+?):(\w+=.*)", re.DOTALL)


@dataclass(frozen=True)
class Filter:
    """A package with a value for each of its params: one contestant in a test."""

    name: str  # the manifest's, or a variant such as "mine:threshold=0.9"
    digest: str
    manifest: Manifest
    params: Mapping[str, str]

    @property
    def folder(self) -> Path:
        """On the master: a copy in the cache, which a test can rely on while its author goes on editing."""
        return places.cache("filters") / self.digest

    @property
    def install_script(self) -> str | None:
        return INSTALL_SCRIPT if (self.folder / INSTALL_SCRIPT).exists() else None


def shipped_filters() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(places.shipped("filters").glob(f"*/{MANIFEST}"))}


def load_filters(specs: Sequence[str], overrides: Mapping[str, str], *, live: bool = False) -> list[Filter]:
    """The filters that `--filter` names. Each override goes to those that have such a param.

    Only for `live` mail may the param `lookups` let a filter ask the network.
    """
    filters = [_load(spec, overrides) for spec in specs]
    for name in overrides:
        _check_param(name, [param for one in filters for param in one.params], f"params.{name}")
    names = [one.name.casefold() for one in filters]
    for one in filters:
        if not live and one.params.get("lookups") == "true":
            raise InputError(f"{one.name}: only the gateway may set lookups, as test mail must stay on these machines.")
        if names.count(one.name.casefold()) > 1:
            raise InputError(f"Two filters are called {one.name}. Give each its own name in {MANIFEST}.")
    return filters


def _load(spec: str, overrides: Mapping[str, str]) -> Filter:
    variant = None if os.path.exists(spec) else _VARIANT.fullmatch(spec)
    source = _find(variant[1] if variant else spec)
    folder, digest = _snapshot(source)
    manifest = Document.read(folder / MANIFEST, str(source / MANIFEST)).check(Manifest)
    params = {name: overrides.get(name, default) for name, default in manifest.params.items()}
    for assignment in re.split(r"[,:](?=\w+=)", variant[2]) if variant else ():
        name, _, value = assignment.partition("=")
        _check_param(name.lower(), list(params), f"--filter {spec}")
        params[name.lower()] = value
    if "lookups" in params:
        params["lookups"] = params["lookups"].lower()
        if params["lookups"] not in ("true", "false"):
            raise InputError(f"{manifest.name}: the param lookups is {params['lookups']!r}. Give true or false.")
    name = f"{manifest.name}:{variant[2]}" if variant else manifest.name
    if not name.isprintable():
        raise InputError(f"--filter {spec!r}: a variant's values must be printable.")
    return Filter(name, digest, manifest, params)


def _check_param(name: str, known: list[str], where: str) -> None:
    if name not in known:
        nearest = difflib.get_close_matches(name, known, 1, cutoff=0)
        hint = f"The nearest is {nearest[0]}." if nearest else f"Declare it under `params` in {MANIFEST}."
        raise InputError(f"{where}: the filter has no param {name}. {hint}")


def _find(name: str) -> Path:
    path, shipped = Path(name).expanduser(), shipped_filters()
    if name.lower() in shipped and not (path / MANIFEST).exists():
        return shipped[name.lower()]
    if not name or not path.exists():
        raise InputError(f"There is no filter {name}. Give a folder, a filter.tar.gz, or one of: {', '.join(shipped)}.")
    return path.parent if path.name == MANIFEST else path


def _snapshot(source: Path) -> tuple[Path, str]:
    """Copy the package into the cache, under a digest of its content."""
    cache = places.cache("filters")
    with tempfile.TemporaryDirectory(dir=cache, prefix=".") as work:
        folder = source if source.is_dir() else _top(unpack(source, Path(work, "unpacked")))
        if not (folder / MANIFEST).is_file():
            raise InputError(f"{source} holds no {MANIFEST}. {_how_to_get_one(source, folder)}")
        files = package_files(folder)
        beside = source.parent / INSTALL_SCRIPT
        if not source.is_dir() and INSTALL_SCRIPT not in files and beside.is_file():
            files[INSTALL_SCRIPT] = beside
        digest = _digest(files)
        if not (cache / digest).exists():
            copy = Path(work, "copy")
            for name, path in files.items():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if path.is_dir() else shutil.copy)(path, copy / name)
                if path.is_file():
                    _make_runnable(copy / name)
            try:
                copy.rename(cache / digest)
            except OSError:
                if not (cache / digest).exists():  # else another command was quicker
                    raise
    return cache / digest, digest


def _how_to_get_one(source: Path, folder: Path) -> str:
    for path in sorted(folder.glob("*")):
        if re.fullmatch(r"filter\.ya?ml(\.txt)?", path.name, re.IGNORECASE):
            return f"Rename {path.name} to that."
    if any((place / "setupvalues.cfg").exists() for place in (folder, source.parent)):
        return "`antilab filter import` writes one from AntispamLab's setupvalues.cfg."
    return "`antilab filter new` writes one to start from."


def _make_runnable(path: Path) -> None:
    """A script saved on Windows has CRLF line ends, maybe a byte-order mark, and no leave to run."""
    with path.open("rb") as file:
        line = file.readline(4096)
    if line.removeprefix(BOM_UTF8).startswith(b"#!") or path.suffix == ".sh":
        path.chmod(0o755)
        if line.startswith(BOM_UTF8) or line.endswith(b"\r\n"):
            path.write_bytes(path.read_bytes().removeprefix(BOM_UTF8).replace(b"\r\n", b"\n"))


def package_files(folder: Path) -> dict[str, Path]:
    """The files and empty folders of a package, by relative name. Results kept inside it are not part of it."""
    files: dict[str, Path] = {}
    size = 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        if not folders and not names:
            files[str(Path(parent).relative_to(folder))] = Path(parent)
        left_out = _NOT_CONTENT | ({"results"} if parent == str(folder) else set())
        folders[:] = [name for name in folders if name not in left_out and not _is_output(Path(parent, name))]
        for path in (Path(parent, name) for name in names if name not in _NOT_CONTENT):
            if path.is_file():
                files[str(path.relative_to(folder))] = path
                size += path.stat().st_size
                _check_size(folder, len(files), size)
    return dict(sorted(files.items()))


def _is_output(folder: Path) -> bool:
    return (folder / "test.json").exists() and (folder / "settings.yaml").exists()


def _check_size(source: Path, files: int, size: int) -> None:
    if files > MOST_FILES or size > MOST_BYTES:
        raise InputError(f"{source} is over the limit for a filter: {MOST_FILES:,} files and 4 GiB.")


def _digest(files: Mapping[str, Path]) -> str:
    digest = hashlib.sha256()
    for name, path in sorted(files.items()):
        digest.update(os.fsencode(name) + (b"\0x" if os.access(path, os.X_OK) else b"\0-"))
        if path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def unpack(archive: Path, target: Path) -> Path:
    try:
        with tarfile.open(archive) as tar:
            size = 0
            for count, member in enumerate(tar, 1):
                size += member.size
                _check_size(archive, count, size)
                _extract(tar, member, target.resolve(), archive)
        for path in target.rglob("*"):  # a later link can change where an earlier one leads
            _inside(path, target.resolve(), archive, str(path.relative_to(target)))
    except (tarfile.TarError, EOFError, OSError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise InputError(f"Cannot unpack {archive}: {cause}. A filter is a folder or a tar.gz.") from None
    return target


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, target: Path, archive: Path) -> None:
    """By hand, as tarfile has its own safe extraction only from Python 3.11.4 on, and Debian 12 has 3.11.2."""
    path = _inside(target / member.name, target, archive, member.name)
    (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
    if member.issym():
        _inside(path.parent / member.linkname, target, archive, member.name)
        path.symlink_to(member.linkname)
    elif member.islnk():
        path.hardlink_to(_inside(target / member.linkname, target, archive, member.name))
    elif member.isfile():
        with path.open("wb") as file:
            shutil.copyfileobj(cast(IO[bytes], tar.extractfile(member)), file)
        path.chmod(0o755 if member.mode & 0o100 else 0o644)
    elif not member.isdir():
        raise InputError(f"{archive} is refused: {member.name} is a special file.")


def _inside(path: Path, target: Path, archive: Path, name: str) -> Path:
    if not (real := Path(os.path.realpath(path))).is_relative_to(target):
        raise InputError(f"{archive} is refused: {name} would unpack outside its folder.")
    return real


def _top(target: Path) -> Path:
    """The folder that holds the manifest: the archive's top, or its only folder."""
    inner = list(target.glob(f"*/{MANIFEST}"))
    return inner[0].parent if len(inner) == 1 and not (target / MANIFEST).exists() else target

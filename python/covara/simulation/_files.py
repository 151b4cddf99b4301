"""The file that holds saved runs or a checkpoint."""

from __future__ import annotations

import ast
import contextlib
import importlib
import json
import os
import shutil
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .._migrations import upgrade_run_file
from ._identity import Identity
from ._native import Summary

PathLike: TypeAlias = str | os.PathLike[str]
Kind: TypeAlias = Literal["Simulation", "Simulations", "Study"]

_FORMAT = "covara.simulation"
_VERSION = 2
#: The seconds to wait before each new try at replacing a file.
_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)


class Entry(NamedTuple):
    """One statistic's run."""

    identity: Identity
    summary: Summary


class Record(NamedTuple):
    """The content of a file."""

    kind: Kind
    seed: int
    #: The start and stop of the draws that were asked for. The summaries may lack some.
    request: tuple[int, int]
    entries: list[Entry]
    #: All the cells of a study, with or without entries.
    cells: list[str]


def as_path(path: PathLike, name: str = "path") -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a file name, not {path!r:.60}")
    return Path(path).expanduser()


def read(path: Path) -> Record:
    """The runs in a file. Anything else in it is a ValueError that says what it is."""
    name = repr(str(path))
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise ValueError(f"{name} is not a regular file")
    with path.open("rb") as file:
        # Damage surfaces from zipfile and NumPy as almost any kind of exception.
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                ours = "format" in archive and archive["format"].tolist() == _FORMAT
                version = int(archive["version"]) if ours else None
                if version is not None and version <= _VERSION:
                    arrays = dict(archive)
                    if version < _VERSION:
                        arrays = upgrade_run_file(arrays)
                    elif int(arrays.pop("checksum")) != _checksum(arrays):
                        raise ValueError("its arrays do not match their checksum")
                    return _decode(arrays)
        except Exception as error:
            raise ValueError(
                f"{name} is truncated, damaged or not a covara simulation ({error}); "
                "it was left as it is"
            ) from error
    if version is None:
        raise ValueError(f"{name} is not a covara simulation; it was left as it is")
    raise ValueError(
        f"{name} has format version {version}, from a newer covara than this one, which reads "
        f"up to version {_VERSION}; upgrade to use it"
    )


def _decode(arrays: dict[str, np.ndarray]) -> Record:
    header = json.loads(arrays["header"].tobytes())
    groups: dict[str, dict[str, np.ndarray]] = {}
    for name, array in arrays.items():
        group, _, part = name.partition("/")
        groups.setdefault(group, {})[part] = array
    entries = []
    for number, facts in enumerate(header["runs"]):
        parts = groups[str(number)]
        identity = Identity(
            seed=int(facts["seed"]),
            subject=facts["subject"],
            pilot=parts["pilot"].astype(float),
            first_draw=parts["first_draw"].astype(float),
            stream_version=facts["stream_version"],
            fingerprint=facts["fingerprint"],
            name=facts["name"],
            key=ast.literal_eval(facts["key"]),
            cell=facts["cell"],
        )
        if not identity.subject.isprintable():
            raise ValueError("its subject is not plain text")
        entries.append(Entry(identity, Summary.from_parts(parts)))
    start, stop = header["request"]
    return Record(
        header["kind"], int(header["seed"]), (start, stop), entries, header.get("cells", [])
    )


def _encode(record: Record) -> dict[str, np.ndarray]:
    arrays, runs = {"format": np.array(_FORMAT), "version": np.array(_VERSION)}, []
    for number, (identity, summary) in enumerate(record.entries):
        facts = identity._asdict() | {"seed": str(identity.seed), "key": repr(identity.key)}
        parts = summary.to_parts() | {name: facts.pop(name) for name in ("pilot", "first_draw")}
        arrays |= {f"{number}/{name}": np.asarray(part) for name, part in parts.items()}
        runs.append(facts)
    header: dict[str, object]
    header = {"kind": record.kind, "seed": str(record.seed), "request": record.request}
    header |= {"runs": runs} | ({"cells": record.cells} if record.cells else {})
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    return arrays | {"checksum": np.array(_checksum(arrays))}


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    """The archive's own checksums are made anew when an array is changed and zipped again."""
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), total)
        total = zlib.crc32(np.ascontiguousarray(array).view(np.uint8).data, total)
    return total


def check_folder(path: Path) -> None:
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"cannot write {str(path)!r}: its folder does not exist")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"cannot write {str(path)!r}: its folder is read-only")


def read_if_any(path: Path) -> Record | None:
    """The runs in a file, or None if the file is missing or empty."""
    return (
        read(path) if path.exists() and not (path.is_file() and not path.stat().st_size) else None
    )


def check_replaceable(path: Path) -> None:
    """Refuse a place to save that cannot be written, or that holds something else."""
    read_if_any(path)
    check_folder(path)


def _beside(path: Path, suffix: str) -> Path:
    """A hidden file that belongs to `path`, with a name that is never too long."""
    path = path.resolve()
    return path.with_name(f".{path.name[:48]}.{zlib.crc32(os.fsencode(path.name)):08x}.{suffix}")


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only writer of `path`. The system frees the lock of a process that is killed."""
    check_folder(path)
    # It is slow to import, and before Python 3.12 a lazy module is not safe for threads.
    filelock = importlib.import_module("filelock")
    marker = _beside(path, "lock")
    try:
        held = filelock.FileLock(marker).acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(
            f"{str(path)!r} is in use by a call that is still running; wait for it, or choose "
            "another path"
        ) from None
    with held:
        try:
            yield
        finally:
            # filelock notices if the file that it locks is deleted. On Windows it deletes it.
            with contextlib.suppress(OSError):
                marker.unlink()


def write(path: Path, record: Record) -> None:
    """Replace a `locked` file in one step, so that it is always either the old or the new."""
    path, draft = path.resolve(), _beside(path, "tmp")
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            np.savez(file, **_encode(record))  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        # The only mode on Windows is read-only, and such a draft could not be deleted.
        if os.name == "posix" and path.exists():
            shutil.copymode(path, draft)
        # On Windows a virus scanner or a reader can hold the old file for a moment.
        for pause in _PAUSES:
            with contextlib.suppress(OSError):
                return os.replace(draft, path)
            time.sleep(pause)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def save(path: PathLike, kind: Kind, entries: list[Entry]) -> None:
    """Write finished runs that share their seed and draws."""
    target, (identity, summary) = as_path(path), entries[0]
    request = summary.ranges()[0][0], summary.ranges()[-1][1]
    with locked(target):
        read_if_any(target)
        write(target, Record(kind, identity.seed, request, entries, []))


def load(path: PathLike, kind: Kind) -> list[Entry]:
    """The runs in a file, which must be of this `kind` and hold some draws."""
    record = read(as_path(path))
    if record.kind != kind:
        remedy = "repeat its call" if record.kind == "Study" else f"use {record.kind}.load"
        raise ValueError(f"{str(path)!r} holds a {record.kind}, not a {kind}; {remedy}")
    if not record.entries[0].summary.ranges():
        raise ValueError(f"{str(path)!r} is a checkpoint with no draws yet; resume its run")
    return record.entries

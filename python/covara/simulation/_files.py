"""The file that holds a saved run or a checkpoint."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._identity import Identity
from ._native import Summary

PathLike: TypeAlias = str | os.PathLike[str]

_FORMAT = "covara.simulation"
_VERSION = 1


class Record(NamedTuple):
    identity: Identity
    summary: Summary
    #: The start and stop of the draws that were asked for. The summary may lack some.
    request: tuple[int, int]


def as_path(path: PathLike, name: str = "path") -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a file name, not {path!r:.60}")
    return Path(path).expanduser()


def read(path: Path) -> Record:
    """The run in a file. Anything else in it is a ValueError that says what it is."""
    name = repr(str(path))
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise ValueError(f"{name} is not a regular file")
    with path.open("rb") as file:
        # Damage surfaces from zipfile and NumPy as almost any kind of exception.
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                ours = "format" in archive and archive["format"].tolist() == _FORMAT
                version = int(archive["version"]) if ours else None
                if version == _VERSION:
                    return _decode(dict(archive))
        except Exception as error:
            raise ValueError(
                f"{name} is truncated, damaged or not a covara simulation ({error}); "
                "it was left as it is"
            ) from error
    if version is None:
        raise ValueError(f"{name} is not a covara simulation; it was left as it is")
    raise ValueError(
        f"{name} has format version {version}, from a newer covara than this one, which reads "
        f"version {_VERSION}; upgrade to use it"
    )


def _decode(fields: dict[str, Any]) -> Record:
    identity = Identity(
        int(fields["seed"].item()),
        fields["subject"].item(),
        fields["pilot"].astype(float),
        fields["first_draw"].astype(float),
        int(fields["stream_version"]),
    )
    if not identity.subject.isprintable():
        raise ValueError("its subject is not plain text")
    start, stop = fields["request"].tolist()
    return Record(identity, Summary.from_parts(fields), (start, stop))


def check_replaceable(path: Path) -> None:
    """Refuse a place to save that cannot be written, or that holds something else."""
    if path.exists() and not (path.is_file() and path.stat().st_size == 0):
        read(path)
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"cannot write {str(path)!r}: its folder does not exist")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"cannot write {str(path)!r}: its folder is read-only")


def write(path: Path, record: Record) -> None:
    """Replace the file in one step, so that it is always either the old or the new."""
    fields = record.identity._asdict() | record.summary.to_parts()
    fields |= {"seed": str(record.identity.seed), "request": np.array(record.request, np.int64)}
    path = path.resolve()
    draft = path.with_name(f".{path.name[:48]}.{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            np.savez(file, format=_FORMAT, version=_VERSION, **fields)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

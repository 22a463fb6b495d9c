"""Reads the files that locations name.

Locations come from the input, which anyone may have written. So a file is read only if the user gave it, or
if it lies under a folder that they gave or under the input's, once links and `..` are resolved.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from memlab.errors import InputError
from memlab.files import clean_text, display_name
from memlab.program import PathLike

MAX_SOURCE_BYTES = 4 << 20
_MOST_FOLDERS = 32  # of a path from another machine, that are tried here
_REMEDY = "Give it or its folder as sources= of the view, or with --source."


class SourceFile(NamedTuple):
    """`problem` says why it has no lines."""

    path: str = ""
    lines: tuple[str, ...] = ()
    problem: str = ""


class SourceFiles:
    def __init__(self, given: PathLike | Iterable[PathLike], input_folder: str | None) -> None:
        paths = [given] if isinstance(given, str | os.PathLike) else list(given)
        if missing := [path for path in paths if not os.path.exists(path)]:
            raise InputError(f"there is no source file or folder '{display_name(missing[0])}'")
        self._files = {Path(path).name: _real(path) for path in paths if not os.path.isdir(path)}
        self._allowed = [_real(path) for path in (*paths, *filter(None, [input_folder]))]
        self._folders = [path for path in self._allowed if path.is_dir()]

    def read(self, name: str) -> SourceFile:
        """`name` is as a location spells it."""
        try:
            found = [path for path in map(_real, self._candidates(name)) if os.path.exists(path)]
        except ValueError:  # no file can have such a name
            found = []
        if path := next((path for path in found if any(map(path.is_relative_to, self._allowed))), None):
            return _read(path)
        why = "lies outside the input's folder, so it is not read" if found else "was not found"
        return SourceFile(problem=f"{name} {why}. {_REMEDY}")

    def _candidates(self, name: str) -> Iterator[Path]:
        """Best first. A path that leads nowhere is from another machine or folder, so its ends are tried."""
        exact = [Path(name)] if os.path.isabs(name) else [folder / name for folder in self._folders]
        parts = PureWindowsPath(name).parts  # which splits at either kind of slash
        exists = any(map(os.path.exists, exact))
        if parts and parts[-1] in self._files and not (exists and os.path.isabs(name)):
            yield self._files[parts[-1]]
        yield from exact
        if not exists:
            for start in range(max(len(parts) - _MOST_FOLDERS, 0), len(parts)):
                yield from (folder.joinpath(*parts[start:]) for folder in self._folders)


def _real(path: PathLike) -> Path:
    return Path(os.path.realpath(path))


def _read(path: Path) -> SourceFile:
    name = display_name(path)
    if not path.is_file():
        return SourceFile(problem=f"{name} is not a regular file.")
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        return SourceFile(problem=f"{name} cannot be read: {error.strerror}.")
    if len(data) > MAX_SOURCE_BYTES:
        return SourceFile(problem=f"{name} is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB.")
    if b"\0" in data:
        return SourceFile(problem=f"{name} is not UTF-8 text.")
    return SourceFile(name, tuple(clean_text(data.decode(errors="replace")).removesuffix("\n").split("\n")))

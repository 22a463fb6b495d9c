"""The files in folders, and the `// -----` parts of a file."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from memlab.cli.inputs import chosen_tool
from memlab.errors import Diagnostic, InputError, MemlabError, ToolCrash
from memlab.files import decode, display_name, read_bytes
from memlab.frontend.parsing import BYTECODE_MAGIC, CODE, PART_BREAK
from memlab.program import Program, load

PROGRAM_SUFFIXES = (".mlir", ".mlirbc")
_EXPECTS_ERROR = re.compile(r"\bexpected-error(?:-re)? *(?:@\S+ *)?\{\{")


class Part(NamedTuple):
    """It starts at `line`. With neither a program nor an error it is skipped, since it expects an error.

    `scope`, such as `#1::`, goes before the names of its functions in a witness for the whole file.
    """

    line: int
    program: Program | None = None
    error: MemlabError | None = None
    scope: str = ""


def files_in(names: Sequence[str]) -> list[str]:
    """The names, with each folder replaced by the programs below it."""
    files = []
    for name in names:
        found = sorted(_programs_below(name)) if name != "-" and os.path.isdir(name) else [name]
        if not found:
            raise InputError(
                Diagnostic("there is no .mlir or .mlirbc file in this folder", display_name(name))
            )
        files += found
    return files


def _programs_below(top: str) -> list[str]:
    """Hidden folders are left out. One that cannot be listed is kept as a file, so that it gets its error."""
    found: list[str] = []
    for folder, folders, names in os.walk(top, onerror=lambda error: found.append(error.filename)):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found.extend(os.path.join(folder, name) for name in names if name.endswith(PROGRAM_SUFFIXES))
    return [path for path in found if not _is_stream(path)]


def _is_stream(path: str) -> bool:
    """A pipe or a device, where reading may wait for ever."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def parts_in(data: bytes, name: str, args: Namespace) -> list[Part]:
    """Each part that holds MLIR, with the lines that it has in the file."""
    tool = chosen_tool(args, ["memlab.checker.checking"])

    def read(source: bytes, line: int = 1) -> Part:
        try:
            return Part(line, load(source, opt_tool=tool, contracts=args.contracts, name=name))
        except (InputError, ToolCrash) as error:
            return Part(line, error=error)

    if data.startswith(BYTECODE_MAGIC) or not (b"// -----" in data or b"expected-error" in data):
        return [read(data)]
    texts = dict(_texts_by_line(decode(data, name)))
    skipped = {line for line, text in texts.items() if _EXPECTS_ERROR.search(text)}
    wanted = [line for line, text in texts.items() if line not in skipped and CODE.search(text)]
    if not wanted:
        return [Part(line) for line in sorted(skipped)] or [read(data)]
    # One run of the tool reads all parts, unless one of them is bad.
    whole = read(_without(texts, skipped))
    if whole.program and len(whole.program.module.parts) == len(texts):
        programs = dict(zip(texts, whole.program.parts()))
        parts = [Part(line, programs[line]) for line in wanted]
    elif whole.program or len(texts) == 1:
        # The markers are mere rules between functions that call each other.
        return sorted([whole, *map(Part, skipped)], key=lambda part: part.line)
    else:
        parts = [read(("\n" * (line - 1) + texts[line]).encode(), line) for line in wanted]
    scopes = _scopes(texts, parts) if len(texts) > 1 else {1: ""}
    parts = [part._replace(scope=scopes[part.line]) for part in parts]
    return sorted([*parts, *map(Part, skipped)], key=lambda part: part.line)


def load_readable_parts(file: str, args: Namespace) -> Program:
    """The whole file or, if that cannot be read, the parts of it that `check` judges."""
    data, name = read_bytes(file), display_name(file)
    read = partial(load, opt_tool=args.opt_tool, contracts=args.contracts, name=name)
    try:
        return read(data)
    except (InputError, ToolCrash):
        unread = {part.line for part in parts_in(data, name, args) if not part.program}
        if data.startswith(BYTECODE_MAGIC):
            raise
        rest = _without(dict(_texts_by_line(decode(data, name))), unread)
        if not CODE.search(rest.decode()):
            raise
    return read(rest)


def _without(texts: dict[int, str], lines: Container[int]) -> bytes:
    """The file with the parts that start at these lines left blank."""
    kept = ("\n" * text.count("\n") if line in lines else text for line, text in texts.items())
    return "// -----".join(kept).encode()


def _scopes(lines: Iterable[int], parts: Sequence[Part]) -> dict[int, str]:
    """As a witness names modules: by their symbols, and the others by number."""
    symbols = {part.line: part.program.module.root.symbol for part in parts if part.program}
    scopes: dict[str, int] = {}
    numbers = count()
    for line in lines:
        symbol = symbols.get(line)
        scopes[f"#{next(numbers)}" if symbol is None or symbol in scopes else symbol] = line
    return {line: f"{name}::" for name, line in scopes.items()}


def _texts_by_line(text: str) -> Iterator[tuple[int, str]]:
    line = 1
    for part in PART_BREAK.split(text):
        yield line, part
        line += part.count("\n")

"""Finds the IR dumps in a log or a folder of them. Only their positions and weights are kept."""

from __future__ import annotations

import hashlib
import io
import os
import re
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

from memlab.diagnose.common.terminal import UTF16_MARKS, is_pasted, plain_text
from memlab.diagnose.logs.dump_text import SYMBOL, DumpText, Unit, split_dump, symbol_name, unit_of
from memlab.diagnose.logs.numbered_dumps import ADAPTOR, numbered_files, without_symbol
from memlab.errors import Diagnostic, InputError
from memlab.files import display_name
from memlab.frontend.weights.lifting import lift
from memlab.limits import MAX_FILE_BYTES
from memlab.trace import INPUT
from memlab.weights import Literal

LogLike = str | bytes | os.PathLike[str]

_MARK = re.compile(rb"IR Dump (?:Before|After) ")
_HEADER = re.compile(
    r"(?P<prefix>.*?)(?:// -----//|(?:// )?\*\*\*) IR Dump (?P<when>Before|After) (?P<title>.*?)"
    rf"(?: \('(?P<op>[\w.$]+)' operation(?:: (?:{SYMBOL}|@(.*)))?\))? (?://----- //|\*\*\*)"
)
_FLAG_IN_TITLE = re.compile(r"(?: \(|: )([\w\-.]+)(?:\{(.*)\})?\)?$")
_ERROR = re.compile(r"^.*\berror: (.*)", re.M)
# How a dump's last line ends with --mlir-pretty-debuginfo, which leaves out `loc(...)`.
_PRETTY_LOCATION = re.compile(r'\}(?!.* loc\().*(?::\d+:\d+[)\]]*| \[unknown\]| "[^"]*")\n')
_CHUNK_BYTES = 1 << 20
_MOST_REMARKS = 1 << 16
MODULE = "builtin.module"
STACK_DUMP = re.compile(r"Program arguments: \S+(.*)")


class LogFile:
    """Bytes that can be read again later. What cannot, such as a pipe, is copied to a temporary file."""

    def __init__(self, source: LogLike) -> None:
        self._lock = threading.Lock()
        self._copy: IO[bytes] | None = None
        self._weights: set[Literal] = set()  # most dumps repeat them, and each is kept once
        if isinstance(source, bytes) or is_pasted(source):
            data = source if isinstance(source, bytes) else str(source).encode(errors="replace")
            self.name, self._copy = "<log>", io.BytesIO(data)
        else:
            self.name, self._path = display_name(source), os.path.abspath(source)
            if str(source) == "-" or not os.path.isfile(source):
                self._keep_copy(str(source))
        self._version: tuple[int, int] | None = None
        with self._opened() as stream:
            if stream.read(2) in UTF16_MARKS:
                stream.seek(0)
                copy = self._temporary_file()
                text = io.TextIOWrapper(stream, "utf-16", "replace", newline="")
                copy.writelines(chunk.encode() for chunk in iter(lambda: text.read(_CHUNK_BYTES), ""))
                text.detach()
                self._copy = copy

    def _temporary_file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as this object
        weakref.finalize(self, file.close)
        return file

    def _keep_copy(self, path: str) -> None:
        with (
            self._complaining(),
            open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as f,
        ):
            self._copy = self._temporary_file()
            while chunk := f.read(_CHUNK_BYTES):
                if self._copy.write(chunk) and self._copy.tell() > MAX_FILE_BYTES:
                    raise InputError(Diagnostic("the log is too long for a pipe; save it first", self.name))

    @contextmanager
    def _complaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(Diagnostic(f"cannot read the file: {error.strerror}", self.name)) from None

    @contextmanager
    def _opened(self, offset: int = 0) -> Iterator[IO[bytes]]:
        if self._copy:
            with self._lock:
                self._copy.seek(offset)
                yield self._copy
            return
        with self._complaining(), open(self._path, "rb") as stream:
            status = os.fstat(stream.fileno())
            self._version = self._version or (status.st_size, status.st_mtime_ns)
            if self._version != (status.st_size, status.st_mtime_ns):
                raise InputError(
                    Diagnostic("the log has changed since it was opened; load it again", self.name)
                )
            stream.seek(offset)
            yield stream

    def text(self, start: int, end: int) -> str:
        if end - start > MAX_FILE_BYTES:
            raise InputError(Diagnostic(f"a dump is larger than {MAX_FILE_BYTES >> 20} MiB", self.name))
        with self._opened(start) as stream:
            return plain_text(
                lift(stream.read(end - start), self._weights, copies=True).decode(errors="replace")
            )

    def headers(self) -> Iterator[tuple[int, int, re.Match[str] | None]]:
        """The offset and line number of each header, and last those of the end of the file."""
        offset, line = 0, 1
        with self._opened() as stream:
            while chunk := stream.read(_CHUNK_BYTES) + stream.readline(_CHUNK_BYTES):
                counted = 0
                # Finding one byte is quick enough to skip weights, whose digits have no I.
                for mark in _MARK.finditer(chunk) if b"I" in chunk else ():
                    start = chunk.rfind(b"\n", 0, mark.start()) + 1
                    text = chunk[start : mark.end() + 4096].partition(b"\n")[0].decode(errors="replace")
                    if start >= counted and (header := _HEADER.match(plain_text(text))):
                        line += chunk.count(b"\n", counted, start)
                        counted = start
                        yield offset + start, line, header
                line += chunk.count(b"\n", counted)
                offset += len(chunk)
        yield offset, line, None


class Dump(NamedTuple):
    file: LogFile
    start: int
    end: int
    line: int
    is_before: bool
    name: str  # of the pass
    options: str
    failed: bool
    unit: Unit | None  # the op that the pass ran on; None for the whole module
    shows_module: bool
    digest: bytes  # empty if the dump is cut short
    error: str  # the first error between the previous dump and this one
    is_file: bool = False  # it has no header, and is a program as it stands
    in_tree: bool = False  # its file is one of those of --mlir-print-ir-tree-dir

    def read(self) -> DumpText:
        text = self.file.text(self.start, self.end)
        parts = split_dump(f"{text}\n" if self.is_file else _text_below_header(text))
        if parts is None:
            raise InputError(Diagnostic("the dump is cut short", self.file.name, self.line, 1))
        return parts


class Index(NamedTuple):
    name: str
    dumps: list[Dump]
    ending: str  # what the log says after its last dump


def _text_below_header(text: str) -> str:
    """A dump's text, without the time or margin that a build system put before the header and each line."""
    first, _, rest = text.partition("\n")
    header = _HEADER.match(first)
    if header and header["prefix"]:
        margin = re.sub(r"\d+", r"\\d+", re.escape(header["prefix"].rstrip()))
        gap = len(header["prefix"]) - len(header["prefix"].rstrip())
        if re.match(rf"{margin}\s{{{gap}}}", rest):
            rest = re.sub(rf"^{margin}[ \t]{{0,{gap}}}", "", rest, flags=re.M)
    if " \n" in rest:
        rest = re.sub(r"(?<! ) +\n", "\n", rest)
    return rest if rest.endswith("\n") else rest + "\n"


def _pass_in(title: str) -> tuple[str, str]:
    """The flag and options of a pass. Old logs, and passes that have no flag, give only a class name."""
    if flag := _FLAG_IN_TITLE.search(title):
        return flag[1], flag[2] or ""
    class_name = title.removesuffix(" ()").rpartition("::")[2].removesuffix("Pass")
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", class_name).lower(), ""


def _scan(file: LogFile) -> Iterator[tuple[Dump, str]]:
    """Each dump with the text that follows it. Nested modules are not yet told from the top module."""
    headers = list(file.headers())
    rest = ""
    for (start, line, header), (end, _, _) in pairwise(headers):
        assert header
        text = _text_below_header(file.text(start, end))
        parts = split_dump(text)
        if parts and _PRETTY_LOCATION.match(parts.body, parts.body.rfind("\n", 0, -1) + 1):
            problem = (
                "MLIR cannot read back what --mlir-pretty-debuginfo prints; make the log without that flag"
            )
            raise InputError(Diagnostic(problem, file.name, line, 1))
        error = _ERROR.search(rest)
        rest = parts.rest if parts else text[-_MOST_REMARKS:]
        unit = unit_of(parts.body) if parts else None
        if header["op"]:
            unit = Unit(header["op"], symbol_name(header[5] or header[6] or ""))
        digest = hashlib.sha1((parts.aliases + parts.body).encode()).digest() if parts else b""
        title = re.sub(r" Failed\b", "", header["title"])
        facts = (header["when"] == "Before", *_pass_in(title), title != header["title"])
        yield (
            Dump(file, start, end, line, *facts, unit, bool(header["op"]), digest, error[1] if error else ""),
            rest,
        )


def _whole(dump: Dump) -> Dump:
    return dump._replace(unit=None, shows_module=True)


def _index_file(file: LogFile) -> Index:
    # MLIR leaves two empty lines after the top module and one after a nested op, unless the log was edited.
    dumps, gaps, ending = [], [], ""
    for dump, ending in _scan(file):
        dumps.append(dump)
        gaps.append(len(ending[:2]) - len(ending[:2].lstrip("\n")))
    modules = [(d, gap) for d, gap in zip(dumps, gaps) if d.unit and d.unit.op == MODULE]
    gaps_tell = any(gap == 2 for _, gap in modules) or len({d.unit for d, _ in modules}) > 1
    top = next((unit_of(d.read().body) for d in dumps if d.shows_module and d.digest), None)
    for i, (dump, gap) in enumerate(zip(dumps, gaps)):
        if dump.shows_module:
            is_top = dump.unit == top
        else:
            is_top = dump.unit is None or (dump.unit.op == MODULE and (gap != 1 or not gaps_tell))
        dumps[i] = _whole(dump) if is_top else dump
    return Index(file.name, dumps, ending if dumps else file.text(0, _MOST_REMARKS))


def _index_folder(folder: Path) -> Index:
    """A file of --mlir-print-ir-tree-dir is named by the counts of dumps of each op around it."""
    found = []
    for path in sorted(folder.rglob("*.mlir")):
        if counts := re.match(r"(?:\d+_)+", path.name):
            *outer, own = map(int, counts[0].split("_")[:-1])
            # An outer count is that of the op's latest dump, which the nested ones follow.
            for dump, _ in _scan(LogFile(path)):
                found.append(([*outer, own], (dump if outer else _whole(dump))._replace(in_tree=True)))
    found.sort(key=lambda item: item[0])
    return Index(str(folder), [dump for _, dump in found] or list(_numbered_dumps(folder)), "")


def _numbered_dumps(folder: Path) -> Iterator[Dump]:
    """A file that only sums up the passes before it is left out."""
    previous = b""
    for path, number, title in numbered_files(folder):
        file, size = LogFile(path), path.stat().st_size
        digest = hashlib.sha1(file.text(0, size).strip().encode()).digest()
        is_summary = title.startswith("After") or title.endswith(ADAPTOR)
        if digest != previous or not is_summary:
            is_input = not previous and number == 0 and path.parent == folder
            name = INPUT if is_input else _pass_in(without_symbol(title.removeprefix("After")))[0]
            yield Dump(file, 0, size, 1, False, name, "", False, None, True, digest, "", is_file=True)
        previous = digest


def index_log(source: LogLike) -> Index:
    is_folder = not isinstance(source, bytes) and not is_pasted(source) and os.path.isdir(source)
    index = _index_folder(Path(os.fsdecode(source))) if is_folder else _index_file(LogFile(source))
    if not index.dumps and not STACK_DUMP.search(index.ending):
        advice = "make a log with `mlir-opt --mlir-print-ir-after-all ... 2> LOG`"
        if "mlir_reproducer:" in index.ending:
            advice = "to run the pipeline of this crash reproducer, add --passes=--run-reproducer"
        raise InputError(Diagnostic(f"there are no IR dumps here; {advice}", index.name))
    return index


def is_log(source: LogLike) -> bool:
    """Whether a file, folder, text or bytes is a log of IR dumps. A pipe is left unread, and is not."""
    if not isinstance(source, bytes) and not is_pasted(source):
        if os.path.isdir(source):
            return any(Path(source).rglob("[0-9]*_*.mlir")) or bool(numbered_files(Path(source)))
        if not os.path.isfile(source):
            return False
    file = LogFile(source)
    # One dump saved as a .mlir file is a program.
    needed = 2 if file.name.endswith(".mlir") else 1
    headers = (header for _, _, header in file.headers() if header)
    return any(count == needed for count, _ in enumerate(headers, 1))

"""Reading users' files and replacing output files without ever leaving half of one."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from mmap import ACCESS_COPY, mmap
from pathlib import Path

from memlab.errors import Diagnostic, InputError
from memlab.limits import MAX_FILE_BYTES

Data = bytes | mmap
STDIN_NAME = "<stdin>"
_OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def display_name(path: str | os.PathLike[str]) -> str:
    """A name that can be printed and saved, also if the file system holds it in another encoding."""
    return STDIN_NAME if str(path) == "-" else os.fsencode(path).decode(errors="replace")


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The contents of a file, or of standard input for `-`."""
    name, is_stdin = display_name(path), str(path) == "-"
    too_large = Diagnostic(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB", name)
    try:
        with open(0 if is_stdin else path, "rb", closefd=not is_stdin) as f:
            size = os.fstat(f.fileno()).st_size
            if size > MAX_FILE_BYTES:
                raise InputError(too_large)
            chunks = [f.read(size)]  # a pipe has no size, and a file may grow
            while chunk := f.read(1 << 20):
                chunks.append(chunk)
                size += len(chunk)
                if size > MAX_FILE_BYTES:
                    raise InputError(too_large)
            return b"".join(chunks)
    except OSError as error:
        raise InputError(Diagnostic(f"cannot read the file: {error.strerror}", name)) from None


def map_bytes(path: str) -> Data:
    """As `read_bytes`, without a copy of a regular file. Nothing may write to it while the data is in use."""
    if path != "-" and os.path.isfile(path) and 0 < os.path.getsize(path) <= MAX_FILE_BYTES:
        with suppress(OSError), open(path, "rb") as stream:  # `read_bytes` words the error
            return mmap(stream.fileno(), 0, access=ACCESS_COPY)
    return read_bytes(path)


def decode(data: bytes, name: str) -> str:
    try:
        return clean_text(data.decode("utf-8"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        column = error.start - data.rfind(b"\n", 0, error.start)
        message = f"byte 0x{data[error.start]:02x} is not UTF-8 text; save the file as UTF-8"
        raise InputError(Diagnostic(message, name, line, column)) from None


def clean_text(text: str) -> str:
    """Text without a byte-order mark and with Unix line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | os.PathLike[str]) -> str:
    return decode(read_bytes(path), display_name(path))


def write_text(path: str | os.PathLike[str], text: str | Iterable[str]) -> None:
    """Replace a file in one step, or write to standard output for `-`. The text may come in pieces."""
    pieces = [text] if isinstance(text, str) else text
    if str(path) == "-":
        sys.stdout.writelines(pieces)
        return
    try:
        if _is_replaceable(os.fspath(path)):
            _replace(Path(os.path.realpath(path)), map(str.encode, pieces))
        else:
            with open(path, "ab") as stream:
                stream.writelines(map(str.encode, pieces))
    except OSError as error:
        raise InputError(Diagnostic(f"cannot write the file: {error.strerror}", display_name(path))) from None


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(Diagnostic(f"cannot make the folder: {error.strerror}", str(folder))) from None


def _is_replaceable(path: str) -> bool:
    """A device, a pipe, a folder, and a file that the shell has opened for us are not."""
    is_file = os.path.isfile(path) if os.path.exists(path) else bool(os.path.basename(path))
    return is_file and not path.startswith(_OPEN_STREAMS)


def _replace(target: Path, data: Iterable[bytes]) -> None:
    draft = target.with_name(f".memlab-{os.getpid()}.tmp")
    try:
        with draft.open("wb") as stream:
            stream.writelines(data)
        if target.exists():
            target.open("ab").close()  # a read-only file stays as it is
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

"""A bug in memlab must not look like a fault in the user's program."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memlab import __version__
from memlab.errors import Diagnostic, MemlabError


class InternalError(MemlabError):
    """An exception that memlab did not expect."""


@contextmanager
def internal_errors(file: str = "") -> Iterator[None]:
    """Turn an unexpected exception into an `InternalError` that says where it was raised."""
    try:
        yield
    except (MemlabError, MemoryError, OSError):
        raise
    except Exception as error:  # Python would print a traceback and exit with 1, which means "fault"
        import traceback

        _raise_wrapped_signal(error)
        frame = traceback.extract_tb(error.__traceback__)[-1]
        what = " ".join(f"{type(error).__name__}: {error}".split())
        place = "/".join(Path(frame.filename).parts[-2:])
        message = (
            f"{what:.300} (at {place}:{frame.lineno}). This is a bug in memlab {__version__}, and says "
            "nothing about your program; please report it with the command and its input"
        )
        raise InternalError(Diagnostic(message, file, severity="internal error")) from error


def _raise_wrapped_signal(error: Exception) -> None:
    """If a signal arrives during a call of z3, ctypes turns its exception into one about an argument."""
    if wrapped := re.match(r"argument \d+: .*?(?:KeyboardInterrupt|SystemExit\W*(\d+))", str(error)):
        raise SystemExit(int(wrapped[1])) if wrapped[1] else KeyboardInterrupt

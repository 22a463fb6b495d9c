"""Errors and diagnostics, printed the way compilers print them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

_EXCERPT_WIDTH = 160


class Located(Protocol):
    """Anything with a 1-based position in the source. Line 0 means that it has none."""

    @property
    def line(self) -> int: ...
    @property
    def column(self) -> int: ...


class Diagnostic(NamedTuple):
    message: str
    file: str = ""
    line: int = 0
    column: int = 0
    source_line: str = ""
    severity: str = "error"
    source: str = ""  # what the location of the op says, such as `attn (model.py:6)`

    @property
    def caret(self) -> int:
        """How many characters of the source line come before the column, which counts bytes as MLIR's do."""
        return len(self.source_line.encode()[: max(self.column - 1, 0)].decode(errors="ignore"))

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        head = f"{place + ': ' if place else ''}{self.severity}: {self.message}"
        if self.source and not place.startswith(f"{self.source}:"):
            head += f" [{self.source}]"
        if not self.source_line.strip():
            return head
        caret = self.caret
        start = max(0, caret - _EXCERPT_WIDTH // 2) if caret >= _EXCERPT_WIDTH else 0
        excerpt = self.source_line[start : start + _EXCERPT_WIDTH].replace("\t", " ")
        return f"{head}\n{excerpt}\n{' ' * (caret - start)}^"


class Source:
    """The text that a program was read from, with stand-ins for its weights. Bytecode has no text."""

    def __init__(self, name: str, text: str = "") -> None:
        self.name = name
        self.text = text
        self.folder: str | None = None  # that of its file, if it was read from one
        self.weights: set[Any] = set()  # the literals that stand-ins in the text and in its IR refer to
        # From a line and column to what the location written there says, if the text has locations.
        self.describe: Callable[[int, int], str] | None = None

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def line_text(self, line: int) -> str:
        return self.lines[line - 1] if 0 < line <= len(self.lines) else ""

    def at(self, line: int, column: int, message: str, severity: str = "error") -> Diagnostic:
        source = self.describe(line, column) if self.describe and line else ""
        return Diagnostic(message, self.name, line, column, self.line_text(line), severity, source)

    def error(self, where: Located, message: str) -> Diagnostic:
        return self.at(where.line, where.column, message)

    def note(self, where: Located, message: str) -> Diagnostic:
        return self.at(where.line, where.column, message, "note")


class MemlabError(Exception):
    """Bad or refused input. The command line prints it and exits with status 2."""

    trace: Any = None  # if a pass raised this, the stages before it

    def __init__(self, *diagnostics: Diagnostic | str) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = [Diagnostic(d) if isinstance(d, str) else d for d in diagnostics]

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a Python traceback."""
        return str(self).split("\n")


class InputError(MemlabError):
    """A file, option or argument that cannot be read."""


class ContractError(InputError):
    """A contract does not fit an op that it is applied to."""


class ToolError(MemlabError):
    """The opt tool is missing, hangs, or reports an error."""


class ToolCrash(ToolError):
    """The opt tool died of a signal or a failed assertion."""

    log = ""  # all that it wrote to standard error


class Refusal(MemlabError):
    """A pass cannot handle this program correctly, and so leaves it alone."""

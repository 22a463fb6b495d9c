"""The `%%mlir` cell magic."""

from __future__ import annotations

import argparse
import shlex
from collections import defaultdict
from html import escape
from typing import Any, NoReturn

from IPython.display import HTML, display

from memlab.errors import Diagnostic, InputError, MemlabError, Source
from memlab.program import Program, load
from memlab.widgets.base import View
from memlab.widgets.draw.graphviz_engine import warm_up
from memlab.widgets.exercise import show_exercises_as_forms
from memlab.widgets.panes import PANES
from memlab.widgets.session.subjects import Subject, as_subject, opening_traits, through_passes
from memlab.widgets.views import Workbench

_AROUND = 2  # lines shown on either side of an error
_MOST_ERRORS = 5
_TRAIT_OF_OPTION = {"view": "panes", "stage": "step", "height": "height"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\n{self.format_usage().strip()}")


def _parser() -> _Parser:
    parser = _Parser(prog="%%mlir", add_help=False, allow_abbrev=False)
    add = parser.add_argument
    add("name", nargs="?", help="the variable that gets the Program")
    add("--view", action="append", choices=PANES, help="a pane to open beside the IR; may be repeated")
    add("--passes", help='passes in place of deallocation, as in --passes="--cse --deallocate"')
    add("--as-is", action="store_true", help="run no pass")
    add("--upstream", action="store_true", help="run MLIR's own passes in place of memlab's")
    add("--reuse", action="store_true", help="reuse dead buffers")
    add("--arena", action="store_true", help="pack buffers into an arena")
    add("--stage", help="the stage to open on, by name or number")
    add("--height", type=int, help="of the panes, in pixels")
    add("--quiet", action="store_true", help="only set the variable")
    add("--source", action="append", default=[], metavar="PATH", help="a file or folder of source to show")
    add("--contracts", metavar="FILE.toml")
    add("--opt-tool", metavar="PATH")
    return parser


def _read_options(line: str) -> argparse.Namespace:
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = ""  # a backslash is part of a Windows path
    try:
        options = _parser().parse_args(list(words))
    except ValueError as error:
        raise InputError(f"cannot read the options of %%mlir: {error}") from None
    if options.name and not options.name.isidentifier():
        raise InputError(f"'{options.name}' cannot be the name of a variable")
    return options


class _Cell:
    """A cell's latest view, and what the user has chosen in any of its views.

    A choice outlasts versions that it does not fit, such as one whose passes stop early.
    """

    def __init__(self) -> None:
        self.view: View | None = None
        self._options = argparse.Namespace()
        self._opened_on: dict[str, Any] = {}
        self._chosen: dict[str, Any] = {}
        self._had_fault = False
        self._chosen_since_fault: set[str] = set()

    def open(self, program: Program, options: argparse.Namespace) -> View:
        subject = _subject(program, options)
        view = Workbench(subject, **_traits(subject, options))
        self._note_choices(options)
        self._had_fault = bool(subject.refusal) or "faults" in opening_traits(subject)["panes"]
        if self._had_fault:
            # A fault must be seen, so what was chosen before it waits until it is mended.
            kept = {"types", "height", *self._chosen_since_fault}
            view._return_to({name: choice for name, choice in self._chosen.items() if name in kept})
        else:
            self._chosen_since_fault.clear()
            view._return_to(self._chosen)
        self.view, self._options, self._opened_on = view, options, view._place()
        return view

    def _note_choices(self, options: argparse.Namespace) -> None:
        """An option that was changed on the magic's line overrides a choice."""
        if not self.view:
            return
        changed = {name: now for name, now in self.view._place().items() if now != self._opened_on[name]}
        self._chosen |= changed
        if self._had_fault:
            self._chosen_since_fault.update(changed)
        for option, trait in _TRAIT_OF_OPTION.items():
            if getattr(options, option) not in (None, getattr(self._options, option)):
                self._chosen.pop(trait, None)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext memlab` calls this."""
    warm_up()
    cells: defaultdict[str, _Cell] = defaultdict(_Cell)

    def mlir(line: str, cell: str) -> View | None:
        options = _read_options(line)
        request = getattr(shell, "parent_header", None) or {}
        key = request.get("metadata", {}).get("cellId") or options.name
        this_cell = cells[key] if key else _Cell()
        last_view = this_cell.view
        # The editor counts the magic's own line as the first.
        source = Source(options.name or "cell", "\n" + cell)
        try:
            program = load(
                source.text, opt_tool=options.opt_tool, contracts=options.contracts, name=source.name
            )
        except MemlabError as error:
            display(HTML(_error_in_place(error, source, bool(last_view))), *filter(None, [last_view]))  # type: ignore[no-untyped-call]
            if options.name:
                raise InputError(
                    f"the cell's MLIR was not loaded, so '{options.name}' is not updated"
                ) from None
            return None
        if options.name:
            shell.user_ns[options.name] = program
        return None if options.quiet else this_cell.open(program, options)

    mlir.__doc__ = f"Open the cell's MLIR in the workbench.\n\n{_parser().format_help()}"
    shell.register_magic_function(mlir, "cell")
    show_exercises_as_forms(shell)


def _subject(program: Program, options: argparse.Namespace) -> Subject:
    if options.as_is:
        return as_subject(program)
    passes = options.passes or ""
    return through_passes(program, passes, options.upstream, reuse=options.reuse, arena=options.arena)


def _traits(subject: Subject, options: argparse.Namespace) -> dict[str, Any]:
    traits: dict[str, Any] = {} if options.height is None else {"height": options.height}
    traits["sources"] = options.source
    if options.view:
        traits["panes"] = list(dict.fromkeys(["ir", *options.view]))
    if options.stage and not subject.refusal:
        traits["stage"] = int(options.stage) if options.stage.lstrip("-").isdigit() else options.stage
    return traits


def _error_in_place(error: MemlabError, source: Source, has_last_view: bool) -> str:
    errors = "".join(_excerpt(diagnostic, source) for diagnostic in error.diagnostics[:_MOST_ERRORS])
    below = "<p>Below is the last version that loaded.</p>" if has_last_view else ""
    return f'<div class="tex2jax_ignore" role="alert">{errors}{below}</div>'


def _excerpt(diagnostic: Diagnostic, source: Source) -> str:
    def marked(text: str) -> str:
        return f'<b style="color:var(--jp-error-color1,#bd3f00)">{escape(text)}</b>'

    at = diagnostic.line
    if not at or diagnostic.file != source.name:
        return f"<pre>{marked(str(diagnostic))}</pre>"
    shown = []
    for number in range(max(at - _AROUND, 2), min(at + _AROUND, len(source.lines)) + 1):
        shown.append(escape(f"{number:4} │ {source.line_text(number)[:200].replace(chr(9), ' ')}"))
        if number == at:
            indent = " " * min(diagnostic.caret, 200)
            shown.append(f"     │ {indent}{marked(f'^ {diagnostic.severity}: {diagnostic.message}')}")
    return '<pre style="margin:0 0 8px;line-height:1.4">' + "\n".join(shown) + "</pre>"

"""The `%%mlir` cell magic."""

from __future__ import annotations

import argparse
import shlex
from contextlib import suppress
from html import escape
from typing import Any, NoReturn

from IPython.display import HTML, display

from memlab.errors import Diagnostic, InputError, MemlabError, Source
from memlab.ir import Value
from memlab.program import Program, load
from memlab.widgets.base import View
from memlab.widgets.draw.graphviz_engine import warm_up
from memlab.widgets.exercise import show_exercises_as_forms
from memlab.widgets.panes import PANES
from memlab.widgets.session.subjects import as_subject, through_passes
from memlab.widgets.views import Workbench

_AROUND = 2  # lines shown on either side of an error
_MOST_ERRORS = 5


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
    add("--contracts", metavar="FILE.toml")
    add("--opt-tool", metavar="PATH")
    return parser


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext memlab` calls this."""
    warm_up()
    last_views: dict[str, tuple[str, View]] = {}

    def mlir(line: str, cell: str) -> View | None:
        try:
            options = _parser().parse_args(shlex.split(line))
        except ValueError as error:
            raise InputError(f"cannot read the options of %%mlir: {error}") from None
        if options.name and not options.name.isidentifier():
            raise InputError(f"'{options.name}' cannot be the name of a variable")
        request = getattr(shell, "parent_header", None) or {}
        key = request.get("metadata", {}).get("cellId") or options.name
        last_line, last_view = last_views.get(key, ("", None))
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
        if options.quiet:
            return None
        view = _open(program, options)
        if last_view and line == last_line:
            _carry_over(last_view, view)
        if key:
            last_views[key] = (line, view)
        return view

    mlir.__doc__ = f"Open the cell's MLIR in the workbench.\n\n{_parser().format_help()}"
    shell.register_magic_function(mlir, "cell")
    show_exercises_as_forms(shell)


def _open(program: Program, options: argparse.Namespace) -> View:
    if options.as_is:
        subject = as_subject(program)
    else:
        passes = options.passes or ""
        subject = through_passes(program, passes, options.upstream, reuse=options.reuse, arena=options.arena)
    traits: dict[str, Any] = {"height": options.height} if options.height else {}
    if options.view:
        traits["panes"] = list(dict.fromkeys(["ir", *options.view]))
    if options.stage and not subject.refusal:
        traits["stage"] = int(options.stage) if options.stage.lstrip("-").isdigit() else options.stage
    return Workbench(subject, **traits)


def _carry_over(old: View, new: View) -> None:
    """Give the view of an edited cell the old view's panes and position, unless it has a new fault."""
    if "faults" in new.panes and "faults" not in old.panes:
        return
    new.panes, new.inputs = old.panes, old.inputs
    if [stage.name for stage in old.trace] == [stage.name for stage in new.trace]:
        new.stage = old.stage
    with suppress(InputError):  # the edit may have taken these names away
        new.function = old.function
        new.selection = [repr(node) for node in old.selected if isinstance(node, Value)]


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

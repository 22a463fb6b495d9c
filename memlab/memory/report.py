"""What `program.peak()` and `memlab peak` give."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from memlab.analysis.lifetimes import highest_peak
from memlab.analysis.peaks import DYNAMIC, EXACT
from memlab.display import counted, preformatted, size_in_words
from memlab.errors import InputError
from memlab.interpreter.records.witness import Keys
from memlab.ir import Op, Value
from memlab.ir.locations import SourceLocation
from memlab.memory.advice import Advice, Adviser
from memlab.memory.copies import Copy, copies_of
from memlab.memory.measuring import measure
from memlab.passes.bufferization.reasons import NEW_TENSOR
from memlab.passes.framework.steps import Step
from memlab.trace import Trace

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS, _MOST_NAMES = 12, 3
_BUFFER_KEYS = ("name", "bytes", "line", "source", "needed", "reason")


class Buffer(NamedTuple):
    """A buffer that is alive at the peak. `step` is the decision that made it, if a pass did.

    `is_needed` is false once its last use is over. `calls` lead to its function, if they are known.
    """

    value: Value
    bytes: int | None
    is_needed: bool
    calls: tuple[Op, ...]
    step: Step | None

    @property
    def name(self) -> str:
        return repr(self.value)

    @property
    def source(self) -> SourceLocation:
        return self.value.source

    @property
    def reason(self) -> str:
        return self.step.reason if self.step else ""

    def to_json(self) -> dict[str, Any]:
        values = (self.name, self.bytes, self.value.line, str(self.source), self.is_needed, self.reason)
        return dict(zip(_BUFFER_KEYS, values))


class PeakReport:
    """The most memory that a function and its callees hold at once, and why.

    peak      a `Peak`; `peak_bytes` is its figure, and `exact` says whether it is neither bound nor estimate
    entry     the name of the function
    op        where the peak is reached
    from_run  whether a run gave the figure, which then holds for that run's arguments
    buffers   the `Buffer`s that are alive at the peak, largest first; `unneeded` are past their last use
    copies    each `Copy` that bufferization added, largest first
    advice    the `Advice` that helps, best first; `trials` also has the rest. They are tried on first use
    trace     the stages from the input to the program that was measured
    """

    def __init__(self, trace: Trace, flags: Sequence[str], entry: str | None, args: Sequence[Any]) -> None:
        self.trace = trace
        function = _named_entry(trace, entry) if entry else _default_entry(trace, bool(args))
        self.entry = function.symbol
        measured = measure(trace[-1], function, args)
        self.peak, self.op, self.from_run = measured.peak, measured.op, measured.from_run
        makers = {op.id: step for step in trace.steps for top in step.created for op in top.walk()}
        self.buffers = [Buffer(*held, makers.get(held.value.owner.id)) for held in measured.held]
        self.copies: list[Copy] = copies_of(trace, measured.sizes)
        self.measured = measured
        self._adviser = Adviser(trace, flags, function, args, measured)

    @property
    def peak_bytes(self) -> int:
        return self.peak.bytes

    @property
    def exact(self) -> bool:
        return self.peak.kind == EXACT

    @property
    def unneeded(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers if not buffer.is_needed]

    @property
    def unneeded_bytes(self) -> int:
        return sum(buffer.bytes or 0 for buffer in self.unneeded)

    @cached_property
    def trials(self) -> list[Advice]:
        return self._adviser.trials()

    @property
    def has_trials(self) -> bool:
        """Whether the advice has been tried, so that reading it takes no time."""
        return "trials" in vars(self)

    @property
    def advice(self) -> list[Advice]:
        return [advice for advice in self.trials if advice.helps]

    def __repr__(self) -> str:
        return f"<Peak of @{self.entry}: {self._figure} in {counted(len(self.buffers), 'buffer')}>"

    def __str__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return preformatted(self.text())

    @property
    def _figure(self) -> str:
        return size_in_words(self.peak.bytes, self.peak.sign)

    def text(self, advice: bool = True) -> str:
        sections = [
            self._headline(),
            _section("Alive at the peak", [_buffer_row(buffer) for buffer in self.buffers]),
            _section("Copies that bufferization added", [_copy_row(copy) for copy in self.copies]),
        ]
        if advice:
            sections += [
                _section("Advice, each measured by applying it alone", [advice_row(a) for a in self.advice]),
                _section("Tried, and no help", [failure_row(a) for a in self.trials if not a.helps]),
            ]
        return "\n\n".join(filter(None, sections))

    def _headline(self) -> str:
        trust = self.peak.caveat or ("exact for this run" if self.from_run else "exact")
        lines = [f"{self.trace[0].program.name}: @{self.entry} peaks at {self._figure} ({trust})."]
        if self.peak.doubt == DYNAMIC:
            names = ", ".join(f"{value!r} ({_place(value)})" for value in self.measured.unsized[:_MOST_NAMES])
            such_as = f", such as {names}" if names else ""
            remedy = "Give its arguments, as in --arg zeros:4x8,"
            if any(value.type.is_resource for value in self.measured.unsized):
                remedy = "Give its arguments, and `bytes` in the contracts of resources,"
            lines.append(f"{remedy} to count those buffers{such_as}.")
        if self.op:
            lines.append(f"The peak is reached at {_place(self.op)}. Arguments and globals are not counted.")
        if self.unneeded:
            lines.append(f"Of that, {size_in_words(self.unneeded_bytes)} is held but no longer needed.")
        return "\n".join(lines)

    def to_frame(self) -> pd.DataFrame:
        """One row for each buffer that is alive at the peak."""
        import pandas as pd

        return pd.DataFrame([buffer.to_json() for buffer in self.buffers], columns=list(_BUFFER_KEYS))

    def to_json(self, advice: bool = True) -> dict[str, Any]:
        trials = self.trials if advice else []
        return {
            "file": self.trace[0].program.name,
            "entry": self.entry,
            "peak_bytes": self.peak_bytes,
            "exact": self.exact,
            "kind": self.peak.kind,
            "caveat": self.peak.caveat or None,
            "from_run": self.from_run,
            "line": self.op.line if self.op else None,
            "buffers": [buffer.to_json() for buffer in self.buffers],
            "unneeded_bytes": self.unneeded_bytes,
            "copies": [copy.to_json() for copy in self.copies],
            "advice": [each.to_json() for each in trials if each.helps],
            "no_help": [each.to_json() for each in trials if not each.helps],
        }


def _named_entry(trace: Trace, name: str) -> Op:
    """Named as for a run, so that one of several with the same symbol can be chosen."""
    program = trace.result.followed
    return Keys(program.module, program.contracts).find(name)


def _default_entry(trace: Trace, has_arguments: bool) -> Op:
    """Arguments are for @main if there is one. Otherwise the function with the highest peak is meant."""
    program = trace.result
    if has_arguments and any(function.symbol == "main" for function in program.functions):
        return _named_entry(trace, "main")
    function = highest_peak(program.analysis)
    if function is None:
        raise InputError(f"{program.name} has no function with a body, so it has no peak")
    return function


def _place(node: Op | Value) -> str:
    return f"line {node.line}" + (f", {node.source}" if node.source else "")


def _section(title: str, rows: Sequence[tuple[str, str]]) -> str:
    """Each row is a figure and a text, whose further lines are indented under its first."""
    indent = "\n" + " " * 14
    lines = [f"{figure:>12}  " + text.replace("\n", indent) for figure, text in rows[:_MOST_ROWS]]
    if len(rows) > _MOST_ROWS:
        lines.append(f"{'':>12}  and {len(rows) - _MOST_ROWS:,} more")
    return "\n".join([f"{title}:", *lines]) if rows else ""


def _buffer_row(buffer: Buffer) -> tuple[str, str]:
    text = f"{buffer.name}, {_place(buffer.value)}" + ("" if buffer.is_needed else " (no longer needed)")
    is_plain = not buffer.step or buffer.step.rule == NEW_TENSOR
    return size_in_words(buffer.bytes), text if is_plain else f"{text}\n{buffer.reason}"


def _copy_row(copy: Copy) -> tuple[str, str]:
    return size_in_words(copy.bytes), f"{_place(copy.step.op)}\n{copy.reason}"


def advice_row(advice: Advice) -> tuple[str, str]:
    assert advice.peak
    peak = size_in_words(advice.peak.bytes, advice.peak.sign)
    outcome = f"the peak {'becomes' if advice.saving else 'stays'} {peak}"
    if advice.copy_saving > 0:
        outcome += f", and {size_in_words(advice.copy_saving)} less is copied"
    figure = size_in_words(advice.saving, "−" if advice.is_exact else "≈ −") if advice.saving else ""
    how = f"\nmemlab opt FILE {advice.flags}" if advice.flags else ""
    return figure, f"{advice.title}: {outcome}.{how}"


def failure_row(advice: Advice) -> tuple[str, str]:
    same = "no saving in the sizes that are known" if advice.lacks_sizes else "the peak stays"
    rise = f"the peak rises by {size_in_words(-advice.saving)}" if advice.saving else same
    return "", f"{advice.title}: {advice.obstacle or rise}."

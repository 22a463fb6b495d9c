"""What a run leaves behind: its verdict, its values and the history of its heap."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from memlab.display import counted, preformatted
from memlab.errors import Source
from memlab.interpreter.records.faults import Decision, Fault
from memlab.interpreter.records.unset import UnsetResult
from memlab.interpreter.records.values import BORROWED, Allocation
from memlab.interpreter.records.witness import Witness
from memlab.interpreter.records.work import Work
from memlab.ir import Op, Value
from memlab.semantics import GLOBAL, STACK

if TYPE_CHECKING:
    import pandas as pd

SAFE, FAULT, UNDECIDED = "safe", "fault", "undecided"
# Nobody frees these, and they do not count as live bytes.
UNMANAGED = (STACK, GLOBAL, BORROWED)


class HeapEvent(NamedTuple):
    """`kind` is allocate, view, read, write or free. The byte counts are those after the event."""

    step: int
    kind: str
    allocation: Allocation
    op: Op
    value: Value
    live_bytes: int
    generated_bytes: int  # the part of `live_bytes` that passes made


class Moment(NamedTuple):
    """One op as it ran. `values` holds its operands and, unless it has regions or calls, its results.

    A buffer among them has `.allocation`, `.sizes`, `.strides` and `.offset`.
    """

    step: int
    op: Op
    depth: int  # the number of calls under way
    values: dict[Value, Any]


class RunResult:
    """The outcome of one run.

    verdict      "safe" (this run ended without a fault), "fault" or "undecided"
    faults       in the order that they happened; leaks come last, one for each allocating op
    reason, op   why and where the run was cut short, if something other than a fault did that
    results      the entry function's results: numbers, and NumPy arrays for buffers, tensors and vectors.
                 A lifetimes-only run gives None for buffers and for what it did not compute.
    unset        an `UnsetResult` for each result with elements that nothing has set
    output       what the program printed; nothing in a lifetimes-only run
    allocations  how many buffers it allocated, leaving out the stack, globals and arguments
    peak_bytes   the most that those held at once, first reached at `peak_step`
    peak_stack_bytes  the most stack that it took; as in compiled code, a loop gives none back
    buffers      every `Allocation` of any kind, in order of birth
    events       the `HeapEvent`s; in a long run, views and accesses are thinned out
    moments      with `record=True`, a `Moment` for each op that ran, or the latest ones of a long run
    decisions    likewise, each `Decision` of a branch or loop, as a pair of its step and itself
    work         the first 10,000 pieces of `Work` that ran beside the host, in the order of their launch
    steps        how many ops ran; this is the clock of events, moments and faults
    assumptions  what was taken on trust, such as an external function obeying the ABI
    witness      inputs that repeat this run
    program      the `Program`, if the run came from one
    """

    def __init__(self, source: Source, witness: Witness) -> None:
        self.source = source
        self.witness = witness
        self.faults: list[Fault] = []
        self.reason = ""
        self.op: Op | None = None
        self.results: list[Any] = []
        self.unset: Sequence[UnsetResult] = ()
        self.output = ""
        self.allocations = 0
        self.peak_bytes = 0
        self.peak_step = 0
        self.buffers: Sequence[Allocation] = ()
        self.events: Sequence[HeapEvent] = ()
        self.moments: Sequence[Moment] = ()
        self.decisions: Sequence[tuple[int, Decision]] = ()
        self.work: Sequence[Work] = ()
        self.steps = 0
        self.peak_stack_bytes = 0
        self.program: Any = None
        self.assumptions: Sequence[str] = ()

    @property
    def verdict(self) -> str:
        return FAULT if self.faults else UNDECIDED if self.reason else SAFE

    @property
    def generated_allocations(self) -> int:
        """How many of `allocations` were made by ops that a pass generated."""
        return sum(1 for a in self.buffers if a.generated and a.allocator not in UNMANAGED)

    def heap_at(self, step: int) -> list[Allocation]:
        """The allocations of every kind that are alive once this step has run."""
        return [a for a in self.buffers if a.born <= step and (a.ended is None or a.ended > step)]

    def events_at(self, step: int) -> Sequence[HeapEvent]:
        first, last = (find(self.events, step, key=lambda e: e.step) for find in (bisect_left, bisect_right))
        return self.events[first:last]

    @property
    def at_peak(self) -> list[Allocation]:
        """The allocations that make up `peak_bytes`, largest first."""
        # A realloc holds its old buffer during the step that ends it.
        held = (a for a in self.buffers if a.born <= self.peak_step <= (a.ended or self.peak_step))
        return sorted((a for a in held if a.allocator not in UNMANAGED), key=lambda a: -a.bytes)

    def to_frame(self) -> pd.DataFrame:
        """The heap events, with the live bytes after each."""
        import pandas as pd

        columns = "step event allocation name op line bytes allocator generated_by live_bytes generated_bytes"
        rows = [
            (step, kind, a.number, repr(value), op.name, op.line, a.bytes, a.allocator, a.generated, *sums)
            for step, kind, a, op, value, *sums in self.events
        ]
        sources = [str(event.op.source) for event in self.events]
        return pd.DataFrame(rows, columns=columns.split()).assign(source=sources)

    def buffers_frame(self) -> pd.DataFrame:
        """One row for each allocation, with its life and whether it is part of the peak."""
        import pandas as pd

        columns = "allocation name line bytes allocator generated_by born last_use ended at_peak"
        peak = set(self.at_peak)
        rows = [
            (
                a.number,
                a.name,
                a.op.line,
                a.bytes,
                a.allocator,
                a.generated,
                a.born,
                a.last_use,
                a.ended,
                a in peak,
            )
            for a in self.buffers
        ]
        frame = pd.DataFrame(rows, columns=columns.split()).astype({"last_use": "Int64", "ended": "Int64"})
        return frame.assign(source=[str(a.op.source) for a in self.buffers])

    def summary(self) -> str:
        kinds = ", ".join(dict.fromkeys(fault.kind for fault in self.faults))
        generated = f" ({count:,} generated)" if (count := self.generated_allocations) else ""
        verdict = f"{self.verdict} ({kinds})" if kinds else self.verdict
        peak, steps = counted(self.peak_bytes, "byte"), counted(self.steps, "step")
        if self.peak_stack_bytes:
            peak += f", peak stack {counted(self.peak_stack_bytes, 'byte')}"
        return f"{verdict}: {counted(self.allocations, 'allocation')}{generated}, peak {peak}, {steps}"

    def report(self) -> str:
        """The faults, the reason for stopping and the assumptions, as diagnostics, and then the summary."""
        lines = [str(fault) for fault in self.faults]
        if self.reason:
            line, column = (self.op.line, self.op.column) if self.op else (0, 0)
            lines.append(str(self.source.at(line, column, f"the run stopped: {self.reason}", "warning")))
        lines += [f"{self.source.name}: warning: {unset}" for unset in self.unset]
        lines += [f"{self.source.name}: note: assumed that {text}" for text in self.assumptions]
        return "\n".join([*lines, f"{self.source.name}: @{self.witness.entry}: {self.summary()}"])

    def __repr__(self) -> str:
        return f"<Run of @{self.witness.entry}: {self.summary()}{'; ' + self.reason if self.reason else ''}>"

    def __str__(self) -> str:
        return "\n".join([self.report(), *self._value_lines()])

    def _value_lines(self) -> list[str]:
        results = [f"result {i}: {value}" for i, value in enumerate(self.results) if value is not None]
        return results + (["output:", self.output.rstrip("\n")] if self.output else [])

    def _repr_html_(self) -> str:
        return preformatted(str(self))

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.source.name,
            "entry": self.witness.entry,
            "verdict": self.verdict,
            "faults": [fault.to_json() for fault in self.faults],
            "output": self.output,
            "results": [_plain(value) for value in self.results],
            "unset": [
                {"result": u.position, "count": int(u.mask.sum()), "message": str(u)} for u in self.unset
            ],
            "allocations": self.allocations,
            "generated_allocations": self.generated_allocations,
            "peak_bytes": self.peak_bytes,
            "peak_stack_bytes": self.peak_stack_bytes,
            "steps": self.steps,
            "reason": self.reason or None,
            "op": self.op and self.op.name,
            "line": self.op and self.op.line,
            "assumptions": list(self.assumptions),
        }


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list):
        return [_plain(item) for item in value]
    is_json = value is None or isinstance(value, int) or (isinstance(value, float) and value - value == 0)
    return value if is_json else str(value)

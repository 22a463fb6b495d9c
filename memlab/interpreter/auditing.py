"""Compares what contracts declare with what ops and functions are seen to do."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from memlab.display import counted, preformatted
from memlab.errors import Source
from memlab.interpreter import dispatch
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.numeric.arrays import raw_view
from memlab.interpreter.numeric.scalars import is_data
from memlab.interpreter.ops import calls
from memlab.interpreter.ops.external.foreign import python_inputs
from memlab.interpreter.records.result import RunResult
from memlab.interpreter.records.values import Allocation, Buffer, Env, Step, element_width
from memlab.interpreter.running import run
from memlab.ir import Op
from memlab.ir.symbols import has_body
from memlab.semantics import Contracts, Effects, Role

if TYPE_CHECKING:
    import pandas as pd

ERROR, WARNING = "error", "warning"
_RUNS_WATCHED = 16  # of each op, since watching copies its operands


class Finding(NamedTuple):
    severity: str
    subject: str  # the op's name, or @function
    op: Op
    message: str


class AuditResult:
    """`audited` names the ops and functions that were watched, and `run` is the run that it happened in."""

    def __init__(
        self, source: Source, findings: Sequence[Finding], audited: Sequence[str], run: RunResult
    ) -> None:
        self.source = source
        self.findings = findings
        self.audited = audited
        self.run = run

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == ERROR]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == WARNING]

    def _summary(self) -> str:
        counts = f"{counted(len(self.errors), 'error')}, {counted(len(self.warnings), 'warning')}"
        cut_short = f"; the run stopped early: {self.run.reason}" if self.run.reason else ""
        return f"{counts} in {counted(len(self.audited), 'contract')}{cut_short}"

    def __repr__(self) -> str:
        return f"<Audit: {self._summary()}>"

    def __str__(self) -> str:
        lines = [
            self.source.at(f.op.line, f.op.column, f"{f.subject} {f.message}", f.severity)
            for f in self.findings
        ]
        return "\n".join([*map(str, lines), self._summary()])

    def _repr_html_(self) -> str:
        return preformatted(str(self))

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        rows = [(f.severity, f.subject, f.op.line, f.message) for f in self.findings]
        return pd.DataFrame(rows, columns=["severity", "subject", "line", "message"])


def audit(
    program: Any,
    entry: Any = "main",
    *args: Any,
    externals: Mapping[str, Callable[..., Any]] | None = None,
    **options: Any,
) -> AuditResult:
    """Run a program and hold each op on buffers, and each function that has a contract, to its claims.

    An op or external function of your own runs as its Python function in `externals`; a function with a body
    runs as it is. To see what a Python function reads, it is called again on altered copies of its operands.
    """
    auditor = _Auditor(program.contracts)
    result = run(
        program.module, program.contracts, entry, *args, externals=externals, build=auditor.build, **options
    )
    result.program = program
    for fault in result.faults:
        fault.program = program
    return AuditResult(program.module.source, list(auditor.findings), sorted(auditor.audited), result)


class _Auditor:
    def __init__(self, contracts: Contracts) -> None:
        self.contracts = contracts
        self.findings: dict[Finding, None] = {}
        self.audited: set[str] = set()

    def build(self, machine: Machine, op: Op) -> Step:
        step, effects, runs = dispatch.build(machine, op), self._declared(machine, op), 0
        if effects is None:
            return step
        subject = f"@{calls.callee_name(op)}" if effects.role is Role.CALL else op.name
        function = calls.python_function(machine, op)

        def watched(env: Env) -> None:
            nonlocal runs
            runs += 1
            if runs > _RUNS_WATCHED:
                step(env)
                return
            watch = _Watch(machine, op, effects, env)
            hidden = watch.hidden_reads(function) if function else []
            step(env)
            self.audited.add(subject)
            for severity, message in (*hidden, *watch.of_results(env), *watch.of_operands()):
                self.findings[Finding(severity, subject, op, message)] = None

        return watched

    def _declared(self, machine: Machine, op: Op) -> Effects | None:
        """The claims to hold this op to, if it really runs and makes any."""
        effects = self.contracts.effects(op)
        flow = effects.contract.regions
        if not effects.touches_buffers or (flow and flow.kind != "body") or op is op.block.ops[-1]:
            return None
        if effects.role is not Role.CALL:
            return effects if dispatch.uses_inputs(machine, op) else None
        callee = machine.symbols.callee(op)
        if callee is None or not has_body(callee):
            return effects if calls.python_function(machine, op) else None
        contract = self.contracts.declared.get(f"@{callee.symbol}")
        if contract is None:
            return None
        # The table ignores the contract of a function whose body it can see, so ask about a stand-in.
        stand_in = Op("audited.call", op.operands)
        stand_in.results = op.results
        return Contracts({stand_in.name: contract}).effects(stand_in)._replace(role=Role.CALL)


class _Watch:
    """What an op's buffer operands were like before it ran."""

    def __init__(self, machine: Machine, op: Op, effects: Effects, env: Env) -> None:
        self.machine, self.op, self.effects, self.env = machine, op, effects, env
        self.first_new, self.started = len(machine.heap.allocations), machine.heap.step
        self.buffers: dict[int, Buffer] = {i: env[v] for i, v in enumerate(op.operands) if v.type.is_buffer}
        alive = [buffer.allocation for buffer in self.buffers.values() if buffer.allocation.ended is None]
        self.before = {allocation: self._contents(allocation) for allocation in alive}

    def _contents(self, allocation: Allocation) -> tuple[bytes, dict[int, Any]]:
        return bytes(self.machine.heap.data(allocation)), dict(allocation.objects or {})

    def _covers(self, positions: Sequence[int], allocation: Allocation) -> bool:
        return any(self.buffers[position].allocation is allocation for position in positions)

    def of_results(self, env: Env) -> list[tuple[str, str]]:
        effects, found = self.effects, []
        allowed = {result: (operand,) for result, operand in effects.views} | dict(effects.aliases)
        for position, result in enumerate(self.op.results):
            if not result.type.is_buffer or effects.role in (Role.LOAD, Role.GLOBAL, Role.CONSTANT):
                continue
            allocation, sources = env[result].allocation, allowed.get(position, ())
            shared = [i for i, buffer in self.buffers.items() if buffer.allocation is allocation]
            if allocation.number >= self.first_new:
                if sources and position not in effects.fresh:
                    overwrites = position in effects.contract.overwrites or sources[0] in effects.writes
                    claim = f"{'overwrite' if overwrites else 'share the buffer of'} operand {sources[0]}"
                    found.append((WARNING, f"claims that result {position} may {claim}, but it allocates"))
            elif not self._covers(sources, allocation) and not (effects.role is Role.REALLOC and shared):
                what = f"operand {shared[0]}" if shared else f"{allocation.name}, which existed before"
                found.append((ERROR, f"hides that result {position} shares the buffer of {what}"))
        return found

    def of_operands(self) -> list[tuple[str, str]]:
        effects, heap, found = self.effects, self.machine.heap, []
        events = list(takewhile(lambda event: event.step >= self.started, reversed(heap.events())))
        for allocation, (data, objects) in self.before.items():
            position = next(i for i, buffer in self.buffers.items() if buffer.allocation is allocation)
            seen = {event.kind for event in events if event.allocation is allocation}
            is_freed, claims_free = allocation.ended is not None, self._covers(effects.frees, allocation)
            if is_freed and not claims_free:
                found.append((ERROR, f"hides that it frees operand {position}"))
            elif claims_free and not is_freed and effects.role not in (Role.CONDITIONAL_FREE, Role.REALLOC):
                found.append((WARNING, f"claims to free operand {position}, but leaves it allocated"))
            is_changed = not is_freed and (
                self._changed_outside(allocation, data) or allocation.objects not in (None, objects)
            )
            if not self._covers(effects.writes, allocation) and (is_changed or "write" in seen):
                found.append((ERROR, f"hides that it writes operand {position}"))
            elif not is_freed and self._changed_outside(allocation, data):
                found.append(
                    (ERROR, f"writes to the allocation of operand {position} outside what it declares")
                )
            if "read" in seen and not self._covers(effects.reads, allocation):
                found.append((ERROR, f"hides that it reads operand {position}"))
        return found

    def _changed_outside(self, allocation: Allocation, before: bytes) -> bool:
        """Whether bytes have changed that lie in no operand that the op may write."""
        changed = np.frombuffer(before, np.uint8) != np.frombuffer(
            self.machine.heap.data(allocation), np.uint8
        )
        for position in self.effects.writes:
            buffer = self.buffers[position]
            if buffer.allocation is allocation and 0 not in buffer.sizes and changed.any():
                width = element_width(self.op.operands[position].type)
                view = raw_view(changed.data, buffer, width)
                view[...] = np.zeros((), view.dtype)
        return bool(changed.any())

    def hidden_reads(self, function: Callable[..., Any]) -> list[tuple[str, str]]:
        """An operand is read if other contents in it lead to another outcome."""
        inputs = python_inputs(self.machine, self.op, self.env)

        def outcome(altered: int | None) -> tuple[list[Any], list[Any], list[Any]]:
            before = [np.array(x) if isinstance(x, np.ndarray) else x for x in inputs]
            if altered is not None:
                before[altered] = (before[altered] == 0).astype(before[altered].dtype)
            after = [x.copy() if isinstance(x, np.ndarray) else x for x in before]
            returned = function(*after)
            values = list(returned) if isinstance(returned, tuple) else [returned]
            arrays = [x for x in after if isinstance(x, np.ndarray)]
            own = [
                v
                for v in values
                if not any(np.may_share_memory(v, x) for x in arrays if isinstance(v, np.ndarray))
            ]
            return before, after, own

        def same(a: Any, b: Any) -> Any:
            return (a == b) | ((a != a) & (b != b))

        def differ(a: Any, b: Any) -> bool:
            return np.shape(a) != np.shape(b) or not np.all(same(np.asarray(a), np.asarray(b)))

        suspects = [
            i
            for i, b in self.buffers.items()
            if not self._covers(self.effects.reads, b.allocation)
            and is_data(self.op.operands[i].type.shaped.element)
        ]
        if not suspects:
            return []
        (start, end, own), again = outcome(None), outcome(None)
        if any(map(differ, [*end, *own], [*again[1], *again[2]])):
            return []  # it does not repeat itself, so a difference would prove nothing
        found = []
        for position in suspects:
            other_start, other_end, other_own = outcome(position)
            kept = same(start[position], end[position]) & same(other_start[position], other_end[position])
            rest = [
                (a, b)
                for i, (a, b) in enumerate(zip([*end, *own], [*other_end, *other_own]))
                if i != position
            ]
            reads_itself = not np.all(kept | same(end[position], other_end[position]))
            if reads_itself or any(differ(a, b) for a, b in rest):
                found.append((ERROR, f"hides that it reads operand {position}"))
        return found

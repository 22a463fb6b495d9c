"""The copies that bufferization added to a program."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from memlab.ir import Op
from memlab.ir.locations import SourceLocation
from memlab.passes.bufferization.reasons import SELF_COPY
from memlab.passes.framework.steps import Step
from memlab.passes.registry import ONE_SHOT_BUFFERIZE
from memlab.semantics import Role
from memlab.trace import Trace


class Copy(NamedTuple):
    """`bytes` are those of one execution, or None if only a run can tell. `step` has the facts."""

    bytes: int | None
    step: Step

    @property
    def source(self) -> SourceLocation:
        return self.step.op.source

    @property
    def reason(self) -> str:
        return self.step.reason

    @property
    def write(self) -> Op:
        """The op on tensors whose write made the copy necessary."""
        write: Op = self.step.facts.get("write", self.step.op)
        return write

    @property
    def read(self) -> Op | None:
        """In a conflict, the op that still needs the old contents."""
        return self.step.facts.get("read")

    def to_json(self) -> dict[str, Any]:
        return {
            "bytes": self.bytes,
            "line": self.step.op.line,
            "source": str(self.source),
            "rule": self.step.rule,
            "reason": self.reason,
            "write_line": self.write.line,
            "read_line": self.read.line if self.read else None,
        }


def bufferization_steps(trace: Trace) -> list[Step]:
    return [step for stage in trace if stage.name == ONE_SHOT_BUFFERIZE for step in stage.steps]


def copies_of(trace: Trace, sizes: Mapping[int, int]) -> list[Copy]:
    """Those that are still there at the end, largest first. `sizes` are as in a `Measurement`."""
    remaining = {op.id for op in trace.result.module.walk()}
    steps = (step for step in bufferization_steps(trace) if "copy" in step.facts)
    copies = [Copy(_size(step, sizes), step) for step in steps if step.facts["copy"].id in remaining]
    return sorted(copies, key=lambda copy: -(copy.bytes or 0))


def bytes_copied(trace: Trace, sizes: Mapping[int, int]) -> int:
    """By bufferization's copies, and by the clones that deallocation may add in place of one.

    A copy onto itself moves nothing.
    """
    copies, program = copies_of(trace, sizes), trace.result
    listed = {copy.step.facts["copy"].id for copy in copies}
    added = (op for op in program.module.walk() if op.generated and op.id not in listed)
    clones = [op for op in added if program.contracts.effects(op).role in (Role.CLONE, Role.COPY)]
    cloned = sum(_cloned(op, sizes) for op in clones)
    return cloned + sum(copy.bytes or 0 for copy in copies if copy.step.rule != SELF_COPY)


def _cloned(clone: Op, sizes: Mapping[int, int]) -> int:
    """A clone may be spelled as an allocation, perhaps a view of it, and a copy into that."""
    target = (clone.results or clone.operands)[-1]
    static = target.type.shaped.total_bytes if target.type.is_memref else None
    makers = (target, *(target.op.operands[:1] if target.op else ()))
    return static or max(sizes.get(value.owner.id, 0) for value in makers)


def _size(step: Step, sizes: Mapping[int, int]) -> int | None:
    static = (value.type.shaped.total_bytes for value in step.facts["copy"].operands if value.type.is_memref)
    of_run = sizes.get(step.facts["buffer"].op.id) if "buffer" in step.facts else None
    return next((size for size in static if size is not None), of_run)

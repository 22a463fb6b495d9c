"""The copies that bufferization added to a program."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from memlab.ir import Op
from memlab.ir.locations import SourceLocation
from memlab.passes.framework.steps import Step
from memlab.passes.registry import ONE_SHOT_BUFFERIZE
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


def _size(step: Step, sizes: Mapping[int, int]) -> int | None:
    static = (value.type.shaped.total_bytes for value in step.facts["copy"].operands if value.type.is_memref)
    of_run = sizes.get(step.facts["buffer"].op.id) if "buffer" in step.facts else None
    return next((size for size in static if size is not None), of_run)

"""The asynchronous copies of the `nvgpu` dialect."""

from __future__ import annotations

from memlab.ir import Op, attributes
from memlab.semantics.definition import READS, Ops
from memlab.semantics.model import Contract

WAIT = "nvgpu.device_async_wait"


def _awaited_group(op: Op) -> list[int]:
    """A wait that lets some groups stay under way may return before the one that it names has ended."""
    return [] if attributes.integer(op.attr("numGroups") or "0") else [0]


OPS: Ops = {
    "device_async_copy": Contract(reads="segment 2", writes="segment 0", signals=0),
    "device_async_create_group": Contract(after="all", signals=0),
    "device_async_wait": Contract(awaits=_awaited_group),
    "ldmatrix": READS,
}
DIALECTS = {"nvgpu": OPS}

"""The `vector` dialect."""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics.definition import HAS_BODY, READS, UPDATES, VIEW, WRITES, YIELD, Definition, Ops
from memlab.semantics.geometry import Descriptor, Numbers, View, row_major
from memlab.semantics.model import Access, Contract, RegionFlow


def _type_cast(op: Op, source: Descriptor, numbers: Numbers) -> Descriptor:
    width = op.operands[0].type.element.bytes or 8  # an element of unknown size takes the room of a pointer
    sizes = [size or 0 for size in op.results[0].type.shaped.shape or ()]
    return Descriptor(0, sizes, row_major(sizes), shift=source.offset * width)


OPS: Ops = {
    "*": UPDATES,
    "load maskedload expandload transfer_read": Contract(reads=0, access=Access(0)),
    "gather print": READS,
    "store transfer_write": Contract(writes=1, access=Access(1, 0)),
    "maskedstore compressstore": Contract(writes=0, access=Access(0, -1)),
    "scatter": WRITES,
    "type_cast": Definition(VIEW, view=View(_type_cast)),
    "mask": Contract(regions=RegionFlow("once")),
    "warp_execute_on_lane_0": HAS_BODY,
    "yield": YIELD,
}
DIALECTS = {"vector": OPS}

"""The `vector` dialect."""

from __future__ import annotations

from memlab.semantics.definition import (
    HAS_BODY,
    READS,
    UPDATES,
    VIEW,
    WRITES,
    YIELD,
    Ops,
)
from memlab.semantics.model import Access, Contract, RegionFlow

OPS: Ops = {
    "*": UPDATES,
    "load maskedload expandload transfer_read": Contract(reads=0, access=Access(0)),
    "gather print": READS,
    "store transfer_write": Contract(writes=1, access=Access(1, 0)),
    "maskedstore compressstore": Contract(writes=0, access=Access(0, -1)),
    "scatter": WRITES,
    "type_cast": VIEW,
    "mask": Contract(regions=RegionFlow("once")),
    "warp_execute_on_lane_0": HAS_BODY,
    "yield": YIELD,
}
DIALECTS = {"vector": OPS}

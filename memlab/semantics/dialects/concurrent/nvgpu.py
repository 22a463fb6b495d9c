"""The asynchronous copies of the `nvgpu` dialect. `ordering.copy_groups` says which waits cover them."""

from __future__ import annotations

from memlab.semantics.definition import READS, Ops
from memlab.semantics.model import Contract

COPY, GROUP, WAIT = (f"nvgpu.device_async_{name}" for name in ("copy", "create_group", "wait"))

OPS: Ops = {
    "device_async_copy": Contract(reads="segment 2", writes="segment 0", signals=0),
    "device_async_create_group": Contract(after="all", signals=0),
    "device_async_wait": Contract(awaits=0),
    "ldmatrix": READS,
}
DIALECTS = {"nvgpu": OPS}

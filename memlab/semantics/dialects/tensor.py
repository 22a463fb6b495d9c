"""The `tensor` dialect, and the ops of `sparse_tensor` that have no tensor."""

from __future__ import annotations

from memlab.semantics.definition import HAS_BODY, PURE, UPDATES, YIELD, Ops

OPS: Ops = {"*": PURE, "generate pad": HAS_BODY, "yield": YIELD}
SPARSE_OPS: Ops = {
    "storage_specifier.init storage_specifier.get storage_specifier.set": PURE,
    "crd_translate has_runtime_library": PURE,
    "sort": UPDATES,
}
DIALECTS = {"tensor": OPS, "sparse_tensor": SPARSE_OPS}

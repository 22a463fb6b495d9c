"""The `tensor` dialect."""

from __future__ import annotations

from memlab.semantics.definition import HAS_BODY, PURE, YIELD, Ops

OPS: Ops = {"*": PURE, "generate pad": HAS_BODY, "yield": YIELD}
DIALECTS = {"tensor": OPS}

"""The `tensor` dialect."""

from __future__ import annotations

from memlab.semantics.definition import HAS_BODY, YIELD, Ops

OPS: Ops = {"*": HAS_BODY, "yield": YIELD}
DIALECTS = {"tensor": OPS}

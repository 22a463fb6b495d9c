"""The names of MLIR's own dialects."""

from memlab.semantics.dialects import BUILTIN_DIALECTS

__all__ = ["BUILTIN_DIALECTS"]

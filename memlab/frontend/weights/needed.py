"""Decides which weights the opt tool must be given. A pass that is not listed here gets them all."""

from __future__ import annotations

import os
from collections.abc import Sequence

from memlab.ir import Module, Op
from memlab.weights import Literal, literals_in, names_a_blob

# These at most compare constants.
_BLIND = {
    *("buffer-hoisting", "buffer-loop-hoisting", "buffer-results-to-out-params", "cse", "symbol-dce"),
    *("drop-equivalent-buffer-results", "empty-tensor-to-alloc-tensor", "one-shot-bufferize"),
    *("optimize-allocation-liveness", "promote-buffers-to-stack"),
    *("mlir-print-debuginfo", "mlir-print-local-scope", "mlir-print-op-generic", "o", os.devnull),
}
# These read a constant only to fold an op that uses it. A load from a global folds only for a splat.
_FOLDING = {
    *("canonicalize", "eliminate-empty-tensors", "linalg-fuse-elementwise-ops", "expand-realloc"),
    *("buffer-deallocation-pipeline", "ownership-based-buffer-deallocation"),
    *("buffer-deallocation-simplification", "bufferization-lower-deallocations"),
    *("convert-bufferization-to-memref", "convert-linalg-to-loops", "convert-linalg-to-affine-loops"),
    *("expand-strided-metadata", "fold-memref-alias-ops", "lower-affine", "convert-scf-to-cf"),
}


def weights_needed(module: Module, flags: Sequence[str]) -> set[Literal] | None:
    """The literals whose elements may matter to the tool under these flags. None stands for all."""
    names = {flag.lstrip("-").partition("=")[0] for flag in flags} - _BLIND
    if names - _FOLDING:
        return None
    ops = module.walk() if names and module.source.weights else []
    foldable = {value.op for op in ops if not _combines_inputs(op) for value in op.operands}
    exposed = (op for op in ops if op.name != "memref.global" and (op in foldable or not op.results))
    text = "".join(op.properties + op.attributes for op in exposed)
    return literals_in("".join([text, *module.resources]) if names_a_blob(text) else text)


def _combines_inputs(op: Op) -> bool:
    """Of linalg's ops, only a transposition folds other constants than splats, and it has two operands."""
    return op.dialect == "linalg" and len(op.operands) > 2

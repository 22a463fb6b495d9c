"""The `llvm` dialect has no contracts. These are the few facts that tell its gaps from its plain ops."""

from __future__ import annotations

from memlab.ir import Op, Value


def _named(names: str) -> frozenset[str]:
    return frozenset(f"llvm.{name}" for name in names.split())


CALLS = _named("call invoke")
STARTUP = _named("mlir.global_ctors mlir.global_dtors")
CONSTANT_DATA = _named("mlir.global comdat")  # their regions have no effects

_ON_POINTERS = _named(
    "inttoptr ptrtoint getelementptr addrspacecast bitcast insertvalue extractvalue icmp select load store "
    "intr.memcpy intr.memmove intr.memset mlir.undef mlir.poison mlir.zero mlir.constant mlir.addressof call"
)


def is_followed(op: Op) -> bool:
    """Whether the op only uses, stores or passes on the pointers that it takes, which handles can follow."""
    return op.name in _ON_POINTERS


def is_null(value: Value) -> bool:
    return value.op is not None and value.op.name == "llvm.mlir.zero"

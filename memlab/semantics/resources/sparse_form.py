"""Puts the ops on sparse tensors in the followed form, and marks those whose storage is not yet decided."""

from __future__ import annotations

from memlab.ir import Op, Value
from memlab.ir.graphs import reachable
from memlab.semantics.dialects import llvm
from memlab.semantics.model import Role
from memlab.semantics.resources import sparse
from memlab.semantics.resources.types import make_buffers
from memlab.semantics.selectors import buffers
from memlab.semantics.table import Contracts

_FREE = "bufferization.dealloc_tensor"
_SIZES = ("tensor.dim", "tensor.rank", "sparse_tensor.lvl")
_OF_VALUES = ("arith", "math", "complex", "index", "linalg", "tensor", "sparse_tensor")
_WITH_EFFECTS = ("sparse_tensor.print", "sparse_tensor.out", sparse.FOREACH)
_INSERTING = ("tensor.insert", "scf.if", "scf.yield", "sparse_tensor.yield")
_IN_KERNELS = ("arith", "math", "complex", "index", "linalg", "sparse_tensor", "scf", "affine", "vector")


def follow_sparse_tensors(ops: list[Op], contracts: Contracts) -> None:
    """`ops` are those of a copy, which this changes."""
    make_buffers([value for op in ops for value in op.defined_values if value.type.is_sparse])
    touching = [op for op in ops if any(value.type.is_sparse for value in (*op.operands, *op.results))]
    own = [op for op in touching if _is_lowered_by_the_sparsifier(op, contracts)]
    uses = _Uses(ops if own else [])
    for op, reason in [(op, uses.open_question(op)) for op in own]:
        if reason:
            llvm.mark(op, llvm.UNFOLLOWED, reason)
        op.name, op.regions = op.name if op.dialect == sparse.DIALECT else sparse.PREFIX + op.name, []


def _is_lowered_by_the_sparsifier(op: Op, contracts: Contracts) -> bool:
    effects = contracts.effects(op)
    flow = effects.contract.regions
    passes_on = effects.role is not Role.PLAIN or (flow is not None and flow.kind != "body")
    is_upstream = op.dialect in (*_OF_VALUES, "bufferization", "builtin")
    return is_upstream and not passes_on and op.name not in contracts.declared


class _Uses:
    def __init__(self, ops: list[Op]) -> None:
        self._place = {op: i for i, op in enumerate(ops)}
        self._users: dict[Value, list[Op]] = {}
        for op in ops:
            for value in op.operands:
                self._users.setdefault(value, []).append(op)

    def _of(self, value: Value) -> list[Op]:
        return [op for op in self._users.get(value, ()) if op.name not in _SIZES]

    def open_question(self, op: Op) -> str | None:
        """The key in `sparse.OPEN` of why the op's contract may not hold once it is lowered."""
        contract = sparse.as_lowered(op.name, op)
        carries = op.name == sparse.FOREACH and any(result.type.is_buffer for result in op.results)
        if contract is None or not (
            _only_inserts(op) if carries else all(map(_only_computes, op.walk()[1:]))
        ):
            return "unknown"
        if op.name == "sparse_tensor.assemble":
            return "assembled"
        written = buffers(list(contract.overwrites.values()), op, op.operands)
        if op.dialect == "linalg" and any(self._is_needed_again(op.operands[i], op) for i in written):
            return "shared"
        made = [op.results[i] for i in buffers(contract.fresh, op, op.results)]
        return "temporary" if any(self._may_vanish(tensor) for tensor in made) else None

    def _is_needed_again(self, tensor: Value, writer: Op) -> bool:
        others = (op for op in self._of(tensor) if op is not writer and op.name != _FREE)
        is_in_a_region = tensor.block is not writer.block and tensor.op is not None
        return is_in_a_region or any(self._place[op] > self._place[writer] for op in others)

    def _may_vanish(self, tensor: Value) -> bool:
        """Whether it is dead code, or a kernel's result that may be fused into the kernels that read it."""
        names = list(reachable([tensor], self._renamed))
        users = [op for name in names for op in self._of(name)]
        if not all(map(_is_pure, users)):
            return False
        is_computed = any(name.op and name.op.dialect in ("linalg", "tensor") for name in names)
        if is_computed and all(op.dialect != "sparse_tensor" or "convert" in op.name for op in users):
            return True
        later = reachable(users, lambda op: [user for result in op.results for user in self._of(result)])
        return all(map(_is_pure, later))

    def _renamed(self, tensor: Value) -> list[Value]:
        contracts = ((op, sparse.as_lowered(op.name, op)) for op in self._of(tensor))
        return [
            op.results[result]
            for op, contract in contracts
            if contract and not callable(contract.views)
            for result, operand in (*contract.views.items(), *contract.overwrites.items())
            if op.operands[operand] is tensor and op.results[result : result + 1]
        ]


def _is_pure(op: Op) -> bool:
    return op.dialect in _OF_VALUES and bool(op.results) and op.name not in _WITH_EFFECTS


def _only_inserts(loop: Op) -> bool:
    """Whether a `foreach` carries one tensor, and does nothing to memory but insert into that."""
    inner = {value for op in loop.walk() for value in op.defined_values}
    others = [op for op in loop.walk()[1:] if not _only_computes(op)]
    taken = (v for op in others for v in op.operands if v.type.is_buffer or v.type.is_tensor)
    return len(loop.results) == 1 and all(op.name in _INSERTING for op in others) and inner.issuperset(taken)


def _only_computes(op: Op) -> bool:
    """Whether an op within a kernel's body can be left out."""
    values = (*op.operands, *op.defined_values)
    return op.dialect in _IN_KERNELS and not any(v.type.is_buffer or v.type.is_tensor for v in values)

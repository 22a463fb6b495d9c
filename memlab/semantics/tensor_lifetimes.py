"""Proves that a `dealloc_tensor` frees a buffer that nothing needs any more, however it is bufferized.

Tensors that may come to share a buffer form one class. A free is sound if it is the last use of its class on
every path, runs at most once for each allocation, and names a tensor that is sure to be on the heap.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from memlab.ir import Block, Op, Value
from memlab.ir.graphs import DisjointSets
from memlab.semantics.dialects.concurrent import omp
from memlab.semantics.flow import enclosing_function, region_channels
from memlab.semantics.model import Role
from memlab.semantics.selectors import positions
from memlab.semantics.table import Contracts

_ALLOCATING = ("bufferization.alloc_tensor", "tensor.empty")
_EXPOSING = ("bufferization.to_buffer", "bufferization.to_memref", "builtin.unrealized_conversion_cast")
_READING_NO_ELEMENT = ("tensor.dim", "tensor.rank")


def sound_tensor_frees(root: Op, contracts: Contracts) -> set[Op]:
    return {free for free, sharing in _frees(root, contracts) if sharing.allows(free)}


def freed_tensors(root: Op, contracts: Contracts) -> set[Value]:
    """The results that a `dealloc_tensor` names, and that are on the heap however they are bufferized."""
    named = ((free.operands[0], sharing) for free, sharing in _frees(root, contracts))
    return {tensor for tensor, sharing in named if tensor.op and sharing.is_on_the_heap(tensor)}


def _frees(root: Op, contracts: Contracts) -> Iterator[tuple[Op, _Sharing]]:
    ops, frees = root.walk(), defaultdict(list)
    for op in ops:
        if op.name == "bufferization.dealloc_tensor":
            frees[enclosing_function(op, contracts)].append(op)
    calls_may_expose = any(op.name in _EXPOSING and _tensors(op.operands) for op in ops)
    calls_may_expose |= any(_defers(op, contracts) and _takes_tensors(op) for op in ops)
    for function, own in frees.items():
        sharing = _Sharing(function, contracts, calls_may_expose)
        yield from ((free, sharing) for free in own)


def _defers(op: Op, contracts: Contracts) -> bool:
    contract = contracts.effects(op).contract
    return op.name == omp.TASK or any(f != () for f in (contract.signals, contract.stream, contract.joins))


def _takes_tensors(op: Op) -> bool:
    return any(_tensors(inner.operands) for inner in op.walk())


def _allocates(op: Op | None) -> bool:
    is_densifying = op is not None and op.name == "sparse_tensor.convert" and op.operands[0].type.is_sparse
    return is_densifying or (op is not None and op.name in _ALLOCATING)


def _tensors(values: Iterable[Value]) -> list[Value]:
    return [value for value in values if value.type.is_tensor]


class _Sharing:
    """The classes of one function's tensors, each named by one of its members."""

    def __init__(self, function: Op, contracts: Contracts, calls_may_expose: bool) -> None:
        self._effects = contracts.effects
        self._classes = DisjointSets()
        ops = function.walk()[1:]
        derived = {value for op in ops for value in self._join_results(op, contracts)}
        self._origins: dict[Value, list[Value]] = defaultdict(list)  # the members that bring in a buffer
        for value in _tensors(value for op in (function, *ops) for value in op.defined_values):
            if value not in derived:
                self._origins[self._classes.find(value)].append(value)
        self._exposed: set[Value] = set()  # the classes that are used in ways that are not followed
        self._last_use: dict[tuple[Value, Block], Op] = {}
        for op in ops:
            effects = self._effects(op)
            is_followed = not calls_may_expose if effects.role is Role.CALL else effects.declared
            for group in map(
                self._classes.find, () if op.name in _READING_NO_ELEMENT else _tensors(op.operands)
            ):
                if not is_followed or op.name in _EXPOSING or op.successors or effects.contract.handles != ():
                    self._exposed.add(group)
                if any(_defers(user, contracts) for user in _up_to(op, function)):
                    self._exposed.add(group)
                self._last_use.update(((group, user.block), user) for user in _up_to(op, function))

    def _join_results(self, op: Op, contracts: Contracts) -> Iterator[Value]:
        """Join what the op defines to its sources. Gives the values that bring in no buffer of their own."""
        effects, flow = self._effects(op), self._effects(op).contract.regions
        if flow and flow.kind != "body":
            for channel in region_channels(op, contracts):
                ends = [end.values for end in channel.receivers] + [end.values for end in channel.senders]
                for group in zip(*ends):
                    self._unite(_tensors(group))
                yield from (value for receiver in channel.receivers for value in receiver.values)
            return
        written = _tensors(op.operands[i] for i in positions(effects.contract.writes, op, op.operands))
        defined = _tensors(op.defined_values)
        if written and len(written) == len(defined):
            for pair in zip(written, defined):
                self._unite(list(pair))
            yield from defined
        elif defined and not _allocates(op):
            sources = _tensors(value for inner in op.walk() for value in inner.operands)
            self._unite([*defined, *sources])
            if sources and op.dialect in ("tensor", "arith", "math", "scf"):
                yield from defined

    def _unite(self, values: list[Value]) -> None:
        for value in values[1:]:
            self._classes.unite(value, values[0])

    def is_on_the_heap(self, tensor: Value) -> bool:
        origins = [tensor] if _allocates(tensor.op) else self._origins[self._classes.find(tensor)] or [tensor]
        return all(origin.op and origin.op.name == "bufferization.alloc_tensor" for origin in origins)

    def allows(self, free: Op) -> bool:
        tensor = free.operands[0]
        group = self._classes.find(tensor)
        origin, *others = [tensor] if _allocates(tensor.op) else self._origins[group] or [tensor]
        if others or group in self._exposed or not _allocates(origin.op):
            return False
        user = free
        while self._last_use.get((group, user.block)) is user:
            if user.block is origin.block:
                siblings = origin.block.region.blocks  # a later one may use the tensor too
                return all(
                    (group, block) not in self._last_use for block in siblings if block is not user.block
                )
            region = user.block.region
            flow = self._effects(user := region.op).contract.regions
            if not flow or flow.kind not in ("choice", "once") or len(region.blocks) > 1:
                return False
        return False


def _up_to(op: Op, function: Op) -> Iterator[Op]:
    """The op and those around it, within the function."""
    while op is not function:
        yield op
        op = op.block.region.op

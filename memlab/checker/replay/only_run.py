"""Whether one run of a program without inputs stands for all, as far as some accesses are concerned.

A run picks what a program leaves open: `vscale`, addresses, the order of parallel work, the value of poison.
"""

from __future__ import annotations

from collections.abc import Sequence

from memlab.checker.replay.races import makes_integers_of_floats, may_race
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.interpreter import Keys
from memlab.ir import Block, Op, Value
from memlab.semantics import Role
from memlab.semantics.dialects import loop_of, predicate_of
from memlab.semantics.predicates import Predicate

_COMMUTE = ("add", "mul", "and", "or", "xor", "min", "max")
_KEEP_AN_ADDRESS = ("add", "addi", "sub", "subi", "index_cast", "index_castui", "casts", "castu")
_OF_THE_MACHINE = ("async.runtime.num_worker_threads",)
_PASS_ON = (Role.CALL, Role.SELECT, Role.YIELD, Role.RETURN)


def steering_ops(facts: ModuleFacts, keys: Keys, entry: Op, needed: Sequence[Op | Value]) -> list[Op]:
    """The ops that have a say in what is needed, or in the way there."""
    from memlab.interpreter.core.backward_slice import Relevance

    effects = facts.contracts.effects
    found = Relevance(keys, True, (), entry, (), lambda op: effects(op).role is not Role.CALL, needed)
    return [op for op in facts.ops_reached_from([entry]) if found.matters(op)]


def is_only_run(facts: ModuleFacts, ops: Sequence[Op], steering: Sequence[Op]) -> bool:
    """Poison that depends on operands is left to the run itself."""
    races = any(map(_depends_on_order, steering)) or (
        any(map(_reduces_floats, steering)) and any(map(makes_integers_of_floats, steering))
    )
    return (
        all(map(_runs_as_compiled, ops))
        and not any(_is_scalable(op) or _is_poison(op) or op.name in _OF_THE_MACHINE for op in steering)
        and not (races and any(map(_is_unordered, ops)))
        and not may_race(facts, ops, steering)
        and not _looks_into_addresses(facts, steering)
    )


def _runs_as_compiled(op: Op) -> bool:
    """A run makes up a kernel's threads, and takes a layout that has no strides to be row-major."""
    ranked = (v.type.shaped for v in op.results if v.type.is_memref and v.type.shaped.shape is not None)
    return op.dialect != "gpu" and all(shaped.strided for shaped in ranked)


def _is_scalable(op: Op) -> bool:
    values = (*op.operands, *op.results)
    return op.name.endswith(".vscale") or any(v.type.is_vector and v.type.scalable_axes for v in values)


def _is_poison(op: Op) -> bool:
    if op.name == "vector.shuffle":
        return -1 in op.integers("mask")
    if op.name == "ub.poison":
        return op.results[0].type.is_tensor
    return op.name in ("llvm.mlir.poison", "llvm.mlir.undef") and op.results[0].type.is_integer


def _depends_on_order(op: Op) -> bool:
    if op.name == "scf.reduce":
        return not all(_commutes(region.blocks[0]) for region in op.regions)
    if (loop := loop_of(op)) and loop.reductions:
        from memlab.interpreter.numeric.arithmetic import atomic_kind

        return "assign" in map(atomic_kind, loop.reductions)
    return "atomic" in op.name or op.name == "llvm.cmpxchg"


def _reduces_floats(op: Op) -> bool:
    """Their rounding depends on the order."""
    loop = loop_of(op)
    return loop is not None and loop.is_parallel and any(result.type.is_float for result in op.results)


def _commutes(reduction: Block) -> bool:
    first, end = reduction.ops[0], reduction.ops[-1]
    is_one_op = set(first.operands) == set(reduction.args) and list(end.operands) == list(first.results)
    return is_one_op and first.name.partition(".")[2].startswith(_COMMUTE)


def _is_unordered(op: Op) -> bool:
    loop = loop_of(op)
    return op.dialect in ("async", "omp", "acc") or (loop is not None and loop.is_parallel)


def _looks_into_addresses(facts: ModuleFacts, steering: Sequence[Op]) -> bool:
    """Whether a number comes of an address in any way but by moving it or by a test for equality."""
    effects, addresses = facts.contracts.effects, set(facts.addresses)
    if any(effects(op).writes and not addresses.isdisjoint(op.operands) for op in steering):
        loaded = (value for op in steering if effects(op).reads for value in op.results)
        addresses.update(value for value in loaded if value.type.element.integer_bits == 64)
    for op in steering:
        used = addresses.intersection(op.operands)
        if not used or predicate_of(op) in (Predicate.EQ, Predicate.NE):
            continue
        if op.name.partition(".")[2] in _KEEP_AN_ADDRESS:
            addresses.update(op.results)
        elif op.regions or op.successors or effects(op).role in _PASS_ON:
            if not used <= facts.addresses:  # only those are followed further
                return True
        elif not effects(op).reads and any(result.type.element.is_integer for result in op.results):
            return True
    return False

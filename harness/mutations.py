"""Small changes to how a program frees its buffers. Most add a fault; all leave it valid.

A mutation edits the ops that it is given, and raises IndexError if there is nothing to apply it to.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator

import memlab
from memlab.ir import I1, Op, Value, attributes
from memlab.ir.copying import copy_module
from memlab.ir.names import name_values
from memlab.ir.nodes import SEGMENTS
from memlab.semantics.predicates import FLOAT_PREDICATES, INTEGER_PREDICATES

FREES = ("memref.dealloc", "bufferization.dealloc")
Mutation = Callable[[list[Op], random.Random], None]


def _insert(op: Op, before: Op) -> None:
    ops = list(before.block.ops)
    ops.insert(ops.index(before), op)
    before.block.set_ops(ops)


def _since_defined(op: Op) -> list[Op]:
    """The ops before this one in its block that could take its operands too."""
    siblings = op.block.ops
    first = max((siblings.index(v.op) + 1 for v in op.operands if v.op in siblings), default=0)
    return siblings[first : siblings.index(op)]


def _constant(truth: str, before: Op) -> Value:
    op = Op("arith.constant", [], f"value = {truth}")
    _insert(op, before)
    return op.add_result(I1)


def _replace_by_false(value: Value, ops: list[Op], before: Op) -> None:
    false = _constant("false", before)
    for op in ops:
        op.operands = [false if operand is value else operand for operand in op.operands]


def drop_free(ops: list[Op], rng: random.Random) -> None:
    free = rng.choice([op for op in ops if op.name in FREES])
    for result in free.results:
        _replace_by_false(result, ops, free)
    free.block.ops.remove(free)


def repeat_free(ops: list[Op], rng: random.Random) -> None:
    free = rng.choice([op for op in ops if op.name in FREES])
    twin = Op(free.name, list(free.operands), free.properties)
    for result in free.results:
        twin.add_result(result.type)
    _insert(twin, free)


def move_free(ops: list[Op], rng: random.Random) -> None:
    """Earlier in its block, or out of the region around it."""
    free = rng.choice([op for op in ops if op.name in FREES])
    anchor = free.parent if rng.random() < 0.3 and free.parent.name.startswith("scf.") else free
    if anchor is not free and (free.results or any(v.block.region.op is anchor for v in free.operands)):
        raise IndexError
    siblings = anchor.block.ops
    first = max((siblings.index(v.op) + 1 for v in free.operands if v.op in siblings), default=0)
    target = rng.choice(siblings[first : siblings.index(anchor) + (anchor is not free)])
    free.block.ops.remove(free)
    _insert(free, target)


def flip_flag(ops: list[Op], rng: random.Random) -> None:
    def flags(op: Op) -> list[int]:
        is_guard = op.name == "scf.if" and any(inner.name in FREES for inner in op.regions[0].blocks[0].ops)
        passes_on = op.name.endswith(("yield", "br", "return", "for")) or op.name in FREES or is_guard
        return [
            i
            for i, v in enumerate(op.operands)
            if passes_on and v.type is I1 and (i or op.name != "cf.cond_br")
        ]

    user, position = rng.choice([(op, i) for op in ops for i in flags(op)])
    flip = Op("arith.xori", [user.operands[position], _constant("true", user)])
    _insert(flip, user)
    user.operands = [*user.operands[:position], flip.add_result(I1), *user.operands[position + 1 :]]


def drop_retained(ops: list[Op], rng: random.Random) -> None:
    free = rng.choice([op for op in ops if op.name == "bufferization.dealloc" and op.results])
    position, (entries, _, retained) = rng.randrange(len(free.results)), free.integers(SEGMENTS)
    _replace_by_false(free.results.pop(position), ops, free)
    free.operands = [v for i, v in enumerate(free.operands) if i != 2 * entries + position]
    free.set_attr(SEGMENTS, attributes.array([entries, entries, retained - 1], "i32"))


def free_in_branch(ops: list[Op], rng: random.Random) -> None:
    """At the end of an earlier `scf.if`, as well or instead, so that the fault depends on its condition."""

    def branches(free: Op) -> list[Op]:
        return [inner for op in _since_defined(free) for inner in op.walk() if inner.name == "scf.if"]

    free, branch = rng.choice([(op, b) for op in ops if op.name == "memref.dealloc" for b in branches(op)])
    _insert(Op(free.name, list(free.operands), free.properties), branch.regions[0].blocks[0].ops[-1])
    if rng.random() < 0.3:
        free.block.ops.remove(free)


def free_another(ops: list[Op], rng: random.Random) -> None:
    """Some other buffer of its block, which may be an alias, a global or on the stack."""

    def others(free: Op) -> list[Value]:
        earlier = [value for op in free.block.ops[: free.block.ops.index(free)] for value in op.results]
        return [
            value for value in earlier if value.type is free.operands[0].type and value not in free.operands
        ]

    free, other = rng.choice([(op, v) for op in ops if op.name == "memref.dealloc" for v in others(op)])
    free.operands = [other]


def _tests_of_frees(ops: list[Op]) -> list[Op]:
    guards = [op.parent.operands[0].op for op in ops if op.name in FREES and op.parent.name == "scf.if"]
    return [op for op in guards if op and op.name in ("arith.cmpi", "arith.cmpf")]


def change_predicate(ops: list[Op], rng: random.Random) -> None:
    test = rng.choice(_tests_of_frees(ops))
    test.properties = rng.choice(
        FLOAT_PREDICATES if test.name == "arith.cmpf" else INTEGER_PREDICATES
    ).properties


def off_by_one(ops: list[Op], rng: random.Random) -> None:
    """One more or less: a side of a test that guards a free, or a bound of a loop. Or a step is one more."""
    places = [(op, i) for op in _tests_of_frees(ops) if op.name == "arith.cmpi" for i in (0, 1)]
    places += [(op, i) for op in ops if op.name == "scf.for" for i in (0, 1, 2)]
    user, position = rng.choice(places)
    old = user.operands[position]
    amount = rng.choice([1, -1]) if user.name == "arith.cmpi" else -1 if position == 1 else 1
    constant = Op("arith.constant", [], f"value = {amount} : {old.type.text}")
    change = Op("arith.addi", [old, constant.add_result(old.type)])
    for op in (constant, change):
        _insert(op, user)
    user.operands = [*user.operands[:position], change.add_result(old.type), *user.operands[position + 1 :]]


COUNTER_MUTATIONS: list[Mutation] = [
    change_predicate,
    off_by_one,
    off_by_one,
    off_by_one,
    flip_flag,
    move_free,
]
MUTATIONS: list[Mutation] = [
    drop_free,
    repeat_free,
    move_free,
    flip_flag,
    drop_retained,
    free_in_branch,
    free_another,
]


def mutated(
    program: memlab.Program, rng: random.Random, mutations: list[Mutation] = MUTATIONS
) -> Iterator[tuple[str, str]]:
    """The name of each of these that applies, in random order, and the text that it gives."""
    for mutation in rng.sample(mutations, len(mutations)):
        mutant = memlab.Program(copy_module(program.module), program.contracts, program.tool)
        # @unrelated takes other arguments than an entry point, so no native run could show a fault in it.
        ops = [
            op for function in mutant.functions if function.symbol != "unrelated" for op in function.walk()
        ]
        try:
            mutation(ops, rng)
        except IndexError:
            continue
        name_values(mutant.module.root)
        yield mutation.__name__, str(mutant)

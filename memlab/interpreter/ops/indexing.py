"""The affine dialect's index arithmetic. It works on integers and on arrays of them alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

from memlab.interpreter.records.values import Env, Step
from memlab.ir import Op
from memlab.semantics.geometry import Size, mixed

if TYPE_CHECKING:
    from memlab.ir.affine import AffineMap


def map_of(op: Op, name: str) -> AffineMap:
    from memlab.ir.affine import affine_map

    return affine_map(op.attr(name) or "")


def values_of(sizes: Sequence[Size], env: Env) -> list[Any]:
    return [size if isinstance(size, int) else env[size] for size in sizes]


def _from_map(pick: Callable[[Any, Any], Any]) -> Callable[[Op], Step]:
    def build(op: Op) -> Step:
        mapping, result = map_of(op, "map"), op.results[0]

        def step(env: Env) -> None:
            env[result] = reduce(pick, mapping.apply([env[operand] for operand in op.operands]))

        return step

    return build


def _delinearize(op: Op) -> Step:
    sizes = mixed(op.integers("static_basis"), op.operands[1:])

    def step(env: Env) -> None:
        rest, basis = env[op.operands[0]], values_of(sizes, env)
        for result, size in zip(op.results[:0:-1], basis[::-1]):
            rest, env[result] = divmod(rest, size)
        env[op.results[0]] = rest

    return step


def _linearize(op: Op) -> Step:
    indices, dynamic = op.segments()
    sizes = mixed(op.integers("static_basis"), dynamic)

    def step(env: Env) -> None:
        basis, total = values_of(sizes, env), env[indices[0]]
        for index, size in zip(indices[1:], basis[len(basis) - len(indices) + 1 :]):
            total = total * size + env[index]
        env[op.results[0]] = total

    return step


BUILDERS: dict[str, Callable[[Op], Step]] = {
    "affine.apply": _from_map(lambda a, b: a),
    "affine.min": _from_map(lambda a, b: a + (b < a) * (b - a)),
    "affine.max": _from_map(lambda a, b: a + (b > a) * (b - a)),
    "affine.delinearize_index": _delinearize,
    "affine.linearize_index": _linearize,
}

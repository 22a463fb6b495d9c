"""The affine dialect's index arithmetic. It wraps at 64 bits, on integers and on arrays of them alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from memlab.interpreter.records.values import Env, Step
from memlab.ir import Op
from memlab.ir.affine import OPERATORS as EXACT
from memlab.ir.affine import AffineMap, affine_map, evaluate
from memlab.semantics.geometry import Size, mixed

_HALF = 1 << 63


def map_of(op: Op, name: str) -> AffineMap:
    return affine_map(op.attr(name) or "")


def wrapped(number: Any) -> Any:
    """Arrays wrap by themselves, and an expression of generated code knows how to."""
    if type(number) is int:
        return number if -_HALF <= number < _HALF else (number + _HALF) % (2 * _HALF) - _HALF
    return number.wrapped() if hasattr(type(number), "wrapped") else number


# A sum or product is right in its lowest bits, so only a division has to wrap its operands.
OPERATORS = {
    **EXACT,
    **{
        name: lambda a, b, divide=EXACT[name]: divide(wrapped(a), wrapped(b))
        for name in ("floordiv", "ceildiv", "mod")
    },
}


def results_of(
    mapping: AffineMap, inputs: Sequence[Any], finish: Callable[[Any], Any] = wrapped
) -> list[Any]:
    return [finish(evaluate(result, inputs, OPERATORS)) for result in mapping.results]


def values_of(sizes: Sequence[Size], env: Env) -> list[Any]:
    return [size if isinstance(size, int) else env[size] for size in sizes]


def _from_map(pick: Callable[[Any, Any], Any]) -> Callable[[Op], Step]:
    def build(op: Op) -> Step:
        mapping, result = map_of(op, "map"), op.results[0]

        def step(env: Env) -> None:
            env[result] = reduce(pick, results_of(mapping, [env[operand] for operand in op.operands]))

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
        env[op.results[0]] = wrapped(total)

    return step


BUILDERS: dict[str, Callable[[Op], Step]] = {
    "affine.apply": _from_map(lambda a, b: a),
    "affine.min": _from_map(lambda a, b: a + (b < a) * (b - a)),
    "affine.max": _from_map(lambda a, b: a + (b > a) * (b - a)),
    "affine.delinearize_index": _delinearize,
    "affine.linearize_index": _linearize,
}

"""linalg ops on whole arrays. Reductions keep the order of compiled loops, so floats round alike."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.numeric.arrays import Array, as_array, view_of
from memlab.interpreter.numeric.scalars import is_number
from memlab.interpreter.ops.access import writable
from memlab.interpreter.ops.batched.lanes import LANE_BUDGET, charge, lane_step
from memlab.interpreter.ops.iteration_space import Map, Operands, Space
from memlab.interpreter.records.values import Buffer, Env, Step, Unsupported, has_descriptor
from memlab.ir import I1, Op, attributes
from memlab.ir.affine import evaluate, linear_form

_ACCUMULATORS: dict[str, Any] = {"addf": np.add, "addi": np.add, "mulf": np.multiply, "muli": np.multiply}
_ACCUMULATORS |= {"maximumf": np.maximum, "maxsi": np.maximum, "maxnumf": np.fmax}
_ACCUMULATORS |= {"minimumf": np.minimum, "minsi": np.minimum, "minnumf": np.fmin}
# With fewer outputs than this, each trip of a reduction has too little work to be run by itself.
_NARROW = 1024
_SETUP_OPS = 10  # array operations that it takes to prepare one operand


def run_at_once(machine: Machine, op: Op, env: Env, operands: Operands, space: Space | None) -> bool:
    """False, with nothing done, if the op has to run point by point."""
    if space is None:
        _run_special(machine, op, env, operands)
        return True
    charge(machine, op, _SETUP_OPS * len(op.operands), 1)
    held, body = operands.held, op.regions[0].blocks[0]
    steps = [None if machine.contracts.effects(o).writes else lane_step(machine, o) for o in body.ops[:-1]]
    axes = [_plain_axes(space.maps[position]) for position in operands.writes]
    if (
        None in steps
        or None in axes
        or any(a != axes[0] for a in axes)
        or not all(is_number(a.type) for a in body.args)
    ):
        return False
    views = {
        position: _spread(machine, op, position, operands, space)
        for position, operand in enumerate(op.operands)
        if has_descriptor(operand)
    }
    inner = [env[value].allocation for o in body.ops for value in o.operands if value.type.is_buffer]
    parallel = axes[0] if axes else set(range(len(space.extents)))
    assert parallel is not None
    # An operand that is not a strided view has been copied, so it would miss writes to its allocation.
    inner += [held[position].allocation for position, view in views.items() if view.base is None]
    if any(held[w].allocation in inner or _clashes(views, w, parallel) for w in operands.writes):
        return False
    _Nest(
        machine, op, env, operands.writes, space.extents, views, parallel, [step for step in steps if step]
    ).run()
    return True


def _plain_axes(mapping: Map) -> set[int] | None:
    """The loops that an output follows, if each of its indices is one loop or a constant."""
    expressions = [e for e in mapping if not isinstance(e, int)]
    return {e[1] for e in expressions} if all(e[0] == "input" for e in expressions) else None


def _spread(machine: Machine, op: Op, position: int, operands: Operands, space: Space) -> Array:
    """An operand with one axis for each loop, of size 1 where it does not follow the loop."""
    buffer, is_written = operands.held[position], position in operands.writes
    data = writable(machine, op, buffer.allocation) if is_written else machine.heap.data(buffer.allocation)
    type_, mapping, loops = op.operands[position].type, space.maps[position], len(space.extents)
    forms = [form for e in mapping if (form := linear_form(e, loops))]
    if len(forms) < len(mapping):
        points = np.indices(space.extents, sparse=True)
        return view_of(data, buffer, type_)[
            tuple(evaluate(e, points) + np.zeros([1] * loops, int) for e in mapping)
        ].copy()
    *strides, start = (sum(form[i] * s for form, s in zip(forms, buffer.strides)) for i in range(loops + 1))
    sizes = [extent if any(form[i] for form in forms) else 1 for i, extent in enumerate(space.extents)]
    return view_of(
        data,
        Buffer(buffer.allocation, buffer.shift, buffer.offset + start, sizes, strides, buffer.name),
        type_,
    )


def _clashes(views: dict[int, Any], written: int, parallel: set[int]) -> bool:
    """Whether one point may write what another one uses."""
    out = views[written]
    if any(out.strides[axis] == 0 and out.shape[axis] > 1 for axis in parallel):
        return True
    others = (view for position, view in views.items() if position != written)
    return any(
        np.may_share_memory(out, view)
        and (out.shape, out.strides, out.ctypes.data) != (view.shape, view.strides, view.ctypes.data)
        for view in others
    )


class _Nest:
    def __init__(
        self,
        machine: Machine,
        op: Op,
        env: Env,
        writes: Sequence[int],
        extents: list[int],
        views: dict[int, Any],
        parallel: set[int],
        steps: list[Step],
    ) -> None:
        self.machine, self.op, self.env, self.extents, self.views = machine, op, env, extents, views
        self.writes, self.body, self.steps = writes, op.regions[0].blocks[0], steps
        self.parallel = sorted(parallel)
        self.reduced = [axis for axis in range(len(extents)) if axis not in parallel]

    def run(self) -> None:
        width = math.prod(self.extents[axis] for axis in self.parallel)
        accumulator = self._accumulator() if self.reduced and width < _NARROW else None
        for outer in self._tiles(self.parallel, LANE_BUDGET):
            for inner in self._tiles(self.reduced, LANE_BUDGET // width if accumulator else 1):
                cuts = {**outer, **inner}
                tile = [cuts[axis] for axis in range(len(self.extents))]
                if accumulator:
                    self._accumulate(tile, *accumulator)
                    continue
                self._evaluate(tile, self.steps)
                values = [np.array(self.env[value]) for value in self.body.ops[-1].operands]
                for position, value in zip(self.writes, values):
                    self._cut(position, tile)[...] = as_array(
                        value, self.op.operands[position].type.shaped.element
                    )

    def _tiles(self, axes: Sequence[int], room: int) -> Iterator[dict[int, slice]]:
        """Blocks of about `room` points, in row-major order."""
        lengths = []
        for axis in reversed(axes):
            lengths.append(max(1, min(room, self.extents[axis])))
            room //= self.extents[axis]
        cuts = [
            [slice(at, min(at + length, self.extents[axis])) for at in range(0, self.extents[axis], length)]
            for axis, length in zip(axes, reversed(lengths))
        ]
        return (dict(zip(axes, tile)) for tile in product(*cuts))

    def _cut(self, position: int, tile: list[slice]) -> Array:
        view = self.views[position]
        return view[(*[cut if size > 1 else slice(None) for cut, size in zip(tile, view.shape)], ...)]

    def _evaluate(self, tile: list[slice], steps: Sequence[Step]) -> None:
        env = self.env
        if any(op.name == "linalg.index" for op in self.body.ops):
            env[self.op] = np.ogrid[tuple(tile)]
        for position, (argument, operand) in enumerate(zip(self.body.args, self.op.operands)):
            cut = self._cut(position, tile) if position in self.views else env[operand]
            env[argument] = (
                as_array(cut.view(np.uint8), I1) if position in self.views and argument.type is I1 else cut
            )
        charge(self.machine, self.op, len(self.body.ops), math.prod(cut.stop - cut.start for cut in tile))
        for step in steps:
            step(env)

    def _accumulator(self) -> tuple[Any, Any] | None:
        """If the body ends in `out = f(out, x)` and uses `out` nowhere else: f as a ufunc, and x."""
        ops, writes = self.body.ops, self.writes
        if (
            len(writes) != 1
            or len(ops) < 2
            or ops[-1].operands != ops[-2].results
            or writes[0] >= len(self.body.args)
        ):
            return None
        out, function = self.body.args[writes[0]], _ACCUMULATORS.get(ops[-2].name.removeprefix("arith."))
        uses = sum(op.operands.count(out) for op in ops)
        if not function or uses != 1 or out not in ops[-2].operands or out.type.bits not in (8, 16, 32, 64):
            return None
        return function, next(value for value in ops[-2].operands if value is not out)

    def _accumulate(self, tile: list[slice], function: Any, term: Any) -> None:
        self._evaluate(tile, self.steps[:-1])
        out = self._cut(self.writes[0], tile)
        terms = np.broadcast_to(as_array(self.env[term], term.type), [cut.stop - cut.start for cut in tile])
        rows = [x.transpose(self.parallel + self.reduced).reshape(out.size, -1) for x in (out, terms)]
        with np.errstate(all="ignore"):
            totals = function.accumulate(np.concatenate(rows, axis=1), axis=1, dtype=out.dtype)
        out[...] = totals[:, -1].reshape(out.shape)


def _run_special(machine: Machine, op: Op, env: Env, operands: Operands) -> None:
    """Ops that have no body."""
    if op.name not in ("gpu.memset", "linalg.softmax"):
        raise Unsupported
    target, type_ = operands.held[operands.writes[0]], op.operands[operands.writes[0]].type
    out = view_of(writable(machine, op, target.allocation), target, type_)
    if op.name == "gpu.memset":
        out[...] = env[op.operands[-1]]
        env.update(dict.fromkeys(op.results))
    elif out.size:
        source, axis = env[op.operands[0]], attributes.integer(op.attr("dimension") or "0")
        x = view_of(machine.heap.data(source.allocation), source, op.operands[0].type)
        with np.errstate(all="ignore"):
            powers = np.exp(x - x.max(axis, keepdims=True))
            out[...] = powers / powers.sum(axis, keepdims=True)

"""linalg ops on whole arrays. Reductions keep the order of compiled loops, so floats round alike."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadow_arrays import all_marks, decoded, encode, marked, read_marks, write_marks
from memlab.interpreter.core.shadows import mark_set, shadow_of
from memlab.interpreter.numeric.arrays import Array, as_array, view_of
from memlab.interpreter.numeric.scalars import is_number
from memlab.interpreter.ops.access import writable
from memlab.interpreter.ops.batched.lanes import LANE_BUDGET, charge, lane_step
from memlab.interpreter.ops.iteration_space import Operands, Space
from memlab.interpreter.records.unset import marks_of
from memlab.interpreter.records.values import Buffer, Env, Step, Unsupported, element_width, has_descriptor
from memlab.ir import I1, Op, Type, attributes
from memlab.ir.affine import evaluate, linear_form
from memlab.semantics.dialects.linalg import Map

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
        position: _spread(
            _bytes(machine, op, operands, position), held[position], operand.type, space, position
        )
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
    _Nest(machine, op, env, operands, space, views, parallel, [step for step in steps if step]).run()
    return True


def _plain_axes(mapping: Map) -> set[int] | None:
    """The loops that an output follows, if each of its indices is one loop or a constant."""
    expressions = [e for e in mapping if not isinstance(e, int)]
    return {e[1] for e in expressions} if all(e[0] == "input" for e in expressions) else None


def _bytes(machine: Machine, op: Op, operands: Operands, position: int) -> Any:
    allocation = operands.held[position].allocation
    return (
        writable(machine, op, allocation, True)
        if position in operands.writes
        else machine.heap.data(allocation)
    )


def _spread(data: Any, buffer: Buffer, type_: Type, space: Space, position: int) -> Array:
    """An operand with one axis for each loop, of size 1 where it does not follow the loop."""
    if strided := _along_loops(buffer, space, position):
        return view_of(data, strided, type_)
    points, origin = np.indices(space.extents, sparse=True), np.zeros([1] * len(space.extents), int)
    return view_of(data, buffer, type_)[
        tuple(evaluate(e, points) + origin for e in space.maps[position])
    ].copy()


def _along_loops(buffer: Buffer, space: Space, position: int) -> Buffer | None:
    """The same as a descriptor, if the operand's indices are linear in the loops."""
    if not (found := _loop_layout(tuple(space.maps[position]), tuple(space.extents), tuple(buffer.strides))):
        return None
    start, sizes, strides = found
    return Buffer(buffer.allocation, buffer.shift, buffer.offset + start, sizes, strides, buffer.name)


@lru_cache(maxsize=1 << 10)
def _loop_layout(
    mapping: Map, extents: Sequence[int], strides: Sequence[int]
) -> tuple[int, Sequence[int], Sequence[int]] | None:
    """An offset, sizes and strides. The layers of a model have few different ones."""
    forms = [form for e in mapping if (form := linear_form(e, len(extents)))]
    if len(forms) < len(mapping):
        return None
    *steps, start = (sum(form[i] * s for form, s in zip(forms, strides)) for i in range(len(extents) + 1))
    sizes = [extent if any(form[i] for form in forms) else 1 for i, extent in enumerate(extents)]
    return start, tuple(sizes), tuple(steps)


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


def _part(view: Array, tile: list[slice]) -> Array:
    return view[(*[cut if size > 1 else slice(None) for cut, size in zip(tile, view.shape)], ...)]


class _Nest:
    def __init__(
        self,
        machine: Machine,
        op: Op,
        env: Env,
        operands: Operands,
        space: Space,
        views: dict[int, Any],
        parallel: set[int],
        steps: list[Step],
    ) -> None:
        self.machine, self.op, self.env, self.extents, self.views = machine, op, env, space.extents, views
        self.operands, self.space = operands, space
        self.shadows: dict[int, Array] = {}  # like `views`, for the operands whose marks are followed
        self.writes, self.body, self.steps = operands.writes, op.regions[0].blocks[0], steps
        self.parallel = sorted(parallel)
        self.reduced = [axis for axis in range(len(self.extents)) if axis not in parallel]

    def run(self) -> None:
        self._prepare_marks()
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
                yielded = [self.env[value] for value in self.body.ops[-1].operands]
                for position, value, original in zip(self.writes, list(map(np.array, yielded)), yielded):
                    self._write_marks(position, tile, marks_of(original))
                    _part(self.views[position], tile)[...] = as_array(
                        value, self.op.operands[position].type.shaped.element
                    )

    def _prepare_marks(self) -> None:
        """If all that the op reads is set, so is all that it writes, but for what its body loads."""
        held, operands = self.operands.held, self.op.operands
        unset = [
            position
            for position in self.operands.reads
            if read_marks(self.machine.heap, held[position], operands[position].type) is not None
        ]
        for position in (*unset, *self.writes):
            if unset:
                self._follow_marks(position)
            elif written := _along_loops(held[position], self.space, position):
                mark_set(written, element_width(operands[position].type))

    def _follow_marks(self, position: int) -> None:
        self.machine.note_unset_value()
        buffer, type_ = self.operands.held[position], self.op.operands[position].type
        shadow = shadow_of(buffer.allocation)
        shadow.has_copies |= position in self.writes
        self.shadows[position] = _spread(shadow.marks, buffer, type_, self.space, position)

    def _read_marks(self, position: int, tile: list[slice]) -> Array | None:
        if position not in self.shadows:
            return None
        shadow = shadow_of(self.operands.held[position].allocation)
        return decoded(self.machine.heap, shadow, _part(self.shadows[position], tile))

    def _write_marks(self, position: int, tile: list[slice], marks: Any) -> None:
        if marks is not None and position not in self.shadows:
            self._follow_marks(position)
        if position in self.shadows:
            encode(_part(self.shadows[position], tile), ..., marks)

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

    def _evaluate(self, tile: list[slice], steps: Sequence[Step]) -> None:
        env = self.env
        if any(op.name == "linalg.index" for op in self.body.ops):
            env[self.op] = np.ogrid[tuple(tile)]
        for position, (argument, operand) in enumerate(zip(self.body.args, self.op.operands)):
            cut = _part(self.views[position], tile) if position in self.views else env[operand]
            env[argument] = (
                as_array(cut.view(np.uint8), I1) if position in self.views and argument.type is I1 else cut
            )
            if position in self.shadows and position in self.operands.reads:
                env[argument] = marked(env[argument], self._read_marks(position, tile))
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
        out = _part(self.views[self.writes[0]], tile)
        terms = np.broadcast_to(as_array(self.env[term], term.type), [cut.stop - cut.start for cut in tile])
        rows = [x.transpose(self.parallel + self.reduced).reshape(out.size, -1) for x in (out, terms)]
        with np.errstate(all="ignore"):
            totals = function.accumulate(np.concatenate(rows, axis=1), axis=1, dtype=out.dtype)
        out[...] = totals[:, -1].reshape(out.shape)
        if marks_of(self.env[term]) is not None:
            marks = np.broadcast_to(all_marks(self.env[term]), terms.shape).min(
                tuple(self.reduced), keepdims=True
            )
            self._write_marks(
                self.writes[0], tile, np.minimum(marks, all_marks(self.env[self.body.args[self.writes[0]]]))
            )


def _run_special(machine: Machine, op: Op, env: Env, operands: Operands) -> None:
    """Ops that have no body."""
    if op.name not in ("gpu.memset", "linalg.softmax"):
        raise Unsupported
    target, type_ = operands.held[operands.writes[0]], op.operands[operands.writes[0]].type
    out = view_of(writable(machine, op, target.allocation, True), target, type_)
    if op.name == "gpu.memset":
        out[...] = env[op.operands[-1]]
        write_marks(target, type_, marks_of(env[op.operands[-1]]))
        env.update(dict.fromkeys(op.results))
    elif out.size:
        source, axis = env[op.operands[0]], attributes.integer(op.attr("dimension") or "0")
        x = view_of(machine.heap.data(source.allocation), source, op.operands[0].type)
        with np.errstate(all="ignore"):
            powers = np.exp(x - x.max(axis, keepdims=True))
            out[...] = powers / powers.sum(axis, keepdims=True)
        marks = read_marks(machine.heap, source, op.operands[0].type)
        write_marks(
            target, type_, None if marks is None else np.broadcast_to(marks, x.shape).min(axis, keepdims=True)
        )

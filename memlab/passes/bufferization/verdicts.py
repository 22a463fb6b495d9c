"""What One-Shot Bufferize's analysis decided, read from the attributes that `print-conflicts` leaves."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from memlab.analysis.flow import reach
from memlab.ir import Module, Op, Value

ANALYSIS_OPTIONS = "test-analysis-only print-conflicts"
_WITHOUT_DESTINATION = ("tensor.concat", "tensor.pad", "bufferization.alloc_tensor")
_VIEWS = ("tensor.extract_slice", "tensor.expand_shape", "tensor.collapse_shape", "tensor.cast")
_IN_PLACE = re.compile(r"__inplace_operands_attr__ = \[([^\]]*)\]")
_MARK = re.compile(r'"([CW]_\d+)\[(DEF|CONFL-WRITE|READ|NOT-WRITABLE): (result |bbArg )?(\d+)\]"')


class Use(NamedTuple):
    """One operand of one op."""

    op: Op
    position: int

    @property
    def value(self) -> Value:
        return self.op.operands[self.position]


class Conflict(NamedTuple):
    """In place, `write` would overwrite what `definition` holds before `read` has read it."""

    definition: Value
    write: Use
    read: Use


class Verdicts:
    """The ops and values here are those of `module`; `annotated` is the same IR with the analysis's marks."""

    def __init__(self, module: Module, annotated: Module) -> None:
        self.out_of_place: dict[Op, list[Use]] = {}
        self._read_only: list[Value] = []
        self._definitions: dict[str, Value] = {}
        self._uses: dict[tuple[str, str], Use] = {}
        ops = {op.id: op for op in module.walk()}
        for marked in annotated.walk():
            if marked.attributes and marked.id in ops:
                self._read_marks(ops[marked.id], marked.attributes)
        self._group = self._alias_groups(ops.values())
        self._read_only_in = {self._group[value]: value for value in self._read_only}
        self._by_write: dict[Use, Conflict] = {}
        self._between: dict[tuple[Value, Value], Conflict] = {}  # by the groups of its write and read
        users = _uses_of_views(ops.values())
        for name, definition in self._definitions.items():
            write, read = self._uses.get((name, "CONFL-WRITE")), self._uses.get((name, "READ"))
            read = read and self._through_views(read, users)
            if write and read and self._is_out_of_place(write):
                self._by_write[write] = Conflict(definition, write, read)
            elif write and read:
                groups = self._group[write.value], self._group[read.value]
                self._between[groups] = Conflict(definition, write, read)

    def conflict(self, use: Use) -> Conflict | None:
        """The conflict that working in this operand's buffer would bring.

        The marks do not say which operand each one decided: the write itself, or one that would let the
        write and the read share a buffer, such as that of a slice.
        """
        pairs = permutations(self._groups_joined_by(use), 2)
        return self._by_write.get(use) or next(filter(None, map(self._between.get, pairs)), None)

    def read_only_alias(self, use: Use) -> Value | None:
        """The tensor that may not be written and whose buffer this operand would share, if there is one."""
        return next(filter(None, map(self._read_only_in.get, self._groups_joined_by(use))), None)

    def origin(self, use: Use) -> Value:
        """The first tensor to have the buffer that this operand would share."""
        return [each.value for each in self._upstream(use)][-1]

    def nearest_copy(self, use: Use) -> Use | None:
        """The operand at which the buffer of this one was allocated, if that was to avoid a write."""
        return next((each for each in self._upstream(use) if self._is_out_of_place(each)), None)

    def _through_views(self, read: Use, users: Mapping[Op, Sequence[Use]]) -> Use:
        """The op that really reads. From run to run, the analysis marks either that or a view on the way."""
        while (uses := users.get(read.op)) and not self._is_out_of_place(read):
            inputs = (use for use in uses if all(use not in _destinations(use.op, v) for v in use.op.results))
            read = next(inputs, uses[0])
        return read

    def _read_marks(self, op: Op, attributes: str) -> None:
        if in_place := _IN_PLACE.search(attributes):
            words = enumerate(in_place[1].split(", "))
            self.out_of_place[op] = [Use(op, i) for i, word in words if word == '"false"']
        for name, role, kind, number in _MARK.findall(attributes):
            if not kind:
                self._uses[name, role] = Use(op, int(number))
                continue
            values = op.results if kind == "result " else op.arguments
            for value in values[int(number) : int(number) + 1]:
                if role == "DEF":
                    self._definitions[name] = value
                else:
                    self._read_only.append(value)

    def _alias_groups(self, ops: Iterable[Op]) -> dict[Value, Value]:
        """For each tensor, the one that stands for all that may share a buffer with it."""
        neighbours: dict[Value, list[Value]] = {v: [] for op in ops for v in op.defined_values}
        for value in [value for value in neighbours if value.type.is_tensor]:
            for use in _shared_with(value):
                if not self._is_out_of_place(use):
                    neighbours[value].append(use.value)
                    neighbours[use.value].append(value)
        group: dict[Value, Value] = {}
        for value in neighbours:
            if value not in group:
                group.update(dict.fromkeys(reach([value], neighbours.__getitem__), value))
        return group

    def _groups_joined_by(self, use: Use) -> list[Value]:
        """The groups that would become one if this operand were used in place, its own first."""
        holder = use.op if use.op.results or not use.op.parent else use.op.parent
        takers = [v for v in holder.defined_values if v.type.is_tensor and use in _shared_with(v)]
        return list(dict.fromkeys(self._group[value] for value in (use.value, *takers)))

    def _is_out_of_place(self, use: Use) -> bool:
        return use in self.out_of_place.get(use.op, ())

    def _upstream(self, start: Use) -> Iterator[Use]:
        """This operand, then those whose buffer it may share, nearest first. A copy ends each path."""
        pending, seen = [start], {start}
        for use in pending:
            yield use
            if use is start or not self._is_out_of_place(use):
                earlier = [each for each in _shared_with(use.value) if each not in seen]
                seen.update(earlier)
                pending += earlier


def has_destination(op: Op) -> bool:
    """Whether the op's result may take the buffer of an operand."""
    return op.name not in _WITHOUT_DESTINATION and any(operand.type.is_tensor for operand in op.operands)


def _uses_of_views(ops: Iterable[Op]) -> dict[Op, list[Use]]:
    """Those that may read the contents, which `tensor.dim` does not."""
    found: dict[Op, list[Use]] = {}
    for op in (op for op in ops if op.name != "tensor.dim"):
        for position, operand in enumerate(op.operands):
            if operand.op and operand.op.name in _VIEWS:
                found.setdefault(operand.op, []).append(Use(op, position))
    return found


def _destinations(op: Op, result: Value) -> list[Use]:
    if not has_destination(op):
        return []
    tensors = [Use(op, i) for i, operand in enumerate(op.operands) if operand.type.is_tensor]
    if op.name == "tensor.reshape":
        return tensors[:1]
    if op.name == "arith.select" or op.attr("callee"):
        return [use for use in tensors if use.value.type is result.type]
    # The other ops, loops among them, take their destinations last.
    results = [each for each in op.results if each.type.is_tensor]
    return [use for use, each in zip(reversed(tensors), reversed(results)) if each is result]


def _shared_with(value: Value) -> list[Use]:
    """The operands whose buffer a tensor takes if everything is done in place."""
    op = value.op or value.block.region.op
    if value.op is None:
        tensors = [Use(op, i) for i, operand in enumerate(op.operands) if operand.type.is_tensor]
        carried = [arg for arg in value.block.args if arg.type.is_tensor]
        return [use for use, arg in zip(tensors, carried) if arg is value]
    exits = [block.ops[-1] for block in op.blocks if block.ops]
    yielded = [
        Use(end, position)
        for end in exits
        if (position := len(end.operands) - len(op.results) + value.index) >= 0
        and end.operands[position].type.is_tensor
    ]
    return _destinations(op, value) + yielded

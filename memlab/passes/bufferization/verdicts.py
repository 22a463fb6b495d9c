"""What One-Shot Bufferize's analysis decided, read from the attributes that `print-conflicts` leaves."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from memlab.ir import Module, Op, Value
from memlab.semantics.dialects import linalg

ANALYSIS_OPTIONS = "test-analysis-only print-conflicts"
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
        self.conflicts: dict[Use, Conflict] = {}  # by the operand that each one forced out of place
        self._read_only: set[Value] = set()
        self._definitions: dict[str, Value] = {}
        self._uses: dict[tuple[str, str], Use] = {}
        ops = {op.id: op for op in module.walk()}
        for marked in annotated.walk():
            if marked.attributes and marked.id in ops:
                self._read_marks(ops[marked.id], marked.attributes)
        self._assign_conflicts()

    def read_only_origin(self, use: Use) -> Value | None:
        """The tensor that may not be written and whose buffer this operand would share, if there is one."""
        return next((each.value for each in self._upstream(use) if each.value in self._read_only), None)

    def origin(self, use: Use) -> Value:
        """The first tensor to have the buffer that this operand would share."""
        return [each.value for each in self._upstream(use)][-1]

    def nearest_copy(self, use: Use) -> Use | None:
        """The operand at which the buffer of this one was allocated, if that was to avoid a write."""
        return next((each for each in self._upstream(use) if self._is_out_of_place(each)), None)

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
                    self._read_only.add(value)

    def _assign_conflicts(self) -> None:
        """A conflict does not say which operand it decided: the write itself, or a slice on the way to it."""
        conflicts = [
            Conflict(definition, self._uses[name, "CONFL-WRITE"], self._uses[name, "READ"])
            for name, definition in self._definitions.items()
            if (name, "CONFL-WRITE") in self._uses and (name, "READ") in self._uses
        ]
        for conflict in sorted(conflicts, key=lambda each: not self._is_out_of_place(each.write)):
            on_the_way = (use for end in (conflict.write, conflict.read) for use in self._upstream(end))
            open_uses = (
                use for use in on_the_way if self._is_out_of_place(use) and use not in self.conflicts
            )
            if decided := next(open_uses, None):
                self.conflicts[decided] = conflict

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


def destinations(op: Op) -> Mapping[int, Value]:
    """For each operand that the op updates, the result that stands for the updated tensor."""
    if op.dialect == "linalg" and op.name not in ("linalg.pack", "linalg.unpack"):
        return dict(zip(linalg.outputs(op), op.results))
    tensors = [i for i, operand in enumerate(op.operands) if operand.type.is_tensor]
    results = [result for result in op.results if result.type.is_tensor]
    if op.name == "tensor.reshape":
        return {0: op.results[0]}
    return {} if op.attr("callee") else dict(zip(reversed(tensors), reversed(results)))


def _shared_with(value: Value) -> list[Use]:
    """The operands whose buffer a tensor takes if everything is done in place."""
    op = value.op or value.block.region.op
    tensors = [Use(op, i) for i, operand in enumerate(op.operands) if operand.type.is_tensor]
    if value.op is None:
        carried = [arg for arg in value.block.args if arg.type.is_tensor]
        return [use for use, arg in zip(tensors, carried) if arg is value]
    updated = [Use(op, i) for i, result in destinations(op).items() if result is value]
    exits = [block.ops[-1] for block in op.blocks if block.ops]
    yielded = [
        Use(end, position)
        for end in exits
        if (position := len(end.operands) - len(op.results) + value.index) >= 0
        and end.operands[position].type.is_tensor
    ]
    return updated + yielded or tensors

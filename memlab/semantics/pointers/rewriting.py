"""The state of one rewrite into the followed form, and the splitting of structs into their fields."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from memlab.ir import Block, Op, Symbols, Type, Value
from memlab.ir.llvm_types import I64, WORD, fields, fields_at
from memlab.ir.nodes import SEGMENTS, Argument
from memlab.ir.syntax import quote
from memlab.ir.types import TypeKind
from memlab.semantics.dialects import llvm
from memlab.semantics.dialects.llvm import mark
from memlab.semantics.flow import set_successor_operands, successor_operands
from memlab.semantics.table import Contracts

_KEEP_MEMORY = ("llvm.alloca", "llvm.getelementptr", "llvm.intr.stacksave", "llvm.mlir.addressof")


def followed_type(type_: Type) -> Type:
    return type_.as_resource if type_.kind is TypeKind.POINTER else type_


def made_by(value: Value, name: str) -> Op | None:
    return value.op if value.op and value.op.name == name else None


class Rewrite:
    """Goes through the ops with definitions before uses. A rule `keep`s its op, or `emit`s others for it.

    `parts` has the values that stand for a struct, or for a result whose op was left out.
    """

    def __init__(self, contracts: Contracts) -> None:
        self.contracts = contracts
        self.symbols = Symbols()
        self.parts: dict[Value, list[Value]] = {}
        self.aligned: set[Value] = set()  # the allocations that have their aligned pointer
        self.filled: set[Value] = set()  # the pointers through which something has been stored
        # What has been stored in stack slots since memory could last change, by pointer and offset.
        self.words: dict[tuple[Value, int], Value] = {}
        self.lanes: dict[Value, llvm.Address] = {}  # the vectors of pointers that have one base
        self.cast_from: dict[Value, tuple[Type, list[Value]]] = {}  # the type and parts that a cast took
        self.ops: list[Op] = []  # of the current block, so far
        self.cause = Op("", [])

    def fields_of(self, value: Value) -> list[Value]:
        return self.parts.get(value, [value])

    def operands(self, values: Sequence[Value]) -> list[Value]:
        return [part for value in values for part in self.parts.get(value, (value,))]

    def replace(self, op: Op, parts: Sequence[Value]) -> None:
        """Leave out an op with one result."""
        self.parts[op.results[0]] = list(parts)

    def emit(self, name: str, operands: Sequence[Value], *types: Type, properties: str = "") -> Op:
        """A new op with the id and place of the one that is being rewritten."""
        cause, op = self.cause, Op(name, list(operands), properties)
        op.id, op.line, op.column = cause.id, cause.line, cause.column
        op.location, op.generated = cause.location, cause.generated
        named = next(iter(cause.results or cause.operands), None)
        op.results = [Value(followed_type(type_), op, named.name if named else "") for type_ in types]
        self.ops.append(op)
        return op

    def value(self, name: str, operands: Sequence[Value], type_: Type, properties: str = "") -> Value:
        return self.emit(name, operands, type_, properties=properties).results[0]

    def integer(self, number: int, type_: Type = I64) -> Value:
        return self.value("arith.constant", [], type_, f"value = {number} : {type_}")

    def load(self, address: llvm.Address, type_: Type) -> Value:
        return self.value("llvm.load", address.operands, type_, address.properties)

    def store(self, value: Value, address: llvm.Address) -> None:
        self.filled.add(address.base)
        is_word = value.type.bytes == WORD and address.bytes % WORD == 0 and not address.indices
        if is_word and made_by(address.base, "llvm.alloca"):
            self.words[address.base, address.bytes] = value
        else:
            self.words.clear()
        self.emit("llvm.store", [value, *address.operands], properties=address.properties)

    def keep(self, op: Op) -> None:
        """Keep an op, with the fields of each struct among its operands and results in its place."""
        if not self.parts.keys().isdisjoint(op.operands):
            self._split_operands(op)
        if op.dialect != "arith" and op.name not in _KEEP_MEMORY:
            self.words.clear()
        op.set_results([part for result in op.results for part in self.split(result)])
        self.ops.append(op)

    def _split_operands(self, op: Op) -> None:
        if op.successors:
            passed = successor_operands(op)
            own = len(op.operands) - sum(map(len, passed))
            op.operands[:own] = [(self.fields_of(value) or [value])[0] for value in op.operands[:own]]
            set_successor_operands(op, [self.operands(group) for group in passed])
        elif op.attr(SEGMENTS):
            op.set_segments([self.operands(group) for group in op.segments()])
        else:
            op.operands = self.operands(op.operands)

    def give_up(self, op: Op, reason: str) -> None:
        """Keep an op as a gap, which no run goes past."""
        self.keep(op)
        mark(op, llvm.UNFOLLOWED, quote(reason))

    def split(self, value: Value) -> list[Value]:
        """The values that the owner of a result or an argument defines in its place."""
        if not value.type.is_raw:
            return [value]
        if (inner := fields(value.type)) is None:
            value.type = followed_type(value.type)
            return [value]
        parts: list[Value] = []
        for field in inner:
            if isinstance(value, Argument):
                parts.append(argument := Argument(followed_type(field.type), value.block))
                argument.position, argument.location = value.position, value.location
            else:
                parts.append(Value(followed_type(field.type), value.owner))
        self.name_fields(value, parts)
        return parts

    def name_fields(self, value: Value, parts: list[Value]) -> None:
        """Let new values stand for a struct. Its first pointer has its name and id."""
        self.parts[value] = parts
        for part, field in zip(parts, fields(value.type) or ()):
            part.name = f"{value.name}{list(field.position)}"
        if first := next((part for part in parts if part.type.is_buffer), None):
            first.name, first.id = value.name, value.id

    def split_arguments(self, block: Block) -> None:
        parts = [part for argument in block.args for part in self.split(argument)]
        block.args = [part for part in parts if isinstance(part, Argument)]


Rule = Callable[[Rewrite, Op], None]
_TOO_LARGE = "works on a struct or array that is too large or of unknown layout"


def _insert(rewrite: Rewrite, op: Op) -> None:
    whole, member = op.operands
    if whole not in rewrite.parts or fields(whole.type) is None:
        return rewrite.give_up(op, _TOO_LARGE)
    parts = list(rewrite.parts[whole])
    parts[fields_at(whole.type, op.integers("position"))] = rewrite.fields_of(member)
    return rewrite.replace(op, parts)


def _extract(rewrite: Rewrite, op: Op) -> None:
    whole = op.operands[0]
    if whole not in rewrite.parts or fields(whole.type) is None:
        return rewrite.give_up(op, _TOO_LARGE)
    return rewrite.replace(op, rewrite.parts[whole][fields_at(whole.type, op.integers("position"))])


def _select(rewrite: Rewrite, op: Op) -> None:
    def name(type_: Type) -> str:
        return op.name if type_.is_raw else "arith.select"

    if fields(op.results[0].type) is None:
        op.become(name(op.results[0].type))
        return rewrite.keep(op)
    (condition,), first, second = map(rewrite.fields_of, op.operands)
    parts = [rewrite.value(name(a.type), [condition, a, b], a.type) for a, b in zip(first, second)]
    return rewrite.name_fields(op.results[0], parts)


RULES: dict[str, Rule] = {
    "llvm.insertvalue": _insert,
    "llvm.extractvalue": _extract,
    **dict.fromkeys(("llvm.select", "arith.select"), _select),
}

"""Makes the ops that passes emit, each marked with the pass, the rule and the line of its cause."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count

from memlab.ir import I1, INDEX, Block, Generated, Op, Shaped, Type, Value, attributes
from memlab.ir.attributes import DYNAMIC
from memlab.ir.nodes import SEGMENTS
from memlab.ir.symbols import signature
from memlab.ir.syntax import quote
from memlab.ir.types import function_type_text
from memlab.passes.framework.flags import FALSE, TRUE, Flag, flag_of, settled
from memlab.passes.framework.rewriter import Rewriter
from memlab.semantics import GPU, HEAP
from memlab.semantics.flow import enclosing_function
from memlab.semantics.geometry import Size
from memlab.semantics.predicates import Predicate
from memlab.semantics.resources.contracts import ResourceContracts

_LOGIC = {"and": "arith.andi", "or": "arith.ori"}


def segments(*sizes: int) -> str:
    return f"{SEGMENTS} = {attributes.array(sizes, 'i32')}"


_ALLOCATING = ("memref.alloc", "memref.alloca", "gpu.alloc", "bufferization.clone")


class Builder:
    """Appends to `ops`, which will stand in `block`. `made` also gets them, for the step that caused them."""

    def __init__(
        self, rewriter: Rewriter, ops: list[Op], block: Block, cause: Op, mark: Generated, made: list[Op]
    ) -> None:
        self.rewriter = rewriter
        self._ops = ops
        self._block = block
        self._cause = cause
        self._mark = mark
        self._made = made

    def within(self, block: Block) -> Builder:
        """A builder for a new block."""
        return Builder(self.rewriter, block.ops, block, self._cause, self._mark, [])

    def op(self, name: str, operands: Sequence[Value] = (), properties: str = "") -> Op:
        op = Op(name, list(operands), properties)
        op.block, op.generated = self._block, self._mark
        op.line, op.column, op.location = self._cause.line, self._cause.column, self._cause.location
        # A name without a place is that of the user's variable, which a new allocation is not.
        if op.location and name in _ALLOCATING and not op.source.place:
            op.location = ""
        self._ops.append(op)
        self._made.append(op)
        return op

    def value(
        self, name: str, operands: Sequence[Value], type_: Type, properties: str = "", wish: str = ""
    ) -> Value:
        """The result of a new op. It is named `wish` unless that is taken."""
        return self.op(name, operands, properties).add_result(type_, wish and f"?{wish}")

    def constant(self, number: int, type_: Type = INDEX) -> Value:
        literal = ("true" if number else "false") if type_ is I1 else f"{number} : {type_}"
        home = self.rewriter.home_of_constants(self._block)
        value = self.rewriter.constants.get((home, literal))
        if value is None:
            at_home = Builder(
                self.rewriter, self.rewriter.first_in(home), home, self._cause, self._mark, self._made
            )
            value = at_home.value("arith.constant", (), type_, f"value = {literal}")
            self.rewriter.constants[home, literal] = value
        return value

    def index(self, size: Size) -> Value:
        return self.constant(size) if isinstance(size, int) else size

    def add(self, a: Size, b: Size) -> Size:
        if isinstance(a, int) and isinstance(b, int):
            return a + b
        return (
            b if a == 0 else a if b == 0 else self.value("arith.addi", (self.index(a), self.index(b)), INDEX)
        )

    def multiply(self, a: Size, b: Size) -> Size:
        if isinstance(a, int) and isinstance(b, int):
            return a * b
        if a == 0 or b == 0:
            return 0
        return (
            b if a == 1 else a if b == 1 else self.value("arith.muli", (self.index(a), self.index(b)), INDEX)
        )

    def extent(self, sizes: Sequence[Size], strides: Sequence[Size]) -> Size:
        """How many elements lie from the first of a strided buffer to its last."""
        extent: Size = 1
        for size, stride in zip(sizes, strides):
            extent = self.add(extent, self.multiply(self.add(size, -1), stride))
        # That of an empty buffer may come out negative.
        if isinstance(extent, int):
            return max(extent, 0)
        return self.value("arith.maxsi", [extent, self.constant(0)], INDEX, wish="extent")

    def flag(self, flag: Flag, wish: str = "") -> Value:
        """The `i1` value of a flag."""
        return self._flag(settled(flag), wish)

    def _flag(self, flag: Flag, wish: str = "") -> Value:
        if flag is TRUE or flag is FALSE:
            return self.constant(flag is TRUE, I1)
        if flag.kind == "value":
            return self.rewriter.current(flag.parts[0])
        value = self.rewriter.flag_values.get((self._block, flag))
        if value is None:
            if flag.kind == "==":
                value = self.value("arith.cmpi", flag.parts, I1, Predicate.EQ.properties, wish or "same")
            elif flag.kind == "not":
                operand = self._flag(flag.parts[0])
                value = self.value(
                    "arith.xori", (operand, self.constant(1, I1)), I1, "", wish or f"not_{stem(operand)}"
                )
            else:
                operands = [self._flag(part) for part in flag.parts]
                value = self.value(_LOGIC[flag.kind], operands, I1, "", wish or flag.kind)
            self.rewriter.flag_values[self._block, flag] = value
        return value

    def when(self, condition: Flag, body: Callable[[Builder], object]) -> None:
        """Emit `body` under a condition, with no `scf.if` if that is constant."""
        condition = settled(condition)
        if condition is TRUE:
            body(self)
        elif condition is not FALSE:
            op = self.op("scf.if", [self._flag(condition, "free")])
            inner = self.within(op.add_region().add_block())
            op.add_region()
            body(inner)
            inner.op("scf.yield")

    def choose(self, condition: Value, *arms: Callable[[Builder], Value]) -> Op:
        """An `scf.if` whose two arms each yield a value. The caller adds the result."""
        op = self.op("scf.if", [condition])
        for arm in arms:
            inner = self.within(op.add_region().add_block())
            inner.op("scf.yield", [arm(inner)])
        return op

    def sizes(self, buffer: Value) -> list[Size]:
        return [
            self.value("memref.dim", (buffer, self.constant(axis)), INDEX, wish="size")
            if size is None
            else size
            for axis, size in enumerate(buffer.type.shaped.shape or ())
        ]

    def allocate(self, type_: Type, sizes: Sequence[Size], wish: str, alignment: str | None = None) -> Value:
        dynamic = [
            self.index(size) for size, static in zip(sizes, type_.shaped.shape or ()) if static is None
        ]
        properties = (f"alignment = {alignment}, " if alignment else "") + segments(len(dynamic), 0)
        return self.value("memref.alloc", dynamic, type_, properties, wish)

    def view(self, name: str, source: Value, type_: Type, *extents: Sequence[Size], wish: str = "") -> Value:
        """A `memref.subview` or `memref.reinterpret_cast`, from its offsets, sizes and strides."""
        dynamic = [[size for size in group if isinstance(size, Value)] for group in extents]
        static = [attributes.array(s if isinstance(s, int) else DYNAMIC for s in group) for group in extents]
        properties = segments(1, *map(len, dynamic)) + "".join(
            f", static_{kind} = {text}" for kind, text in zip(("offsets", "sizes", "strides"), static)
        )
        return self.value(
            name, [source, *(size for group in dynamic for size in group)], type_, properties, wish
        )

    def metadata(self, buffer: Value) -> list[Value]:
        """The base buffer, the offset, the sizes and the strides."""
        about = buffer.type.shaped
        op = self.op("memref.extract_strided_metadata", [buffer])
        op.add_result(Shaped("memref", (), about.element, "", about.space).type, f"?{stem(buffer)}_base")
        for wish in ("offset", *["size"] * len(about.shape or ()), *["stride"] * len(about.shape or ())):
            op.add_result(INDEX, f"?{wish}")
        return op.results

    def base(self, buffer: Value) -> Value:
        """What to free in place of a buffer that may be a view. Only a strided buffer has views."""
        if not buffer.type.is_memref:
            return buffer
        about = buffer.type.shaped
        if about.shape is None:
            scalar = Shaped("memref", (), about.element, "", about.space).type
            return self.view(
                "memref.reinterpret_cast", buffer, scalar, [0], [], [], wish=f"{stem(buffer)}_base"
            )
        return self.metadata(buffer)[0] if about.strided else buffer

    def address(self, buffer: Value) -> Value:
        name = "memref.extract_aligned_pointer_as_index"
        return self.value(name, [buffer], INDEX, wish=f"{stem(buffer)}_address")

    def conditional_free(
        self, entries: Sequence[tuple[Value, Flag]], retained: Sequence[Value]
    ) -> list[Value]:
        conditions = [self.flag(flag, "free") for _, flag in entries]
        operands = [*(buffer for buffer, _ in entries), *conditions, *retained]
        op = self.op("bufferization.dealloc", operands, segments(len(entries), len(entries), len(retained)))
        return [op.add_result(I1, f"?{stem(value)}_kept") for value in retained]

    def free_if(self, condition: Flag, buffer: Value, allocator: str) -> None:
        """Free a buffer under a condition. Where an `scf.if` would not lower, a function holds it."""
        condition = settled(condition)
        flow = self.rewriter.contracts.effects(self._block.region.op).contract.regions
        # `memref.alloca_scope` takes one block, and is still there when `scf.if` becomes several.
        must_stay_one_block = flow is not None and flow.kind == "once" and flow.scopes_stack
        if must_stay_one_block and condition is not TRUE and condition is not FALSE:
            callee = attributes.symbol_reference(self._freeing_function(buffer.type, allocator))
            self.op("func.call", [self._flag(condition, "free"), buffer], f"callee = {callee}")
        else:
            self.when(condition, lambda inner: inner.free(buffer, allocator))

    def _freeing_function(self, type_: Type, allocator: str) -> str:
        """The name of a private function that frees its second argument if its first is true."""
        rewriter = self.rewriter
        user = enclosing_function(self._block.region.op, rewriter.contracts)
        key = (user.block, type_, allocator)
        if key not in rewriter.freeing_functions:
            table = rewriter.symbols.table(user.block.region.op)
            names = (f"free_if_{number}" for number in count(len(rewriter.freeing_functions)))
            name = rewriter.freeing_functions[key] = next(name for name in names if name not in table)
            entry = self._declare(name, [I1, type_]).regions[0].add_block()
            owned, buffer = entry.add_argument(I1, "?owned"), entry.add_argument(type_, "?buffer")
            body = self.within(entry)
            body.free_if(flag_of(owned), buffer, allocator)
            body.op("func.return")
        return rewriter.freeing_functions[key]

    def _declare(self, name: str, arguments: Sequence[Type]) -> Op:
        """A private function with no body yet, before the one that is being changed."""
        rewriter = self.rewriter
        user = enclosing_function(self._cause, rewriter.contracts)
        outside = Builder(rewriter, rewriter.before(user), user.block, self._cause, self._mark, self._made)
        type_ = f"function_type = {function_type_text(arguments, [])}"
        function = outside.op(
            "func.func", (), f'{type_}, sym_name = {quote(name)}, sym_visibility = "private"'
        )
        function.add_region()
        rewriter.symbols.table(user.block.region.op)[name] = function
        return function

    def free(self, buffer: Value, allocator: str) -> None:
        rewriter = self.rewriter
        is_among_resources = isinstance(rewriter.contracts, ResourceContracts) and allocator not in (
            HEAP,
            GPU,
        )
        if buffer.type.is_resource or is_among_resources:
            name = rewriter.resource_frees.choose(buffer, allocator, self._cause)
        else:
            name = rewriter.contracts.freeing_op(allocator) or ""
        assert name, "only buffers that can be freed are managed"
        if not name.startswith("@"):
            self.op(name, [buffer])
            return
        callee = attributes.symbol_reference(name[1:])
        function = rewriter.symbols.lookup(self._cause, callee) or self._declare(name[1:], [buffer.type])
        call = self.op("func.call", [buffer], f"callee = {callee}")
        for type_ in signature(function)[1]:
            call.add_result(type_, "?status")


def stem(value: Value) -> str:
    """The start of a name for something that goes with this value."""
    return value.name.removeprefix("?").replace("#", "_")[:40]

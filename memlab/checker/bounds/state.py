"""The values and the path at one point of a walk, and the obligations so far."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from memlab.checker.bounds.paths import ASSUMED, ELEMENT, LOOP, Deferred, Invariant, Obligation, Path, Source
from memlab.checker.bounds.terms import (
    CHOICE,
    FALSE,
    LARGEST_SIZE,
    TRUE,
    WRAPPED,
    Formula,
    Polynomial,
    Term,
    all_of,
    at_most,
    choice,
    product,
    symbol,
    wrapped,
)
from memlab.checker.bounds.values import (
    Contents,
    Shape,
    element_bytes,
    holds_integers,
    may_overlap,
    unknown,
    unknown_number,
)
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.ir import Op, Type, Value
from memlab.semantics import Role
from memlab.semantics.dialects import allocation_sizes
from memlab.semantics.flow import enclosing_function
from memlab.semantics.geometry import Size

_LONGEST_TERM = 64


class Call(NamedTuple):
    op: Op
    callee: Op
    path: Path
    arguments: list[Any]


class State:
    """An integer's term is right in its lowest bits only, so sums and products need no wrap-around.

    `accesses` are all the ops that had something to prove, `trusted` those that do not say which elements
    they touch, and `unsupported` those that the walk could not follow, each with the reason. A run
    does not settle those among them that are `undefined`.
    """

    def __init__(self, facts: ModuleFacts, entry: Op) -> None:
        self.facts, self.entry = facts, entry
        self.effects = facts.contracts.effects
        self.values: dict[Value, Any] = {}
        self.path = Path()
        self.obligations: list[Obligation] = []
        self.parameters: list[Any] = []
        self.recursive_calls: list[Call] = []
        self.agreements: list[tuple[Path, Formula]] = []
        self.assertions: list[Obligation] = []
        self.invariants: list[Invariant] = []
        self.guesses: list[Invariant] = []
        self.accesses: dict[Op, None] = {}
        self.trusted: dict[Op, None] = {}
        self.has_vector_scale = False
        self.has_empty_bases = False
        self.unsupported: dict[Op, str] = {}
        self.undefined: set[Op] = set()
        self.inputs: set[Value] = set()  # the buffers and tensors whose contents still are the caller's
        self.overwritten: set[Value] = set()  # the inputs that a loop may write and then read again
        self.written: set[Value | None] = set()  # the origins of the buffers that are written
        self._read: set[Value] = set()
        self.indices: dict[Op, list[Term]] = {}  # of the loops that each linalg op stands for
        self.grid: dict[str, Term] = {}  # a kernel's ids and sizes, by names such as "thread_id x"
        self._private: dict[Value, bool] = {}
        self._uses: dict[Value, list[tuple[Op, int]]] = {}
        self._indexed: set[Op] = set()  # the functions whose uses those are

    def get(self, value: Value) -> Any:
        found = self.values.get(value)
        if found is None:
            found = self.values[value] = unknown(value.type)
            if self.has_empty_bases and value.type.is_memref and value.type.shaped.shape == ():
                found = self.values[value] = found._replace(
                    end=found.end - symbol(0, element_bytes(value.type))
                )
        return found

    def set(self, value: Value, known: Any) -> None:
        is_too_long = isinstance(known, Polynomial) and (
            len(known.parts) > _LONGEST_TERM or max(map(len, known.parts)) > 8
        )
        self.values[value] = None if is_too_long else known

    def bind(self, values: Iterable[Value], known: Iterable[Any]) -> None:
        for value, each in zip(values, known):
            self.set(value, each)

    def raw(self, size: Size) -> Term:
        found = size if isinstance(size, int) else self.get(size)
        return choice(found, -1, 0) if isinstance(found, Formula) else found

    def signed(self, size: Size) -> Term:
        return size if isinstance(size, int) else self.wrap(self.raw(size), size.type.integer_bits)

    def shape(self, value: Value) -> Shape | None:
        found = self.get(value)
        return found if isinstance(found, Shape) else None

    def wrap(self, term: Term, bits: int = 64) -> Term:
        found = wrapped(term, bits)
        return found if found is term else self.deferred(found, WRAPPED)

    def choose(self, condition: Formula, a: Term, b: Term) -> Term:
        found = choice(condition, a, b)
        return found if found is a or found is b else self.deferred(found, CHOICE)

    def deferred(self, term: Term, kind: str) -> Term:
        if isinstance(term, int) or term.newest.kind != kind or term != term.newest.term:
            return term
        return Deferred(term.newest, self.path).term

    def assume(self, fact: Formula, kind: str = ASSUMED) -> None:
        self.path = self.path.then(fact, kind)

    def assume_sizes(self, op: Op, sizes: list[Term]) -> None:
        """The sizes of something new are taken to be possible ones, unless they cannot be."""
        possible = all_of(at_most(0, size) & at_most(size, LARGEST_SIZE) for size in (*sizes, product(sizes)))
        if possible is FALSE:
            self.require(op, FALSE, op.results[0])
        else:
            self.assume(possible)

    def require(self, op: Op, goal: Formula, subject: Value | None, **details: Any) -> None:
        self.accesses[op] = None
        if goal is not TRUE:
            sizes = shape.sizes if subject and (shape := self.shape(subject)) else ()
            self.obligations.append(Obligation(op, self.path, goal, subject, sizes, **details))

    def give_up(self, op: Op, reason: str) -> None:
        self.unsupported[op] = reason
        self.undefined.add(op)

    def empty_bases(self, values: Iterable[Value]) -> list[Value]:
        """The buffers of rank 0 that may lack their element, as the base of an empty allocation does."""
        if not self.has_empty_bases:
            return []
        shapes = ((v, self.shape(v)) for v in values if v.type.is_memref)
        return [v for v, s in shapes if s and not s.sizes and s.holds(s.offset, s.offset, v.type) is not TRUE]

    def loaded(self, shape: Shape, type_: Type, indices: Sequence[Term] | None = None) -> Any:
        """An integer that is read from a buffer or tensor."""
        if shape.contents and (found := shape.contents(indices)) is not None:
            return found
        if shape.origin is None or shape.origin not in self.inputs or shape.origin.type.element is not type_:
            return unknown_number(type_)
        self._read.add(shape.origin)
        is_placed = (
            indices is not None and shape.origin.type.is_memref and not shape.origin.type.shaped.layout
        )
        position = shape.position(indices or ()) if is_placed else None
        return unknown_number(type_, Source(shape.origin, ELEMENT, 0, position))

    def note_write(self, buffer: Value, contents: Contents | None = None) -> None:
        """Contents are followed only in a buffer that has no other name and is written in its own block."""
        shape = self.shape(buffer)
        self._spoil_inputs(buffer, shape.origin if shape else None)
        if shape and holds_integers(buffer.type) and buffer.op and self._is_private(buffer, buffer.op):
            self.set(buffer, shape._replace(contents=None if may_overlap(buffer.type) else contents))

    def _spoil_inputs(self, buffer: Value, origin: Value | None) -> None:
        """A buffer of unknown origin may be any input of the same elements or of bytes; a pointer, any."""
        if not buffer.type.is_buffer:
            return
        element = buffer.type.element if buffer.type.is_memref else None
        if element and element.is_buffer:  # a callee may write those that the table holds
            element = origin = None
        alike = (
            v
            for v in self.inputs
            if v.type.is_memref and (element in (None, v.type.element) or v.type.element.bits == 8)
        )
        written = self.inputs & {origin} if origin else set(alike)
        self.inputs -= written
        if written & self._read and any(step.kind == LOOP for step in self.path.since()):
            self.overwritten |= written & self._read

    def _is_private(self, buffer: Value, maker: Op) -> bool:
        if buffer not in self._private:
            self._index_uses(enclosing_function(maker, self.facts.contracts))
            self._private[buffer] = allocation_sizes(maker) is not None and all(
                self._keeps_private(user, position, buffer) and not self._is_overtaken(user, buffer)
                for user, position in self._uses[buffer]
            )
        return self._private[buffer]

    def _keeps_private(self, user: Op, position: int, buffer: Value) -> bool:
        effects = self.effects(user)
        if position in effects.writes:
            is_modelled = user.dialect == "linalg" or effects.role in (Role.STORE, Role.COPY)
            return is_modelled and user.block is buffer.block and not (effects.captures or user.results)
        if user.name == "vector.type_cast":
            return len(self._writers(buffer)) == 1 and self._is_only_read(user.results[0])
        is_read = position in effects.reads and user.dialect in ("memref", "affine", "linalg", "vector")
        return is_read or user.name in ("memref.dealloc", "memref.dim")

    def _is_overtaken(self, user: Op, buffer: Value) -> bool:
        """Whether the use is part of deferred work, and a later op writes the buffer."""
        orderings, around = self.facts.orderings.of, [user, *user.ancestors()]
        if not any(op in orderings and orderings[op].is_deferred for op in around):
            return False
        ops = buffer.block.ops
        start = next((ops.index(op) for op in around if op.block is buffer.block), len(ops))
        return not set(self._writers(buffer)).isdisjoint(ops[start + 1 :])

    def _writers(self, buffer: Value) -> list[Op]:
        return [user for user, position in self._uses[buffer] if position in self.effects(user).writes]

    def _is_only_read(self, view: Value) -> bool:
        """Lowering to loops keeps a mask in a buffer, and reads its rows through casts."""
        return all(
            self._is_only_read(user.results[0])
            if user.name == "vector.type_cast"
            else user.name == "memref.load"
            for user, _ in self._uses.get(view, ())
        )

    def _index_uses(self, function: Op) -> None:
        for op in () if function in self._indexed else self.facts.ops[function]:
            for position, value in enumerate(op.operands):
                if value.type.is_buffer and holds_integers(value.type):
                    self._uses.setdefault(value, []).append((op, position))
        self._indexed.add(function)

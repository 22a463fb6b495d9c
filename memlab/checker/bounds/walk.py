"""Goes once through an entry point and the functions that it calls, and collects what must be proved."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import reduce
from typing import Any

from memlab.checker.bounds.calls import Callees, Calls
from memlab.checker.bounds.loops import Edge, LoopHead
from memlab.checker.bounds.ops import (
    accesses,
    arithmetic,
    constants,
    kernels,
    pointers,
    shapes,
    structured,
    vectors,
)
from memlab.checker.bounds.ops.odd_forms import ODD_FORMS
from memlab.checker.bounds.paths import ASSERTION, BRANCH, LOOP, STEP, Obligation, Path, Trips, join
from memlab.checker.bounds.state import State
from memlab.checker.bounds.terms import (
    TRUE,
    Formula,
    Term,
    all_of,
    at_most,
    equal,
    high,
    less,
    low,
    maximum,
    minimum,
    quotient,
    signed_range,
    symbol,
)
from memlab.checker.bounds.values import Shape, either
from memlab.checker.structure.branch_operands import branch_selector
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.ir import Block, Op, Region, Value
from memlab.ir.affine import affine_map
from memlab.ir.graphs import reverse_postorder
from memlab.semantics import Effects, Role
from memlab.semantics.definition import AffineBound, Axis, Loop, Size
from memlab.semantics.dialects import BUILTIN_DIALECTS, choice_of, definition_of, loop_of
from memlab.semantics.dialects.llvm import LIFETIME_MARKERS
from memlab.semantics.flow import entry_operands, forwarded, successor_operands
from memlab.semantics.resources import sparse

_HANDLERS: dict[str, Callable[[State, Op], None]] = {
    **arithmetic.HANDLERS,
    **constants.HANDLERS,
    **vectors.HANDLERS,
    **shapes.HANDLERS,
    **accesses.HANDLERS,
    **kernels.HANDLERS,
    **pointers.HANDLERS,
    "linalg.index": structured.index,
}
# They touch the whole of a buffer, or only its address.
_WHOLE = (
    "gpu.memset",
    "gpu.host_register",
    "gpu.printf",
    "vector.print",
    "bufferization.dealloc",
    *LIFETIME_MARKERS,
    *sparse.WHOLE,
)


class Walk:
    def __init__(
        self, facts: ModuleFacts, entry: Op, callees: Callees, overwritten: Collection[Value] = ()
    ) -> None:
        """What is loaded from the `overwritten` inputs is not taken to be the caller's."""
        self.state = state = State(facts, entry)
        self._calls = Calls(state, callees, overwritten, self._region, self._leave)
        for parameter in entry.regions[0].blocks[0].args:
            self._calls.define_input(parameter)
        state.parameters = [state.get(parameter) for parameter in entry.regions[0].blocks[0].args]
        kernels.enter_unlaunched(state, entry)
        self._region(entry.regions[0])

    def _region(self, region: Region) -> list[Edge]:
        """Walks it from the current path, and gives the edges that leave it."""
        state, exits = self.state, list[Edge]()
        order, before, earlier = reverse_postorder(region), state.path, len(state.obligations)
        rank = {block: i for i, block in enumerate(order)}
        heads = {target for block in order for target in block.successors if rank[target] <= rank[block]}
        arriving: dict[Block, list[Edge]] = {}
        loops: dict[Block, LoopHead] = {}
        for block in order:
            if not block.is_entry:
                if block not in arriving:
                    continue
                values = self._join(arriving.pop(block))
                if block in heads:
                    loops[block] = LoopHead(state, block.args, values, Trips())
                else:
                    state.bind(block.args, values)
            if not all(map(self._op, block.ops)):
                continue
            if block.successors:
                for target, edge in self._branch(block.ops[-1]):
                    arriving.setdefault(target, []).append(edge)
            elif not (block.ops and definition_of(block.ops[-1]).is_unreachable):
                passed = forwarded(block.ops[-1], state.facts.contracts) if block.ops else []
                exits.append(Edge(state.path, [state.get(value) for value in passed]))
        for block, head in reversed(loops.items()):
            edges = arriving.pop(block, [])
            if any(edge.path.common_ancestor(head.path) is not head.path for edge in edges):
                arriving[block] = edges
            elif edges:
                head.close(edges)
        if arriving:  # a loop can be entered at more than one block
            state.path = before
            del state.obligations[earlier:]
            return self._blocks_apart(order)
        return exits

    def _blocks_apart(self, blocks: Sequence[Block]) -> list[Edge]:
        """Walks each block with no knowledge of how it was reached."""
        state, before, exits = self.state, self.state.path, list[Edge]()
        for block in blocks:
            inner = (value for op in block.ops for each in op.walk() for value in each.defined_values)
            state.values.update(dict.fromkeys([*inner, *(() if block.is_entry else block.args)]))
            state.path = before.then(at_most(1, symbol(0, 1)), BRANCH)
            if all(map(self._op, block.ops)) and not block.successors:
                exits.append(Edge(state.path, [None] * len(block.ops[-1].operands)))
        return exits

    def _join(self, edges: Sequence[Edge]) -> Sequence[Any]:
        """Moves to where these edges meet, and gives the values there."""
        if len(edges) == 1:
            self.state.path = edges[0].path
            return edges[0].values
        self.state.path, taken = join([edge.path for edge in edges])
        values = edges[-1].values
        for condition, edge in zip(taken[-2::-1], edges[-2::-1]):
            values = [either(condition, a, b) for a, b in zip(edge.values, values)]
        return values

    def _leave(self, op: Op, edges: Sequence[Edge]) -> bool:
        if edges:
            self.state.bind(op.results, self._join(edges))
        return bool(edges)

    def _conditions(self, selector: Value | None, cases: Sequence[int] | None, count: int) -> list[Formula]:
        """For each way that an op may go, when it does."""
        if selector and cases is None:
            return [self.state.get(selector), ~self.state.get(selector)]
        number = self.state.signed(selector) if selector else symbol(0, count - 1)
        bits = selector.type.integer_bits if selector else 64
        picked = [
            equal(number, self.state.wrap(n, bits)) for n in (range(1, count) if cases is None else cases)
        ]
        return [all_of(~each for each in picked), *picked]

    def _branch(self, op: Op) -> list[tuple[Block, Edge]]:
        state = self.state
        conditions = self._conditions(*branch_selector(op), len(op.successors))
        is_known = state.effects(op).declared
        return [
            (
                target,
                Edge(
                    state.path.then(when, BRANCH), list(map(state.get, passed if is_known else target.args))
                ),
            )
            for target, passed, when in zip(op.successors, successor_operands(op), conditions)
        ]

    def _op(self, op: Op) -> bool:
        """False if the run cannot go on after the op."""
        state, effects = self.state, self.state.effects(op)
        if state.has_empty_bases and _relies_on_elements(state, op, effects):
            for base in state.empty_bases(op.operands):
                accesses.require_element(state, op, base, ())
        if op.name in ODD_FORMS and (reason := ODD_FORMS[op.name](op)):
            state.give_up(op, reason)
        if effects.writes and effects.role is not Role.CALL:
            accesses.written(state, op)
        if handler := _HANDLERS.get(op.name):
            handler(state, op)
        elif op.dialect == "linalg" and op.name != "linalg.yield":
            structured.structured(state, op, self._body_once)
            return True
        elif effects.role is Role.CALL or op.name == "gpu.launch_func":
            return self._calls.follow(op)
        elif effects.role is Role.ASSERT and op.operands:
            state.assertions.append(Obligation(op, state.path, state.get(op.operands[0]), kind=ASSERTION))
            state.assume(state.get(op.operands[0]))
        elif effects.touches_buffers:
            self._buffer_op(op, effects)
        elif _takes_a_handle(op, effects) or _takes_a_tensor(op, effects):
            state.trusted[op] = None
        elif op.dialect in ("arith", "math", "complex") and op.results and op.results[0].type.is_tensor:
            arithmetic.same_shape(state, op)
        return self._regions(op, effects) if op.regions else True

    def _buffer_op(self, op: Op, effects: Effects) -> None:
        state = self.state
        if (form := effects.contract.access) and op.operands[form.buffer].type.is_memref:
            accesses.element_access(state, op)
        elif definition_of(op).sizes:
            shapes.allocation(state, op)
        elif effects.role is Role.COPY and effects.reads and effects.writes:
            accesses.copy(state, op)
        elif effects.role is Role.CLONE:
            shapes.like_operand(state, op)
        elif effects.views and not effects.writes:
            shapes.other_view(state, op)
        elif (effects.reads or effects.writes or not effects.declared) and op.name not in _WHOLE:
            state.trusted[op] = None
        if not effects.contract.access and effects.role is not Role.COPY:
            for position in effects.writes:
                state.note_write(op.operands[position])

    def _regions(self, op: Op, effects: Effects) -> bool:
        flow = effects.contract.regions
        if loop := loop_of(op):
            return self._counted_loop(op, loop)
        if flow and flow.kind == "choice" and choice_of(op):
            return self._choice(op)
        if op.name == "scf.while":
            return self._while(op)
        if flow and flow.kind == "once" and not op.arguments:
            return self._once(op)
        if effects.role not in (Role.FUNCTION, Role.MODULE):
            self._any_number_of_times(op)
        return True

    def _once(self, op: Op) -> bool:
        """The host does not wait for a task, and so learns nothing from the assertions within it."""
        state, before = self.state, self.state.path
        edges = self._region(op.regions[0])
        if (ordering := state.facts.orderings.of.get(op)) and ordering.is_deferred:
            state.path = before
            return True
        goes_on = self._leave(op, edges)
        if op.name == "vector.mask" and op.operands[1:]:
            vectors.pass_through(state, op)
        return goes_on

    def _body_once(self, op: Op) -> Sequence[Any]:
        exits = self._region(op.regions[0]) if op.regions else []
        return exits[0].values if len(exits) == 1 else ()

    def _any_number_of_times(self, op: Op) -> None:
        state, before, grid = self.state, self.state.path, self.state.grid
        for region in (region for region in op.regions if region.blocks):
            if op.name == "gpu.launch":
                kernels.enter_launch(state, op)
            elif op.name in ("tensor.generate", "tensor.pad") and (shape := state.shape(op.results[0])):
                state.bind(region.blocks[0].args, accesses.counters(state, shape.sizes))
            else:
                state.assume(at_most(1, symbol(0, 1)), BRANCH)
            self._region(region)
            state.path, state.grid = before, grid

    def _choice(self, op: Op) -> bool:
        state, before, choice = self.state, self.state.path, choice_of(op)
        assert choice
        if choice.affine_set:
            results = map(state.wrap, arithmetic.affine_results(state, choice.affine_set, choice.operands))
            equalities = affine_map(choice.affine_set).equalities
            inside = all_of(
                equal(r, 0) if is_equal else at_most(0, r) for r, is_equal in zip(results, equalities)
            )
            conditions = [inside, ~inside]
        else:
            conditions = self._conditions(choice.operands[0], choice.cases, len(op.regions))
        edges = []
        for region, condition in zip(op.regions, conditions):
            state.path = before.then(condition, BRANCH)
            edges += self._region(region) if region.blocks else [Edge(state.path, ())]
        return self._leave(op, edges)

    def _while(self, op: Op) -> bool:
        state, (test, body) = self.state, op.regions
        first = [state.get(value) for value in entry_operands(op, state.facts.contracts)]
        head = LoopHead(state, test.blocks[0].args, first, Trips())
        if not (edges := self._region(test)):
            return False
        (tested, passed), again = edges[0], state.get(test.blocks[0].ops[-1].operands[0])
        state.path = tested.then(again, BRANCH)
        state.bind(body.blocks[0].args, passed)
        if back := self._region(body):
            head.close(back)
        return self._leave(op, [Edge(tested.then(~again, LOOP), passed)])

    def _bounds(self, bound: Size | AffineBound, is_unsigned: bool, bits: int) -> list[Term]:
        state = self.state
        if isinstance(bound, AffineBound):
            return list(
                map(state.wrap, arithmetic.affine_results(state, bound.map, bound.operands)[bound.results])
            )
        return [
            arithmetic.Machine(state, bits).unsigned(state.raw(bound)) if is_unsigned else state.signed(bound)
        ]

    def _span(self, axis: Axis, loop: Loop, variable: Value) -> tuple[Term, list[Term], Term]:
        lower, upper, step = (
            self._bounds(part, loop.is_unsigned, variable.type.integer_bits) for part in axis
        )
        return reduce(maximum, lower), upper, step[0]

    def _counted_loop(self, op: Op, loop: Loop) -> bool:
        state, before, arguments = self.state, self.state.path, op.regions[0].blocks[0].args
        spans = [self._span(axis, loop, variable) for axis, variable in zip(loop.axes, arguments)]
        if any(low(step) < 1 for *_, step in spans) and not any(map(self._may_access, op.walk()[1:])):
            return True
        if loop.may_descend and any(low(step) < 1 for *_, step in spans):
            state.unsupported[op] = "it may count down"
        counts = [maximum(0, -quotient(first - reduce(minimum, ends), step)) for first, ends, step in spans]
        for variable, span, count in zip(arguments, spans, counts):
            if _overflows(variable.type.integer_bits, loop.is_unsigned, *span, count):
                state.give_up(op, "its induction variable may overflow")
        carried, first_values = arguments[len(spans) :], [state.get(value) for value in loop.initial]
        head = None
        if carried and not loop.is_parallel:
            head = LoopHead(state, carried, first_values, Trips(high(counts[0])))
            head.steps.append(low(spans[0][2]))
        for variable, (first, ends, step), count in zip(arguments, spans, counts):
            state.assume(all_of(less(first, end) for end in ends), LOOP)
            if low(step) < 1:
                state.require(op, less(0, step), None, kind=STEP)
                state.assume(less(0, step))
            trips = head.trips.term if head else Trips(high(count) - 1).term if high(count) > 1 else 0
            state.set(variable, position := first + step * trips)
            state.assume(all_of(less(position, end) for end in ends), LOOP)
        if loop.is_parallel:
            shared = [Shape(value.sizes) if isinstance(value, Shape) else None for value in first_values]
            state.bind(carried, shared)
            state.bind(op.results, shared if carried else ())
        state.path = Path(state.path, TRUE, LOOP)  # even if its bounds say nothing new
        back = self._region(op.regions[0])
        if head and back:
            head.close(back)
            state.bind(op.results, head.results(counts[0]))
            if head.has_unknowns:
                before = head.path.then(equal(head.trips.term, counts[0]), LOOP)
        state.path = before
        return True

    def _may_access(self, op: Op) -> bool:
        effects = self.state.effects(op)
        is_call = effects.role is Role.CALL
        return is_call or effects.touches_buffers or any(value.type.is_tensor for value in op.operands)


def _overflows(bits: int, is_unsigned: bool, first: Term, ends: list[Term], step: Term, count: Term) -> bool:
    """Whether an induction variable surely does or, if it is narrow, may."""
    last = signed_range(bits + is_unsigned)[1]
    if low(count) > 0 and low(first + step * count) > last:
        return True
    return bits < 32 and min(high(first + step * count), min(map(high, ends)) - 1 + high(step)) > last


def _relies_on_elements(state: State, op: Op, effects: Effects) -> bool:
    """Whether an op takes for granted that the elements of its buffers lie in their allocations."""
    if effects.role is Role.CALL:
        return op not in state.facts.callee and op not in state.facts.targets  # else the walk goes in
    if effects.role is Role.RETURN:
        return op.parent in state.facts.first_call
    if effects.captures or op.name in ("memref.expand_shape", "memref.reshape"):
        return True
    return bool(effects.reads or effects.writes) and not effects.contract.access


def _takes_a_tensor(op: Op, effects: Effects) -> bool:
    """Whether an op that is not understood may index a tensor, or give it other sizes."""
    if op.name == "builtin.unrealized_conversion_cast":
        return any(value.type.is_tensor for value in op.results)
    is_foreign = op.dialect not in BUILTIN_DIALECTS and effects.role is Role.PLAIN
    return is_foreign and any(value.type.is_tensor for value in op.operands)


def _takes_a_handle(op: Op, effects: Effects) -> bool:
    """Whether an op may read or write through a dialect's handle."""
    may_access = op.dialect not in BUILTIN_DIALECTS or effects.contract.reads or effects.contract.writes
    if not may_access or op.dialect == "llvm" or effects.role is not Role.PLAIN:
        return False
    return any(v.type.is_of_a_dialect and not v.type.is_token for v in op.operands)

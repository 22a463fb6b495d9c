"""Runs a function's graph on a state: both sides of each branch, and loops and calls by their summaries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from memlab.checker.domain import buffer_cells
from memlab.checker.domain.alarms import ENDLESS, Alarm
from memlab.checker.domain.state import AbstractFrame, AbstractState
from memlab.checker.proof.apply_summary import BodySummary, SummaryCall
from memlab.checker.proof.boundary_encoding import BEFORE, Boundary, sort_of
from memlab.checker.proof.loop_inputs import Formulas, formulas_of
from memlab.checker.proof.loop_memory import Layout, LoopWithMemory, layout_of
from memlab.checker.proof.state_compaction import Compactor
from memlab.checker.structure.control_graph import FlowLoop, FlowNode, Items
from memlab.checker.symbolic.decision_diagrams import FALSE
from memlab.checker.transfer.edge_conditions import edge_conditions
from memlab.checker.transfer.joins import Arrival, Pending, arrive, depart, gather, join, take_edge
from memlab.checker.transfer.op_effects import execute
from memlab.checker.transfer.pending_work import PendingWork
from memlab.ir import I1, Op, Value

_DEEPEST_INLINING = 40
_TRIPS_PER_DEPTH = 16
_TRIPS_OVER_POINTERS = 1 << 12


class SummarySource(Protocol):
    """What the executor needs of `Summaries`, which in turn runs the executor on each body."""

    exact: bool
    inlines: bool
    abridged: bool
    borrowers: set[Op]

    def of_function(self, function: Op) -> BodySummary: ...
    def of_loop(self, loop: FlowLoop, call: SummaryCall) -> BodySummary: ...
    def loop_boundary(self, loop: FlowLoop) -> Boundary: ...
    def with_memory(self, loop: FlowLoop, layout: Layout, formulas: Formulas) -> LoopWithMemory: ...


class Observer(Protocol):
    def before(self, state: AbstractState, op: Op) -> None: ...


class Executor:
    """Runs function and loop bodies on one abstract state.

    With a `depth` above 0, calls and that many iterations of each loop are followed op by op. An observer is
    told of each op before it runs; with one, calls and long counted loops go by their summaries.
    """

    def __init__(
        self, state: AbstractState, summaries: SummarySource, depth: int = 0, observer: Observer | None = None
    ) -> None:
        self.state = state
        self.summaries = summaries
        self.depth = depth
        self.observer = observer
        self._inlined: list[Op] = []
        self._compactor: Compactor | None = None
        self._work = state.facts.pending and PendingWork(state, state.facts.pending)

    @property
    def work(self) -> PendingWork | None:
        """What follows pending work, if the running function may have any."""
        return self._work if self._work and self._work.is_active else None

    def run_body(self, function: Op) -> None:
        """Run a function whose arguments are defined. The frame then lists its returns."""
        state = self.state
        first, *rest = state.facts.graph(function)
        assert isinstance(first, FlowNode)
        pending: Pending = {}
        if self._work and function in self._work.variables.functions:
            self._work.enter(function)
        if not self._inlined:
            self._watch(state.facts.graph(function), pending)
        self._run_node(first, pending)
        self.run(rest, pending)

    def run_iteration(self, loop: FlowLoop, pending: Pending) -> None:
        self._watch(loop.items, pending, loop.live_out)
        self.run(loop.items, pending)

    def _watch(self, items: Items, pending: Pending, lasting: Sequence[Value] = ()) -> None:
        if not (self.depth or self.summaries.exact or self._work):
            self._compactor = Compactor(self.state, items, pending, lasting)

    def leave(self, function: Op, names: Sequence[Value]) -> Arrival:
        """End the frame's stack buffers and join its returns."""
        state, joined = self.state, None
        for op, where, values in state.frame.returns:
            joined = join(state, joined, depart(state, where, values, names, op), op)
        joined = joined or Arrival(FALSE, (), ())
        state.heap.end_scope(state.frame.stack, joined.where, function)
        return joined

    def run(self, items: Items, pending: Pending) -> None:
        """Run the items that something arrives at. What leaves them stays in `pending`."""
        state = self.state
        for item in items:
            if isinstance(item, FlowLoop):
                if arrivals := {header: pending.pop(header) for header in item.headers if header in pending}:
                    self._run_loop(item, arrivals, pending)
            elif arrival := pending.pop(item, None):
                state.path = arrival.where
                arrive(state, arrival, item.parameters)
                self._run_node(item, pending)

    def _run_node(self, node: FlowNode, pending: Pending) -> None:
        state, frame, callees = self.state, self.state.frame, self.state.facts.callee
        state.d.spend(1 + len(node.ops))
        work = self._work and self.work
        if node.opens:
            frame.scopes[node.opens] = len(frame.stack)
        for op in node.ops:
            # An op whose regions have just run was seen before they did.
            if self.observer and (node.block or op is not node.ops[0]):
                self.observer.before(state, op)
            if self._compactor and state.d.fuel < self._compactor.due and not self._inlined:
                self.summaries.abridged |= self._compactor.before(op)
            if work:
                work.before(op)
            if op in callees:
                self._call(op, callees[op], op.operands)
            elif op in state.facts.targets:
                self._call_indirectly(op)
            else:
                execute(state, op, state.effects(op))
            if state.path == FALSE:
                return
            if work:
                work.after(op)
        self._leave_node(node, pending)

    def _leave_node(self, node: FlowNode, pending: Pending) -> None:
        state, frame = self.state, self.state.frame
        if node.closes and (start := frame.scopes[node.closes]) < len(frame.stack):
            state.heap.end_scope(frame.stack[start:], state.path, node.closes)
            if len(node.end.block.region.blocks) == 1:  # otherwise another exit may have yet to end them
                del frame.stack[start:]
        returns = work.leave_node(node) if (work := self._work and self.work) else node.returns
        if returns is not None:
            frame.returns.append((node.end, state.path, returns))
        if self.observer and node.end.regions and node.edges:
            self.observer.before(state, node.end)
        for edge, taken in zip(node.edges, edge_conditions(state, node)):
            if where := state.d.both(state.path, taken):
                arrival = take_edge(state, where, edge, node.end)
                self._send(edge.target, arrival, pending)

    def _send(self, target: FlowNode, arrival: Arrival, pending: Pending) -> None:
        if arrival.where != FALSE:
            pending[target] = join(self.state, pending.get(target), arrival, target.end)

    def _has_cells(self, values: Sequence[Value], of_pointers: bool) -> bool:
        tables = (self.state.frame.descriptors.get(value) for value in values)
        return any(t and t.cells is not None and (t.holds_pointers or not of_pointers) for t in tables)

    def _call_indirectly(self, op: Op) -> None:
        """The callee is any function of that type whose address is taken, or an external one."""
        state, d, entered = self.state, self.state.d, self.state.path
        source = op.operands[0].op
        named = source and state.facts.symbols.lookup(op, source.attr("value") or "")
        targets = state.facts.targets[op]
        options = [named] if named in targets else [*targets, None]
        joined, variables = None, self.work.defined() if self.work else []
        before, names = {name: state.frame.values[name] for name in variables}, [*op.results, *variables]
        for callee, chosen in zip(options, state.integers.cases(len(options))):
            state.path = d.both(entered, chosen)
            state.frame.values.update(before)
            if callee:
                self._call(op, callee, op.operands[1:])
            else:
                execute(state, op, state.effects(op))
            joined = join(state, joined, depart(state, state.path, names, names, op), op)
        assert joined
        state.path = joined.where
        arrive(state, joined, names)

    def _call(self, op: Op, callee: Op, arguments: Sequence[Value]) -> None:
        state, entered = self.state, self.state.path
        arguments, results = state.facts.interface(callee, arguments, op.results, op)
        # Only by following it can one see what a callee does with an array of pointers.
        over_pointers = self._has_cells(arguments, of_pointers=True)
        must_inline = over_pointers or (self.summaries.inlines and callee not in state.facts.recursive)
        allowed = max(0 if self.observer else self.depth, int(must_inline))
        if self._inlined.count(callee) < allowed and len(self._inlined) < _DEEPEST_INLINING:
            returned = self._inline(callee, arguments, results, over_pointers)
        else:
            returned = self._call_by_summary(op, callee, arguments)
        self._check_progress(op, entered, returned.where)
        state.path = returned.where
        arrive(state, returned, results)

    def _check_progress(self, op: Op, entered: int, left: int) -> None:
        """The host goes on while a task spins, so no path may end in a loop or call of a task."""
        state = self.state
        if self._work and self._work.variables.depth(op):
            state.heap.alarm(state.d.both(entered, state.d.negate(left)), Alarm(ENDLESS, op))

    def _call_by_summary(self, op: Op, callee: Op, arguments: Sequence[Value]) -> Arrival:
        state = self.state
        given = depart(state, state.path, arguments, self._parameters(callee), op)
        if callee in self.summaries.borrowers and not any(
            state.d.both(state.path, state.heap.dead(node)) for node in given.nodes if node is not None
        ):
            buffer_cells.forget_shared(state, op)
            self.summaries.abridged = True
            return Arrival(state.path, (), ())
        summary = self.summaries.of_function(callee)
        state.global_values.clear()
        return SummaryCall(
            state, summary.boundary, given, arguments, op, summary.exit_codes.allocates
        ).finish(summary)[0]

    def _parameters(self, function: Op) -> Sequence[Value]:
        return self.state.facts.interface(function, function.regions[0].blocks[0].args, ())[0]

    def _inline(
        self, callee: Op, arguments: Sequence[Value], results: Sequence[Value], unrolls: bool
    ) -> Arrival:
        state, caller = self.state, self.state.frame
        frame = AbstractFrame(state, unrolls or caller.unrolls)
        for parameter, value in zip(self._parameters(callee), arguments):
            if value in caller.values:
                frame.values[parameter] = state.condition(value) if value.type is I1 else caller.values[value]
            if value in caller.handles:
                frame.handles[parameter] = caller.handles[value]
            if value.type.is_buffer:
                frame.descriptors[parameter] = state.descriptor(value)
        state.frame = frame
        self._inlined.append(callee)
        self.run_body(callee)
        returned = self.leave(callee, results)
        self._inlined.pop()
        state.frame = caller
        return returned

    def _run_loop(self, loop: FlowLoop, arrivals: Pending, pending: Pending) -> None:
        over_pointers = self._has_cells(loop.captured, of_pointers=not self.state.frame.unrolls)
        if self._changes_data(loop, over_pointers):
            self._unroll(loop, arrivals, pending, 0, 0)
        elif not over_pointers and self._is_idle(loop, arrivals):
            self._run_any_iteration(loop, arrivals, pending)
        else:
            per_depth = 1 if self.observer else _TRIPS_PER_DEPTH
            trips = _TRIPS_OVER_POINTERS if over_pointers else self.depth * per_depth
            self._unroll(loop, arrivals, pending, trips, max(self.depth, int(over_pointers)))

    def _changes_data(self, loop: FlowLoop, over_pointers: bool) -> bool:
        """Whether the loop has cells or integer results that its summary can follow."""
        state = self.state
        if not state.facts.follows_data or (state.frame.unrolls and self._has_addresses(loop)):
            return False
        gives_integers = any(value.type.integer_bits for value in loop.results)
        return bool(layout_of(state, loop)) or (gives_integers and not over_pointers)

    def _has_addresses(self, loop: FlowLoop) -> bool:
        """Whether it goes over a list of addresses, as a helper of the deallocation passes does."""
        lists = [value for value in loop.captured if value.type.is_memref and value.type.element.integer_bits]
        return self._has_cells(lists, of_pointers=True)

    def _unroll(self, loop: FlowLoop, arrivals: Pending, pending: Pending, trips: int, exits: int) -> None:
        """Follow up to `trips` iterations, of which `exits` may leave the loop, and summarize the rest."""
        state, d = self.state, self.state.d
        live_out: Arrival | None = None
        while arrivals:
            entered = d.any([arrival.where for arrival in arrivals.values()])
            if exits and trips:
                self.run(loop.items, arrivals)
                leaving = {node: arrivals.pop(node) for node in loop.exits if node in arrivals}
                exits, trips = exits - bool(leaving), trips - 1
            else:
                leaving, arrivals = self._loop_by_summary(loop, arrivals, entered), {}
                self._check_progress(loop.headers[0].end, entered, d.any([a.where for a in leaving.values()]))
            for target, arrival in leaving.items():
                self._send(target, arrival, pending)
            if leaving and loop.live_out:
                left = d.any([arrival.where for arrival in leaving.values()])
                op = loop.headers[0].end
                live_out = join(state, live_out, depart(state, left, loop.live_out, loop.live_out, op), op)
        if live_out:
            arrive(state, live_out, loop.live_out)

    def _is_idle(self, loop: FlowLoop, arrivals: Pending) -> bool:
        """Whether no iteration changes a lifetime or a tracked value, so that one stands for all."""
        state = self.state
        if not loop.passive or any(sort_of(value, state.facts) for value in loop.carried):
            return False
        if any(pointers for arrival in arrivals.values() for pointers in arrival.referents):
            return False
        given = [node for arrival in arrivals.values() for node in arrival.nodes if node is not None]
        return not any(map(state.referents, loop.captured)) and not any(state.d.marks[node] for node in given)

    def _run_any_iteration(self, loop: FlowLoop, arrivals: Pending, pending: Pending) -> None:
        """Run the body once, with unknowns for all that changes from one iteration to the next."""
        state, d, op = self.state, self.state.d, loop.headers[0].end
        entered = d.any([arrival.where for arrival in arrivals.values()])
        for value in loop.captured:
            buffer_cells.forget(state, state.frame.descriptors.get(value), op)
        buffer_cells.forget_shared(state, op)
        inner: Pending = {}
        for header, chosen in zip(loop.headers, state.integers.cases(len(loop.headers))):
            unknowns = [None] * len(header.parameters)
            inner[header] = depart(state, d.both(entered, chosen), unknowns, header.parameters, op)
        self.run(loop.items, inner)
        for target in loop.exits:
            if arrival := inner.get(target):
                where = entered if len(loop.exits) == 1 else arrival.where
                self._send(target, arrival._replace(where=where), pending)

    def _loop_by_summary(self, loop: FlowLoop, arrivals: Pending, entered: int) -> Pending:
        state = self.state
        state.path = entered
        carried, header = gather(state, loop.headers, arrivals)
        if state.facts.follows_data:
            return self._loop_with_memory(loop, carried, header)
        return self._apply_loop(loop, carried, header)

    def _loop_with_memory(self, loop: FlowLoop, carried: Arrival, header: int) -> Pending:
        state, entered = self.state, self.state.path
        widened = self.summaries.with_memory(loop, layout_of(state, loop), formulas_of(state, loop, carried))
        cells = widened.take(state)
        leaving = self._apply_loop(widened, carried.followed_by(cells), header)
        widened.put_back(state, entered, cells.nodes)
        return leaving

    def _apply_loop(self, loop: FlowLoop, carried: Arrival, header: int) -> Pending:
        state, op = self.state, loop.headers[0].end
        given = carried.followed_by(depart(state, state.path, loop.captured, loop.captured, op))
        names = [*[None] * len(loop.carried), *loop.captured]
        boundary = self.summaries.loop_boundary(loop)
        call = SummaryCall(state, boundary, given, names, op, may_allocate=not loop.passive)
        call.bits = boundary.route(len(loop.headers)).to_bits(state.d, BEFORE, header) | call.bits
        result, number = call.finish(self.summaries.of_loop(loop, call))
        leaving, start = {}, 0
        for i, target in enumerate(loop.exits):
            part = slice(start, start := start + len(target.parameters))
            if where := state.d.both(result.where, state.d.among(number, (i,))):
                leaving[target] = Arrival(where, result.nodes[part], result.referents[part])
        arrive(state, Arrival(result.where, result.nodes[start:], result.referents[start:]), loop.live_out)
        return leaving

"""Works out what each function and loop does with any one allocation, once for all its callers."""

from __future__ import annotations

from collections.abc import Sequence

from memlab.checker.domain.abstract_heap import INCOMING
from memlab.checker.domain.alarms import AlarmGroup
from memlab.checker.domain.state import AbstractState
from memlab.checker.proof.apply_summary import BodySummary, ExitCodes, SummaryCall
from memlab.checker.proof.boundary_encoding import AFTER, BEFORE, NEXT, Boundary, decode
from memlab.checker.proof.build_summary import (
    encode_exit,
    group_alarms,
    number_origins,
    solve_exit_codes,
    split_variables,
    to_bits,
)
from memlab.checker.proof.loop_inputs import Formulas
from memlab.checker.proof.loop_memory import Layout, LoopWithMemory
from memlab.checker.proof.loop_predicates import LoopPredicates
from memlab.checker.proof.relations import eventually, relate, successors
from memlab.checker.proof.symbolic_execution import Executor
from memlab.checker.structure.control_graph import FlowLoop
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.checker.structure.private_memory import GlobalCell
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE, Diagrams
from memlab.checker.symbolic.terms import Term
from memlab.checker.transfer.joins import Arrival, Pending, arrive, depart, gather
from memlab.checker.transfer.op_effects import execute
from memlab.ir import Op, Value
from memlab.ir.graphs import components
from memlab.semantics import Role

_MOST_TESTS = 8


class Summaries:
    """Makes and caches the summaries of one module.

    With `inlines`, only recursive calls go through a summary, so loops are met with their real inputs.
    Unless `exact`, the state is compacted in long functions. `borrowers` need no summary: they are proved to
    keep the ABI, and return nothing that is tracked. `abridged` says that a proof has taken either short cut.
    With `trusts`, loops make assumptions about their counters, which `trusted` lists.
    `restored` are the cells of globals that have their initial values whenever an entry point is called.
    """

    def __init__(
        self,
        facts: ModuleFacts,
        diagrams: Diagrams,
        inlines: bool = False,
        exact: bool = False,
        trusts: bool = False,
    ) -> None:
        self.exact = exact
        self.trusted: set[str] | None = set() if trusts else None
        self.restored: list[GlobalCell] = []
        self.abridged = False
        self.borrowers: set[Op] = set()
        self.inlines = inlines
        self.facts = facts
        self.d = diagrams
        self._functions: dict[Op, BodySummary] = {}
        self._loops: dict[FlowLoop, tuple[int, BodySummary | None]] = {}
        self._boundaries: dict[FlowLoop, Boundary] = {}
        self._widened: dict[object, LoopWithMemory] = {}
        self._solved: dict[object, ExitCodes] = {}

    def of_function(self, function: Op) -> BodySummary:
        if function not in self._functions:
            callees = self.facts.callees
            groups = components([function], lambda f: [c for c in callees[f] if c not in self._functions])
            for group in groups:
                if function not in group:
                    self.d.tidy()
                if group[0] in self.facts.recursive:
                    self._recurse(group)
                else:
                    self._functions[group[0]] = self._summarize(group[0])[0]
        return self._functions[function]

    def _recurse(self, group: list[Op]) -> None:
        """Find the least fixed point of mutually recursive functions, starting from "never returns"."""
        relations = dict.fromkeys(group, FALSE)
        for function in group:
            boundary = self._boundary(function)
            never = self._exit_codes(boundary, FALSE, 1, 1)
            self._functions[function] = BodySummary(boundary, never, {}, [AlarmGroup()], {}, {})
        loops, growing = len(self._loops), True
        # Growth shows as a new number, so nothing may tidy the diagrams meanwhile.
        was_exact, self.exact = self.exact, True
        try:
            while growing:
                growing = False
                self._keep_loops(loops)
                for function in reversed(group):
                    old = self._functions[function]
                    before = (relations[function], len(old.alarms))
                    self._functions[function], relations[function] = self._summarize(function, old, before[0])
                    growing |= before != (relations[function], len(old.alarms))
        finally:
            self.exact = was_exact
            if growing:
                for function in group:
                    del self._functions[function]
                self._keep_loops(loops)

    def _keep_loops(self, count: int) -> None:
        """Drop the later loop summaries, which assumed function summaries that are out of date."""
        while len(self._loops) > count:
            self._loops.popitem()

    def _boundary(self, function: Op) -> Boundary:
        parameters = function.regions[0].blocks[0].args
        inputs, outputs = self.facts.interface(function, parameters, self.facts.first_call[function].results)
        return Boundary(self.facts, [inputs], outputs)

    def _enter(
        self, boundary: Boundary, parameters: Sequence[Value], states: int = TRUE
    ) -> tuple[AbstractState, list[int | None]]:
        """A state with any of these inputs. The last of them are defined as `parameters`."""
        d, state = self.d, AbstractState(self.facts, self.d, boundary.first_free_variable)
        state.heap.incoming.status = boundary.status.read(d, [d.leaf(s) for s in self.facts.statuses])
        followed = state.heap.pointer(INCOMING, state.heap.incoming)
        nodes = [
            field and decode(state, field, d.restrict(field.read(d), states), followed)
            for field in boundary.inputs
        ]
        for value, node in zip(parameters, nodes[len(nodes) - len(parameters) :]):
            if value.op and (effects := state.effects(value.op)).role is Role.CONSTANT:
                execute(state, value.op, effects)
            else:
                state.define_parameter(value, node)
        return state, nodes

    def _summarize(
        self, function: Op, old: BodySummary | None = None, known: int = FALSE
    ) -> tuple[BodySummary, int]:
        """A function's summary and relation. In a recursion, they are joined with `old` and `known`."""
        d, boundary = self.d, self._boundary(function)
        state, _ = self._enter(boundary, boundary.names)
        executor = Executor(state, self)
        executor.run_body(function)
        returned = executor.leave(function, boundary.results)
        end = encode_exit(state, boundary, boundary.outputs, returned, function)
        origins, (origin,) = number_origins(d, [end], FALSE, old and old.origins[0])
        bits = to_bits(d, boundary, boundary.outputs, AFTER, end)
        bits |= boundary.origin(len(origins)).to_bits(d, AFTER, origin)
        roots = [*bits.values(), end.where]
        tests, hidden = split_variables(state, boundary, roots, 0 if old else _MOST_TESTS)
        relation = d.either(known, relate(d, end.where, bits, hidden))
        alarms = group_alarms(state, hidden, old.alarms if old else {})
        values = {} if old else {i: d.value.get(n) for i, n in enumerate(returned.nodes) if n is not None}
        numbers = {i: v for i, v in values.items() if isinstance(v, int) or (isinstance(v, Term) and v.outer)}
        exit_codes = self._exit_codes(boundary, relation, len(origins), 1)
        return BodySummary(boundary, exit_codes, alarms, origins, tests, numbers), relation

    def loop_boundary(self, loop: FlowLoop) -> Boundary:
        if loop not in self._boundaries:
            self._boundaries[loop] = Boundary(
                self.facts, [loop.carried, loop.captured], loop.results, loop.counterparts
            )
        return self._boundaries[loop]

    def with_memory(self, loop: FlowLoop, layout: Layout, formulas: Formulas) -> LoopWithMemory:
        key = (loop, layout, *formulas.items())
        if key not in self._widened:
            self._widened[key] = LoopWithMemory(loop, layout, formulas)
        return self._widened[key]

    def of_loop(self, loop: FlowLoop, call: SummaryCall) -> BodySummary:
        """A loop that carries several buffers has many states, so only those that occur are covered."""
        boundary = self.loop_boundary(loop)
        wanted = call.inputs() if loop.most_carried > 1 else TRUE
        covered, summary = self._loops.get(loop, (FALSE, None))
        if not self.d.implies(wanted, covered):
            covered, summary = self.d.either(wanted, covered), None
        while summary is None:
            covered, summary = self._summarize_loop(loop, boundary, covered)
        self._loops[loop] = (covered, summary)
        return summary

    def _summarize_loop(
        self, loop: FlowLoop, boundary: Boundary, states: int
    ) -> tuple[int, BodySummary | None]:
        """Summarize a loop for these entry states, or return more states if an iteration leads to others."""
        d, op = self.d, loop.headers[0].end
        carried, header = boundary.inputs[: len(loop.carried)], boundary.route(len(loop.headers))
        state, nodes = self._enter(boundary, loop.captured, states)
        predicates = LoopPredicates(state, loop, boundary, nodes)
        pending, cells = self._run_iteration(state, loop, nodes, states)
        again, next_header = gather(state, loop.headers, pending)
        again = again.followed_by(cells._replace(where=again.where))
        left, exit_taken = gather(state, loop.exits, pending)
        left = left.followed_by(depart(state, left.where, loop.live_out, loop.live_out, op))
        repeat = encode_exit(state, boundary, carried, again, op)
        step_bits = header.to_bits(d, NEXT, next_header) | to_bits(d, boundary, carried, NEXT, repeat)
        if states != TRUE:
            local = range(boundary.first_free_variable, state.integers.next_variable)
            if not d.implies(reached := successors(d, repeat.where, step_bits, local), states):
                return d.either(states, reached), None
        end = encode_exit(state, boundary, boundary.outputs, left, op)
        origins, _ = number_origins(d, [repeat, end], FALSE)
        origin = boundary.origin(len(origins))
        _, (next_origin, last_origin) = number_origins(d, [repeat, end], origin.read(d))
        step_bits |= origin.to_bits(d, NEXT, next_origin)
        exit_bits = boundary.route(len(loop.exits)).to_bits(d, AFTER, exit_taken)
        exit_bits |= to_bits(d, boundary, boundary.outputs, AFTER, end) | origin.to_bits(
            d, AFTER, last_origin
        )

        roots = [*step_bits.values(), *exit_bits.values(), repeat.where, end.where]
        tied = predicates.choose(again, left, roots, self.trusted)
        step_bits, exit_bits = predicates.step_bits | step_bits, predicates.exit_bits | exit_bits
        state.heap.alarms = [(at, item) for where, item in state.heap.alarms if (at := d.both(where, tied))]
        most_tests = _MOST_TESTS + len(predicates.terms)
        tests, hidden = split_variables(state, boundary, [*roots, tied], most_tests)
        step = relate(d, d.both(repeat.where, tied), step_bits, hidden)
        changing = tuple(variable - NEXT + BEFORE for variable in step_bits)
        relation = eventually(d, step, changing, relate(d, d.both(end.where, tied), exit_bits, hidden))
        alarms: dict[int, AlarmGroup] = {}
        for where, group in group_alarms(state, hidden, {}).items():
            raised = eventually(d, step, changing, predicates.at_alarm(where))
            alarms.setdefault(raised, AlarmGroup()).members.append(group)
        exit_codes = self._exit_codes(
            boundary, relation, len(origins), len(loop.exits), len(predicates.terms)
        )
        finals = list(predicates.finals.items())
        return states, BodySummary(boundary, exit_codes, alarms, origins, tests, {}, predicates.terms, finals)

    def _run_iteration(
        self, state: AbstractState, loop: FlowLoop, inputs: Sequence[int | None], states: int
    ) -> tuple[Pending, Arrival]:
        """Run the body from each header. Return what leaves it, and the cells that the loop carries."""
        d, nodes, header = self.d, list(inputs), self.loop_boundary(loop).route(len(loop.headers))
        pending: Pending = {}
        for number, node in enumerate(loop.headers):
            count = len(node.parameters)
            if where := d.both(states, d.among(header.read(d), (number,))):
                pending[node] = Arrival(where, nodes[:count], [()] * count)
            del nodes[:count]
        if isinstance(loop, LoopWithMemory):
            arrive(state, Arrival(TRUE, nodes, [()] * len(nodes)), loop.cells)
            loop.put_back(state, TRUE, nodes)
        Executor(state, self).run_iteration(loop, pending)
        return pending, loop.take(state) if isinstance(loop, LoopWithMemory) else Arrival(TRUE, (), ())

    def _exit_codes(
        self, boundary: Boundary, relation: int, origins: int, exits: int, predicates: int = 0
    ) -> ExitCodes:
        outputs = (*boundary.outputs, *boundary.predicates[:predicates])
        fields = (boundary.route(exits), boundary.status, boundary.origin(origins), *outputs)
        key = (relation, fields, tuple(boundary.inputs))
        if key not in self._solved:
            self._solved[key] = solve_exit_codes(self.d, boundary, relation, fields)
        return self._solved[key]

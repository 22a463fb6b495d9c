"""Works out what each function and loop does with any one allocation, once for all its callers."""

from __future__ import annotations

from collections.abc import Sequence

from memlab.checker.domain.abstract_heap import INCOMING
from memlab.checker.domain.alarms import Group
from memlab.checker.domain.state import State
from memlab.checker.proof.apply_summary import Crossing, Outcome, Summary
from memlab.checker.proof.boundary_encoding import AFTER, BEFORE, NEXT, Layout, decode
from memlab.checker.proof.build_summary import (
    divide_variables,
    ending,
    group_alarms,
    number_origins,
    solve_outcome,
    spell,
)
from memlab.checker.proof.relations import eventually, relate, successors
from memlab.checker.proof.symbolic_execution import Walker
from memlab.checker.structure.control_graph import Loop
from memlab.checker.structure.module_facts import Survey
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE, Diagrams
from memlab.checker.symbolic.terms import Term
from memlab.checker.transfer.joins import Arrival, Pending, depart, gather
from memlab.checker.transfer.op_effects import execute
from memlab.ir import Op, Value
from memlab.ir.graphs import components
from memlab.semantics import Role

_MOST_TESTS = 8


class Summaries:
    """With `inlines`, only recursive calls go through a summary, so loops are met with their real inputs.

    Unless `exact`, long walks are condensed. `borrowers` need no summary: they are proved to keep the ABI,
    and give back nothing that is followed. `abridged` says that a proof has taken either short cut.
    """

    def __init__(
        self, survey: Survey, diagrams: Diagrams, inlines: bool = False, exact: bool = False
    ) -> None:
        self.exact = exact
        self.abridged = False
        self.borrowers: set[Op] = set()
        self.inlines = inlines
        self.survey = survey
        self.d = diagrams
        self._functions: dict[Op, Summary] = {}
        self._loops: dict[Loop, tuple[int, Summary | None]] = {}
        self._layouts: dict[Loop, Layout] = {}
        self._outcomes: dict[object, Outcome] = {}

    def of_function(self, function: Op) -> Summary:
        if function not in self._functions:
            callees = self.survey.callees
            for group in components(
                [function], lambda f: [c for c in callees[f] if c not in self._functions]
            ):
                if function not in group:
                    self.d.tidy()
                if group[0] in self.survey.recursive:
                    self._recurse(group)
                else:
                    self._functions[group[0]] = self._summarize(group[0])[0]
        return self._functions[function]

    def _recurse(self, group: list[Op]) -> None:
        """Start from "never returns", and assume each round's summaries in the next until none grows."""
        relations = dict.fromkeys(group, FALSE)
        for function in group:
            layout = self._layout(function)
            self._functions[function] = Summary(
                layout, self._outcome(layout, FALSE, 1, 1), {}, [Group()], {}, {}
            )
        loops, growing = len(self._loops), True
        # Growth shows as a new number, so no walk may tidy the diagrams meanwhile.
        was_exact, self.exact = self.exact, True
        try:
            while growing:
                growing = False
                while len(self._loops) > loops:
                    self._loops.popitem()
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
                while len(self._loops) > loops:
                    self._loops.popitem()

    def _layout(self, function: Op) -> Layout:
        return Layout(
            self.survey, [function.regions[0].blocks[0].args], self.survey.first_call[function].results
        )

    def _enter(
        self, layout: Layout, parameters: Sequence[Value], states: int = TRUE
    ) -> tuple[State, list[int | None]]:
        """A state with any of these inputs. The last of them are defined as `parameters`."""
        d, state = self.d, State(self.survey, self.d, layout.first_free_variable)
        state.heap.incoming.status = layout.status.read(d, [d.leaf(s) for s in self.survey.statuses])
        it = state.heap.pointer(INCOMING, state.heap.incoming)
        nodes = [slot and decode(state, slot, d.restrict(slot.read(d), states), it) for slot in layout.inputs]
        for value, node in zip(parameters, nodes[len(nodes) - len(parameters) :]):
            if value.op and (effects := state.effects(value.op)).role is Role.CONSTANT:
                execute(state, value.op, effects)
            else:
                state.define_parameter(value, node)
        return state, nodes

    def _summarize(self, function: Op, old: Summary | None = None, known: int = FALSE) -> tuple[Summary, int]:
        """Within a recursion, the summary takes in the `old` one and its relation."""
        d, layout = self.d, self._layout(function)
        state, _ = self._enter(layout, layout.names)
        walker = Walker(state, self)
        walker.run_body(function)
        returned = walker.leave(function, layout.results)
        end = ending(state, layout, layout.outputs, returned, function)
        origins, (origin,) = number_origins(d, [end], FALSE, old and old.origins[0])
        bits = spell(d, layout, layout.outputs, AFTER, end) | layout.origin(len(origins)).spell(
            d, AFTER, origin
        )
        tests, hidden = divide_variables(
            state, layout, [*bits.values(), end.where], 0 if old else _MOST_TESTS
        )
        relation = d.either(known, relate(d, end.where, bits, hidden))
        alarms = group_alarms(state, hidden, old.alarms if old else {})
        values = {
            i: d.value.get(node) for i, node in enumerate(returned.nodes) if node is not None and not old
        }
        numbers = {i: v for i, v in values.items() if isinstance(v, int) or (isinstance(v, Term) and v.outer)}
        outcome = self._outcome(layout, relation, len(origins), 1)
        return Summary(layout, outcome, alarms, origins, tests, numbers), relation

    def loop_layout(self, loop: Loop) -> Layout:
        if loop not in self._layouts:
            self._layouts[loop] = Layout(self.survey, [loop.carried, loop.captured], loop.results, loop.kin)
        return self._layouts[loop]

    def of_loop(self, loop: Loop, crossing: Crossing) -> Summary:
        """A loop that carries several buffers has many states, so only those that occur are covered."""
        layout = self.loop_layout(loop)
        wanted = crossing.inputs() if loop.most_carried > 1 else TRUE
        covered, summary = self._loops.get(loop, (FALSE, None))
        if not self.d.implies(wanted, covered):
            covered, summary = self.d.either(wanted, covered), None
        while summary is None:
            covered, summary = self._summarize_loop(loop, layout, covered)
        self._loops[loop] = (covered, summary)
        return summary

    def _summarize_loop(self, loop: Loop, layout: Layout, states: int) -> tuple[int, Summary | None]:
        """Run the body once from these states. If it leads to no others, close it under repetition."""
        d, op = self.d, loop.headers[0].end
        carried, header = layout.inputs[: len(loop.carried)], layout.route(len(loop.headers))
        state, nodes = self._enter(layout, loop.captured, states)
        pending: Pending = {}
        for number, node in enumerate(loop.headers):
            count = len(node.parameters)
            if where := d.both(states, d.among(header.read(d), (number,))):
                pending[node] = Arrival(where, nodes[:count], [()] * count)
            del nodes[:count]
        Walker(state, self).run_iteration(loop, pending)

        again, next_header = gather(state, loop.headers, pending)
        left, exit_taken = gather(state, loop.exits, pending)
        live = depart(state, left.where, loop.live_out, loop.live_out, op)
        left = Arrival(left.where, [*left.nodes, *live.nodes], [*left.referents, *live.referents])
        repeat = ending(state, layout, carried, again, op)
        step_bits = header.spell(d, NEXT, next_header) | spell(d, layout, carried, NEXT, repeat)
        if states != TRUE:
            local = range(layout.first_free_variable, state.integers.next_variable)
            if not d.implies(reached := successors(d, repeat.where, step_bits, local), states):
                return d.either(states, reached), None
        end = ending(state, layout, layout.outputs, left, op)
        origins, _ = number_origins(d, [repeat, end], FALSE)
        origin = layout.origin(len(origins))
        _, (next_origin, last_origin) = number_origins(d, [repeat, end], origin.read(d))
        step_bits |= origin.spell(d, NEXT, next_origin)
        exit_bits = layout.route(len(loop.exits)).spell(d, AFTER, exit_taken)
        exit_bits |= spell(d, layout, layout.outputs, AFTER, end) | origin.spell(d, AFTER, last_origin)

        roots = [*step_bits.values(), *exit_bits.values(), repeat.where, end.where]
        tests, hidden = divide_variables(state, layout, roots, _MOST_TESTS)
        step = relate(d, repeat.where, step_bits, hidden)
        changing = tuple(variable - NEXT + BEFORE for variable in step_bits)
        relation = eventually(d, step, changing, relate(d, end.where, exit_bits, hidden))
        alarms: dict[int, Group] = {}
        for where, group in group_alarms(state, hidden, {}).items():
            alarms.setdefault(eventually(d, step, changing, where), Group()).members.append(group)
        outcome = self._outcome(layout, relation, len(origins), len(loop.exits))
        return states, Summary(layout, outcome, alarms, origins, tests, {})

    def _outcome(self, layout: Layout, relation: int, origins: int, exits: int) -> Outcome:
        slots = (layout.route(exits), layout.status, layout.origin(origins), *layout.outputs)
        key = (relation, slots, tuple(layout.inputs))
        if key not in self._outcomes:
            self._outcomes[key] = solve_outcome(self.d, layout, relation, slots)
        return self._outcomes[key]

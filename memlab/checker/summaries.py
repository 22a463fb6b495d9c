"""Works out what each function and loop does with any one allocation, once for all its callers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memlab.checker.alarms import ESCAPE, Alarm, Group
from memlab.checker.arrivals import Arrival, Pending, depart
from memlab.checker.components import components
from memlab.checker.crossing import (
    Crossing,
    Outcome,
    Summary,
    hidden_referents,
    picked_among,
    pointers_among,
    status_code,
)
from memlab.checker.diagrams import FALSE, TRUE, Diagrams
from memlab.checker.graph import Loop
from memlab.checker.heap import ABSENT, EXPOSED_STACK, INCOMING
from memlab.checker.operations import execute
from memlab.checker.relations import eventually, relate, solve, successors
from memlab.checker.slots import AFTER, BEFORE, NEXT, Layout, Slot, decode, encode, is_pointer
from memlab.checker.state import State
from memlab.checker.survey import Survey
from memlab.checker.terms import Term
from memlab.checker.walking import Walker, gather
from memlab.contracts import Role
from memlab.ir import Op, Value

_MOST_TESTS = 8
_MOST_ORIGINS = 8


class _Departure(NamedTuple):
    """The state at the end of a body, as codes. `origin` has alarms for leaves and counts where `born`."""

    where: int
    codes: list[int | None]
    status: int
    born: int
    origin: int


class Summaries:
    """With `inlines`, only recursive calls go through a summary, so loops are met with their real inputs.

    Unless `exact`, long walks are condensed. `condensed` says that one has been.
    """

    def __init__(
        self, survey: Survey, diagrams: Diagrams, inlines: bool = False, exact: bool = False
    ) -> None:
        self.exact = exact
        self.condensed = False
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
        end = _depart(state, layout, layout.outputs, returned, function)
        origins, (origin,) = _number_origins(d, [end], FALSE, old and old.origins[0])
        bits = _spell(d, layout, layout.outputs, AFTER, end) | layout.origin(len(origins)).spell(
            d, AFTER, origin
        )
        tests, hidden = _divide(state, layout, [*bits.values(), end.where], 0 if old else _MOST_TESTS)
        relation = d.either(known, relate(d, end.where, bits, hidden))
        alarms = _group_alarms(state, hidden, old.alarms if old else {})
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
        repeat = _depart(state, layout, carried, again, op)
        step_bits = header.spell(d, NEXT, next_header) | _spell(d, layout, carried, NEXT, repeat)
        if states != TRUE:
            local = range(layout.first_free_variable, state.integers.next_variable)
            if not d.implies(reached := successors(d, repeat.where, step_bits, local), states):
                return d.either(states, reached), None
        end = _depart(state, layout, layout.outputs, left, op)
        origins, _ = _number_origins(d, [repeat, end], FALSE)
        origin = layout.origin(len(origins))
        _, (next_origin, last_origin) = _number_origins(d, [repeat, end], origin.read(d))
        step_bits |= origin.spell(d, NEXT, next_origin)
        exit_bits = layout.route(len(loop.exits)).spell(d, AFTER, exit_taken)
        exit_bits |= _spell(d, layout, layout.outputs, AFTER, end) | origin.spell(d, AFTER, last_origin)

        roots = [*step_bits.values(), *exit_bits.values(), repeat.where, end.where]
        tests, hidden = _divide(state, layout, roots, _MOST_TESTS)
        step = relate(d, repeat.where, step_bits, hidden)
        changing = tuple(variable - NEXT + BEFORE for variable in step_bits)
        relation = eventually(d, step, changing, relate(d, end.where, exit_bits, hidden))
        alarms: dict[int, Group] = {}
        for where, group in _group_alarms(state, hidden, {}).items():
            alarms.setdefault(eventually(d, step, changing, where), Group()).members.append(group)
        outcome = self._outcome(layout, relation, len(origins), len(loop.exits))
        return states, Summary(layout, outcome, alarms, origins, tests, {})

    def _outcome(self, layout: Layout, relation: int, origins: int, exits: int) -> Outcome:
        slots = (layout.route(exits), layout.status, layout.origin(origins), *layout.outputs)
        key = (relation, slots, tuple(layout.inputs))
        if key not in self._outcomes:
            self._outcomes[key] = _solve_outcome(self.d, layout, relation, slots)
        return self._outcomes[key]


def _depart(
    state: State, layout: Layout, slots: Sequence[Slot | None], arrival: Arrival, op: Op
) -> _Departure:
    """If no allocation was followed on entry, any one that leaves may be followed from now on."""
    d, heap, where = state.d, state.heap, arrival.where
    for _, pointer in hidden_referents(state, slots, arrival):
        heap.expose(pointer, where, op)
    for table in state.shared_tables.values():
        for pointer in (table.cells or {}).values():
            heap.expose(pointer, where, op)
    nodes = [node and d.restrict(node, where) for node in arrival.nodes] or [None] * len(slots)
    pointers = pointers_among(slots, nodes)
    kept = heap.total_shares(list(pointers.values()))
    heap.report_leaks(where, kept)
    for pool in heap.pools:
        lost = d.both(d.among(pool.status, (EXPOSED_STACK,)), d.negate(kept.get(pool, FALSE)))
        heap.alarm(d.both(where, lost), Alarm(ESCAPE, op))

    pools = [pool for pool in kept if pool is not heap.incoming]
    chosen, conditions = heap.choose(pools, or_none=True)
    picked = dict(zip(pools, conditions))
    was_absent = layout.status.read(d, [status == ABSENT for status in state.survey.statuses])
    born = d.both(
        d.both(was_absent, picked_among(state, kept, picked)), d.negate(d.among(chosen.status, (ABSENT,)))
    )
    codes: list[int | None] = []
    for i, (slot, node) in enumerate(zip(slots, nodes)):
        shares = heap.shares(pointers[i]) if i in pointers else {}
        is_it = d.either(shares.get(heap.incoming, FALSE), d.both(born, picked_among(state, shares, picked)))
        codes.append(slot and encode(state, slot, node, is_it))
    # The scenarios that lose sight of the caller's allocation add nothing to those that follow it.
    followed = d.either(was_absent, d.negate(d.among(heap.incoming.status, (ABSENT,))))
    status = status_code(state, d.ite(born, chosen.status, heap.incoming.status))
    return _Departure(d.both(where, followed), codes, status, born, chosen.origin)


def _number_origins(
    d: Diagrams, ends: Sequence[_Departure], otherwise: int, shared: Alarm | Group | None = None
) -> tuple[list[Alarm | Group], list[int]]:
    """The origins of what may be born, and for each end the number of the one that is."""
    born = [d.ite(d.both(end.where, end.born), end.origin, FALSE) for end in ends]
    origins: list[Alarm | Group] = [d.value[leaf] for leaf in d.leaves(*born) if leaf != FALSE]
    if isinstance(shared, Group):
        shared.members += origins
        return [shared], [FALSE] * len(ends)
    if len(origins) > _MOST_ORIGINS or not origins:
        return [Group(origins)], [FALSE] * len(ends)
    numbers = {origin: d.leaf(i) for i, origin in enumerate(origins)}
    codes = [d.map(None, lambda origin: numbers.get(origin, FALSE), node) for node in born]
    return origins, [d.ite(end.born, code, otherwise) for end, code in zip(ends, codes)]


def _spell(
    d: Diagrams, layout: Layout, slots: Sequence[Slot | None], moment: int, end: _Departure
) -> dict[int, int]:
    bits = layout.status.spell(d, moment, end.status)
    for slot, code in sorted(
        (slot, code) for slot, code in zip(slots, end.codes) if slot and code is not None
    ):
        bits |= slot.spell(d, moment, code)
    return bits


def _divide(state: State, layout: Layout, roots: list[int], most: int) -> tuple[dict[int, Term], set[int]]:
    """The variables that a caller will work out for itself, and those that it does not see."""
    meaning = state.integers.meaning
    outer = {variable for variable, term in meaning.items() if term.outer}
    if outer:
        relevant = [state.d.support(*roots), state.d.support(*(where for where, _ in state.heap.alarms))]
        ranked = list(dict.fromkeys(variable for support in relevant for variable in sorted(support & outer)))
        outer = set(ranked[:most])
    hidden = set(range(layout.first_free_variable, state.integers.next_variable)) - outer
    return {variable: meaning[variable] for variable in sorted(outer)}, hidden


def _group_alarms(state: State, hidden: set[int], groups: dict[int, Group]) -> dict[int, Group]:
    cache: dict[int, int] = {}
    for where, item in state.heap.alarms:
        groups.setdefault(state.d.exists(where, hidden, cache), Group()).members.append(item)
    return groups


def _solve_outcome(d: Diagrams, layout: Layout, relation: int, slots: Sequence[Slot | None]) -> Outcome:
    variables = [v for slot in sorted(filter(None, slots), reverse=True) for v in slot.variables(AFTER)]
    returns, functions = solve(d, relation, variables)

    def code(slot: Slot) -> int:
        bits = [d.restrict(functions[variable], returns) for variable in slot.variables(AFTER)]
        return d.tree(bits, [d.leaf(number) for number in range(slot.codes)])

    route, status, origin, *outputs = [slot and code(slot) for slot in slots]
    assert route is not None and status is not None and origin is not None
    pointers = [node for node, slot in zip(outputs, layout.outputs) if node is not None and is_pointer(slot)]
    telling = d.support(returns, status, *pointers)
    affected = [
        i
        for i, slot in enumerate(layout.inputs)
        if slot and is_pointer(slot) and telling & {*slot.variables(BEFORE)}
    ]
    # ABSENT is status 0.
    bears = d.compose(status, layout.status.spell(d, BEFORE, FALSE)) != FALSE
    choices = sorted(
        d.support(route, status, origin, *filter(None, outputs)) & {v - AFTER + NEXT for v in variables}
    )
    return Outcome(returns, outputs, status, origin, route, choices, frozenset(affected), bears)

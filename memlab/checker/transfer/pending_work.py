"""Proves that no buffer ends while work that uses it is pending, on any schedule.

Deferred work runs where it is launched, which is the earliest that it can. For the latest, a new variable at
each of its uses chooses whether to *watch* that use. A token is then a flag: whether its work includes the
watched use. A wait on a true flag ends the watch, and the end of the watched buffer raises an alarm.

For each real race, the scenario that watches its use alone has exact flags, and so the alarm. In a scenario
that watches several in turn, flags are at worst true too often, which raises no false one.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from memlab.checker.domain import buffer_cells
from memlab.checker.domain.abstract_heap import FOREIGN, INCOMING, LOCAL, OTHER
from memlab.checker.domain.alarms import DESCRIPTOR, RACE, Alarm
from memlab.checker.domain.state import AbstractState
from memlab.checker.structure.control_graph import FlowNode
from memlab.checker.structure.pending_variables import PendingVariables
from memlab.checker.structure.statuses import DEAD, EXPOSED_STACK
from memlab.checker.symbolic.decision_diagrams import FALSE
from memlab.checker.transfer.lowering_hazards import borrows_a_descriptor
from memlab.ir import I1, Op, Value
from memlab.semantics import STACK, Role
from memlab.semantics.dialects import llvm
from memlab.semantics.dialects.concurrent import tasks
from memlab.semantics.flow import enclosing_function
from memlab.semantics.ordering import Ordering

_NOT_ORDERED = Ordering()
_ENDING_STACK_SLOTS = (llvm.LIFETIME_END, "llvm.intr.stackrestore")


class PendingWork:
    """The transfer functions of ordering. The executor calls them in functions that have the variables."""

    def __init__(self, state: AbstractState, variables: PendingVariables) -> None:
        self._state = state
        self.variables = variables
        self._nothing = state.heap.pointer(FOREIGN)

    @property
    def is_active(self) -> bool:
        return self.variables.watched in self._state.frame.values

    def defined(self) -> list[Value]:
        """The variables of the running function."""
        known, variables = self._state.frame.values, self.variables
        return [value for value in (variables.watched, *variables.flags.values()) if value in known]

    def enter(self, function: Op) -> None:
        """Define the variables that no caller passes."""
        for variable in (*self.variables.variables(function), self.variables.never):
            self._state.frame.values.setdefault(variable, FALSE if variable.type is I1 else self._nothing)

    def before(self, op: Op) -> None:
        ordering = self.variables.of.get(op, _NOT_ORDERED)
        if self.variables.depth(op) and self._state.effects(op).role is Role.CALL:
            self._forget_contents(op, op.operands)
            buffer_cells.forget_shared(self._state, op)
        if ordering.awaits:
            self._unwatch(self._covered_by(ordering.awaits))
        if ordering.starts and not op.regions:
            self._start(self.variables.depth(op) - 1, ordering)
        elif not op.regions:
            values, flags = self._state.frame.values, self.variables.flags
            values.update((flags[queue], FALSE) for queue in ordering.opens)
            values.update([(flags[queue], values[flags[source]]) for queue, source in ordering.moves])

    def after(self, op: Op) -> None:
        state, variables = self._state, self.variables
        ordering, effects = variables.of.get(op, _NOT_ORDERED), state.effects(op)
        self._define_results(op)
        if effects.frees or effects.role is Role.CALL or op.name in _ENDING_STACK_SLOTS:
            self._check_end(op, excused=self._covered_by(ordering.after))
        self._forget_contents(op, ordering.uses)
        uses = self._pointers(self._used(op, ordering)) if variables.depth(op) or ordering.uses else []
        for pointer in uses if variables.depth(op) else ():
            chosen = state.integers.condition()
            for touched in variables.touched[: variables.depth(op)]:
                self._set(touched, chosen, pointer)
        if ordering.ends and (op in variables.tasks or not op.regions):
            state.frame.values.update(
                (variables.flags[stream], FALSE) for stream in variables.joined_late(op)
            )
            if op.regions and borrows_a_descriptor(op) and not variables.is_awaited(op):
                state.heap.alarm(state.path, Alarm(DESCRIPTOR, op))
            self._end(variables.depth(op) - (not op.regions), ordering, uses)
        elif ordering.is_deferred:
            self._signal(ordering, state.d.either(self._covered_by(ordering.after), self._watch(uses)))

    def leave_node(self, node: FlowNode) -> list[Value] | None:
        """A stack scope may have ended, and a task may begin. Gives what the node returns, if it does."""
        if node.closes:
            self._check_end(node.end)
        if task := self.variables.starting.get(node):
            self._start(self.variables.depth(task), self.variables.of[task])
        if node.returns is None:
            return None
        return self._with_variables(enclosing_function(node.end, self._state.facts.contracts), node.returns)

    def _check_end(self, op: Op, excused: int = FALSE) -> None:
        """Raise an alarm if `op` has ended the watched buffer, unless it is ordered after the use."""
        state, d = self._state, self._state.d
        if dead := state.heap.dead(state.frame.values[self.variables.watched]):
            state.heap.alarm(d.both(state.path, d.both(dead, d.negate(excused))), Alarm(RACE, op))
            self._unwatch(dead)

    def _with_variables(self, function: Op, values: list[Value]) -> list[Value]:
        """What a return passes on. The variables are copied, since other paths go on to change them."""
        parameters, known = function.regions[0].blocks[0].args, self._state.frame.values
        originals = self.variables.returned(function, parameters, values)
        copies = [Value(variable.type, function) for variable in originals]
        known.update({copy: known[variable] for copy, variable in zip(copies, originals)})
        return [*values, *copies]

    def leave_entry(self, function: Op) -> None:
        """Take the variables off an entry point's returns. Its stack must not be in use any more."""
        state, returns = self._state, self._state.frame.returns
        for i, (op, where, values) in enumerate(returns):
            count = sum(value.owner is not function for value in values)
            ending = state.heap.having(state.frame.values[values[count]], (DEAD, STACK, EXPOSED_STACK))
            state.heap.alarm(state.d.both(where, ending), Alarm(RACE, op))
            returns[i] = (op, where, values[:count])

    def _start(self, depth: int, ordering: Ordering) -> None:
        """Within a task, what it is ordered after has ended."""
        values, variables = self._state.frame.values, self.variables
        values[variables.outer[depth]] = values[variables.watched]
        values.update((variables.flags[queue], FALSE) for queue in ordering.opens)
        self._unwatch(self._covered_by(ordering.after))

    def _end(self, depth: int, ordering: Ordering, uses: list[int]) -> None:
        """What the task waited for is pending again for its parent, and its own uses are too."""
        state, d, variables = self._state, self._state.d, self.variables
        values, own = state.frame.values, (variables.outer[depth], variables.touched[depth])
        outer, touched = (values[variable] for variable in own)
        values.update(dict.fromkeys(own, self._nothing))
        waited = d.both(self._is_set(outer), d.negate(self._is_set(values[variables.watched])))
        self._set(variables.watched, d.both(waited, d.negate(state.heap.dead(outer))), outer)
        self._signal(ordering, d.either(waited, self._watch([touched, *uses])))

    def _watch(self, pointers: Iterable[int]) -> int:
        """Perhaps watch the use of one of these, and return the condition on which that happens."""
        state, d, found = self._state, self._state.d, FALSE
        for pointer in pointers:
            if possible := d.both(self._is_set(pointer), d.negate(state.heap.dead(pointer))):
                chosen = d.both(possible, state.integers.condition())
                self._set(self.variables.watched, chosen, pointer)
                found = d.either(found, chosen)
        return found

    def _signal(self, ordering: Ordering, covers: int) -> None:
        values, flags = self._state.frame.values, self.variables.flags
        for value in ordering.signals:
            values[value if value.type.is_token else flags[value]] = covers
        for queue in ordering.joins:
            values[flags[queue]] = self._state.d.either(values[flags[queue]], covers)
        for value, wanted in (pair for pair in ordering.blocks_if if pair[0] in values):
            d, holds = self._state.d, self._state.condition(value)
            self._unwatch(d.both(covers, holds if wanted else d.negate(holds)))

    def _covered_by(self, awaited: Sequence[Value]) -> int:
        values, flags = self._state.frame.values, self.variables.flags
        names = [*(v for v in awaited if v.type.is_token), *(flags[v] for v in awaited if v in flags)]
        return self._state.d.any([values.get(name, FALSE) for name in names])

    def _unwatch(self, where: int) -> None:
        state, watched = self._state, self.variables.watched
        self._set(watched, where, self._nothing)
        if not state.d.both(state.path, self._is_set(state.frame.values[watched])):
            state.frame.values[watched] = self._nothing  # a pointer's diagram does not shrink by itself

    def _set(self, variable: Value, where: int, pointer: int) -> None:
        values, d = self._state.frame.values, self._state.d
        values[variable] = d.restrict(d.pick(where, pointer, values[variable]), self._state.path)

    def _is_set(self, pointer: int) -> int:
        return self._state.heap.marked(pointer, LOCAL | INCOMING | OTHER)

    def _used(self, op: Op, ordering: Ordering) -> Sequence[Value]:
        effects = self._state.effects(op)
        if ordering.is_deferred:
            return ordering.uses
        if effects.role is Role.CALL:
            return op.operands
        handles = [value for value in op.operands if not value.type.payload.is_buffer]
        return [*(op.operands[i] for i in (*effects.reads, *effects.writes)), *handles]

    def _pointers(self, used: Sequence[Value]) -> list[int]:
        """What these values are or refer to."""
        state, found = self._state, list[int]()
        for value in used:
            found += [state.frame.values[value]] if value.type.payload.is_buffer else state.referents(value)
        return [pointer for pointer in dict.fromkeys(found) if self._is_set(pointer)]

    def _forget_contents(self, op: Op, values: Sequence[Value]) -> None:
        """Work that runs later may reach whatever these buffers hold, and no watch sees that."""
        for value in values:
            buffer_cells.forget(self._state, self._state.frame.descriptors.get(value), op)

    def _define_results(self, op: Op) -> None:
        """Give a new queue its flag, and move what goes into or out of an `!async.value`."""
        state, flags = self._state, self.variables.flags
        values, effects = state.frame.values, state.effects(op)
        if op.name in (tasks.AWAIT, tasks.LOAD) and op.results and op.operands[0] in values:
            state.define(op.results[0], values[op.operands[0]], state.frame.handles.get(op.operands[0], ()))
        elif op.name == tasks.STORE and op.operands[0] in values:
            stored, holder = op.operands
            self._forget_contents(op, [stored])
            for pointer in state.frame.handles.get(stored, ()):
                state.heap.expose(pointer, state.path, op)
            values[holder] = state.d.pick(state.path, values[stored], values[holder])
        elif op.name == tasks.IS_ERROR:
            state.define(op.results[0], FALSE)
        flow = effects.contract.regions
        is_yielded = flow is not None and flow.kind != "body"
        for result in (value for value in op.results if value in flags and not is_yielded):
            if effects.role is Role.SELECT and not result.type.is_memref:
                first, second = (self._covered_by([value]) for value in op.operands[1:])
                values[flags[result]] = state.d.ite(state.condition(op.operands[0]), first, second)
            elif op not in state.facts.callee or not self.variables.is_returned(
                result, state.facts.callee[op]
            ):
                values[flags[result]] = FALSE

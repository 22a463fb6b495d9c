"""Writes blocks and the ops that hold or call them, with the steps and decisions that their closures make."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from memlab.interpreter.core import nontermination
from memlab.interpreter.core.backward_slice import has_tensors
from memlab.interpreter.core.machine import Code, Machine
from memlab.interpreter.generated import builders
from memlab.interpreter.generated.accesses import Accesses
from memlab.interpreter.generated.branches import Branches, Receiver
from memlab.interpreter.generated.computing import write_computation
from memlab.interpreter.generated.expressions import Expression, call_of, lifted
from memlab.interpreter.generated.frame import Frame, boxer, inputs_of, is_plain, unboxed
from memlab.interpreter.generated.source import Unsuitable, listed
from memlab.interpreter.numeric.scalars import fitter
from memlab.interpreter.ops import calls, control, loops
from memlab.interpreter.ops.steering import bound_of, constraints
from memlab.interpreter.ops.unset.uses import uses_of
from memlab.interpreter.records.values import Buffer, Env
from memlab.ir import Block, Op, Region, Value
from memlab.ir.symbols import has_body
from memlab.semantics import Role
from memlab.semantics.dialects import choice_of, loop_of
from memlab.semantics.flow import enclosing_function

_LARGEST_CALLEE = 300  # in ops; the closure runs a larger one


class Writer:
    def __init__(self, machine: Machine, ops: Sequence[Op]) -> None:
        """`ops` are all those of a hot loop."""
        self.machine, self.frame = machine, Frame(machine)
        self._accesses = Accesses(self.frame)
        self._functions = [enclosing_function(ops[0], machine.contracts)]
        if any(op in machine.outside.keys.gaps.orderings.of for op in ops):
            raise Unsuitable  # they keep tokens and queues in the environment
        self._accesses.prepare(ops)

    def block(self, block: Block) -> Code:
        frame, machine = self.frame, self.machine
        code = machine.outline(block)
        if block not in machine.code:
            with frame.under(f"if {frame.refer(block)} not in machine.code"):
                frame.add(f"heap.step = {frame.now}", f"machine.compile({frame.refer(block)})")
        if code.extra_work:
            frame.add(f"machine.extra_work += {code.extra_work}", f"limit -= {code.extra_work}")
        with frame.under(f"if {frame.now} > limit"):
            frame.add(f"heap.step = {frame.now}", f"machine.check_budget({frame.refer(code.end)})")
            frame.add("limit = machine.max_steps - machine.extra_work")
        for position, op in enumerate(block.ops):
            frame.ahead += 1
            if not op.successors and not self._op(op, position):
                frame.run_closure(op, position)
        return code

    def _op(self, op: Op, position: int) -> bool:
        """Whether there is a better way to run the op than its closure."""
        frame, machine = self.frame, self.machine
        if (builder := builders.sole_builder(machine, op)) is None:
            return False
        if machine.contracts.effects(op).role in (Role.YIELD, Role.RETURN):
            return not op.results
        if builder is control.assertion:
            with frame.attempt(op, position):
                frame.require(frame.texts(op.operands)[0])
            return True
        if builder is calls.call:
            return self._call(op)
        if builder is control.BUILDERS["cf.br"]:
            return self._choice(op, position)
        if builder is loops.BUILDERS["scf.while"]:
            return self._while(op)
        if builder is loops.BUILDERS["scf.for"]:
            return self._loop(op, position)
        return write_computation(frame, op, position, builder) or self._accesses.write(op, position, builder)

    def region(self, region: Region, receive: Receiver) -> None:
        frame, machine = self.frame, self.machine
        if len(region.blocks) == 1:
            _, end, _, passed = self.block(region.blocks[0])
            receive(frame.refer(end), frame.texts(passed[0]))
            frame.catch_up()
            return
        cycles = machine.cycles(region)
        branches = Branches(self, region, cycles, receive)
        branches.write(cycles.parts, region.blocks[0], "0")
        if not cycles.by_header:
            return

        def finish(env: Env, place: tuple[int, int]) -> list[Any]:
            end, values = machine.run_region(region, env, region.blocks[~place[0]], place[1])
            return [end, [boxer(name.type)(value) for name, value in zip(end.operands, values)]]

        with frame.under(f"if {branches.at} != -1"):
            frame.spill()
            left = frame.hand_over(finish, [], [], branches.at, branches.jumps)
            ends = [block.ops[-1] for block in region.blocks if not block.successors]
            count = max((len(end.operands) for end in ends), default=0)
            receive(f"{left}[0]", [f"{left}[1][{position}]" for position in range(count)])

    def _chosen(self, op: Op) -> str:
        """The text for the number of the successor or region that runs."""
        frame, choice = self.frame, choice_of(op)
        if choice is None:
            return "0"
        if choice.affine_set:
            frame.examine(map(frame.expression, choice.operands))
            tests = [f"{lifted(test)}" for test in constraints(choice, frame.operands(op))]
            return f"0 if all(({listed(tests)})) else 1" if len(tests) != 1 else f"0 if {tests[0]} else 1"
        selector = frame.expression(choice.operands[0])
        if choice.cases is None:
            return f"0 if {selector} else 1"
        fit = fitter(choice.operands[0].type)
        numbers = {fit(case): number for number, case in reversed(list(enumerate(choice.cases, 1)))}
        return f"{frame.refer(numbers)}.get(+{selector}, 0)"

    def way(self, op: Op) -> str:
        """Run a branch. Gives the local that has the number of its successor."""
        frame, way, position = self.frame, self.frame.fresh(), len(op.block.ops) - 1
        chosen = f"{way} = env[{frame.refer(Machine.CHOSEN)}]"
        if builders.sole_builder(self.machine, op) is not control.BUILDERS["cf.br"]:
            frame.run_closure(op, position)
            frame.add(chosen)
        elif choice_of(op):
            with frame.under("try"):
                frame.add(f"{way} = {self._chosen(op)}")
            with frame.under("except UNUSUAL"):
                frame.run_closure(op, position)
                frame.add(chosen)
        return way

    def _choice(self, op: Op, position: int) -> bool:
        frame, way, ahead = self.frame, self.frame.fresh(), self.frame.ahead
        with frame.under("try"):
            frame.add(f"{way} = {self._chosen(op)}")
        with frame.under("except UNUSUAL"):
            frame.run_closure(op, position)
            frame.catch_up()
        with frame.under("else"):
            for number, region in enumerate(op.regions):
                frame.ahead = ahead
                with frame.under("else" if (number, len(op.regions)) == (1, 2) else f"if {way} == {number}"):
                    frame.decide(op, "region", number)
                    if region.blocks:
                        self.region(region, lambda end, values: frame.bind(op.results, values, end, "yield"))
                    frame.catch_up()
        return True

    def _call(self, op: Op) -> bool:
        frame, machine = self.frame, self.machine
        callee = machine.symbols.callee(op) if op.attr("callee") else None
        if not callee or not has_body(callee) or callee in self._functions or uses_of(machine, op):
            return False
        ops, orderings = callee.walk()[1:], machine.outside.keys.gaps.orderings.of
        if len(ops) > _LARGEST_CALLEE or not all(is_plain(result.type) for result in op.results):
            return False
        if any(has_tensors(inner) or inner in orderings for inner in ops):
            return False
        self._accesses.prepare(ops)
        frame.catch_up()
        for value in op.operands:
            if not is_plain(value.type):
                frame.add(f"{frame.refer(_layout_check(machine, op, value))}({frame.local(value)}, s)")
        depth, call = frame.fresh(), frame.refer(op)
        frame.add("heap.step = s", f"{depth} = machine.enter({frame.refer(callee)}, {call})")
        frame.bind(callee.regions[0].blocks[0].args, frame.texts(op.operands), call, "call")

        def leave(end: str, values: Sequence[str]) -> None:
            frame.catch_up()
            frame.add("heap.step = s", f"machine.leave({depth}, {end})")
            frame.bind(op.results, values, end, "return")

        self._functions.append(callee)
        self.region(callee.regions[0], leave)
        self._functions.pop()
        return True

    def carriers(self, values: Sequence[Value]) -> list[str]:
        """Locals for the op that ended the last trip of a loop, and for the values that it passed on."""
        return [self.frame.fresh() for _ in range(1 + len(values))]

    def _carry(self, carried: Sequence[str]) -> Receiver:
        return lambda end, values: self.frame.assign(carried, [end, *values])

    def trip(self, op: Op, number: str, carried: Sequence[str], axes: int) -> None:
        """One trip of a counted loop, whose induction variables are assigned."""
        frame, arguments = self.frame, op.regions[0].blocks[0].args
        frame.define(arguments[:axes])
        frame.decide(op, "iteration", number)
        frame.bind(arguments[axes:], carried[1:], carried[0], "yield")
        effects = map(self.machine.contracts.effects, op.walk()[1:])
        depth = frame.fresh() if any(each.fresh or not each.declared for each in effects) else None
        frame.add(*[f"{depth} = len(heap.stack)"] * bool(depth))
        self.region(op.regions[0], self._carry(carried))
        if depth:
            with frame.under(f"if len(heap.stack) > {depth}"):
                frame.add("heap.step = s", f"heap.end_iteration({depth}, {carried[0]})")

    def _loop(self, op: Op, position: int) -> bool:
        frame, machine, loop = self.frame, self.machine, loop_of(op)
        assert loop is not None
        if len(loop.axes) != 1 or not is_simple(op) or not machine.computes(op):
            return False

        def pick(function: Callable[..., Any]) -> Callable[[list[Any]], Expression]:
            return lambda bounds: call_of(frame, function, *bounds) if bounds[1:] else bounds[0]

        env, carried = frame.operands(op), self.carriers(loop.initial)
        bounds = [lifted(bound_of(b, pick(f), env)).text for b, f in zip(loop.axes[0], (max, min, max))]
        span, total, number, started = (frame.fresh() for _ in range(4))
        frame.catch_up()
        with frame.attempt(op, position):
            frame.examine(env[value] for value in op.operands[: len(op.operands) - len(loop.initial)])
            frame.add(f"{span} = range({listed(bounds[:2])}{bounds[2]} if {bounds[2]} > 0 else None)")
            frame.require(f"{span}.stop - {span}.start <= machine.max_steps")
        with frame.under("else"):
            frame.assign(carried, [frame.refer(op), *frame.texts(loop.initial)])
            frame.add(f"{total}, {started} = len({span}), s + machine.extra_work")
            variable = frame.local(op.regions[0].blocks[0].args[0])
            with frame.under(f"for {number}, {variable} in enumerate({span})"):
                if not machine.lifetimes_only:
                    with frame.under(f"if {number} == 1"):
                        self._batch(
                            op, span, f"(s + machine.extra_work - {started}) * ({total} - 1)", carried
                        )
                self.trip(op, number, carried, 1)
            frame.decide(op, "trips", total)
            frame.bind(op.results, carried[1:], carried[0], "yield")
        return True

    def _batch(self, op: Op, span: str, steps_ahead: str, carried: Sequence[str]) -> None:
        """After the first trip, the rest may run on arrays."""
        frame, machine, boxers = self.frame, self.machine, [boxer(result.type) for result in op.results]

        def batch(env: Env, given: tuple[Any, ...]) -> list[Any] | None:
            span, steps, *values = given
            found = loops.run_on_arrays(machine, op, env, [span[1:]], list(map(unboxed, values)), steps)
            return found and [box(value) for box, value in zip(boxers, found)]

        least = f"{loops.WORTH_A_SURVEY} << machine.failed_batches.get({frame.refer(op)}, 0)"
        with frame.under(f"if {steps_ahead} >= {least}"):
            found = frame.hand_over(batch, inputs_of(op), [], span, steps_ahead, *carried[1:])
            with frame.under(f"if {found} is not None"):
                frame.add(f"[{listed(carried[1:])}] = {found}", "break")

    def trips_while(self, op: Op, trips: str, carried: Sequence[str], finish: Callable[..., None]) -> None:
        """Write trips that stop one short of the machine's next watch. An `else` may follow, for then."""
        frame, (before, after) = self.frame, op.regions
        period, stop, again = nontermination.WATCH_EVERY, frame.fresh(), frame.fresh()
        passed, end = self.carriers(op.results), before.blocks[0].ops[-1]
        frame.add(f"{stop} = {trips} - {trips} % {period} + {period - 1}")
        with frame.under(f"while {trips} < {stop}"):
            frame.decide(op, "iteration", trips)
            frame.bind(before.blocks[0].args, carried[1:], carried[0], "yield")
            self.region(before, self._carry(passed))
            (condition,) = frame.texts(end.operands[:1])
            with frame.under("try"):
                frame.add(f"{again} = 1 if {condition} else 0")
            with frame.under("except UNUSUAL"):
                if builders.sole_builder(self.machine, end):
                    frame.run_closure(end, len(end.block.ops) - 1)
                frame.add(f"{again} = {frame.refer(loops.holds)}({frame.refer(end)}, {condition}.value)")
            with frame.under(f"if not {again}"):
                finish(passed)
            frame.bind(after.blocks[0].args, passed[1:], passed[0], "yield")
            self.region(after, self._carry(carried))
            frame.add(f"{trips} += 1")

    def _while(self, op: Op) -> bool:
        frame, machine, trips, carried = (
            self.frame,
            self.machine,
            self.frame.fresh(),
            self.carriers(op.operands),
        )

        def finish(passed: Sequence[str]) -> None:
            frame.decide(op, "trips", trips)
            frame.bind(op.results, passed[1:], passed[0], "yield")
            frame.add("break")

        def go_on(env: Env, given: tuple[Any, ...]) -> None:
            loops.finish_while(machine, op, env, given[0], given[1], list(map(unboxed, given[2:])))

        frame.catch_up()
        frame.assign([trips, *carried], ["0", frame.refer(op), *frame.texts(op.operands)])
        self.trips_while(op, trips, carried, finish)
        with frame.under("else"):
            frame.hand_over(go_on, inputs_of(op), op.results, trips, *carried)
        return True


def is_simple(op: Op) -> bool:
    """Whether a counted loop hands each trip's values straight to the next, and counts in plain integers."""
    loop = loop_of(op)
    assert loop is not None
    types = [argument.type for argument in op.regions[0].blocks[0].args[: len(loop.axes)]]
    counts_plainly = not loop.is_unsigned and all(is_plain(t) and t.integer_bits > 1 for t in types)
    return counts_plainly and not (loop.is_parallel and op.results)


def _layout_check(machine: Machine, call: Op, value: Value) -> Callable[[Any, int], None]:
    """An argument that was sound in the last trip need not be checked again."""
    heap, sound = machine.heap, None

    def check(held: Any, step: int) -> None:
        nonlocal sound
        if type(held) is Buffer and held is not sound:
            heap.step = step
            machine.check_layout(call, value, held)
            sound = None if heap.faults else held

    return check

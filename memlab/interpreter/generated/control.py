"""Writes blocks, choices and calls, with the steps and decisions that their closures make."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from memlab.interpreter import dispatch
from memlab.interpreter.core.backward_slice import has_tensors
from memlab.interpreter.core.machine import Code, Machine
from memlab.interpreter.generated.accesses import Accesses
from memlab.interpreter.generated.branches import Branches, Receiver
from memlab.interpreter.generated.computing import write_computation
from memlab.interpreter.generated.expressions import lifted
from memlab.interpreter.generated.frame import Frame, boxer, is_plain
from memlab.interpreter.generated.loops import write_loop, write_while
from memlab.interpreter.generated.slices import write_slice
from memlab.interpreter.generated.source import Unsuitable, listed
from memlab.interpreter.numeric.scalars import fitter
from memlab.interpreter.ops import calls, control, loops
from memlab.interpreter.ops.steering import constraints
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
        if any(dispatch.orders_work(machine, op) for op in ops):
            raise Unsuitable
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
        if (builder := dispatch.sole_builder(machine, op)) is None:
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
            return write_while(self, op)
        if builder is loops.BUILDERS["scf.for"] and (loop := loop_of(op)):
            return write_loop(self, op, loop, position)
        return (
            write_computation(frame, op, position, builder)
            or write_slice(frame, op, position, builder)
            or self._accesses.write(op, position, builder)
        )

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
        if dispatch.sole_builder(self.machine, op) is not control.BUILDERS["cf.br"]:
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
        ops = callee.walk()[1:]
        if len(ops) > _LARGEST_CALLEE or not all(is_plain(result.type) for result in op.results):
            return False
        if any(has_tensors(inner) or dispatch.orders_work(machine, inner) for inner in ops):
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

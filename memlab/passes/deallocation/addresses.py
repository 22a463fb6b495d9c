"""The address by which to recognise a buffer's allocation at run time.

That is its aligned pointer, unless it may be a `memref.view`, whose pointer is shifted. Then the address of
the unshifted buffer travels alongside it, through each select, branch, region and private call.

Before:
    %r = arith.select %c, %view_of_a, %b
After:
    %r = arith.select %c, %view_of_a, %b
    %r_address = arith.select %c, %a_address, %b_address
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator

from memlab.analysis.flow import MEMORY, reach
from memlab.ir import INDEX, Op, Value
from memlab.passes.framework.builder import Builder, stem
from memlab.passes.framework.context import PassContext
from memlab.passes.framework.signatures import argument_channel, extend_signature, result_channel
from memlab.semantics import Role
from memlab.semantics.flow import Channel


class Addresses:
    def __init__(self, context: PassContext) -> None:
        self._context = context
        self._analysis = context.analysis
        self._carried: dict[Value, Value] = {}
        self._shifted: set[Value] = set()
        # First in, first out: a channel's senders must grow in the order in which its receivers did.
        self._unfinished: deque[Callable[[], None]] = deque()

    def of(self, build: Builder, buffer: Value) -> Value:
        function = self._analysis.function_of(buffer)
        root = self._analysis.origins(function).root(buffer)
        if root not in self._carried and root in self._shifted:
            self._carry(root, function)
        return self._carried.get(root) or build.address(root)

    def prepare(self) -> None:
        """Analyse now, before any signature or block has grown."""
        self._shifted = self._find_shifted()

    def finish(self) -> None:
        while self._unfinished:
            self._unfinished.popleft()()

    def _find_shifted(self) -> set[Value]:
        analysis, calls = self._analysis, self._analysis.calls
        effects = self._context.contracts.effects
        if not any(effects(op).contract.shifts for ops in calls.ops.values() for op in ops):
            return set()
        passed: dict[Value, list[Value]] = {}
        for call, callee in calls.callee.items():
            if self._may_change(callee):
                for operand, arg in zip(call.operands, callee.regions[0].blocks[0].args):
                    passed.setdefault(operand, []).append(arg)

        def onward(value: Value) -> Iterator[Value]:
            yield from passed.get(value, ())
            yield from (
                edge.target for edge in analysis.flow(analysis.function_of(value)).targets.get(value, ())
            )

        return set(reach((value for f in calls.ops for value in analysis.flow(f).shifting), onward))

    def _may_change(self, function: Op) -> bool:
        return not self._context.only and self._analysis.calls.is_internal(function)

    def _carry(self, value: Value, function: Op) -> None:
        analysis, flow, op = self._analysis, self._analysis.flow(function), value.op
        role = self._context.contracts.effects(op).role if op else None
        if op and role is Role.SELECT:
            self._carry_through_select(op)
        elif op and role is Role.CALL:
            # Under the ABI a result is a buffer of its own, and so its own pointer will do.
            if (callee := analysis.calls.callee.get(op)) and self._may_change(callee):
                extend_signature(callee, analysis, results=[INDEX])
                self._carry_along(result_channel(callee, analysis), value)
        elif value.owner is function.regions[0].blocks[0]:
            extend_signature(function, analysis, arguments=[INDEX])
            self._carry_along(argument_channel(function, analysis), value)
        else:
            channels = list(flow.region_channels.get(op or value.block.region.op, ()))
            channels += (
                [flow.block_channels[value.block]] if not op and value.block in flow.block_channels else []
            )
            channel = next((c for c in channels for r in c.receivers if value in r.values), None)
            if channel is None or any(origin.kind == MEMORY for origin in flow.entries.get(value, ())):
                message = f"{value!r} may be a shifted view, and its allocation cannot be told at run time"
                raise self._context.refusal(value, message)
            self._carry_along(channel, value)

    def _step(self, op: Op, value: Value) -> Builder:
        sentence = "{value} may be a shifted view, so the address of its allocation travels with it."
        return self._context.before(op, self._context.step("carry-address", op, sentence, value=value))

    def _carry_through_select(self, op: Op) -> None:
        result = op.results[0]
        build = self._step(op, result)
        twin = self._context.after(op, self._context.steps[-1]).op("arith.select", op.operands[:1])
        self._carried[result] = twin.add_result(INDEX, f"?{stem(result)}_address")
        self._unfinished.append(lambda: twin.operands.extend([self.of(build, v) for v in op.operands[1:]]))

    def _carry_along(self, channel: Channel, value: Value) -> None:
        position = next(list(r.values).index(value) for r in channel.receivers if value in r.values)
        for receiver in channel.receivers:
            buffer = receiver.values[position]
            self._carried[buffer] = receiver.append(INDEX, f"?{stem(buffer)}_address")

        def send() -> None:
            for sender in channel.senders:
                buffer = sender.values[position]
                sender.append(self.of(self._step(sender.op, buffer), buffer))

        self._unfinished.append(send)

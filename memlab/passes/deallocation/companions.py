"""Makes a new value travel alongside a buffer, through each select, branch, region and private call."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from memlab.analysis import Analysis
from memlab.analysis.flow import MEMORY, reach
from memlab.errors import Refusal
from memlab.ir import Op, Type, Value
from memlab.passes.framework.builder import Builder, stem
from memlab.passes.framework.context import PassContext
from memlab.passes.framework.signatures import argument_channel, extend_signature, result_channel
from memlab.semantics import Role
from memlab.semantics.flow import Channel, Sender


class Routes:
    """The ways by which buffers arrive. Receivers grow at once, and their senders at `finish`."""

    def __init__(
        self, context: PassContext, analysis: Analysis, current: Callable[[Sender], Sender] = lambda s: s
    ) -> None:
        self.context, self.analysis = context, analysis
        self._current = current  # what has taken the place of a sender
        # First in, first out: a channel's senders must grow in the order in which its receivers did.
        self._unfinished: deque[Callable[[], None]] = deque()

    def finish(self) -> None:
        while self._unfinished:
            self._unfinished.popleft()()

    def root(self, buffer: Value) -> Value:
        return self.analysis.origins(self.analysis.function_of(buffer)).root(buffer)

    def role(self, value: Value) -> Role | None:
        return self.context.contracts.effects(value.op).role if value.op else None

    def may_change(self, function: Op) -> bool:
        return not self.context.only and self.analysis.calls.is_internal(function)

    def downstream(self, starts: Iterable[Value]) -> set[Value]:
        """All that these may flow into, also within the callees that may change."""
        analysis = self.analysis
        passed: dict[Value, list[Value]] = {}
        for call, callee in analysis.calls.callee.items():
            if self.may_change(callee):
                for operand, arg in zip(call.operands, callee.regions[0].blocks[0].args):
                    passed.setdefault(operand, []).append(arg)

        def onward(value: Value) -> Iterator[Value]:
            yield from passed.get(value, ())
            yield from (e.target for e in analysis.flow(analysis.function_of(value)).targets.get(value, ()))

        return set(reach(starts, onward))

    def channel_into(self, value: Value) -> Channel | None:
        """That of a block argument or a region's result, unless the buffer may also come from memory."""
        flow, op = self.analysis.flow(self.analysis.function_of(value)), value.op
        if any(origin.kind == MEMORY for origin in flow.entries.get(value, ())):
            return None
        channels = list(flow.region_channels.get(op or value.block.region.op, ()))
        if not op and value.block in flow.block_channels:
            channels.append(flow.block_channels[value.block])
        return next((c for c in channels for r in c.receivers if value in r.values), None)

    def send(self, channel: Channel, companion: Callable[[Sender], Value]) -> None:
        def append() -> None:
            for sender in map(self._current, channel.senders):
                sender.append(companion(sender))

        self._unfinished.append(append)

    def select(
        self, build: Builder, condition: Value, type_: Type, name: str, choices: Callable[[], Iterable[Value]]
    ) -> Value:
        op = build.op("arith.select", [condition])
        self._unfinished.append(lambda: op.operands.extend(choices()))
        return op.add_result(type_, name)


class Companions:
    """For each of `accompanied`, a value of one type. For any other buffer, `make` gives it on the spot."""

    word: str  # ends the names of the new values, and of the steps' rule
    sentence: str

    def __init__(self, routes: Routes, type_: Type, accompanied: set[Value]) -> None:
        self.routes, self.type, self.accompanied = routes, type_, accompanied
        self._carried: dict[Value, Value] = {}

    def make(self, build: Builder, buffer: Value) -> Value:
        raise NotImplementedError

    def refusal(self, buffer: Value) -> Refusal:
        raise NotImplementedError

    def of(self, build: Builder, buffer: Value) -> Value:
        root = self.routes.root(buffer)
        if root not in self._carried and root in self.accompanied:
            self._carry(root)
        return self._carried.get(root) or self.make(build, root)

    def _carry(self, value: Value) -> None:
        routes, analysis, op = self.routes, self.routes.analysis, value.op
        function = analysis.function_of(value)
        if op and routes.role(value) is Role.SELECT:
            build = self._before(op, value)
            self._carried[value] = routes.select(
                routes.context.after(op, routes.context.steps[-1]),
                op.operands[0],
                self.type,
                self._name(value),
                lambda: [self.of(build, choice) for choice in op.operands[1:]],
            )
        elif op and routes.role(value) is Role.CALL:
            # Under the ABI a result is a buffer of its own.
            if (callee := analysis.calls.callee.get(op)) and routes.may_change(callee):
                extend_signature(callee, analysis, results=[self.type])
                self._carry_along(result_channel(callee, analysis), value)
        elif value.owner is function.regions[0].blocks[0]:
            extend_signature(function, analysis, arguments=[self.type])
            self._carry_along(argument_channel(function, analysis), value)
        elif channel := routes.channel_into(value):
            self._carry_along(channel, value)
        else:
            raise self.refusal(value)

    def _name(self, buffer: Value) -> str:
        return f"?{stem(buffer)}_{self.word}"

    def _before(self, op: Op, value: Value) -> Builder:
        context = self.routes.context
        return context.before(op, context.step(f"carry-{self.word}", op, self.sentence, value=value))

    def _carry_along(self, channel: Channel, value: Value) -> None:
        i = next(list(r.values).index(value) for r in channel.receivers if value in r.values)
        for receiver in channel.receivers:
            self._carried[receiver.values[i]] = receiver.append(self.type, self._name(receiver.values[i]))
        self.routes.send(channel, lambda s: self.of(self._before(s.op, s.values[i]), s.values[i]))

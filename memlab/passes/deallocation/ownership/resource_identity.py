"""A resource has no address to compare, so an i1 that travels along says whether two are the same.

Before:
    %r = scf.for ... iter_args(%x = %a) { scf.yield %new }
After:
    %r, %r_is_a = scf.for ... iter_args(%x = %a, %x_is_a = %true) { scf.yield %new, %false }

Two arguments of a function count as different. It owns neither, and its callers allow for their being one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from memlab.ir import I1, Op, Value
from memlab.ir.graphs import reverse_postorder
from memlab.passes.deallocation.companions import Routes
from memlab.passes.framework.builder import Builder, stem
from memlab.passes.framework.flags import FALSE, TRUE, Flag, flag_of
from memlab.passes.framework.signatures import extend_signature, result_channel
from memlab.semantics import Role
from memlab.semantics.flow import Channel, Sender


class Identities:
    def __init__(self, routes: Routes) -> None:
        self._routes, self._analysis, self._context = routes, routes.analysis, routes.context
        self._same: dict[tuple[Value, Value], Value] = {}  # the later of the two comes first
        self._ranks: dict[Value, int] = {}

    def of(self, a: Value, b: Value) -> Flag:
        """Whether two buffers that are both in scope are one allocation."""
        function = self._analysis.function_of(a)
        if a not in self._ranks:
            self._ranks.update((value, rank) for rank, value in enumerate(_definitions(function)))
        earlier, later = sorted(map(self._routes.root, (a, b)), key=lambda v: self._ranks.get(v, 0))
        same = self._analysis.origins(function).same_allocation(earlier, later).same
        is_new = later not in self._analysis.flow(function).sources and (
            later.op or later.owner is function.regions[0].blocks[0]
        )
        if same is not None or (is_new and self._routes.role(later) is not Role.LOAD):
            return TRUE if same else FALSE
        if (later, earlier) not in self._same:
            self._carry(later, earlier)
        return flag_of(self._same[later, earlier])

    def _carry(self, value: Value, other: Value) -> None:
        routes, op = self._routes, value.op
        callee = self._analysis.calls.callee.get(op) if op else None
        if op and routes.role(value) is Role.SELECT:
            build = self._builder(self._context.after, op, value, other)
            self._same[value, other] = routes.select(
                build,
                op.operands[0],
                I1,
                _name(value, other),
                lambda: [build.flag(self.of(choice, other)) for choice in op.operands[1:]],
            )
        elif op and callee and routes.may_change(callee):
            self._same[value, other] = self._after_call(op, callee, value, other)
        elif channel := routes.channel_into(value):
            self._carry_along(channel, value, other)
        else:
            message = f"only a run can tell whether {value!r} is {other!r}, and a resource has no address"
            raise self._context.refusal(value, f"{message} to compare; free it yourself")

    def _after_call(self, call: Op, callee: Op, result: Value, other: Value) -> Value:
        """The callee says which of its arguments, or of its other results, the result is."""

        def ask(peer: Value) -> Value:
            if (result, peer) not in self._same:
                extend_signature(callee, self._analysis, results=[I1])
                self._carry_along(result_channel(callee, self._analysis), result, peer)
            return self._same[result, peer]

        def choices(operand: Value, otherwise: Value) -> list[Value]:
            return [build.flag(self.of(operand, other)), otherwise]

        arguments = callee.regions[0].blocks[0].args
        lent = sorted(self._analysis.summaries[callee].results[result.index].arguments)
        for i in lent if other.op is call else ():
            self.of(call.operands[i], other)  # these too stand after the call, and must come first
        build = self._builder(self._context.after, call, result, other)
        same = ask(other) if other.op is call else build.flag(FALSE)
        for i in lent:
            either = partial(choices, call.operands[i], same)
            same = self._routes.select(build, ask(arguments[i]), I1, _name(result, other), either)
        return same

    def _carry_along(self, channel: Channel, value: Value, other: Value) -> None:
        """`other` arrives together with the value, or else is in scope at every sender."""
        arriving = next(list(r.values) for r in channel.receivers if value in r.values)
        i, j = arriving.index(value), arriving.index(other) if other in arriving else None
        for receiver in channel.receivers:
            pair = receiver.values[i], other if j is None else receiver.values[j]
            self._same[pair] = receiver.append(I1, _name(*pair))

        def flag(sender: Sender) -> Value:
            pair = sender.values[i], other if j is None else sender.values[j]
            return self._builder(self._context.before, sender.op, *pair).flag(self.of(*pair))

        self._routes.send(channel, flag)

    def _builder(self, side: Callable[..., Builder], op: Op, a: Value, b: Value) -> Builder:
        sentence = "A resource has no address, so an i1 goes along that says whether {value} is {other}."
        return side(op, self._context.step("carry-identity", op, sentence, value=a, other=b))


def _name(value: Value, other: Value) -> str:
    return f"?{stem(value)}_is_{stem(other)}"


def _definitions(op: Op) -> Iterator[Value]:
    """The values within an op, each after those that dominate it."""
    for block in (block for region in op.regions for block in reverse_postorder(region)):
        yield from block.args
        for inner in block.ops:
            yield from _definitions(inner)
            yield from inner.results

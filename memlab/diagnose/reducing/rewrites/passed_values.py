"""Rewrites of what is passed to functions, regions and blocks, and of what comes back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from memlab.diagnose.reducing.rewrites.draft import EXISTING, ONE, ZERO, Draft, Inapplicable, Rewrite
from memlab.ir import I1, Op, Type, Value
from memlab.ir.symbols import has_body
from memlab.passes.framework.signatures import set_signature
from memlab.semantics import Role
from memlab.semantics.flow import (
    Channel,
    Sender,
    block_channels,
    call_channel,
    enclosing_function,
    region_channels,
)


def _channels(draft: Draft, op: Op) -> list[Channel]:
    """The lists of values that pass into, through and out of an op's regions."""
    between_blocks = [channel for region in op.regions for channel in block_channels(region).values()]
    if draft.role(op) is not Role.FUNCTION or not has_body(op):
        return region_channels(op, draft.contracts) + between_blocks
    calls = draft.calls_of(op)
    arguments, results = (
        call_channel(calls, op.regions[0].blocks[:1]),
        call_channel(_returns(draft, op), calls),
    )
    return [arguments, results, *between_blocks]


def _width(channel: Channel) -> int:
    return min(
        [len(s.values) for s in channel.senders] + [len(r.values) for r in channel.receivers], default=0
    )


def _returns(draft: Draft, function: Op) -> list[Op]:
    return [block.ops[-1] for block in function.blocks if draft.role(block.ops[-1]) is Role.RETURN]


def _drop_passed(op_id: int, number: int, positions: Sequence[int], stand_in: str, draft: Draft) -> None:
    """Stop passing the values at these positions of one of an op's channels.

    %r:2 = scf.for ... iter_args(%x = %a, %y = %b) {   =>   %r = scf.for ... iter_args(%x = %a) {
      scf.yield %x, %y                                        scf.yield %x
    }                                                       }
    """
    op = draft.op(op_id)
    channel = next(iter(_channels(draft, op)[number:]), None)
    if channel is None or max(positions) >= _width(channel):
        raise Inapplicable
    draft.drop_positions(channel, positions, stand_in)
    if draft.role(op) is Role.FUNCTION:
        restate_signature(draft, op)


def restate_signature(draft: Draft, function: Op) -> None:
    """Give a function the type of its entry block and returns, without argument and result attributes."""
    calls, returned = draft.calls_of(function), next((end.operands for end in _returns(draft, function)), [])
    for holder in (function, *calls):
        holder.set_attr("arg_attrs", None)
        holder.set_attr("res_attrs", None)
    arguments = function.regions[0].blocks[0].args
    set_signature(function, calls, [value.type for value in arguments], [value.type for value in returned])


def passed_values(draft: Draft) -> Iterator[Rewrite]:
    """Rewrites that drop loop-carried values, block arguments, and functions' arguments and results."""
    used = draft.users()
    for op in (op for op in draft.module.walk() if op.regions):
        for number, channel in enumerate(_channels(draft, op)):
            positions = range(_width(channel))
            idle = [i for i in positions if not any(r.values[i] in used for r in channel.receivers)]
            if len(idle) > 1:
                yield partial(_drop_passed, op.id, number, idle, EXISTING)
            # From the last, so that dropping one leaves the positions of the rest.
            for position in reversed(positions):
                for choice in (EXISTING,) if position in idle else (EXISTING, ZERO, ONE):
                    yield partial(_drop_passed, op.id, number, [position], choice)


def new_parameter(draft: Draft, place: Op, type_: Type, choice: str) -> Value:
    """Add a parameter to the function around `place`. Callers pass a constant, which cannot be folded in."""
    function = enclosing_function(place, draft.contracts)
    if draft.role(function) is not Role.FUNCTION or function.symbol == "main":
        raise Inapplicable
    for call in draft.calls_of(function):
        Sender(call, ()).append(draft.make_value(type_, call, choice))
    parameter = function.regions[0].blocks[0].add_argument(type_, "?flag" if type_ is I1 else "?given")
    restate_signature(draft, function)
    return parameter


def conditions(draft: Draft, place: Op) -> list[int | str]:
    """The conditions that a new choice at `place` can test: a flag's id, or the value of a new parameter."""
    flags = (v for v in draft.visible(place) if v.type is I1)
    unknown = (flag.id for flag in flags if not (flag.op and draft.role(flag.op) is Role.CONSTANT))
    return [*list(dict.fromkeys(unknown))[:1], ONE, ZERO]


def condition_at(draft: Draft, place: Op, condition: int | str) -> Value:
    return (
        draft.value(condition) if isinstance(condition, int) else new_parameter(draft, place, I1, condition)
    )

"""The ways in which a program can shrink. Each family lists its rewrites of one program, boldest first."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from memlab.contracts import Role
from memlab.contracts.flow import (
    Channel,
    Receiver,
    Sender,
    block_channels,
    region_channels,
)
from memlab.diagnose.editing import (
    EXISTING,
    NOTHING,
    ONE,
    OTHER_EXISTING,
    ZERO,
    Draft,
    Inapplicable,
    Rewrite,
    blocks_of,
)
from memlab.diagnose.flow_rewrites import control_flow, inline_all
from memlab.ir import Op, Value, attributes
from memlab.ir.symbols import has_body
from memlab.ir.types import function_type_text
from memlab.passes.builder import segments

Family = Callable[[Draft], Iterator[Rewrite]]
_SOURCES = "sources"


def _code(draft: Draft) -> list[Op]:
    """The ops within functions, less the terminators."""
    return [
        op
        for op in draft.module.walk()[1:]
        if draft.role(op.block.region.op) is not Role.MODULE and not draft.ends_block(op)
    ]


def _erase(ids: Sequence[int], stand_in: str, draft: Draft) -> None:
    draft.erase(draft.present(ids), stand_in)


def _halvings(items: Sequence[int], smallest: int) -> Iterator[Sequence[int]]:
    """All the items, then their halves, their quarters and so on."""
    size = len(items)
    while size >= smallest:
        yield from (items[start : start + size] for start in reversed(range(0, len(items), size)))
        size = (size + 1) // 2 if size > 1 else 0


def keep_only(story: Collection[int], draft: Draft) -> None:
    """Erase all but these ops, the ops around them, and what they and the terminators use."""
    needed: set[Op] = set()
    work = draft.present(story)
    while work:
        op = work.pop()
        if op not in needed:
            needed.add(op)
            work += [value.op for value in op.operands if value.op]
            work += [
                block.ops[-1] for block in blocks_of(op) if block.ops and draft.ends_block(block.ops[-1])
            ]
            work += [op.parent] if op.parent else []
    draft.erase([op for op in _code(draft) if op not in needed and op.parent in needed], NOTHING)


def unused_symbols(draft: Draft) -> Iterator[Rewrite]:
    ops = draft.module.walk()[1:]
    named = {
        name
        for op in ops
        for text in (op.properties, op.attributes)
        if "@" in text
        for name in attributes.symbol_path(text)
    }
    tops = [op.id for op in ops if draft.role(op.block.region.op) is Role.MODULE and op.symbol not in named]
    return (partial(_erase, ids, NOTHING) for ids in _halvings(tops, 1))


def nests(draft: Draft) -> Iterator[Rewrite]:
    """Deep nests and long chains of calls would take a step for each level."""
    effects = draft.contracts.effects
    flows = ((op, effects(op).contract.regions) for op in _code(draft))
    ids = [op.id for op, flow in flows if draft.role(op) is Role.CALL or (flow and flow.kind != "body")]
    return (partial(inline_all, run) for run in _halvings(ids, max(32, len(ids) // 8)))


def runs_of_ops(draft: Draft) -> Iterator[Rewrite]:
    ids = [op.id for op in _code(draft) if draft.role(op) is not Role.CONSTANT]
    return (partial(_erase, run, choice) for run in _halvings(ids, 4) for choice in (EXISTING, NOTHING))


def single_ops(draft: Draft) -> Iterator[Rewrite]:
    used = draft.users()
    for op in reversed(_code(draft)):
        is_used = any(result in used for result in op.results)
        if draft.role(op) is not Role.CONSTANT:
            yield from (
                partial(_erase, [op.id], choice)
                for choice in ((NOTHING, EXISTING) if is_used else (NOTHING,))
            )


def replaced_values(draft: Draft) -> Iterator[Rewrite]:
    used = draft.users()
    for op in reversed(_code(draft)):
        if any(result in used for result in op.results):
            choices = (
                (EXISTING, OTHER_EXISTING) if draft.role(op) is Role.CONSTANT else (OTHER_EXISTING, ZERO, ONE)
            )
            yield from (partial(_erase, [op.id], choice) for choice in choices)


def _channels(draft: Draft, op: Op) -> list[Channel]:
    """The lists of values that pass into, through and out of an op's regions."""
    between_blocks = [channel for region in op.regions for channel in block_channels(region).values()]
    if draft.role(op) is not Role.FUNCTION or not has_body(op):
        return region_channels(op, draft.contracts) + between_blocks
    calls, entry = draft.calls_of(op), op.regions[0].blocks[0]
    return [
        Channel([Sender(call, call.operands) for call in calls], [Receiver(entry, list(entry.args))]),
        Channel(
            [Sender(end, end.operands) for end in _returns(draft, op)],
            [Receiver(call, list(call.results)) for call in calls],
        ),
        *between_blocks,
    ]


def _width(channel: Channel) -> int:
    return min(
        [len(s.values) for s in channel.senders] + [len(r.values) for r in channel.receivers], default=0
    )


def _returns(draft: Draft, function: Op) -> list[Op]:
    return [block.ops[-1] for block in blocks_of(function) if draft.role(block.ops[-1]) is Role.RETURN]


def _viewed(draft: Draft, value: Value) -> Value:
    """The furthest buffer of the same rank and element type of which this one is a view."""
    while value.op and (views := draft.contracts.effects(value.op).views) and len(value.op.results) == 1:
        source = value.op.operands[views[0][1]]
        old, new = value.type.shaped, source.type.shaped
        if old.element is not new.element or len(old.shape or ()) != len(new.shape or ()):
            break
        value = source
    return value


def _skip_view(op_id: int, draft: Draft) -> None:
    """The users get a buffer of another type, which many accept. The tool rejects the rest."""
    op = draft.op(op_id)
    source = _viewed(draft, op.results[0])
    if source is op.results[0]:
        raise Inapplicable
    draft.replace(op.results[0], source)
    draft.remove(op)


def views(draft: Draft) -> Iterator[Rewrite]:
    ops = reversed(draft.module.walk())
    return (partial(_skip_view, op.id) for op in ops if draft.contracts.effects(op).views)


def _pass_sources(draft: Draft, channel: Channel, position: int) -> None:
    """Pass on the buffers themselves in place of views of them, which changes the channel's type."""
    received = [receiver.values[position] for receiver in channel.receivers]
    sent = [sender.values[position] for sender in channel.senders]
    sources = {value: _viewed(draft, value) for value in sent if value not in received}
    types = {source.type for source in sources.values()}
    if len(types) != 1:
        raise Inapplicable
    for value in received:
        (value.type,) = types
    for value, source in sources.items():
        if value.op and source is not value:
            draft.replace(value, source)
            draft.remove(value.op)


def _drop_passed(op_id: int, number: int, positions: Sequence[int], stand_in: str, draft: Draft) -> None:
    op = draft.op(op_id)
    channel = next(iter(_channels(draft, op)[number:]), None)
    if channel is None or max(positions) >= _width(channel):
        raise Inapplicable
    if stand_in == _SOURCES:
        _pass_sources(draft, channel, positions[0])
        draft.commit()
    else:
        draft.drop_positions(channel, positions, stand_in)
    if draft.role(op) is Role.FUNCTION:
        results = next((end.operands for end in _returns(draft, op)), [])
        types = ([value.type for value in values] for values in (op.regions[0].blocks[0].args, results))
        op.set_attr("function_type", function_type_text(*types))
        for holder in (op, *draft.calls_of(op)):
            holder.set_attr("arg_attrs", None)
            holder.set_attr("res_attrs", None)


def passed_values(draft: Draft) -> Iterator[Rewrite]:
    """Loop-carried values, block arguments, and the arguments and results of functions."""
    used = draft.users()
    for op in (op for op in draft.module.walk() if op.regions):
        for number, channel in enumerate(_channels(draft, op)):
            positions = range(_width(channel))
            idle = [i for i in positions if not any(r.values[i] in used for r in channel.receivers)]
            if len(idle) > 1:
                yield partial(_drop_passed, op.id, number, idle, EXISTING)
            # From the last, so that dropping one leaves the positions of the rest.
            for position in reversed(positions):
                for choice in (EXISTING,) if position in idle else (EXISTING, ZERO, ONE, _SOURCES):
                    yield partial(_drop_passed, op.id, number, [position], choice)


def _drop_listed(op_id: int, is_retained: bool, position: int, draft: Draft) -> None:
    op = draft.op(op_id)
    buffers, conditions, retained = op.segments()
    if position >= len(retained if is_retained else buffers):
        raise Inapplicable
    for group in [retained] if is_retained else [buffers, conditions]:
        del group[position]
    if is_retained:
        result = op.results.pop(position)
        result.owner = op.block  # it is no result of the op any more
        draft.replace(result, draft.stand_in(result, op, ZERO))
    op.operands, op.effects_cache = buffers + conditions + retained, None
    op.properties = segments(len(buffers), len(conditions), len(retained))


def operands(draft: Draft) -> Iterator[Rewrite]:
    for op in draft.module.walk():
        if draft.role(op) is Role.CONDITIONAL_FREE and len(groups := op.segments()) == 3:
            for is_retained, group in ((True, groups[2]), (False, groups[0])):
                yield from (partial(_drop_listed, op.id, is_retained, i) for i in reversed(range(len(group))))


def _strip_attributes(ids: Sequence[int], draft: Draft) -> None:
    for op in draft.present(ids):
        op.attributes, op.effects_cache = "", None
        for name in ("alignment", "arg_attrs", "res_attrs"):
            op.set_attr(name, None)


def decorations(draft: Draft) -> Iterator[Rewrite]:
    ids = [
        op.id for op in draft.module.walk() if op.attributes or op.attr("alignment") or op.attr("arg_attrs")
    ]
    return (partial(_strip_attributes, run) for run in _halvings(ids, 1))


FAMILIES: Sequence[Family] = (
    unused_symbols,
    nests,
    runs_of_ops,
    control_flow,
    single_ops,
    passed_values,
    views,
    operands,
    replaced_values,
    decorations,
)

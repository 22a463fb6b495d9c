"""The ways in which a program can shrink. Each family lists its rewrites of one program, boldest first."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from memlab.contracts import PARENT, Role
from memlab.contracts.flow import (
    Channel,
    Receiver,
    Sender,
    block_channels,
    entry_operands,
    forwarded,
    region_channels,
    successor_operands,
)
from memlab.diagnose.editing import (
    EXISTING,
    NOTHING,
    ONE,
    OTHER_EXISTING,
    ZERO,
    Draft,
    Inapplicable,
    blocks_of,
)
from memlab.ir import Block, Op, Symbols, Value, attributes
from memlab.ir.symbols import has_body
from memlab.ir.types import function_type_text
from memlab.passes.builder import segments

Rewrite = Callable[[Draft], None]
Family = Callable[[Draft], Iterator[Rewrite]]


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


def _inline(draft: Draft, op: Op, block: Block, arguments: Sequence[Value]) -> Sequence[Value]:
    """Move a block's ops above `op`, and give what it passes on."""
    leading = block.args[: len(block.args) - len(arguments)]
    for argument, value in zip(block.args[len(leading) :], arguments):
        draft.replace(argument, value)
    for argument in leading:
        draft.replace(argument, draft.stand_in(argument, op, ZERO))
    draft.insert(block.ops[:-1], op)
    return forwarded(block.ops[-1], draft.contracts)


def _replace_op(draft: Draft, op: Op, values: Sequence[Value]) -> None:
    if [value.type for value in values] != [result.type for result in op.results]:
        raise Inapplicable
    for result, value in zip(op.results, values):
        draft.replace(result, value)
    draft.remove(op)


def _run_regions_once(op_id: int, numbers: Sequence[int], draft: Draft) -> None:
    op = draft.op(op_id)
    values: Sequence[Value] = entry_operands(op, draft.contracts)
    for number in numbers:
        blocks = op.regions[number].blocks
        if len(blocks) != 1 or not blocks[0].ops or len(blocks[0].args) < len(values):
            raise Inapplicable
        values = _inline(draft, op, blocks[0], values)
    _replace_op(draft, op, values)


def _inline_call(call_id: int, draft: Draft) -> None:
    call = draft.op(call_id)
    callee = Symbols().callee(call)
    if callee is None or callee in call.ancestors() or len(_calls(draft, callee)) != 1:
        raise Inapplicable
    if len(callee.regions[0].blocks) != 1:
        raise Inapplicable
    _replace_op(draft, call, _inline(draft, call, callee.regions[0].blocks[0], call.operands))
    draft.remove(callee)


def _take_branch(op_id: int, number: int, draft: Draft) -> None:
    op = draft.op(op_id)
    if number >= len(op.successors):
        raise Inapplicable
    op.operands, op.successors = successor_operands(op)[number], [op.successors[number]]
    op.name, op.properties, op.attributes, op.effects_cache = "cf.br", "", "", None


def _merge_blocks(op_id: int, draft: Draft) -> None:
    """Join a block and its successor, if nothing else leads there."""
    branch = draft.op(op_id)
    if len(branch.successors) != 1:
        raise Inapplicable
    target = branch.successors[0]
    if target is branch.block or len(block_channels(target.region)[target].senders) != 1:
        raise Inapplicable
    for argument, value in zip(target.args, branch.operands):
        draft.replace(argument, value)
    draft.insert(target.ops, branch)
    draft.remove(branch)
    target.region.blocks.remove(target)


def _bypass_block(op_id: int, number: int, draft: Draft) -> None:
    branch = draft.op(op_id)
    between = branch.successors[number] if number < len(branch.successors) else None
    if between is None or between.args or len(between.ops) != 1 or len(between.successors) != 1:
        raise Inapplicable
    branch.successors = [between.successors[0] if i == number else b for i, b in enumerate(branch.successors)]
    for value in between.ops[0].operands:
        Sender(branch, (), number).append(value)


def control_flow(draft: Draft) -> Iterator[Rewrite]:
    for op in draft.module.walk():
        effects = draft.contracts.effects(op)
        flow = effects.contract.regions
        if flow and op.regions and not effects.contract.in_place:
            entered = [target for source, target in flow.edges_of(op) if source == PARENT != target] or [0]
            yield from (partial(_run_regions_once, op.id, [number]) for number in entered)
            if flow.kind == "while":
                yield partial(_run_regions_once, op.id, [0, 1])
        elif effects.role is Role.CALL:
            yield partial(_inline_call, op.id)
        elif effects.role is Role.BRANCH and len(op.successors) == 1:
            yield partial(_merge_blocks, op.id)
        elif effects.role is Role.BRANCH:
            yield from (partial(_take_branch, op.id, number) for number in range(len(op.successors)))
            yield from (partial(_bypass_block, op.id, number) for number in range(len(op.successors)))


def _calls(draft: Draft, function: Op) -> list[Op]:
    symbols = Symbols()
    calls = (op for op in draft.module.walk() if draft.role(op) is Role.CALL)
    return [call for call in calls if symbols.callee(call) is function]


def _channels(draft: Draft, op: Op) -> list[Channel]:
    """The lists of values that pass into, through and out of an op's regions."""
    between_blocks = [channel for region in op.regions for channel in block_channels(region).values()]
    if draft.role(op) is not Role.FUNCTION or not has_body(op):
        return region_channels(op, draft.contracts) + between_blocks
    calls, entry = _calls(draft, op), op.regions[0].blocks[0]
    return [
        Channel([Sender(call, call.operands) for call in calls], [Receiver(entry, list(entry.args))]),
        Channel(
            [Sender(end, end.operands) for end in _returns(draft, op)],
            [Receiver(call, list(call.results)) for call in calls],
        ),
        *between_blocks,
    ]


def _returns(draft: Draft, function: Op) -> list[Op]:
    return [block.ops[-1] for block in blocks_of(function) if draft.role(block.ops[-1]) is Role.RETURN]


def _drop_passed(op_id: int, number: int, position: int, stand_in: str, draft: Draft) -> None:
    op = draft.op(op_id)
    channels = _channels(draft, op)
    if number >= len(channels):
        raise Inapplicable
    draft.drop_position(channels[number], position, stand_in)
    if draft.role(op) is Role.FUNCTION:
        results = next((end.operands for end in _returns(draft, op)), [])
        types = ([value.type for value in values] for values in (op.regions[0].blocks[0].args, results))
        op.set_attr("function_type", function_type_text(*types))
        for holder in (op, *_calls(draft, op)):
            holder.set_attr("arg_attrs", None)
            holder.set_attr("res_attrs", None)


def passed_values(draft: Draft) -> Iterator[Rewrite]:
    """Loop-carried values, block arguments, and the arguments and results of functions."""
    used = draft.users()
    for op in (op for op in draft.module.walk() if op.regions):
        for number, channel in enumerate(_channels(draft, op)):
            width = min((len(end.values) for end in (*channel.senders, *channel.receivers)), default=0)
            # From the last, so that dropping one leaves the positions of the rest.
            for position in reversed(range(width)):
                is_used = any(receiver.values[position] in used for receiver in channel.receivers)
                for choice in (EXISTING, ZERO, ONE) if is_used else (EXISTING,):
                    yield partial(_drop_passed, op.id, number, position, choice)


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
    runs_of_ops,
    control_flow,
    single_ops,
    passed_values,
    operands,
    replaced_values,
    decorations,
)

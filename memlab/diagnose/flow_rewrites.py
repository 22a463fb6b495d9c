"""Rewrites that take control flow out of a program: regions, calls, branches and the cases of a switch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from memlab.contracts import PARENT, Role
from memlab.contracts.flow import (
    Sender,
    block_channels,
    entry_operands,
    forwarded,
    set_successor_operands,
    successor_operands,
)
from memlab.diagnose.editing import ONE, ZERO, Draft, Inapplicable, Rewrite
from memlab.ir import I1, Block, Op, Value, attributes


def _inline(
    draft: Draft, op: Op, block: Block, arguments: Sequence[Value], counter: str = ZERO
) -> Sequence[Value]:
    """Move a block's ops above `op`, and give what it passes on."""
    leading = block.args[: len(block.args) - len(arguments)]
    for argument, value in zip(block.args[len(leading) :], arguments):
        draft.replace(argument, value)
    for argument in leading:
        draft.replace(argument, draft.stand_in(argument, op, counter))
    draft.insert(block.ops[:-1], op)
    return forwarded(block.ops[-1], draft.contracts)


def _replace_op(draft: Draft, op: Op, values: Sequence[Value]) -> None:
    if [value.type for value in values] != [result.type for result in op.results]:
        raise Inapplicable
    for result, value in zip(op.results, values):
        draft.replace(result, value)
    draft.remove(op)


def _drop_idle_arithmetic(draft: Draft) -> None:
    """Without its counter and its test, an unrolled loop may be smaller than the loop."""
    draft.commit()
    users = draft.users()
    idle: set[Op] = set()
    for op in reversed(draft.module.walk()):
        effects = draft.contracts.effects(op)
        is_arithmetic = op.results and effects.declared and not (effects.touches_buffers or op.regions)
        if is_arithmetic and all(idle.issuperset(users.get(result, ())) for result in op.results):
            idle.add(op)
            draft.remove(op)


def _run_regions(op_id: int, numbers: Sequence[int], draft: Draft) -> None:
    op = draft.op(op_id)
    values: Sequence[Value] = entry_operands(op, draft.contracts)
    for turn, number in enumerate(numbers):
        is_repeat = number in numbers[:turn]
        regions = (draft.twin(op) if is_repeat else op).regions
        blocks = regions[number].blocks if number < len(regions) else []
        if len(blocks) != 1 or not blocks[0].ops or len(blocks[0].args) < len(values):
            raise Inapplicable
        values = _inline(draft, op, blocks[0], values, ONE if is_repeat else ZERO)
    _replace_op(draft, op, values)
    if len(numbers) > 1:
        _drop_idle_arithmetic(draft)


def _run_both_arms(op_id: int, draft: Draft) -> None:
    """Run both arms of a choice, and select between what they yield."""
    op = draft.op(op_id)
    if any(len(region.blocks) != 1 for region in op.regions):
        raise Inapplicable
    condition, selected = op.operands[0], []
    if cases := op.integers("cases"):  # the default comes first, and runs unless the case matches
        case = Op("arith.constant", [], f"value = {cases[0]} : index")
        differs = Op("arith.cmpi", [condition, case.add_result(condition.type)], "predicate = 1 : i64")
        condition = differs.add_result(I1, "?is_default")
        draft.insert([case, differs], op)
    for result, *arms in zip(op.results, *[_inline(draft, op, r.blocks[0], ()) for r in op.regions]):
        select = Op("arith.select", [condition, *arms])
        selected.append(select.add_result(result.type, f"?{result.name}"))
        draft.insert([select], op)
    _replace_op(draft, op, selected)


def _drop_case(op_id: int, number: int, draft: Draft) -> None:
    """Regions and successors start with the default, so case `number` comes one later."""
    op = draft.op(op_id)
    name = "cases" if op.regions else "case_values"
    values = list(op.integers(name))
    if number >= len(values) or len(values) == 1:
        raise Inapplicable
    del values[number]
    if op.regions:
        op.regions = [region for i, region in enumerate(op.regions) if i != number + 1]
        op.set_attr(name, attributes.array(values))
        return
    set_successor_operands(op, [group for i, group in enumerate(successor_operands(op)) if i != number + 1])
    op.successors = [block for i, block in enumerate(op.successors) if i != number + 1]
    op.set_attr(name, f"dense<{values}> : vector<{len(values)}x{op.operands[0].type}>")


def _inline_call(call_id: int, draft: Draft) -> None:
    call = draft.op(call_id)
    callee = draft.symbols.callee(call)
    if callee is None or callee in call.ancestors() or len(draft.calls_of(callee)) != 1:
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


def _pull_up(op_id: int, draft: Draft) -> None:
    """Run a block's ops on just one of the paths into it, so that it needs no arguments."""
    branch = draft.op(op_id)
    if len(branch.successors) != 1 or not (target := branch.successors[0]).args or target is branch.block:
        raise Inapplicable
    for argument, value in zip(target.args, branch.operands):
        draft.replace(argument, value)
    for sender in block_channels(target.region)[target].senders:
        groups = successor_operands(sender.op)
        set_successor_operands(sender.op, [[] if i == sender.successor else g for i, g in enumerate(groups)])
    draft.insert(target.ops[:-1], branch)
    target.args, target.ops = [], target.ops[-1:]


def _bypass_block(op_id: int, number: int, draft: Draft) -> None:
    branch = draft.op(op_id)
    between = branch.successors[number] if number < len(branch.successors) else None
    if between is None or between.args or len(between.ops) != 1 or len(between.successors) != 1:
        raise Inapplicable
    branch.successors = [between.successors[0] if i == number else b for i, b in enumerate(branch.successors)]
    for value in between.ops[0].operands:
        Sender(branch, (), number).append(value)


def inline_all(ids: Sequence[int], draft: Draft) -> None:
    """Inline calls, and put in the place of each op with regions the fullest of them."""
    for op in draft.present(ids):
        sizes = [sum(len(block.ops) for block in region.blocks) for region in op.regions]
        with suppress(Inapplicable):
            if sizes:
                _run_regions(op.id, [sizes.index(max(sizes))], draft)
            else:
                _inline_call(op.id, draft)


def control_flow(draft: Draft) -> Iterator[Rewrite]:
    for op in draft.module.walk():
        effects = draft.contracts.effects(op)
        flow = effects.contract.regions
        cases = op.integers("cases" if op.regions else "case_values") if op.regions or op.successors else ()
        yield from (partial(_drop_case, op.id, number) for number in reversed(range(len(cases))))
        if flow and op.regions and not effects.contract.in_place:
            entered = [target for source, target in flow.edges_of(op) if source == PARENT != target] or [0]
            yield from (partial(_run_regions, op.id, [number]) for number in entered)
            if flow.kind == "while":
                yield from (partial(_run_regions, op.id, [0, 1] * trips + [0]) for trips in (1, 2))
            elif flow.kind == "loop":
                yield partial(_run_regions, op.id, [0, 0])
            elif (
                flow.kind == "choice"
                and len(op.regions) == 2
                and (cases or [v.type for v in op.operands] == [I1])
            ):
                yield partial(_run_both_arms, op.id)
        elif effects.role is Role.CALL:
            yield partial(_inline_call, op.id)
        elif effects.role is Role.BRANCH and len(op.successors) == 1:
            yield partial(_merge_blocks, op.id)
            yield partial(_pull_up, op.id)
        elif effects.role is Role.BRANCH:
            yield from (partial(_take_branch, op.id, number) for number in range(len(op.successors)))
            yield from (partial(_bypass_block, op.id, number) for number in range(len(op.successors)))

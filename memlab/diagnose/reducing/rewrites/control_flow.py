"""Rewrites that take control flow out of a program: regions, calls, branches and the cases of a switch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product

from memlab.diagnose.reducing.rewrites.draft import EXISTING, ONE, ZERO, Draft, Inapplicable, Rewrite
from memlab.diagnose.reducing.rewrites.passed_values import condition_at, conditions
from memlab.ir import I1, Block, Op, Value, attributes
from memlab.semantics import PARENT, Role
from memlab.semantics.dialects import choice_of
from memlab.semantics.flow import (
    Sender,
    block_channels,
    entry_operands,
    forwarded,
    set_successor_operands,
    successor_operands,
)
from memlab.semantics.model import RegionFlow
from memlab.semantics.predicates import Predicate


def _inline(
    draft: Draft, op: Op, block: Block, arguments: Sequence[Value], counter: str = ZERO
) -> Sequence[Value]:
    """Move a block's ops above `op`, and return the values that its terminator passes on."""
    leading = block.args[: len(block.args) - len(arguments)]
    for argument, value in zip(block.args[len(leading) :], arguments):
        draft.replace(argument, value)
    for argument in leading:
        draft.replace(argument, draft.make_value(argument.type, op, counter))
    draft.before(op).extend(block.ops[:-1])
    return forwarded(block.ops[-1], draft.contracts)


def _replace_op(draft: Draft, op: Op, values: Sequence[Value]) -> None:
    if [value.type for value in values] != [result.type for result in op.results]:
        raise Inapplicable
    for result, value in zip(op.results, values):
        draft.replace(result, value)
    draft.erase(op)


def _inline_regions(draft: Draft, op: Op, numbers: Sequence[int], place: Op) -> Sequence[Value]:
    values: Sequence[Value] = entry_operands(op, draft.contracts)
    for turn, number in enumerate(numbers):
        is_repeat = number in numbers[:turn]
        regions = (draft.clone(op) if is_repeat else op).regions
        blocks = regions[number].blocks if number < len(regions) else []
        if len(blocks) != 1 or not blocks[0].ops or len(blocks[0].args) < len(values):
            raise Inapplicable
        values = _inline(draft, place, blocks[0], values, ONE if is_repeat else ZERO)
    return values


def _run_regions(op_id: int, numbers: Sequence[int], draft: Draft) -> None:
    """Replace an op by the regions with these numbers, inlined in turn. A repeat unrolls a loop.

    %r = scf.if %c {        =>   %a = memref.alloc()
      %a = memref.alloc()        use(%a)
      scf.yield %a
    } else { ... }
    use(%r)
    """
    op = draft.op(op_id)
    _replace_op(draft, op, _inline_regions(draft, op, numbers, op))
    if len(numbers) > 1:
        draft.sweep()  # without its counter and its test, an unrolled loop may be smaller than the loop


def _run_both_arms(op_id: int, draft: Draft) -> None:
    """Inline both arms of a choice, and select between what they yield.

    %r = scf.if %c { A; scf.yield %a }   =>   A; B
         else { B; scf.yield %b }             %r = arith.select %c, %a, %b
    """
    op = draft.op(op_id)
    if any(len(region.blocks) != 1 for region in op.regions):
        raise Inapplicable
    condition, selected = op.operands[0], []
    if cases := _cases(op):  # the default comes first, and runs unless the case matches
        case = Op("arith.constant", [], f"value = {cases[0]} : index")
        differs = Op("arith.cmpi", [condition, case.add_result(condition.type)], Predicate.NE.properties)
        condition = differs.add_result(I1, "?is_default")
        draft.before(op).extend([case, differs])
    for result, *arms in zip(op.results, *[_inline(draft, op, r.blocks[0], ()) for r in op.regions]):
        select = Op("arith.select", [condition, *arms])
        selected.append(select.add_result(result.type, f"?{result.name}"))
        draft.before(op).append(select)
    _replace_op(draft, op, selected)


def _run_if(op_id: int, numbers: Sequence[int], condition: int | str, otherwise: str, draft: Draft) -> None:
    """Replace a loop or a switch by an `scf.if` that runs these regions.

    %r = scf.for ... iter_args(%x = %a) {   =>   %r = scf.if %flag {
      %y = f(%x)                                   %y = f(%a)
      scf.yield %y                                 scf.yield %y
    }                                            } else { scf.yield %a }
    """
    op = draft.op(op_id)
    choice = Op("scf.if", [condition_at(draft, op, condition)])
    others = [draft.stand_in(result, op, otherwise) for result in op.results]
    ends = [Op("scf.yield", []), Op("scf.yield", others)]
    for end in ends:
        choice.add_region().add_block().set_ops([end])
    ends[0].operands = list(_inline_regions(draft, op, numbers, ends[0]))
    draft.before(op).append(choice)
    _replace_op(
        draft, op, [choice.add_result(v.type, f"?{old.name}") for v, old in zip(ends[0].operands, op.results)]
    )
    draft.sweep()


def _drop_case(op_id: int, number: int, draft: Draft) -> None:
    """Drop one case of a switch. The default comes first among its regions or successors.

    cf.switch %i, [default: ^d, 1: ^a, 2: ^b]   =>   cf.switch %i, [default: ^d, 1: ^a]
    """
    op = draft.op(op_id)
    choice, values = choice_of(op), list(_cases(op))
    if choice is None or number >= len(values) or len(values) == 1:
        raise Inapplicable
    name = choice.cases_attribute
    del values[number]
    if op.regions:
        op.regions = [region for i, region in enumerate(op.regions) if i != number + 1]
        op.set_attr(name, attributes.array(values))
        return
    set_successor_operands(op, [group for i, group in enumerate(successor_operands(op)) if i != number + 1])
    op.successors = [block for i, block in enumerate(op.successors) if i != number + 1]
    op.set_attr(name, f"dense<{values}> : vector<{len(values)}x{op.operands[0].type}>")


def _inline_call(call_id: int, may_copy: bool, draft: Draft) -> None:
    """Inline a call, and erase the callee if this was its only call.

    func.func @f(%x) { use(%x); return }   =>   use(%a)
    func.call @f(%a)
    """
    call = draft.op(call_id)
    callee = draft.symbols.callee(call)
    if callee is None or callee in call.ancestors() or len(callee.regions[0].blocks) != 1:
        raise Inapplicable
    is_only_call = len(draft.calls_of(callee)) == 1
    if not is_only_call and not may_copy:
        raise Inapplicable
    body = (callee if is_only_call else draft.clone(callee)).regions[0].blocks[0]
    _replace_op(draft, call, _inline(draft, call, body, call.operands))
    if is_only_call:
        draft.erase(callee)


def _take_branch(op_id: int, number: int, draft: Draft) -> None:
    """Make a branch always go to one successor.

    cf.cond_br %c, ^a(%x), ^b(%y)   =>   cf.br ^a(%x)
    """
    op = draft.op(op_id)
    if number >= len(op.successors):
        raise Inapplicable
    op.operands, op.successors = successor_operands(op)[number], [op.successors[number]]
    op.become("cf.br")


def _merge_blocks(ids: Sequence[int], draft: Draft) -> None:
    """Merge the block of each branch with its successor, if that has no other predecessor.

      cf.br ^next(%a)   =>   use(%a)
    ^next(%x):
      use(%x)
    """
    entries = Counter(block for op in draft.module.walk() for block in op.successors)
    merged: set[Block] = set()
    for branch in draft.present(ids):
        if len(branch.successors) == 1 and entries[target := branch.successors[0]] == 1:
            for argument, value in zip(target.args, branch.operands):
                draft.replace(argument, value)
            draft.before(branch).extend(target.ops)
            draft.erase(branch)
            merged.add(target)
    for region in {block.region for block in merged}:
        region.blocks = [block for block in region.blocks if block not in merged]


def straighten(ids: Sequence[int], number: int, draft: Draft) -> None:
    """Send these branches to the successor with this number, and merge the blocks.

      cf.cond_br %c, ^a, ^b   =>   A
    ^a: A
    ^b: B
    """
    for op in draft.present(ids):
        if len(op.successors) > 1:
            _take_branch(op.id, number, draft)
    draft.commit()
    _merge_blocks(ids, draft)
    draft.sweep()


def _pull_up(op_id: int, draft: Draft) -> None:
    """Move a block's ops into one of its predecessors, so that it needs no arguments.

      cf.br ^join(%a)   =>     use(%a)
    ^join(%x):                 cf.br ^join
      use(%x)                ^join:
      return                   return
    """
    branch = draft.op(op_id)
    if len(branch.successors) != 1 or not (target := branch.successors[0]).args or target is branch.block:
        raise Inapplicable
    for argument, value in zip(target.args, branch.operands):
        draft.replace(argument, value)
    for sender in block_channels(target.region)[target].senders:
        sender.drop(range(len(sender.values)))
    draft.before(branch).extend(target.ops[:-1])
    target.args, target.ops = [], target.ops[-1:]


def _bypass_block(op_id: int, number: int, draft: Draft) -> None:
    """Branch past a block that only branches on.

      cf.cond_br %c, ^a, ^b   =>   cf.cond_br %c, ^join(%x), ^b
    ^a: cf.br ^join(%x)
    """
    branch = draft.op(op_id)
    between = branch.successors[number] if number < len(branch.successors) else None
    if between is None or between.args or len(between.ops) != 1 or len(between.successors) != 1:
        raise Inapplicable
    branch.successors = [between.successors[0] if i == number else b for i, b in enumerate(branch.successors)]
    for value in between.ops[0].operands:
        Sender(branch, (), number).append(value)


def inline_all(ids: Sequence[int], draft: Draft) -> None:
    """Inline these calls, and replace each of these ops that has regions by its largest region.

    scf.if %c { scf.if %d { A } }   =>   A
    """
    for op in draft.present(ids):
        sizes = [sum(len(block.ops) for block in region.blocks) for region in op.regions]
        with suppress(Inapplicable):
            if sizes:
                _run_regions(op.id, [sizes.index(max(sizes))], draft)
            else:
                _inline_call(op.id, False, draft)


def _short_paths(op: Op, flow: RegionFlow) -> list[list[int]]:
    """The numbers of the regions that run when control passes through an op, with two iterations at most."""
    entered = [target for source, target in flow.edges_of(op) if source == PARENT != target] or [0]
    repeated = {"while": [[0, 1, 0], [0, 1, 0, 1, 0]], "loop": [[0, 0]]}.get(flow.kind, [])
    return [[number] for number in entered] + repeated


def plain_choices(draft: Draft) -> Iterator[Rewrite]:
    """Loops and switches become `scf.if`, and a function with several callers is copied into one."""
    for op in draft.module.walk():
        effects = draft.contracts.effects(op)
        flow = effects.contract.regions
        if effects.role is Role.CALL:
            yield partial(_inline_call, op.id, True)
        elif flow and flow.kind != "body" and not _tests_a_flag(op):
            ways = product(_short_paths(op, flow)[:2], conditions(draft, op)[:2], (EXISTING, ZERO, ONE))
            yield from (partial(_run_if, op.id, *way) for way in ways)


def control_flow(draft: Draft) -> Iterator[Rewrite]:
    for op in draft.module.walk():
        effects = draft.contracts.effects(op)
        flow = effects.contract.regions
        yield from (partial(_drop_case, op.id, number) for number in reversed(range(len(_cases(op)))))
        if flow and op.regions and not effects.contract.in_place:
            yield from _region_rewrites(op, flow)
        elif effects.role is Role.CALL:
            yield partial(_inline_call, op.id, False)
        elif effects.role is Role.BRANCH:
            yield from _branch_rewrites(op)


def _region_rewrites(op: Op, flow: RegionFlow) -> Iterator[Rewrite]:
    yield from (partial(_run_regions, op.id, numbers) for numbers in _short_paths(op, flow))
    if flow.kind == "choice" and len(op.regions) == 2 and (_cases(op) or _tests_a_flag(op)):
        yield partial(_run_both_arms, op.id)


def _branch_rewrites(op: Op) -> list[Rewrite]:
    if len(op.successors) == 1:
        return [partial(_merge_blocks, [op.id]), partial(_pull_up, op.id)]
    numbers = range(len(op.successors))
    return [
        partial(rewrite, op.id, number) for rewrite in (_take_branch, _bypass_block) for number in numbers
    ]


def _cases(op: Op) -> Sequence[int]:
    choice = choice_of(op)
    return choice.cases or () if choice else ()


def _tests_a_flag(op: Op) -> bool:
    return [operand.type for operand in op.operands] == [I1]

"""Rewrites that give an op other values to work on. There are many, so they are for small programs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, permutations

from memlab.diagnose.reducing.rewrites.draft import NOTHING, ONE, ZERO, Draft, Inapplicable, Rewrite
from memlab.diagnose.reducing.rewrites.passed_values import condition_at, conditions, new_parameter
from memlab.ir import Op, Value
from memlab.passes.framework.builder import segments
from memlab.semantics import Role

_MOST_CHOICES = 5
_MOST_SELECTED = 4


def _place(value: Value) -> Op:
    """The first op above which a substitute must be defined."""
    return value.op or value.block.ops[0]


def _alike(draft: Draft, value: Value, place: Op, most: int) -> list[int]:
    others = (other.id for other in draft.visible(place) if other.type is value.type and other is not value)
    return list(islice(dict.fromkeys(others), most))


def _used_values(draft: Draft) -> list[Value]:
    used = draft.users()
    return [value for op in reversed(draft.module.walk()) for value in op.defined_values if value in used]


def _substitute(value_id: int, other_id: int, draft: Draft) -> None:
    """Replace all uses of a value by another of its type.

    %b = memref.alloc()   =>   memref.copy %a, %a
    memref.copy %a, %b
    """
    draft.replace(draft.value(value_id), draft.value(other_id))
    draft.sweep()


def _set_operand(op_id: int, position: int, other_id: int, draft: Draft) -> None:
    """Replace one use of a value by another of its type.

    memref.copy %a, %b   =>   memref.copy %a, %a
    use(%b)                   use(%b)
    """
    op, other = draft.op(op_id), draft.value(other_id)
    if position >= len(op.operands) or op.operands[position].type is not other.type:
        raise Inapplicable
    op.operands[position] = other
    draft.sweep()


def _pass_in(value_id: int, choice: str, draft: Draft) -> None:
    """Replace a computed value by a new parameter.

    func.func @f() {           =>   func.func @f(%given) {
      %n = arith.addi %i, %j          use(%given)
      use(%n)
    """
    value = draft.value(value_id)
    draft.replace(value, new_parameter(draft, _place(value), value.type, choice))
    draft.sweep()


def substitutions(draft: Draft) -> Iterator[Rewrite]:
    """Rewrites that replace a value by another: first in all its uses, then in a single one."""
    for value in _used_values(draft):
        siblings = (
            [v.id for v in value.op.results if v.type is value.type and v is not value] if value.op else []
        )
        for other in siblings + _alike(draft, value, _place(value), _MOST_CHOICES):
            yield partial(_substitute, value.id, other)
        if value.op and value.op.operands and not value.type.is_buffer:
            yield from (partial(_pass_in, value.id, choice) for choice in (ZERO, ONE))
    for op in reversed(draft.module.walk()):
        for position, operand in enumerate(op.operands):
            others = _alike(draft, operand, op, _MOST_CHOICES)
            yield from (partial(_set_operand, op.id, position, other) for other in others)


def _select(value_id: int, condition: int | str, arms: Sequence[int], draft: Draft) -> None:
    """Replace a buffer that a loop, call or branch gives by a select of two others.

    %r = scf.for ... { ... }   =>   %r = arith.select %flag, %a, %b
    """
    value = draft.value(value_id)
    place = _place(value)
    select = Op("arith.select", [condition_at(draft, place, condition), *map(draft.value, arms)])
    draft.before(place).append(select)
    draft.replace(value, select.add_result(value.type, f"?{value.name}"))
    draft.sweep()


def _select_operand(op_id: int, position: int, condition: int | str, other_id: int, draft: Draft) -> None:
    """Pass on a select in place of a buffer.

    scf.yield %a   =>   %either = arith.select %flag, %a, %b
                        scf.yield %either
    """
    op, other = draft.op(op_id), draft.value(other_id)
    if position >= len(op.operands) or op.operands[position].type is not other.type:
        raise Inapplicable
    select = Op("arith.select", [condition_at(draft, op, condition), op.operands[position], other])
    draft.before(op).append(select)
    op.operands[position] = select.add_result(other.type, "?either")


def _pass_new_buffer(op_id: int, position: int, draft: Draft) -> None:
    """Pass on a new allocation in place of a buffer.

    scf.yield %a   =>   %new = memref.alloc()
                        scf.yield %new
    """
    op = draft.op(op_id)
    if position >= len(op.operands):
        raise Inapplicable
    op.operands[position] = draft.make_value(op.operands[position].type, op, ZERO, "new")
    draft.sweep()


def _passed_buffers(draft: Draft) -> Iterator[tuple[Op, int]]:
    for op in draft.module.walk():
        if draft.role(op) in (Role.YIELD, Role.RETURN, Role.BRANCH):
            yield from ((op, i) for i, operand in enumerate(op.operands) if operand.type.is_buffer)


def new_buffers(draft: Draft) -> Iterator[Rewrite]:
    return (partial(_pass_new_buffer, op.id, position) for op, position in _passed_buffers(draft))


def selections(draft: Draft) -> Iterator[Rewrite]:
    """Rewrites to selects. A loop, call or branch often only hides which buffer a value is."""
    for value in _used_values(draft):
        is_joined = value.op is None or value.op.regions or draft.role(value.op) is Role.CALL
        if value.type.is_buffer and is_joined:
            place = _place(value)
            for arms in permutations(_alike(draft, value, place, _MOST_SELECTED), 2):
                yield from (partial(_select, value.id, one, arms) for one in conditions(draft, place)[:2])
    for op, position in _passed_buffers(draft):
        others = _alike(draft, op.operands[position], op, 2)
        yield from (partial(_select_operand, op.id, position, ONE, other) for other in others)


def _fill_instead(ids: Sequence[int], draft: Draft) -> None:
    """Replace accesses by fills, which need no initialised buffer and are not folded away if unused.

    %v = memref.load %a[%i]   =>   linalg.fill ins(%one) outs(%a)
    use(%v)
    """
    ops = [op for op in draft.present(ids) if _filled(draft, op)]
    for op in ops:
        buffer = op.operands[_filled(draft, op)[0]]
        element = buffer.type.shaped.element
        fill = Op("linalg.fill", [draft.make_value(element, op, ONE), buffer], segments(1, 1))
        body = fill.add_region().add_block()
        given, _ = body.add_argument(element), body.add_argument(element)
        body.set_ops([Op("linalg.yield", [given])])
        draft.before(op).append(fill)
    draft.erase_all(ops, NOTHING)
    draft.sweep()


def _filled(draft: Draft, op: Op) -> Sequence[int]:
    """The positions of the buffers that a load or store accesses."""
    effects = draft.contracts.effects(op)
    return (effects.reads or effects.writes) if effects.contract.access else ()


def accesses(draft: Draft) -> Iterator[Rewrite]:
    ids = [op.id for op in draft.module.walk() if _filled(draft, op)]
    return (partial(_fill_instead, some) for some in (ids, *([one] for one in ids)))

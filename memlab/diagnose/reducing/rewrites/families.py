"""The ways in which a program can shrink. Each family lists its rewrites of one program, boldest first."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from memlab import weights
from memlab.diagnose.reducing.rewrites.control_flow import control_flow, inline_all, plain_choices, straighten
from memlab.diagnose.reducing.rewrites.draft import (
    EXISTING,
    NOTHING,
    ONE,
    OTHER_EXISTING,
    ZERO,
    Draft,
    Inapplicable,
    Rewrite,
    literal,
    named_symbols,
)
from memlab.diagnose.reducing.rewrites.operands import accesses, new_buffers, selections, substitutions
from memlab.diagnose.reducing.rewrites.passed_values import passed_values, restate_signature
from memlab.ir import Op, Type, Value, attributes
from memlab.ir.graphs import postorder
from memlab.ir.symbols import has_body
from memlab.semantics import Role

_REACH = 3
LONG_TEXT = 200
# A global that is constant cannot be filled in place of being read.
_DECORATIONS = ("alignment", "arg_attrs", "res_attrs", "constant")
Family = Callable[[Draft], Iterator[Rewrite]]


def _code(draft: Draft) -> list[Op]:
    """The ops within functions, less the terminators."""
    return [
        op
        for op in draft.module.walk()[1:]
        if draft.role(op.block.region.op) is not Role.MODULE and not draft.ends_block(op)
    ]


def _erase(ids: Sequence[int], stand_in: str, draft: Draft) -> None:
    """Erase ops. Their users get a stand-in or, with `NOTHING`, are erased too.

    %b = bufferization.clone %a   =>   use(%a)
    use(%b)
    """
    draft.erase_all(draft.present(ids), stand_in)


def _halvings(items: Sequence[int], smallest: int) -> Iterator[Sequence[int]]:
    """All the items, then their halves, their quarters and so on."""
    size = len(items)
    while size >= smallest:
        yield from (items[start : start + size] for start in reversed(range(0, len(items), size)))
        size = (size + 1) // 2 if size > 1 else 0


def _keep_only(story: Collection[int], reach: float, stand_in: str, draft: Draft) -> None:
    """Keep only these ops, the ops around them and their backward slice, to the depth `reach`.

    %a = memref.alloc()             =>   %a = memref.alloc()
    %b = memref.alloc()                  memref.dealloc %a
    memref.dealloc %a  // to keep
    """
    needed: set[Op] = set()
    work = deque((op, 0) for op in draft.present(story))
    while work:
        op, distance = work.popleft()
        if op not in needed:
            needed.add(op)
            ends = [block.ops[-1] for block in op.blocks if block.ops and draft.ends_block(block.ops[-1])]
            work.extendleft((other, distance) for other in (*ends, op.parent) if other)
            sources = (value.op for value in op.operands if value.op)
            work.extend((near, distance + 1) for near in sources if distance < reach or not near.operands)
    draft.erase_all([op for op in _code(draft) if op not in needed and op.parent in needed], stand_in)
    draft.commit()
    _erase_symbols([op.id for op in _unreferenced(draft) if op not in needed and op.symbol != "main"], draft)


def around(story: Collection[int]) -> list[Rewrite]:
    """Rewrites that keep little but the ops involved in a fault, which is often enough."""
    near = [partial(_keep_only, story, _REACH, choice) for choice in (ONE, ZERO)]
    return [*near, partial(_keep_only, story, math.inf, NOTHING)]


def keep_function_at(line: int, draft: Draft) -> None:
    """Empty every function but the one at this line, and erase those that it does not call.

    func.func @kept() { func.call @f() }   =>   func.func @kept() { func.call @f() }
    func.func @f() { A }                        func.func @f() { return }
    func.func @g() { B }
    """
    inner = (op for op in draft.module.walk()[1:] if draft.role(op.block.region.op) is not Role.MODULE)
    found = next((op for op in inner if op.line == line), None)
    if found is None:
        raise Inapplicable
    top = next(op for op in found.ancestors() if draft.role(op.block.region.op) is Role.MODULE)
    kept = set(top.walk())
    draft.erase_all([op for op in _code(draft) if op not in kept], ZERO)
    draft.commit()
    _erase_symbols([op.id for op in _unreferenced(draft) if op is not top], draft)


def _top_level(draft: Draft) -> list[Op]:
    return [op for op in draft.module.walk()[1:] if draft.role(op.block.region.op) is Role.MODULE]


def _unreferenced(draft: Draft) -> list[Op]:
    named = named_symbols(draft.module.walk())
    return [op for op in _top_level(draft) if op.symbol not in named]


def _erase_symbols(ids: Sequence[int], draft: Draft) -> None:
    """Erase these symbols, and those that only they refer to.

    memref.global @data                          =>   func.func @main() { A }
    func.func @f() { memref.get_global @data }
    func.func @main() { A }
    """
    tops = _top_level(draft)
    by_name: dict[str | None, list[Op]] = {}
    for op in tops:
        by_name.setdefault(op.symbol, []).append(op)

    def referenced(op: Op) -> Iterator[Op]:
        inner = [op] if draft.role(op) is Role.MODULE else op.walk()
        return (other for name in named_symbols(inner) for other in by_name.get(name, ()))

    doomed = set(postorder(draft.present(ids), referenced))
    doomed -= set(postorder([op for op in tops if op not in doomed], referenced))
    draft.erase_all([op for op in tops if op in doomed], NOTHING)


def unused_symbols(draft: Draft) -> Iterator[Rewrite]:
    ops = _unreferenced(draft)
    others, mains = ([op.id for op in ops if (op.symbol == "main") == is_main] for is_main in (False, True))
    return (partial(_erase_symbols, ids) for group in (others, mains) for ids in _halvings(group, 1))


def nests(draft: Draft) -> Iterator[Rewrite]:
    """Rewrites that inline many regions and calls at once, so that depth does not cost a step a level."""
    effects = draft.contracts.effects
    flows = ((op, effects(op).contract.regions) for op in _code(draft))
    ids = [op.id for op, flow in flows if draft.role(op) is Role.CALL or (flow and flow.kind != "body")]
    return (partial(inline_all, run) for run in _halvings(ids, max(32, len(ids) // 8)))


def branches(draft: Draft) -> Iterator[Rewrite]:
    ids = [op.id for op in draft.module.walk() if op.successors]
    return (partial(straighten, run, number) for run in _halvings(ids, 8) for number in (0, -1))


def runs_of_ops(draft: Draft) -> Iterator[Rewrite]:
    ids = [op.id for op in _code(draft) if draft.role(op) is not Role.CONSTANT]
    return (partial(_erase, run, choice) for run in _halvings(ids, 4) for choice in (EXISTING, NOTHING))


def single_ops(draft: Draft) -> Iterator[Rewrite]:
    used = draft.users()
    for op in reversed(_code(draft)):
        if draft.role(op) is not Role.CONSTANT:
            yield partial(_erase, [op.id], NOTHING)
            if any(result in used for result in op.results):
                yield partial(_erase, [op.id], EXISTING)


def replaced_values(draft: Draft) -> Iterator[Rewrite]:
    used = draft.users()
    for op in reversed(_code(draft)):
        if any(result in used for result in op.results):
            choices = (
                (EXISTING, OTHER_EXISTING) if draft.role(op) is Role.CONSTANT else (OTHER_EXISTING, ZERO, ONE)
            )
            yield from (partial(_erase, [op.id], choice) for choice in choices)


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
    """Use a buffer in place of its view. The type changes, so the tool rejects it for some users.

    %v = memref.cast %a   =>   memref.dealloc %a
    memref.dealloc %v
    """
    op = draft.op(op_id)
    source = _viewed(draft, op.results[0])
    if source is op.results[0]:
        raise Inapplicable
    draft.replace(op.results[0], source)
    draft.erase(op)


def _retype(old: Type, new: Type, is_fresh: bool, draft: Draft) -> None:
    """Replace all views of one type by their buffers, or by new ones, and retype what they are passed to.

    %v = memref.cast %a                  =>   func.call @f(%a) : (memref<4xf32>)
    func.call @f(%v) : (memref<?xf32>)
    """
    ops = draft.module.walk()
    sources = {v: _viewed(draft, v) for op in ops for v in op.defined_values if v.type is old}
    for value, source in sources.items():
        if value.op and draft.contracts.effects(value.op).views:
            is_reused = source.type is new and not is_fresh
            draft.replace(value, source if is_reused else draft.make_value(new, value.op, ZERO, value.name))
    for value in sources:
        value.type = new
    draft.sweep()
    for op in draft.module.walk():
        if draft.role(op) is Role.FUNCTION and has_body(op):
            restate_signature(draft, op)


def views(draft: Draft) -> Iterator[Rewrite]:
    ops = [op for op in reversed(draft.module.walk()) if draft.contracts.effects(op).views]
    types = dict.fromkeys((op.results[0].type, _viewed(draft, op.results[0]).type) for op in ops)
    for old, new in types:
        if old is not new:
            yield from (partial(_retype, old, new, is_fresh) for is_fresh in (False, True))
    yield from (partial(_skip_view, op.id) for op in ops)


def _drop_listed(op_id: int, is_retained: bool, position: int, draft: Draft) -> None:
    """Drop one freed or retained buffer from a `bufferization.dealloc`.

    dealloc (%a, %b) if (%p, %q) retain (%r)   =>   dealloc (%a) if (%p) retain (%r)
    """
    op = draft.op(op_id)
    buffers, conditions, retained = op.segments()
    if position >= len(retained if is_retained else buffers):
        raise Inapplicable
    for group in [retained] if is_retained else [buffers, conditions]:
        del group[position]
    if is_retained:
        result = op.results[position]
        op.set_results([other for other in op.results if other is not result])
        result.owner = op.block  # it is no result of the op any more
        draft.replace(result, draft.stand_in(result, op, ZERO))
    op.set_segments([buffers, conditions, retained])


def operands(draft: Draft) -> Iterator[Rewrite]:
    for op in draft.module.walk():
        if draft.role(op) is Role.CONDITIONAL_FREE and len(groups := op.segments()) == 3:
            for is_retained, group in ((True, groups[2]), (False, groups[0])):
                yield from (partial(_drop_listed, op.id, is_retained, i) for i in reversed(range(len(group))))


def _strip_attributes(ids: Sequence[int], draft: Draft) -> None:
    """Drop discardable attributes, and properties that are seldom needed.

    memref.alloc() {alignment = 64, my.tag}   =>   memref.alloc()
    """
    for op in draft.present(ids):
        op.become(op.name, op.properties)
        for name in _DECORATIONS:
            op.set_attr(name, None)


def _zero_data(ids: Sequence[int], draft: Draft) -> None:
    """Replace long constant data by zeros.

    arith.constant dense<"0x3F80...">   =>   arith.constant dense<0.0>
    """
    for op in draft.present(ids):
        for name, text in attributes.entries(op.properties).items():
            if _is_long(text) and text.startswith(("dense<", weights.DENSE_PREFIX)):
                op.set_attr(name, literal(Type(text.rpartition("> : ")[2]), 0) or text)


def _is_long(text: str) -> bool:
    return len(text) > LONG_TEXT or weights.DENSE_PREFIX in text


def has_long_data(op: Op) -> bool:
    return _is_long(op.properties)


def long_constants(draft: Draft) -> Iterator[Rewrite]:
    ids = [op.id for op in draft.module.walk() if has_long_data(op)]
    return (partial(_zero_data, run) for run in _halvings(ids, 1))


def decoration_count(op: Op) -> int:
    return bool(op.attributes) + sum(name in op.properties[:LONG_TEXT] for name in _DECORATIONS)


def decorations(draft: Draft) -> Iterator[Rewrite]:
    ids = [op.id for op in draft.module.walk() if decoration_count(op)]
    return (partial(_strip_attributes, run) for run in _halvings(ids, 1))


# Each of these can take a large part of the program at once.
BULK_FAMILIES: Sequence[Family] = (unused_symbols, long_constants, runs_of_ops, nests, branches)
FAMILIES: Sequence[Family] = (
    *BULK_FAMILIES,
    control_flow,
    single_ops,
    passed_values,
    views,
    operands,
    replaced_values,
    decorations,
)
# These take time quadratic in the size of the program, and some make it larger on the way to a smaller one.
FINE_FAMILIES: Sequence[Family] = (accesses, substitutions, new_buffers, selections, plain_choices)
DETOURS: Sequence[Family] = (new_buffers, selections, plain_choices)

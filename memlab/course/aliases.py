"""The quiz on whether two buffers are one allocation. Origin analysis marks it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from memlab.course.buffers import buffer_named, buffers_of, require_contracts, where_from
from memlab.course.handout import ProgramLike, make_sheet
from memlab.course.quiz import Item, Quiz, varied
from memlab.errors import InputError
from memlab.ir import Value
from memlab.program import Program

_TASK = "Answer as origin analysis does. Unknown means that the origins alone do not settle it."
_CHOICES = ("yes", "no", "unknown")
_MOST_BUFFERS = 30  # of one function, from which pairs are drawn


def alias_quiz(source: ProgramLike, function: str | None, ask: Sequence[str]) -> Quiz:
    program = make_sheet(source, function)
    require_contracts(program)
    items = []
    for text in [ask] if isinstance(ask, str) else ask:
        if len(names := text.replace(",", " ").split()) != 2:
            raise InputError(f"cannot ask '{text}'; name two buffers, as in '%a %b'")
        items.append(_item(program, *(buffer_named(program, name, function) for name in names)))
    if not ask:
        functions = [program.function(function)] if function else program.functions
        pairs = (
            pair for each in functions for pair in combinations(buffers_of(each)[::-1][:_MOST_BUFFERS], 2)
        )
        items = varied([_item(program, a, b) for b, a in pairs if _share_a_scope(a, b)])
    return Quiz("Are they one allocation?", _TASK, program, items, "origins")


def _share_a_scope(earlier: Value, later: Value) -> bool:
    owner = later.block.region.op
    around = [later.block, *(op.block for op in (owner, *owner.ancestors()) if op.parent)]
    is_inside = earlier.op in (owner, *owner.ancestors())
    return not is_inside and any(earlier.block in (block, block.region.blocks[0]) for block in around)


def _item(program: Program, a: Value, b: Value) -> Item:
    answer = program.same_allocation(a, b)
    reason = f"The answer is {answer.verdict}: {answer.reason}."
    if answer.same is None and answer.rule != "shared":
        merged = (value for value in (a, b) if len(program.analysis.origins_of(value)) > 1)
        reason = " ".join([reason, *(where_from(program, value) for value in merged)])
    return Item(f"{a!r} and {b!r}", [a.line, b.line], _CHOICES, answer.verdict, reason)

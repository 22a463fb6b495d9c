"""Finds the ops and declared functions of a program that a contract would tell memlab about."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from memlab.diagnose.drafting.choices import Choice, choices_for
from memlab.ir import Op, Symbols, Type
from memlab.ir.symbols import has_body
from memlab.program import Program
from memlab.semantics import Role
from memlab.semantics.gaps import SCRIPT_DIALECTS, Gaps
from memlab.semantics.table import IN_A_FILE

Signature = tuple[tuple[Type, ...], tuple[Type, ...]]


class Sighting(NamedTuple):
    """One op, or one call of a function. If it `is_assumed` to obey the ABI, it hinders no verdict."""

    key: str
    signature: Signature
    place: str
    line: str
    choices: list[Choice]
    is_assumed: bool


def sightings(program: Program) -> Iterator[Sighting]:
    written, source = {op.id: op for op in program.written.module.walk()}, program.module.source
    for key, followed, is_assumed in _without_contracts(program.followed):
        op = written.get(followed.id, followed)
        signature = tuple(v.type for v in op.operands), tuple(v.type for v in op.results)
        place = f"{source.name}:{op.line}" if op.line else source.name
        choices = list(choices_for(op, is_call=key.startswith("@")))
        yield Sighting(key, signature, place, source.line_text(op.line).strip(), choices, is_assumed)


def _without_contracts(program: Program) -> Iterator[tuple[str, Op, bool]]:
    """An op with regions brings along the ops that end them, since its contract needs their roles."""
    contracts, symbols, ops = program.contracts, Symbols(), program.module.walk()
    gaps, unknown = Gaps(program.module.root, contracts, symbols), set(contracts.unknown_among(ops))
    holders: set[Op | None] = set()
    for op in (op for op in ops if op.dialect not in SCRIPT_DIALECTS):
        effects, gap = contracts.effects(op), gaps.at(op)
        matters = op in unknown or bool(gap and IN_A_FILE in gap.remedy)
        callee = symbols.callee(op) if op.attr("callee") else None
        is_known = op.name in contracts.builtin or op.dialect == "llvm"
        if callee and not has_body(callee) and (is_known or effects.role is Role.CALL):
            if matters or (effects.touches_buffers and not effects.declared):
                yield f"@{callee.symbol}", op, not matters
        elif not is_known:
            is_end = op.parent in holders and op is op.block.ops[-1] and not op.results
            steers = op.successors or (is_end and not effects.declared)
            if matters or (steers and effects.role is Role.PLAIN):
                yield op.name, op, False
        if op.regions and not is_known and (matters or effects.declared):
            holders.add(op)

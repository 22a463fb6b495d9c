"""Why an alarm stayed open, going by the values that decide the frees and that the proof follows least."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from memlab.checker.structure.module_facts import ModuleFacts
from memlab.checker.transfer.integer_ops import RULES
from memlab.ir import Op, Value
from memlab.ir.graphs import reachable
from memlab.ir.symbols import is_private
from memlab.semantics import Role
from memlab.semantics.dialects import choice_of

_REUSE = "make the test once, and use its i1 result wherever it is needed"


class Cause(NamedTuple):
    """Of several, the one with the lowest `rank` is the likeliest."""

    rank: int
    reason: str
    remedy: str


SHORT_OF_WORK = Cause(
    0, "the proof that follows counters and flags ran out of work", "raise max_work (--max-work)"
)


def likely_cause(facts: ModuleFacts, entry: Op) -> Cause | None:
    ops = facts.ops_reached_from([entry])
    frees = [op for op in ops if facts.contracts.effects(op).frees]
    regions = dict.fromkeys(
        op.block.region for free in frees for op in (free, *free.ancestors()) if op.parent
    )
    ends = [block.ops[-1] for region in regions for block in region.blocks if block.successors]
    choices = filter(None, map(choice_of, [*(region.op for region in regions), *ends]))
    guards = [value for choice in choices for value in choice.operands]
    guards += [value for free in frees for value in free.operands if value.type.integer_bits]
    sources = reachable(guards, lambda value: _sources(facts, value))
    return min((cause for value in sources for cause in _causes(facts, value)), default=None)


def _sources(facts: ModuleFacts, value: Value) -> list[Value]:
    op = value.op
    is_computed = op and (op.name in RULES or facts.contracts.effects(op).role is Role.SELECT)
    return [operand for operand in op.operands if not operand.type.is_buffer] if op and is_computed else []


def _causes(facts: ModuleFacts, value: Value) -> Iterator[Cause]:
    op = value.op
    if op is None or op.regions:
        is_parameter = op is None and value.block.is_entry and value.block.region.op in facts.ops
        if not is_parameter and value.type.integer_bits > 1:
            reason = f"it rests on {value!r}, which the proof follows only by a few comparisons"
            yield Cause(4, reason, "carry ownership in an i1 flag beside the buffer")
        return
    effects = facts.contracts.effects(op)
    if effects.role is Role.LOAD and effects.contract.access:
        yield _of_a_load(facts, op, op.operands[effects.contract.access.buffer])
    elif "none" not in (op.attr("fastmath") or "none"):
        yield Cause(2, f"it rests on {value!r} (line {op.line}), which fast-math flags leave open", _REUSE)
    elif op.name not in RULES and effects.role not in (Role.SELECT, Role.CONSTANT) and op not in facts.callee:
        yield Cause(2, f"it rests on {value!r} (line {op.line}), and {op.name} may give any value", _REUSE)


def _of_a_load(facts: ModuleFacts, load: Op, buffer: Value) -> Cause:
    memory, source = facts.private_memory, buffer.op
    rests = f"it rests on what line {load.line} loads from"
    if source and facts.contracts.effects(source).role is Role.GLOBAL:
        name = source.attr("name") or ""
        if (cell := memory.global_cells.get(load)) and cell.is_written:
            remedy = f"set {name} before it is read, or give it its initial value again before returning"
            return Cause(1, f"{rests} {name}, which may hold what an earlier call left there", remedy)
        if (definition := facts.symbols.lookup(source, name)) and not is_private(definition):
            return Cause(0, f"{rests} {name}, which other modules may change", f"make {name} private")
        remedy = f"give {name} an initial value, and use it only in loads and stores at constant indices"
        return Cause(5 if cell else 0, f"{rests} {name}, whose contents are not known", remedy)
    if source and memory.accesses(buffer) is None:
        remedy = f"use {buffer!r} only in loads and stores, with no view or copy of it"
        return Cause(0, f"{rests} {buffer!r}, which other ops may change", remedy)
    return Cause(
        3, f"{rests} {buffer!r}, which may differ from load to load", "load it once, and reuse the value"
    )

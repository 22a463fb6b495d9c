"""Why a buffer leaks. Any allocation leaks once all else is cut away, which would explain nothing."""

from __future__ import annotations

from memlab.interpreter import Fault
from memlab.interpreter.records.faults import LEAK
from memlab.program import Program

_HAS_FREE = "a free that this run misses"


def leak_causes(fault: Fault) -> set[str]:
    """What a reproducer must keep: that a call hands the buffer over, and a free that was meant for it.

    For a fault of another kind, nothing.
    """
    if fault.kind != LEAK:
        return set()
    causes = {link.how for link in fault.chain if link.how == "return"}
    return causes | {_HAS_FREE} if _has_free(fault, fault.program.followed) else causes


def _has_free(fault: Fault, program: Program) -> bool:
    names = {name for link in fault.chain for name in program.analysis.resolve(link.value)}
    effects = program.contracts.effects
    return any(op.operands[i] in names for op in program.module.walk() for i in effects(op).frees)

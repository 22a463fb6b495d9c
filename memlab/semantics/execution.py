"""What follows from MLIR's and C's own definitions when an op runs, whatever its contract says."""

from __future__ import annotations

from memlab.ir import Op, Symbols, Value
from memlab.ir.attributes import UPSTREAM_DIALECTS
from memlab.ir.symbols import has_body
from memlab.semantics.dialects import definition_of
from memlab.semantics.model import Effects, Role
from memlab.semantics.table import Contracts

_ENDING_FUNCTIONS = (
    *("exit", "_exit", "_Exit", "quick_exit", "abort", "pthread_exit", "thrd_exit"),
    *("__assert_fail", "__assert_rtn", "__stack_chk_fail", "_ZSt9terminatev"),
)
# These are common names, so they count only with C's arguments: a status and a format.
_ENDING_WITH_A_MESSAGE = ("err", "errx")
_UNWINDING_FUNCTIONS = (
    *("longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "__cxa_throw", "__cxa_rethrow", "_Unwind_Resume"),
)
_RESUMING_FUNCTIONS = (
    *("@setjmp", "@_setjmp", "@sigsetjmp", "@__sigsetjmp", "@vfork", "@getcontext", "@swapcontext"),
)
TRAPS = ("llvm.intr.trap", "llvm.intr.ubsantrap", "nvvm.exit")


def never_returns(op: Op, symbols: Symbols) -> bool:
    """Whether the op is a trap, or a call of an external function that ends the program."""
    callee = symbols.callee(op)
    if op.name == "func.call_indirect" and (source := op.operands[0].op) and source.name == "func.constant":
        callee = symbols.lookup(op, source.attr("value") or "")
    if callee is None or has_body(callee):
        return op.name in TRAPS
    is_marked = (
        callee.attr("llvm.noreturn") is not None
        or callee.attr("noreturn") is not None
        or '"noreturn"' in (callee.attr("passthrough") or callee.attr("llvm.passthrough") or "")
    )
    is_last = op.block.ops[-2:-1] == [op] and definition_of(op.block.ops[-1]).is_unreachable
    has_message = callee.symbol in _ENDING_WITH_A_MESSAGE and len(op.operands) >= 2
    return callee.symbol in _ENDING_FUNCTIONS or has_message or is_marked or is_last


def unwinds(callee: Op) -> bool:
    """Whether an external function goes on elsewhere in the program, in place of returning."""
    return callee.symbol in _UNWINDING_FUNCTIONS


def returns_twice(op: Op) -> bool:
    """Whether the op calls a C function that a later jump may return from again."""
    return "callee" in op.properties and op.attr("callee") in _RESUMING_FUNCTIONS


def is_open_to_witness(op: Op, contracts: Contracts, symbols: Symbols) -> bool:
    """Whether a witness may say what the op computes: it is an external call, or a user's declared op."""
    if contracts.effects(op).role is Role.CALL:
        return True
    if callee := symbols.callee(op):
        return not has_body(callee)
    is_declared = op.name in contracts.declared or f"{op.dialect}.*" in contracts.declared
    return is_declared and op.dialect not in UPSTREAM_DIALECTS


def sizing_operands(op: Op, effects: Effects, buffer: Value) -> list[Value]:
    """The operands of which one, by being empty, keeps the op from touching any element of `buffer`."""
    if op.dialect == "linalg":
        return [value for value in op.operands if value.type.is_buffer]
    return [buffer] if effects.role in (Role.COPY, Role.CLONE) or op.name == "gpu.memset" else []

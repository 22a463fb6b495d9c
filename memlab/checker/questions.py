"""Puts into words what a check left open, and what it took on trust."""

from __future__ import annotations

from typing import Any, NamedTuple

from memlab.checker.bounds.ops.arithmetic import MOST_VECTOR_SCALE
from memlab.checker.causes import Cause
from memlab.checker.domain.alarms import DESCRIPTOR, ENDLESS, ESCAPE, LOWERING, RACE, Alarm
from memlab.checker.replay.overruns import BoundsReport, OpenAccess
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.interpreter.records import faults
from memlab.ir import Op
from memlab.semantics.flow import enclosing_function
from memlab.semantics.gaps import Gap
from memlab.semantics.resources import sparse
from memlab.semantics.table import how_to_declare

UNKNOWN_OP, LIMIT = "unknown-op", "limit"
_MOST_NAMES = 6
_DESCRIPTIONS = {
    faults.LEAK: "{buffer} may never be freed",
    faults.ABI_VIOLATION: "a buffer that the caller must not free may be returned here",
    faults.DOUBLE_FREE: "{op} may free a buffer that is already freed",
    faults.USE_AFTER_FREE: "{op} may use a buffer that has been freed",
    faults.INVALID_FREE: "{op} may free a buffer that is not its to free",
    faults.ASSERTION: "this assertion of ownership may fail",
    DESCRIPTOR: "{op} may keep an unranked memref beyond the stack scope of its cast",
    ENDLESS: "a task may loop or recurse here for ever",
    RACE: "a buffer may end at {op} while work that uses it is pending",
    ESCAPE: "a buffer may end here while a stored copy, tensor or raw pointer still refers to it",
}


class Question(NamedTuple):
    """Something that was neither ruled out nor shown. `remedy` says what would settle it.

    `kind` is a kind of fault, or "escape", "race", "descriptor", "endless-task", "lowering", "unknown-op"
    or "limit".
    """

    kind: str
    op: Op
    function: str
    reason: str
    remedy: str
    line: int
    column: int

    def __repr__(self) -> str:
        return f"<Question {self.kind} in @{self.function}, line {self.line}: {self.reason}>"

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "op": self.op.name}


def _question(facts: ModuleFacts, kind: str, op: Op, reason: str, remedy: str) -> Question:
    function = enclosing_function(op, facts.contracts).symbol or op.symbol or ""
    return Question(kind, op, function, reason, remedy, op.line, op.column)


def _describe(alarm: Alarm) -> str:
    buffer = next((repr(result) for result in alarm.op.results if result.type.is_buffer), "")
    return _DESCRIPTIONS[alarm.kind].format(op=alarm.op.name, buffer=buffer)


def pending(facts: ModuleFacts, alarm: Alarm) -> Question:
    return _question(facts, alarm.kind, alarm.op, _describe(alarm), "run the deallocation passes")


def lowering_hazard(facts: ModuleFacts, alarm: Alarm) -> Question:
    reason = (
        f"{alarm.op.name} may be given a shifted view beside another name of its allocation; MLIR's lowering "
        "of it compares aligned pointers, and so frees the allocation twice, or while it is retained"
    )
    remedy = "give it the base buffer in place of the view"
    return _question(facts, LOWERING, alarm.op, reason, remedy)


def unreplayed(facts: ModuleFacts, alarm: Alarm, stopped: str | None, cause: Cause | None) -> Question:
    if alarm.kind == DESCRIPTOR:
        reason = "compiled code keeps its descriptor on the stack"
        remedy = "cast it to a ranked memref first"
    elif alarm.kind == ENDLESS:
        reason, remedy = "what the host does meanwhile is not followed", "give it a bound, as in an scf.for"
    elif stopped:
        reason = f"the run that would show it stopped: {stopped}"
        remedy = "remove that obstacle, or raise max_steps"
    elif alarm.kind == RACE:
        reason = "no wait is known to cover that work, and no input that was tried shows the race"
        remedy = "wait for its token first, or say what the op that waits for it awaits in a contracts file"
    elif alarm.kind == ESCAPE or (facts.opaque and not cause):
        reason = "references kept in memory or in handles are followed only in simple cases"
        remedy = "pass the buffer as an SSA value, or run the program on the inputs that matter"
    elif alarm.kind != faults.LEAK and enclosing_function(alarm.op, facts.contracts) in facts.reallocating:
        reason = "no input that was tried shows it, but memref.realloc may move even a buffer that shrinks"
        remedy = "use only the result of a realloc, or run the program on an input that fails"
    elif cause:
        reason, remedy = f"no input that was tried shows it, and {cause.reason}", cause.remedy
    else:
        reason = "no input that was tried shows it, so it may rest on values that the proof does not follow"
        remedy = "carry ownership in an i1 flag beside the buffer, or run the program on an input that fails"
    return _question(facts, alarm.kind, alarm.op, f"{_describe(alarm)}; {reason}", remedy)


def unknown_op(facts: ModuleFacts, op: Op) -> Question:
    reason = f"no contract says what {op.name} does with buffers"
    return _question(facts, UNKNOWN_OP, op, reason, how_to_declare(op, facts.contracts))


def unfollowed(facts: ModuleFacts, gap: Gap) -> Question:
    is_raw_free = gap.may_free and gap.op.attr("callee") is not None
    return _question(facts, ESCAPE if is_raw_free else UNKNOWN_OP, gap.op, gap.reason, gap.remedy)


def open_access(facts: ModuleFacts, access: OpenAccess) -> Question:
    return _question(facts, faults.OUT_OF_BOUNDS, *access)


def bounds_assumptions(facts: ModuleFacts, bounds: BoundsReport | None) -> list[str]:
    if bounds is None:
        return ["accesses stay in bounds, which is not proved"]
    candidates = [
        (
            bounds.assumes_sizes,
            "no allocation has a negative size, and no size or product of sizes overflows",
        ),
        (bounds.assumes_vector_scale, f"vscale is at most {MOST_VECTOR_SCALE}"),
        (bounds.accesses and facts.externals, "external code stays within the buffers that it is given"),
    ]
    return [text for applies, text in candidates if applies]


def exhausted(facts: ModuleFacts, entry: Op) -> Question:
    reason = f"the proof for @{entry.symbol} went past the limit on its work"
    return _question(facts, LIMIT, entry, reason, "raise max_work (--max-work), or check smaller functions")


def _about_pending_work(facts: ModuleFacts) -> list[tuple[bool, str]]:
    is_deferred = facts.orderings.has_deferred_work
    queues = [queue.type for ordering in facts.orderings.of.values() for queue in ordering.joins]
    return [
        (is_deferred, "asynchronous work has no race on the contents of buffers, which is out of scope"),
        (
            is_deferred,
            "callers free no argument or result while work on it is still pending",
        ),
        (
            any(o.signals and facts.contracts.effects(op).fresh for op, o in facts.orderings.of.items()),
            "a buffer that is handed on with the token of its allocation is used only after that token",
        ),
        (
            any(type_.is_memref for type_ in queues),
            "each transfer is awaited once, by the tag and index that it was started with",
        ),
        (any(type_.stands_for_work for type_ in queues), "each group gets as many tokens as its size says"),
    ]


def assumptions(facts: ModuleFacts) -> list[str]:
    def listed(names: dict[str, None]) -> str:
        more = len(names) - _MOST_NAMES
        return ", ".join(list(names)[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")

    has_buffer_arguments = any(v.type.is_buffer for f in facts.entries for v in f.regions[0].blocks[0].args)
    candidates = [
        (
            has_buffer_arguments,
            "callers pass live buffers, keep them alive during the call, and free the results",
        ),
        (
            facts.externals,
            "external code keeps and frees no argument, returns no address of one, and returns distinct new "
            "buffers: " + listed(facts.externals),
        ),
        (facts.declared, f"these do what their contracts say: {listed(facts.declared)}"),
        (
            facts.frees_manually and has_buffer_arguments,
            "arguments that a manual free takes are handed over by agreement, and share no allocation",
        ),
        (facts.addresses, "different allocations never have the same address, even after one is freed"),
        (facts.has_pointers, "no allocation fails, so none is null, even if it has no bytes"),
        (
            any(map(sparse.shows_storage, facts.all_ops())),
            "no view of a sparse tensor is used after an insertion into it by another function or iteration",
        ),
        *_about_pending_work(facts),
    ]
    return [text for applies, text in candidates if applies]

"""The sentences that say why bufferization allocated or copied."""

from __future__ import annotations

from typing import Any, NamedTuple

from memlab.ir import Op, Value
from memlab.passes.bufferization.verdicts import Conflict, Use, Verdicts, has_destination
from memlab.semantics import Contracts, Role

CONFLICT, INSERT, NEW_TENSOR, SELF_COPY, UNKNOWN = "conflict", "insert", "new-tensor", "self-copy", "unknown"
_PARALLEL_LOOPS = ("scf.forall", "scf.parallel", "affine.parallel")
_SERIAL_LOOPS = ("scf.for", "scf.while", "affine.for")
_RESHAPES = ("tensor.collapse_shape", "tensor.reshape")
_ONLY_PASS_ON = (*_RESHAPES, "tensor.expand_shape", "tensor.extract_slice", "tensor.cast", "arith.select")
_INSERTS = ("tensor.insert_slice", "tensor.parallel_insert_slice")


class Reason(NamedTuple):
    """`sentence` is a format string over `facts`, and over `op`, the op that was bufferized."""

    rule: str
    sentence: str
    facts: dict[str, Any]


def why_out_of_place(use: Use, verdicts: Verdicts, contracts: Contracts) -> Reason:
    """Why an op may not work in the buffer of this operand."""
    if conflict := verdicts.conflict(use):
        return _conflict(use, conflict)
    if read_only := verdicts.read_only_alias(use):
        return _not_writable(use, read_only, contracts)
    return _shared_by_iterations(use, verdicts.origin(use)) or _unknown()


def _conflict(use: Use, conflict: Conflict) -> Reason:
    definition, write, read = conflict
    facts = {"tensor": use.value, "definition": definition, "write": write.op, "read": read.op}
    if write.op is read.op and write.position != read.position and not _repeats(write.op, definition):
        sentence = "{write} would overwrite {definition} while it still reads it through another operand."
    elif write.op is read.op:
        sentence = "{write} would overwrite {definition}, which it reads again in the next iteration."
    else:
        sentence = "{write} would overwrite {definition}, but {read} still needs its old contents."
    return Reason(CONFLICT, sentence, facts)


def _repeats(op: Op, definition: Value) -> bool:
    """Whether a loop runs the op again on the same tensor."""
    maker = definition.op or definition.block.region.op
    around_definition = {*maker.ancestors(), *([] if definition.op else [maker])}
    return any(outer.name in _SERIAL_LOOPS and outer not in around_definition for outer in op.ancestors())


def _not_writable(use: Use, origin: Value, contracts: Contracts) -> Reason:
    if origin.op is None:
        what = "an argument that the function may not write"
    elif contracts.effects(origin.op).role is Role.CONSTANT:
        what = "a constant"
    elif origin.op.name == "bufferization.to_tensor":
        what = "made from a buffer that is not marked `writable`"
    else:
        what = "read-only"
    subject = (
        "{tensor} is" if origin is use.value else "{tensor} may share its memory with {definition}, which is"
    )
    writer = (
        "a later op would write to it through {op}"
        if use.op.name in _ONLY_PASS_ON
        else "{op} would write to it"
    )
    sentence = f"{subject} {what}, and {writer}."
    return Reason("not-writable", sentence, {"tensor": use.value, "definition": origin})


def _shared_by_iterations(use: Use, origin: Value) -> Reason | None:
    """The analysis leaves no mark for this: every iteration of a parallel loop would write one buffer."""
    loop = next((outer for outer in use.op.ancestors() if outer.name in _PARALLEL_LOOPS), None)
    if loop is None:
        return None
    facts = {"tensor": use.value, "definition": origin, "loop": loop}
    maker = use.value.op
    part = "a slice of" if maker and maker.name == "tensor.extract_slice" else "in the buffer of"
    subject = "{tensor}" if origin is use.value else f"{{tensor}} is {part} {{definition}}, which"
    sentence = f"{subject} comes from outside {{loop}}, so all its iterations would write to it at once."
    inits = [operand for operand in loop.operands if operand.type.is_tensor]
    if origin in inits:
        facts["shared"] = [arg for arg in loop.arguments if arg.type.is_tensor][inits.index(origin)]
        sentence += " Only the loop's shared output, {shared}, can be written in place."
    return Reason("parallel-write", sentence, facts)


def why_allocated(op: Op, users: dict[Value, Op], contracts: Contracts) -> Reason:
    """Why an op allocates although the analysis left its operands in place."""
    if op.name in ("tensor.empty", "bufferization.alloc_tensor"):
        return _new_tensor(op, users)
    if op.name in _RESHAPES:
        sentence = "The layout of {tensor} is not known to be contiguous, so {op} cannot be a view of it."
        return Reason("layout", sentence, {"tensor": op.operands[0]})
    if contracts.effects(op).role is Role.YIELD and op.parent:
        sentence = "{loop} passes on a tensor that is not known to be in the buffer that the iteration got."
        return Reason("loop-result", sentence, {"loop": op.parent})
    if any(result.type.is_tensor for result in op.results) and not has_destination(op):
        return Reason("no-destination", "{op} has no destination operand to write its result into.", {})
    return _unknown()


def may_copy_its_operand(op: Op, contracts: Contracts) -> bool:
    """Whether the op copies an operand for reasons of its own, which are those of `why_allocated`."""
    return op.name in (*_RESHAPES, "bufferization.alloc_tensor") or contracts.effects(op).role is Role.YIELD


def why_converted(source: Value, buffer: Value, user: Op, contracts: Contracts) -> Reason:
    """Why a tensor's buffer is copied into one of another type, which `user` takes."""
    rule = "function-result" if contracts.effects(user).role is Role.RETURN else "layout"
    sentence = "{user} needs a {wanted}, and {tensor} has another layout or memory space: it is a {given}."
    return Reason(
        rule, sentence, {"user": user, "tensor": source, "wanted": buffer.type, "given": source.type}
    )


def _new_tensor(op: Op, users: dict[Value, Op]) -> Reason:
    tensor = op.results[0]
    if any(operand.type.is_tensor for operand in op.operands):
        return Reason(NEW_TENSOR, "{op} asks for a copy of {tensor}.", {"tensor": op.operands[-1]})
    if tensor not in users:
        return Reason(NEW_TENSOR, "{tensor} is a new tensor.", {"tensor": tensor})
    return Reason(
        NEW_TENSOR, "{tensor} is a new tensor for {user}.", {"tensor": tensor, "user": users[tensor]}
    )


def why_copied(op: Op, is_onto_itself: bool) -> Reason:
    """Why an op copies into a buffer that is already there."""
    if is_onto_itself:
        sentence = (
            "{tensor} was computed where {op} puts it, so this copy is onto itself; "
            "--cse --canonicalize removes it."
        )
        return Reason(SELF_COPY, sentence, {"tensor": op.operands[0]})
    if op.name in (*_INSERTS, "bufferization.materialize_in_destination"):
        sentence = "{tensor} was not computed in its place within {destination}, so {op} copies it there."
        return Reason(INSERT, sentence, {"tensor": op.operands[0], "destination": op.operands[1]})
    if op.name in ("tensor.pad", "tensor.concat"):
        return Reason(
            INSERT, "{op} copies its input into the larger tensor {tensor}.", {"tensor": op.results[0]}
        )
    if op.name == "ml_program.global_store":
        return Reason(INSERT, "{op} copies {tensor} into the global.", {"tensor": op.operands[0]})
    return _unknown()


def analysis_skipped() -> Reason:
    return Reason("copy-before-write", "The pass's options skip its analysis, so {op} writes to a copy.", {})


def _unknown() -> Reason:
    return Reason(UNKNOWN, "The reason is unknown: MLIR's analysis gives none for {op}.", {})

"""The sentences that say why bufferization allocated or copied."""

from __future__ import annotations

from typing import Any, NamedTuple

from memlab.ir import Op, Value
from memlab.passes.bufferization.verdicts import Conflict, Use, Verdicts, destinations
from memlab.semantics import Contracts, Role

CONFLICT, INSERT, NEW_TENSOR, SELF_COPY, UNKNOWN = "conflict", "insert", "new-tensor", "self-copy", "unknown"
_PARALLEL_LOOPS = ("scf.forall", "scf.parallel", "affine.parallel")
_WITHOUT_DESTINATION = ("concat", "from_elements", "generate", "pad", "splat")
_RESHAPES = ("tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape", "tensor.cast")
_INSERTS = ("tensor.insert_slice", "tensor.parallel_insert_slice")


class Reason(NamedTuple):
    """`sentence` is a format string over `facts`, and over `op`, the op that was bufferized."""

    rule: str
    sentence: str
    facts: dict[str, Any]


def why_out_of_place(use: Use, verdicts: Verdicts, contracts: Contracts) -> Reason:
    """Why an op may not work in the buffer of this operand."""
    if conflict := verdicts.conflicts.get(use):
        return _conflict(use, conflict)
    if read_only := verdicts.read_only_origin(use):
        return _not_writable(use, read_only, contracts)
    return _shared_by_iterations(use, verdicts.origin(use)) or _unknown()


def _conflict(use: Use, conflict: Conflict) -> Reason:
    definition, write, read = conflict
    facts = {"tensor": use.value, "definition": definition, "write": write.op, "read": read.op}
    if write.op is read.op and write.position != read.position:
        sentence = "{write} would overwrite {definition} while it still reads it through another operand."
    elif write.op is read.op:
        sentence = "{write} would overwrite {definition}, which it reads again in the next iteration."
    else:
        sentence = "{write} would overwrite {definition}, but {read} still needs its old contents."
    return Reason(CONFLICT, sentence, facts)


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
        "{tensor} is" if origin is use.value else "{tensor} shares its memory with {definition}, which is"
    )
    sentence = f"{subject} {what}, and {{op}} or a later op would write to it."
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
    role = contracts.effects(op).role
    if op.name in ("tensor.empty", "bufferization.alloc_tensor"):
        return _new_tensor(op, users)
    if op.dialect == "tensor" and op.name.partition(".")[2] in _WITHOUT_DESTINATION:
        return Reason("no-destination", "{op} has no destination operand to write its result into.", {})
    if op.name in _RESHAPES:
        sentence = "The layout of {tensor} is not known to be contiguous, so {op} cannot be a view of it."
        return Reason("layout", sentence, {"tensor": op.operands[0]})
    if role is Role.YIELD and op.parent:
        sentence = "{loop} passes on a tensor that is not known to be in the buffer that the iteration got."
        return Reason("loop-result", sentence, {"loop": op.parent})
    if role is Role.RETURN:
        sentence = "The function's result must have another layout than the tensor that {op} returns."
        return Reason("function-result", sentence, {})
    if role is Role.CALL or op.name in ("bufferization.to_buffer", "bufferization.to_memref"):
        return Reason("layout", "{op} needs a buffer of another layout than its operand has.", {})
    if op.results and op.results[0].type.is_tensor and not destinations(op):
        return Reason("no-destination", "{op} has no destination operand to write its result into.", {})
    return _unknown()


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

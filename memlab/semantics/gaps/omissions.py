"""Gaps at ops whose contract is missing, or says too little."""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics.dialects import definition_of, llvm
from memlab.semantics.flow import region_channels
from memlab.semantics.gaps.gap import (
    ALLOCATES,
    EARLIER,
    FREES,
    Gap,
    changes_lifetimes,
    may_be_address,
    references,
    resources,
)
from memlab.semantics.gaps.survey import Survey
from memlab.semantics.model import Effects, Role
from memlab.semantics.table import (
    IN_A_FILE,
    handle_positions,
)

# They hold or name code in another language.
_FOREIGN_CODE = ("llvm.inline_asm", "llvm.call_intrinsic", "emitc.call_opaque", "emitc.verbatim")
_BY_NAME = f"say what {{name}} does under [ops] {IN_A_FILE}"


def op_without_contract(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    if effects.declared or not effects.known or effects.role is Role.CALL or llvm.passes_pointers_on(op):
        return None
    used = [value for inner in op.walk() for value in inner.operands]
    values = [*used, *op.defined_values]
    remedy = EARLIER if op.dialect == "llvm" else _BY_NAME.format(name=f'"{op.name}"')
    if found := references(values):
        reason = f"no contract says what {op.name} does with a {found[0]}, which may refer to memory"
    elif op.name in _FOREIGN_CODE:
        reason = f"the code within {op.name} is not checked"
    elif any(may_be_address(v.type) for v in values) and (FREES.search(op.name) or ALLOCATES.search(op.name)):
        reason = f"{op.name} has no contract, and by its name may allocate or free memory"
    elif op.dialect != "llvm" and used and not survey.addresses.isdisjoint(used):
        reason = f"no contract says what {op.name} does with the address of a buffer"
    else:
        return None
    return Gap(op, reason, remedy, may_free=True)


def outgrows_default(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    """A built-in `dialect.*` entry is known to be true only of ops like those that the dialect has today."""
    default = f"{op.dialect}.*"
    is_listed = op.name in survey.contracts.builtin or survey.contracts.declared.keys() & (op.name, default)
    if not effects.declared or is_listed:
        return None
    is_structured = op.dialect == "linalg"
    has_handle = any(v.type.is_of_a_dialect and not v.type.is_raw for v in (*op.operands, *op.results))
    is_plain = (
        bool(op.regions) if is_structured else not (op.regions or effects.touches_buffers or has_handle)
    )
    if is_plain:
        return None
    reason = f"{op.name} is not among the ops of its dialect that memlab knows"
    return Gap(op, reason, _BY_NAME.format(name=f'"{op.name}"'), may_free=True)


def contract_omits_a_type(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    """A user's contract speaks of buffers, and of other types only through `handles`."""
    declared, contract = survey.contracts.declared, effects.contract
    is_named = op.name in declared
    if not is_named and (op.name in survey.contracts.builtin or f"{op.dialect}.*" not in declared):
        return None
    if effects.role is not Role.PLAIN or (contract.regions and contract.regions.kind != "body"):
        return None
    found = references([*op.operands, *op.results])
    if found and is_named and not effects.touches_buffers and changes_lifetimes(contract):
        reason = f"the contract of {op.name} is about a {found[0]}, which is not followed here"
        return Gap(op, reason, "name the resource by its position, in fresh, frees or views")
    found += resources(op.operands)
    handles = handle_positions(contract, op)
    omitted = references([result for i, result in enumerate(op.results) if i not in handles])
    if omitted := [type_ for type_ in omitted if type_.is_token or not is_named]:
        reason = f"the contract of {op.name} does not say what its {omitted[0]} result refers to"
        return Gap(
            op, reason, f'if it is a token, give "{op.name}" signals = "all", and otherwise handles = "all"'
        )
    if found and not is_named and FREES.search(op.name):
        reason = f"{op.name} may free a {found[0]}, which the line for its whole dialect does not cover"
        return Gap(op, reason, _BY_NAME.format(name=f'"{op.name}"'), may_free=True)
    return None


def lingers_without_an_end(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    """A user's op that goes on using a buffer needs a tag, token or queue that says until when."""
    if not effects.lingers or not survey.contracts.declared_keys(op, survey.symbols):
        return None
    if op in survey.orderings.of and survey.orderings.of[op].is_deferred:
        return None
    reason = f"{op.attr('callee') or op.name} goes on using a buffer, and no contract says until when"
    return Gap(op, reason, "give it signals, stream or joins, or list its tag last under lingers")


def unexplained_region_argument(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    if not effects.contract.regions or op.dialect == "linalg" or definition_of(op).owns_region_buffers:
        return None
    entries = [region.blocks[0] for region in op.regions if region.blocks]
    buffers = [value for block in entries for value in block.args if value.type.is_buffer]
    if not buffers:
        return None
    channels = region_channels(op, survey.contracts)
    passed = {value for channel in channels for receiver in channel.receivers for value in receiver.values}
    if (buffer := next((value for value in buffers if value not in passed), None)) is None:
        return None
    reason = f"no contract says which buffer the region argument {buffer!r} of {op.name} is"
    remedy = "use the buffer by its outer name, or list the operands under the contract's regions"
    return Gap(op, reason, remedy, may_free=True, hides_buffers=True)

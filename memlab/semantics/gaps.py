"""The ops whose effect on memory the engines do not follow. Each rules out "safe", in a check and in a run.

`RULES` lists the kinds. To have the engines follow one, teach them its meaning and then narrow its rule.
An op that takes or gives a buffer and has no contract is not listed here: see `Effects.known`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from memlab.ir import Op, Symbols, Type, Value, attributes
from memlab.ir.graphs import reachable
from memlab.ir.symbols import has_body
from memlab.ir.syntax import unquote
from memlab.ir.types import TypeKind
from memlab.semantics.addresses import address_values, makes_a_pointer
from memlab.semantics.dialects import definition_of, llvm
from memlab.semantics.execution import returns_twice
from memlab.semantics.flow import enclosing_function, region_channels
from memlab.semantics.model import Contract, Effects, Role
from memlab.semantics.ordering import Orderings, limits
from memlab.semantics.ordering.allocations import DeferredAllocations
from memlab.semantics.ordering.index import STREAM_WAITS
from memlab.semantics.table import (
    IN_A_FILE,
    MANUAL,
    Contracts,
    handle_positions,
    has_unknown_regions,
    how_to_choose,
)
from memlab.semantics.tensor_lifetimes import sound_tensor_frees

# Their ops describe rewrites or dialects, and are no part of the program.
SCRIPT_DIALECTS = ("transform", "pdl", "pdl_interp", "irdl")
# They hold or name code in another language.
_FOREIGN_CODE = ("llvm.inline_asm", "llvm.call_intrinsic", "emitc.call_opaque", "emitc.verbatim")
_NONE = Type("none")

# Names are matched in part, since each runtime has its own prefix. `_Zd`, `_Zn` and `??` are C++ operators.
_NEW = r"|^(_Zn[wa]|\?\?(2|_U))"
_DELETE = r"|^(_Zd[la]|\?\?(3|_V)|del[A-Z])"
_FREES = re.compile(r"(?i:free(?!z)|dealloc|realloc|delete|destroy|release|munmap|drop_?ref)" + _DELETE)
_ALLOCATES = re.compile(r"(?i:alloc|memalign|mmap|sbrk|strn?dup)" + _NEW)
_C_ALLOCATES = re.compile(r"(?i:[mcv]alloc|aligned_alloc|memalign|mmap|llvm_alloc)" + _NEW)
_RUNTIMES = r"mgpu|cu(da)?[A-Z]|hip[A-Z]|pthread_create|thrd_create|__kmpc|MPI_I[a-z]+$|aio_"
_DEFERS = re.compile(rf"(?i:async|enqueue)|^({_RUNTIMES})")

_THROUGH_A_POINTER = "a buffer through a raw pointer, which is not followed"
_EARLIER = "check the program at a stage before it is lowered to this"
_BY_NAME = f"say what {{name}} does under [ops] {IN_A_FILE}"


class Gap(NamedTuple):
    op: Op
    reason: str
    remedy: str
    may_free: bool = False  # so what looks like a leak may be none
    hides_buffers: bool = False  # it gives buffers of unknown origin, so no run can go past it


class Gaps:
    """Finds the gaps of one module."""

    def __init__(self, root: Op, contracts: Contracts, symbols: Symbols) -> None:
        self.root = root
        self.contracts = contracts
        self.symbols = symbols
        self._allocations: dict[Op, DeferredAllocations] = {}

    def at(self, op: Op) -> Gap | None:
        if choice := self.contracts.open_choice(op):
            reason = f"the contract of {op.attr('callee') or op.name} is still open"
            return Gap(op, reason, how_to_choose(choice), may_free=True, hides_buffers=_gives_buffers(op))
        if llvm.UNFOLLOWED in op.attributes:
            return _beyond_pointers(op)
        effects = self.contracts.effects(op)
        if effects.declared and not op.regions and "@" not in op.properties and _has_plain_types(op):
            if definition_of(op).unfollowed:
                return _marked_in_its_dialect(self, op, effects)
            is_by_default = effects.touches_buffers and op.name not in self.contracts.builtin
            return _outgrows_default(self, op, effects) if is_by_default else None
        return next((gap for rule in RULES if (gap := rule(self, op, effects))), None)

    def everywhere(self) -> list[Gap]:
        """The gaps in order of appearance, less those within the regions of another."""
        found, work = [], [(self.root, False)]
        while work:
            op, in_function = work.pop()
            if op.dialect in SCRIPT_DIALECTS or op.name in llvm.CONSTANT_DATA:
                continue
            if gap := self.at(op) or (None if in_function else self._outside_functions(op)):
                found.append(gap)
            elif op.regions:
                in_function |= self.contracts.effects(op).role is Role.FUNCTION
                work += [(inner, in_function) for block in op.blocks[::-1] for inner in block.ops[::-1]]
        return found

    def _outside_functions(self, op: Op) -> Gap | None:
        if not self.contracts.effects(op).touches_buffers:
            return None
        reason = f"{op.name} stands outside any function, where nothing is checked"
        return Gap(op, reason, "move it into a func.func")

    @cached_property
    def at_startup(self) -> Gap | None:
        """Code that runs with any entry point, though nothing calls it."""
        ops = (op for block in self.root.blocks for op in block.ops if op.name in llvm.STARTUP)
        return next(map(self.at, ops), None)

    @cached_property
    def orderings(self) -> Orderings:
        return Orderings(self.root, self.contracts, self.symbols)

    @cached_property
    def addresses(self) -> set[Value]:
        return address_values(self.root, self.contracts, self.symbols)

    @cached_property
    def makes_pointers(self) -> bool:
        return any(map(makes_a_pointer, self.root.walk()))

    @cached_property
    def callbacks(self) -> list[Op]:
        """The functions whose address external code may get, keep, and call during any later call."""
        ops = self.root.walk()
        constants = [op for op in ops if op.name == "func.constant"]
        given = {value.type for op in ops for value in self._given_away(op)} if constants else set()
        leaving = [op for op in constants if op.results[0].type in given]
        return [
            function
            for op in leaving
            if (function := self.symbols.lookup(op, op.attr("value", lifted=True) or ""))
        ]

    def early_use(self, allocation: Op) -> Op | None:
        function = enclosing_function(allocation, self.contracts)
        if function not in self._allocations:
            self._allocations[function] = DeferredAllocations(function, self.orderings.of, self.contracts)
        return self._allocations[function].early_use(allocation)

    def functions_named_in(self, body: Op) -> list[Op]:
        """Those that it calls or takes the address of."""
        names = ((op, op.attr("value" if op.name == "func.constant" else "callee")) for op in body.walk())
        return [function for op, name in names if name and (function := self.symbols.lookup(op, name))]

    def _given_away(self, op: Op) -> list[Value]:
        role = self.contracts.effects(op).role
        if role is Role.CALL and op.attr("callee") is None:
            return op.operands[1:]
        callee = self.symbols.callee(op) if role is Role.CALL else None
        stays = role in (Role.SELECT, Role.BRANCH, Role.YIELD) or (callee and has_body(callee))
        return [] if stays else op.operands

    @cached_property
    def freed_tensors(self) -> set[Value]:
        """The results of `alloc_tensor` that a `dealloc_tensor` names."""
        freed = (op.operands[0] for op in self.root.walk() if op.name == "bufferization.dealloc_tensor")
        return {tensor for tensor in freed if tensor.op and tensor.op.name == "bufferization.alloc_tensor"}

    def stores_an_address(self, op: Op) -> bool:
        """Whether an op may write the address of a buffer to memory."""
        if op.name == "llvm.store":
            return op.operands[0] in self.addresses
        effects = self.contracts.effects(op)
        is_store = bool(effects.writes) and effects.role is not Role.CALL
        return is_store and any(value in self.addresses for inner in op.walk() for value in inner.operands)

    @cached_property
    def sound_tensor_frees(self) -> set[Op]:
        return sound_tensor_frees(self.root, self.contracts)

    def external_name(self, op: Op) -> str | None:
        """The function that an op calls or takes the address of, if it has neither body nor contract."""
        reference = op.attr("callee") or op.attr("global_name") or op.attr("value", lifted=True) or ""
        if not reference.startswith("@"):
            return None
        name, target = attributes.symbol_path(reference)[-1], self.symbols.lookup(op, reference)
        if target and (has_body(target) or target.attr("function_type") is None):
            return None
        contract = self.contracts.declared.get(f"@{name}")
        is_applied = op.attr("callee") and self.contracts.effects(op).touches_buffers
        return None if contract and (is_applied or not _changes_lifetimes(contract)) else name


def _is_reference(type_: Type) -> bool:
    """Whether values of a type may refer to memory without being buffers."""
    element = type_.element
    return element.is_of_a_dialect or (element.kind is TypeKind.OTHER and element is not _NONE)


def _has_plain_types(op: Op) -> bool:
    types = (value.type for value in (*op.operands, *op.results))
    return not any(type_.is_tensor or (type_.is_of_a_dialect and not type_.is_buffer) for type_ in types)


def _references(values: list[Value]) -> list[Type]:
    return [value.type for value in values if not value.type.is_buffer and _is_reference(value.type)]


def _may_be_address(type_: Type) -> bool:
    return type_.is_buffer or type_.is_tensor or type_.integer_bits >= 32 or _is_reference(type_)


def _changes_lifetimes(contract: Contract) -> bool:
    return any(fact != () for fact in (contract.fresh, contract.frees, contract.captures, contract.lingers))


def _gives_buffers(op: Op) -> bool:
    return any(result.type.is_buffer for result in op.results)


def _beyond_pointers(op: Op) -> Gap:
    """What `semantics.pointers` could not put in the followed form."""
    reason, callee = unquote(op.attr(llvm.UNFOLLOWED) or '""'), op.attr("callee")
    remedy = f'say what "{callee}" does under [functions] {IN_A_FILE}' if callee else _EARLIER
    return Gap(op, reason if reason[0] == "@" else f"{op.name} {reason}", remedy, True, hides_buffers=True)


def _marked_in_its_dialect(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    marked = definition_of(op).unfollowed
    if marked is None or not marked.applies(op):
        return None
    if op.name == "bufferization.dealloc_tensor" and op in gaps.sound_tensor_frees:
        return None
    return Gap(op, f"{op.name} {marked.reason}", marked.remedy, marked.may_free, marked.hides_buffers)


def _sparse_tensor(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    values = [*op.operands, *op.results]
    if op.dialect != "sparse_tensor" and not any(value.type.is_sparse for value in values):
        return None
    reason = f"{op.name} works on a sparse tensor, whose storage is not followed"
    remedy = "check the program after --sparsification-and-bufferization"
    return Gap(op, reason, remedy, may_free=True, hides_buffers=_gives_buffers(op))


def _async_op(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    if op.dialect != "async" or (op.name in gaps.contracts.declared and effects.contract.orders):
        return None
    if (reason := limits.unfollowed_work(op, gaps.orderings, gaps.contracts)) is None:
        return None
    return Gap(op, f"{op.name} {reason}", limits.EARLIER, may_free=True, hides_buffers=True)


def _use_before_allocation(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    is_deferred = effects.fresh and op in gaps.orderings.of and gaps.orderings.of[op].signals
    if not is_deferred or (use := gaps.early_use(op)) is None:
        return None
    reason = f"{use.name} on line {use.line} is not known to run after this {op.name} of its buffer"
    return Gap(op, reason, "make it depend on the token of the allocation, or wait for that token first")


def _startup_code(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    if op.name not in llvm.STARTUP:
        return None
    return Gap(op, f"{op.name} runs functions before or after the entry point", _EARLIER)


def _foreign_function(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    if not op.symbol or not op.blocks or not has_unknown_regions(op, effects):
        return None
    reason = f"the body of {op.name} @{op.symbol} is not checked"
    if op.dialect == "llvm":
        return Gap(op, reason, _EARLIER)
    return Gap(op, reason, f'if it is a function, declare "{op.name}" = {{ role = "function" }} {IN_A_FILE}')


def _call_of_unchecked_code(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    if op.name in llvm.CALLS and op.attr("callee") is None:
        return Gap(op, f"{op.name} calls through a pointer, which is not followed", _EARLIER, may_free=True)
    callee = gaps.symbols.callee(op) if effects.known and not effects.declared else None
    if not callee or not has_body(callee):
        return None
    if effects.role is Role.CALL and gaps.contracts.effects(callee).role is Role.FUNCTION:
        return None
    reason = f"the call of @{callee.symbol} by {op.name} is not followed"
    remedy = _EARLIER if op.dialect == "llvm" else f'declare "{op.name}" = {{ role = "call" }} {IN_A_FILE}'
    return Gap(op, reason, remedy, may_free=True)


def _memory_function(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    """An external function that cannot be assumed to obey the ABI, going by its name or its signature."""
    if (name := gaps.external_name(op)) is None or name in STREAM_WAITS:
        return None
    is_call = op.attr("callee") is not None
    takes = not is_call or any(_may_be_address(v.type) and not llvm.is_null(v) for v in op.operands)
    gives = any(_may_be_address(value.type) for value in op.results)
    declare = f'say what "@{name}" does under [functions] {IN_A_FILE}'
    remedy = declare if effects.touches_buffers else "allocate and free with memref.alloc and memref.dealloc"
    if takes and _FREES.search(name):
        how = "a buffer, but has no contract" if effects.touches_buffers else _THROUGH_A_POINTER
        return Gap(op, f"@{name} may free {how}", remedy, may_free=True, hides_buffers=_gives_buffers(op))
    if (takes or gives) and (_C_ALLOCATES if _gives_buffers(op) else _ALLOCATES).search(name):
        return Gap(op, f"@{name} may allocate memory that is not followed", remedy)
    if takes and _DEFERS.search(name):
        remedy = declare if effects.touches_buffers else _EARLIER
        return Gap(op, f"@{name} may go on using memory after it returns", remedy)
    if is_call and (given := _references(op.results)):
        reason = f"@{name} returns a {given[0]}, which may refer to memory that is not followed"
        return Gap(op, reason, f"if it allocates nothing, {declare}", hides_buffers=_gives_buffers(op))
    if _gives_buffers(op) and (taken := _references(op.operands)):
        reason = f"the buffer that @{name} returns may be part of its {taken[0]} argument"
        return Gap(op, reason, declare, hides_buffers=True)
    return None


def _second_return(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    if not returns_twice(op):
        return None
    reason = f"{op.attr('callee')} may return a second time, which is not followed"
    return Gap(op, reason, "write the jump as a branch", may_free=True)


def _address_from_outside(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    """An integer from an external function is taken for a number, unless the module might dereference it."""
    is_indirect = effects.role is Role.CALL and op.attr("callee") is None
    naming = op.operands[0].op if is_indirect and op.operands else op
    is_named = bool(op.attr("callee") or (naming and naming.name == "func.constant"))
    name = gaps.external_name(naming) if naming and is_named else None
    if not name and (is_named or not is_indirect):
        return None
    lent = [value for value in op.operands if value.type.is_buffer or value.type.is_raw]
    outputs = [*op.results, *(value for value in lent if value.type.is_buffer and len(lent) > 1)]
    if not lent or not any(v.type.element.integer_bits == 64 for v in outputs) or not gaps.makes_pointers:
        return None
    callee = f"@{name}" if name else "an indirect call"
    reason = f"{callee} may give back an argument's address, and this module turns integers into pointers"
    remedy = f'say what "@{name}" does under [functions] {IN_A_FILE}'
    return Gap(op, reason, "call it by name" if is_indirect else remedy)


def _kernel_that_keeps(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    """A kernel or callback is checked apart from what runs it, so it may only borrow its buffers."""
    if not (kernels := _code_run_by(gaps, op, effects)):
        return None
    ops = [inner for body in reachable(kernels, gaps.functions_named_in) for inner in body.walk()]
    orderings = gaps.orderings.of if effects.role is Role.CALL else {}
    deferred = {inner for inner, ordering in orderings.items() if ordering.is_deferred}
    keeper = next((inner for inner in ops if inner in deferred or _keeps_or_frees(gaps, inner)), None)
    if keeper is None:
        return None
    reason = f"{op.name} runs {keeper.name} on line {keeper.line}, which may keep or free a buffer it is lent"
    return Gap(op, reason, "store, free and start work outside the kernel or callback", may_free=True)


def _code_run_by(gaps: Gaps, op: Op, effects: Effects) -> list[Op]:
    """The launch body, kernel or callbacks that an op gives buffers to."""
    if definition_of(op).owns_region_buffers:
        return [op] if any(value.type.is_buffer for block in op.blocks for value in block.args) else []
    if not effects.touches_buffers:
        return []
    if effects.role is Role.CALL and (op.attr("callee") is None or gaps.external_name(op)):
        return gaps.callbacks
    kernel = gaps.symbols.lookup(op, name) if (name := op.attr("kernel")) else None
    return [kernel] if kernel else []


def _keeps_or_frees(gaps: Gaps, op: Op) -> bool:
    effects = gaps.contracts.effects(op)
    frees_manually = effects.frees and op.attr(MANUAL) is not None
    return bool(effects.captures or frees_manually) or gaps.stores_an_address(op)


def _op_without_contract(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    if effects.declared or not effects.known or effects.role is Role.CALL or llvm.passes_pointers_on(op):
        return None
    used = [value for inner in op.walk() for value in inner.operands]
    values = [*used, *op.defined_values]
    remedy = _EARLIER if op.dialect == "llvm" else _BY_NAME.format(name=f'"{op.name}"')
    if found := _references(values):
        reason = f"no contract says what {op.name} does with a {found[0]}, which may refer to memory"
    elif op.name in _FOREIGN_CODE:
        reason = f"the code within {op.name} is not checked"
    elif any(_may_be_address(v.type) for v in values) and (
        _FREES.search(op.name) or _ALLOCATES.search(op.name)
    ):
        reason = f"{op.name} has no contract, and by its name may allocate or free memory"
    elif op.dialect != "llvm" and used and not gaps.addresses.isdisjoint(used):
        reason = f"no contract says what {op.name} does with the address of a buffer"
    else:
        return None
    return Gap(op, reason, remedy, may_free=True)


def _outgrows_default(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    """A built-in `dialect.*` entry is known to be true only of ops like those that the dialect has today."""
    default = f"{op.dialect}.*"
    is_listed = op.name in gaps.contracts.builtin or gaps.contracts.declared.keys() & (op.name, default)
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


def _contract_omits_a_type(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    """A user's contract speaks of buffers, and of other types only through `handles`."""
    declared, contract = gaps.contracts.declared, effects.contract
    is_named = op.name in declared
    if not is_named and (op.name in gaps.contracts.builtin or f"{op.dialect}.*" not in declared):
        return None
    if effects.role is not Role.PLAIN or (contract.regions and contract.regions.kind != "body"):
        return None
    found = _references([*op.operands, *op.results])
    if found and is_named and not effects.touches_buffers and _changes_lifetimes(contract):
        reason = f"the contract of {op.name} is about a {found[0]}, and only memrefs are followed"
        return Gap(op, reason, "check the program at a stage where it uses memrefs")
    handles = handle_positions(contract, op)
    omitted = _references([result for i, result in enumerate(op.results) if i not in handles])
    if omitted := [type_ for type_ in omitted if type_.is_token or not is_named]:
        reason = f"the contract of {op.name} does not say what its {omitted[0]} result refers to"
        return Gap(
            op, reason, f'if it is a token, give "{op.name}" signals = "all", and otherwise handles = "all"'
        )
    if found and not is_named and _FREES.search(op.name):
        reason = f"{op.name} may free a {found[0]}, which the line for its whole dialect does not cover"
        return Gap(op, reason, _BY_NAME.format(name=f'"{op.name}"'), may_free=True)
    return None


def _unexplained_region_argument(gaps: Gaps, op: Op, effects: Effects) -> Gap | None:
    if not effects.contract.regions or op.dialect == "linalg" or definition_of(op).owns_region_buffers:
        return None
    entries = [region.blocks[0] for region in op.regions if region.blocks]
    buffers = [value for block in entries for value in block.args if value.type.is_buffer]
    if not buffers:
        return None
    channels = region_channels(op, gaps.contracts)
    passed = {value for channel in channels for receiver in channel.receivers for value in receiver.values}
    if (buffer := next((value for value in buffers if value not in passed), None)) is None:
        return None
    reason = f"no contract says which buffer the region argument {buffer!r} of {op.name} is"
    remedy = "use the buffer by its outer name, or list the operands under the contract's regions"
    return Gap(op, reason, remedy, may_free=True, hides_buffers=True)


# The first rule that finds a gap at an op words it.
RULES: tuple[Callable[[Gaps, Op, Effects], Gap | None], ...] = (
    _sparse_tensor,
    _marked_in_its_dialect,
    _async_op,
    _use_before_allocation,
    _startup_code,
    _foreign_function,
    _call_of_unchecked_code,
    _memory_function,
    _second_return,
    _address_from_outside,
    _kernel_that_keeps,
    _op_without_contract,
    _outgrows_default,
    _contract_omits_a_type,
    _unexplained_region_argument,
)

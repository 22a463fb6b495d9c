"""Rewrites functions, globals and calls, among them those of the C library and of MLIR's runner."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memlab.ir import I1, Op, Type, Value, attributes
from memlab.ir.llvm_types import fields, function_results, is_unranked_descriptor, layout
from memlab.ir.nodes import SEGMENTS
from memlab.ir.symbols import has_body, signature
from memlab.ir.syntax import quote, split_list, unquote
from memlab.ir.types import I8, TypeKind, function_type_text
from memlab.semantics.dialects import llvm
from memlab.semantics.dialects.llvm import constant_of, mark
from memlab.semantics.pointers import descriptors
from memlab.semantics.pointers.contracts import LIBRARY
from memlab.semantics.pointers.function_pointers import is_private
from memlab.semantics.pointers.rewriting import Rewrite, Rule, made_by
from memlab.semantics.resources import sparse

_BY_VALUE = "llvm.byval"
_C_INTERFACE = "_mlir_ciface_"
_PRINTS_MEMREF = re.compile(rf"({_C_INTERFACE})?printMemref(?:Shape)?(?:(\d)d)?([IF]\d+|BF16|Ind|C32|C64)")
_STORES_A_COUNT = re.compile(r"%[-+ #'$*.\dhljztLq]*n")
_PRINTED_ELEMENTS = {"Ind": "index", "C32": "complex<f32>", "C64": "complex<f64>"}
_IN_WRAPPERS = {
    f"llvm.{name}" for name in ["alloca", "store", "load", "insertvalue", "extractvalue", "return"]
} | {f"llvm.mlir.{name}" for name in ("constant", "poison", "undef")}
_HAS_NO_CONTENTS = ("llvm.mlir.zero", "llvm.mlir.undef", "llvm.mlir.poison")
_SOME_ALIGNMENT = 64  # of the buffers that an external function returns in a run


def wraps_an_external(rewrite: Rewrite, function: Op) -> bool:
    """Whether a function only hands its descriptors to the `_mlir_ciface_` form of an external one."""
    if function.attr("llvm.emit_c_interface") is None or len(function.blocks) != 1:
        return False
    others = [op for op in function.blocks[0].ops if op.name not in _IN_WRAPPERS]
    callee = rewrite.symbols.callee(others[0]) if len(others) == 1 else None
    return callee is not None and callee.symbol == f"{_C_INTERFACE}{function.symbol}" and not has_body(callee)


def _bare_pointers(types: Sequence[Type]) -> str:
    """The positions of the pointers that do not stand as the two at the start of a descriptor do."""
    spelled = re.sub("ppi", "ddi", "".join(map(_letter, types)))
    return attributes.array(i for i, letter in enumerate(spelled) if letter == "p")


def _field_types(types: Sequence[Type]) -> list[Type]:
    found: list[Type] = []
    for type_ in types:
        inner = fields(type_)
        found += [type_] if inner is None else [field.type for field in inner]
    return found


def _letter(type_: Type) -> str:
    return "p" if type_.kind is TypeKind.POINTER else "i" if type_.is_integer else "x"


def _function(rewrite: Rewrite, op: Op) -> None:
    rewrite.keep(op)
    if not has_body(op):
        return
    inputs = _field_types([argument.type for argument in op.blocks[0].args])
    if op.name == "llvm.func":
        results = _field_types(function_results(op.attr("function_type") or ""))
        op.set_attr("function_type", function_type_text(inputs, results))
        if is_private(op):
            op.set_attr("sym_visibility", '"private"')
    else:
        results = _field_types(signature(op)[1])
    mark(op, llvm.BARE_RESULTS, _bare_pointers(results))
    if _BY_VALUE in op.properties:
        _copy_by_value(rewrite, op)


def _copy_by_value(rewrite: Rewrite, function: Op) -> None:
    """A `byval` argument points to the function's own copy, on the stack, of what the caller points to."""
    entry, emitted, rewrite.ops = function.blocks[0], rewrite.ops, []
    for argument, text in zip(entry.args, split_list((function.attr("arg_attrs") or "[]")[1:-1])):
        if not (pointee := attributes.entries(text[1:-1]).get(_BY_VALUE)):
            continue
        if not (form := layout(Type(pointee))):
            mark(function, llvm.UNFOLLOWED, quote(f"takes a {pointee} by value, whose size is not known"))
            continue
        copy = rewrite.value("llvm.alloca", [rewrite.integer(1)], argument.type, f"elem_type = {pointee}")
        copy.name, copy.type = argument.name, argument.type
        rewrite.emit("llvm.intr.memcpy", [copy, argument, rewrite.integer(form.bytes)])
        for user in function.walk():
            user.operands = [copy if value is argument else value for value in user.operands]
    entry.set_ops([*rewrite.ops, *entry.ops])
    rewrite.ops = emitted


def _global(rewrite: Rewrite, op: Op) -> None:
    """Gives it the `initial_value` of a `memref.global`, unless it is defined elsewhere."""
    ops = [inner.name for block in op.blocks for inner in block.ops]
    if len(ops) == 2 and ops[0] in _HAS_NO_CONTENTS:
        op.regions[0].blocks = []
    if op.attr("value", lifted=True) is not None or ops or op.attr("linkage") != "#llvm.linkage<external>":
        op.properties += ", initial_value = unit"
    rewrite.keep(op)


def _address_of(rewrite: Rewrite, op: Op) -> None:
    op.set_attr("name", op.attr("global_name"))
    rewrite.keep(op)


def _call(rewrite: Rewrite, op: Op) -> None:
    if op.attr("callee") is None and (named := made_by(op.operands[0], "llvm.mlir.addressof")):
        op.set_operands(op.operands[1:], segment=0)
        op.set_attr("callee", named.attr("global_name"))
    callee = rewrite.symbols.callee(op)
    if callee is None or callee.attr("function_type") is None:
        return rewrite.give_up(op, "calls through a pointer, which is not followed")
    name = callee.symbol or ""
    if has_body(callee):
        return rewrite.keep(op)
    if f"@{name}" in rewrite.contracts.declared:
        return keep_declared(rewrite, op)
    spelled = ":".join("".join(_letter(v.type) for v in values) for values in (op.operands, op.results))
    if name in LIBRARY and re.fullmatch(LIBRARY[name][1], spelled):
        return _library_call(rewrite, op, name)
    if name == "abort" and (message := _assertion_message(rewrite)):
        rewrite.emit("cf.assert", [rewrite.integer(0, I1)], properties=f"msg = {message}")
    op.operands = _external_arguments(rewrite, name, rewrite.operands(op.operands))
    op.set_attr(SEGMENTS, None)
    if sparse.is_runtime_function(name) and "p" in spelled:
        return _sparse_call(rewrite, op, name)
    return _external_results(rewrite, op, name)


def keep_declared(rewrite: Rewrite, op: Op) -> None:
    """A user's contract counts operands and results as they are written."""
    if any(fields(value.type) is not None for value in (*op.operands, *op.results)):
        return rewrite.give_up(op, "takes or gives a struct, of whose fields a contract cannot speak")
    return rewrite.keep(op)


def _library_call(rewrite: Rewrite, op: Op, name: str) -> None:
    if name == "memrefCopy":
        size, *pointers = rewrite.operands(op.operands)
        if (width := constant_of(size)) not in (1, 2, 4, 8, 16, 32, 64):
            return rewrite.give_up(op, "copies elements of a size that is not followed")
        element = Type(f"i{8 * width}")
        op.operands = [descriptors.unranked_memref_at(rewrite, pointer, element) for pointer in pointers]
    if name == "printf" and _may_store_a_count(rewrite, op):
        return rewrite.give_up(op, "@printf may write through a pointer, since its format may have a %n")
    op.become(llvm.library_call(name))
    return rewrite.keep(op)


def _may_store_a_count(rewrite: Rewrite, call: Op) -> bool:
    pointer, *values = rewrite.operands(call.operands)
    if not any(value.type.is_buffer for value in values):
        return False
    while step := made_by(pointer, "llvm.getelementptr"):
        pointer = step.operands[0]
    source = made_by(pointer, "llvm.mlir.addressof")
    text = source and rewrite.symbols.lookup(call, source.attr("global_name") or "")
    if not text or text.attr("constant") is None or (value := text.attr("value")) is None:
        return True
    spelled = (
        unquote(value) if value.startswith('"') else "".join(chr(n & 255) for n in text.integers("value"))
    )
    return _STORES_A_COUNT.search(spelled) is not None


def _sparse_call(rewrite: Rewrite, op: Op, name: str) -> None:
    if name == "newSparseTensor" and sparse.action_of(op) is None:
        return rewrite.give_up(op, f"@{name} is given an action that is no constant")
    op.become(sparse.runtime_call(name))
    return rewrite.keep(op)


def _assertion_message(rewrite: Rewrite) -> str | None:
    """`cf.assert` is lowered to a block that prints its message and aborts. The printing is taken back."""
    printing = rewrite.ops[-1] if rewrite.ops else None
    if printing is None or printing.name != llvm.library_call("puts") or printing.results:
        return None
    source = made_by(printing.operands[0], "llvm.mlir.addressof")
    text = source and rewrite.symbols.lookup(rewrite.cause, source.attr("global_name") or "")
    if not text or not (text.symbol or "").startswith("assert_msg") or text.attr("value") is None:
        return None
    rewrite.ops.pop()
    return quote(bytes(n & 255 for n in text.integers("value")).rstrip(b"\0").decode(errors="replace"))


def _external_arguments(rewrite: Rewrite, name: str, given: list[Value]) -> list[Value]:
    """An external function that is given a descriptor in memory is taken to use the memref."""
    printer, spelled = _PRINTS_MEMREF.fullmatch(name), "".join(_letter(value.type) for value in given)
    if printer and spelled == ("p" if printer[1] else "ip"):
        element = Type(_PRINTED_ELEMENTS.get(printer[3], printer[3].lower()))
        if printer[1] and not printer[2]:
            return [descriptors.unranked_memref_at(rewrite, given[0], element)]
        rank = rewrite.integer(int(printer[2])) if printer[1] else given[0]
        return [descriptors.memref_at(rewrite, rank, given[-1], element)]
    return [(v in rewrite.filled and descriptors.spilled_memref(rewrite, v, I8)) or v for v in given]


def _external_results(rewrite: Rewrite, op: Op, name: str) -> None:
    """By the ABI each descriptor is of a new allocation. Nothing says what any other pointer is."""
    pointers = _bare_pointers(_field_types([result.type for result in op.results]))
    if attributes.integers(pointers) or any(is_unranked_descriptor(v.type) for v in op.results):
        return rewrite.give_up(op, f"@{name} returns a pointer, and no contract says to what")
    whole = op.results
    rewrite.keep(op)
    seconds = [b for a, b in zip(op.results, op.results[1:]) if a.type.is_resource and b.type.is_resource]
    for result in whole if seconds else ():
        parts = rewrite.fields_of(result)
        for i in (i for i, part in enumerate(parts) if part in seconds):
            bounds = [rewrite.integer(number) for number in (_SOME_ALIGNMENT - 1, _SOME_ALIGNMENT)]
            aligning = rewrite.emit(llvm.ALIGN, [parts[i - 1], *bounds], parts[i].type)
            mark(aligning, llvm.IS_ALIGNED_POINTER)
            aligning.results[0].name, parts[i] = parts[i].name, aligning.results[0]
    return op.set_results([result for result in op.results if result not in seconds])


RULES: dict[str, Rule] = {
    **dict.fromkeys(("llvm.func", "func.func"), _function),
    **dict.fromkeys(("llvm.call", "func.call"), _call),
    "llvm.mlir.global": _global,
    "llvm.mlir.addressof": _address_of,
}

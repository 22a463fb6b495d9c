"""Rewrites the LLVM dialect's arithmetic as the `arith`, `math` and `vector` ops that compute the same."""

from __future__ import annotations

import operator
from collections.abc import Callable

from memlab.ir import Op, Type, Value, attributes
from memlab.ir.attributes import DYNAMIC
from memlab.ir.llvm_types import I64, fields
from memlab.ir.syntax import split_list
from memlab.ir.types import Shaped
from memlab.semantics.dialects.llvm import constant_of
from memlab.semantics.pointers.rewriting import Rewrite, Rule

_ARITH = """and:andi or:ori xor:xori sdiv:divsi udiv:divui srem:remsi urem:remui
    shl:shli lshr:shrui ashr:shrsi fadd:addf fsub:subf fmul:mulf fdiv:divf frem:remf fneg:negf fcmp:cmpf
    sext:extsi zext:extui trunc:trunci fpext:extf fptrunc:truncf sitofp uitofp fptosi fptoui
    intr.smax:maxsi intr.smin:minsi intr.umax:maxui intr.umin:minui intr.maximum:maximumf
    intr.minimum:minimumf intr.maxnum:maxnumf intr.minnum:minnumf"""
_MATH = """fabs:absf abs:absi pow:powf powi:fpowi rint:roundeven nearbyint:roundeven acos asin atan atan2 ceil
    copysign cos cosh ctlz ctpop cttz exp exp2 floor fma log log10 log2 round roundeven sin sinh sqrt tan tanh
    trunc"""
_REDUCTIONS = """add mul and or xor smax:maxsi smin:minsi umax:maxui umin:minui fadd:add fmul:mul fmax:maxnumf
    fmin:minnumf fmaximum:maximumf fminimum:minimumf"""
_NEUTRAL = {"add": 0, "xor": 0, "mul": 1}
_DYNAMIC_POSITION = f"static_position = {attributes.array([DYNAMIC])}"


def _pairs(table: str) -> list[tuple[str, str]]:
    return [(item.partition(":")[0], item.rpartition(":")[2]) for item in table.split()]


def _renamed(name: str, properties: str | None = None, order: tuple[int, ...] = ()) -> Rule:
    """`order` gives the positions that the new op's operands have in the old one."""

    def rule(rewrite: Rewrite, op: Op) -> None:
        op.become(name, op.properties if properties is None else properties)
        op.operands = [op.operands[i] for i in order if i < len(op.operands)] or op.operands
        rewrite.keep(op)

    return rule


def _folding(name: str, compute: Callable[[int, int], int]) -> Rule:
    """The sizes of allocations are sums and products of constants, which the analyses want as numbers."""

    def rule(rewrite: Rewrite, op: Op) -> None:
        a, b = map(constant_of, rewrite.operands(op.operands))
        if a is None or b is None or op.results[0].type is not I64 or abs(compute(a, b)) >= 1 << 63:
            op.become(name, op.properties)
        else:
            op.become("arith.constant", f"value = {compute(a, b)} : i64")
            op.operands = []
        rewrite.keep(op)

    return rule


def _reduction(llvm_name: str, kind: str) -> Rule:
    has_start = llvm_name in ("fadd", "fmul")
    return _renamed("vector.reduction", f"kind = #vector.kind<{kind}>", (1, 0) if has_start else ())


def _masked_reduction(kind: str) -> Rule:
    """The lanes that are switched off take a number that changes nothing, or else the starting value."""

    def rule(rewrite: Rewrite, op: Op) -> None:
        start, vector, mask, length = rewrite.operands(op.operands)
        if constant_of(length) == vector.type.shaped.element_count is not None:
            neutral = rewrite.integer(_NEUTRAL[kind], start.type) if kind in _NEUTRAL else start
            others = rewrite.value("vector.broadcast", [neutral], vector.type)
            op.become("vector.reduction", f"kind = #vector.kind<{kind}>")
            op.operands = [rewrite.value("arith.select", [mask, vector, others], vector.type), start]
        rewrite.keep(op)

    return rule


def _shuffle(rewrite: Rewrite, op: Op) -> None:
    op.become("vector.shuffle", f"mask = {attributes.array(op.integers('mask'))}")
    rewrite.keep(op)


def _compare(rewrite: Rewrite, op: Op) -> None:
    op.become("arith.cmpi", op.properties)
    op.operands = [
        rewrite.value("llvm.ptrtoint", [value], I64) if value.type.is_buffer else value
        for value in rewrite.operands(op.operands)
    ]
    rewrite.keep(op)


def _same_value(rewrite: Rewrite, op: Op) -> None:
    rewrite.replace(op, rewrite.fields_of(op.operands[0]))


def _one_lane(element: Type) -> Type:
    return Shaped("vector", (1,), element).type


def _bitcast(rewrite: Rewrite, op: Op) -> None:
    before, after = op.operands[0].type, op.results[0].type
    if before.is_raw:
        return _same_value(rewrite, op)
    if before.element.bits == after.element.bits and before.is_vector == after.is_vector:
        op.become("arith.bitcast")
        return rewrite.keep(op)
    (lanes,) = rewrite.operands(op.operands)
    if not before.is_vector:
        lanes = rewrite.value("vector.broadcast", [lanes], _one_lane(before))
    lanes = rewrite.value("vector.bitcast", [lanes], after if after.is_vector else _one_lane(after))
    if not after.is_vector:
        lanes = rewrite.value("vector.extract", [lanes], after, f"static_position = {attributes.array([0])}")
    return rewrite.replace(op, [lanes])


def _constant(rewrite: Rewrite, op: Op) -> None:
    result, text = op.results[0], op.attr("value") or ""
    inner = fields(result.type)
    if not result.type.is_raw:
        op.become("arith.constant", op.properties)
    elif inner and text.startswith("[") and len(items := split_list(text[1:-1])) == len(inner):
        parts = [rewrite.value("arith.constant", [], f.type, f"value = {x}") for f, x in zip(inner, items)]
        return rewrite.name_fields(result, parts)
    elif inner and (whole := Type(text.rpartition(" : ")[2])).is_vector:
        rows = rewrite.value("arith.constant", [], whole, op.properties)
        places = (f"static_position = {attributes.array(field.position)}" for field in inner)
        parts = [rewrite.value("vector.extract", [rows], f.type, at) for f, at in zip(inner, places)]
        return rewrite.name_fields(result, parts)
    return rewrite.keep(op)


def _filler(rewrite: Rewrite, type_: Type, is_zero: bool) -> Value:
    """A vector of poison is filled lane by lane, so a run needs some value for it."""
    if type_.is_vector and type_.element.bits:
        return rewrite.value("arith.constant", [], type_, f"value = dense<0> : {type_}")
    if is_zero and type_.bits:
        return rewrite.integer(0, type_)
    return rewrite.value("llvm.mlir.zero" if is_zero else "llvm.mlir.poison", [], type_)


def _zero_or_poison(rewrite: Rewrite, op: Op) -> None:
    result, is_zero = op.results[0], op.name == "llvm.mlir.zero"
    inner = fields(result.type)
    if op.name == "ub.poison" and not result.type.is_raw:
        return rewrite.keep(op)
    types = [result.type] if inner is None else [field.type for field in inner]
    made = {type_: _filler(rewrite, type_, is_zero) for type_ in dict.fromkeys(types)}
    return rewrite.replace(op, [made[type_] for type_ in types])


RULES: dict[str, Rule] = {
    **{f"llvm.{old}": _renamed(f"arith.{new}") for old, new in _pairs(_ARITH)},
    **{f"llvm.intr.{old}": _renamed(f"math.{new}") for old, new in _pairs(_MATH)},
    **{f"llvm.intr.vector.reduce.{old}": _reduction(old, kind) for old, kind in _pairs(_REDUCTIONS)},
    **{f"llvm.{name}": _folding(f"arith.{name}i", getattr(operator, name)) for name in ("add", "sub", "mul")},
    **{f"llvm.intr.vp.reduce.{old}": _masked_reduction(kind) for old, kind in _pairs(_REDUCTIONS)},
    "llvm.intr.fmuladd": _renamed("vector.fma"),
    "llvm.intr.stepvector": _renamed("vector.step"),
    "llvm.extractelement": _renamed("vector.extract", _DYNAMIC_POSITION),
    "llvm.insertelement": _renamed("vector.insert", _DYNAMIC_POSITION, (1, 0, 2)),
    "llvm.shufflevector": _shuffle,
    "llvm.icmp": _compare,
    "llvm.bitcast": _bitcast,
    **dict.fromkeys(("llvm.addrspacecast", "llvm.freeze", "llvm.intr.expect"), _same_value),
    "llvm.mlir.constant": _constant,
    **dict.fromkeys(("llvm.mlir.zero", "llvm.mlir.poison", "llvm.mlir.undef", "ub.poison"), _zero_or_poison),
}

"""What the elementwise ops compute. One table serves Python numbers and NumPy arrays alike."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from memlab.interpreter.numeric.scalars import codec, fitter
from memlab.interpreter.records.values import Env, Step, Unsupported
from memlab.ir import Op, Type, attributes
from memlab.semantics.dialects import definition_of, predicate_of
from memlab.semantics.predicates import Predicate


class Numbers:
    """The primitives that the table is written in, for Python numbers of one type."""

    def __init__(self, type_: Type) -> None:
        self.type = type_
        self.bits = type_.bits or 0

    def s(self, x: Any) -> Any:
        """An integer read as signed."""
        return -x if self.bits == 1 else x

    def u(self, x: Any) -> Any:
        return x & ((1 << self.bits) - 1)

    def where(self, condition: Any, a: Any, b: Any) -> Any:
        return a if condition else b

    def divisor(self, x: Any) -> Any:
        return x

    def amount(self, x: Any) -> Any:
        """A shift amount. Larger ones give poison, so any value will do."""
        return self.u(x) % self.bits

    def whole(self, x: Any) -> Any:
        return int(x) if math.isfinite(x) else 1 << 63

    def each(self, function: Callable[..., Any], *xs: Any) -> Any:
        return function(*xs)

    def call(self, name: str, *xs: Any) -> Any:
        """A function of floats, by its name in NumPy."""
        try:
            return in_python(name)(*xs)
        except (ArithmeticError, ValueError, TypeError):
            # Python raises where IEEE gives an infinity or a NaN.
            from memlab.interpreter.numeric.arrays import float_function

            return float_function(name, self.type, *xs).item()


def in_python(name: str) -> Any:
    """Python's own function of floats, or None. It raises where the result is not finite."""
    return _NOT_IN_MATH.get(name) or getattr(math, name, None)


def fused_multiply_add(a: float, b: float, c: float) -> float:
    """`a * b + c` with one rounding."""
    rough = a * b + c
    if not math.isfinite(rough):
        return rough
    (na, da), (nb, db), (nc, dc) = (x.as_integer_ratio() for x in (a, b, c))
    return (na * nb * dc + nc * da * db) / (da * db * dc) or rough


_NOT_IN_MATH: dict[str, Callable[..., Any]] = {
    "divide": operator.truediv,
    "absolute": abs,
    # Python's own give integers, which lose the sign of a zero.
    **{
        name: lambda x, rounding=rounding: math.copysign(rounding(x), x)
        for name, rounding in {
            "ceil": math.ceil,
            "floor": math.floor,
            "trunc": math.trunc,
            "rint": round,
        }.items()
    },
    "fma": fused_multiply_add,
    "signbit": lambda x: math.copysign(1, x) < 0,
}


def _truncating(k: Numbers, a: Any, b: Any) -> Any:
    floor = a // k.divisor(b)
    return floor + (((a < 0) != (b < 0)) & (floor * b != a))


def _extreme(k: Numbers, a: Any, b: Any, a_wins: Any, if_nan: Any) -> Any:
    return k.where((a != a) | (b != b), if_nan, k.where(a_wins, a, b))


def _below(k: Numbers, a: Any, b: Any) -> Any:
    return (a < b) | ((a == b) & k.call("signbit", a))


def _round_away(k: Numbers, x: Any) -> Any:
    whole = k.call("trunc", x)
    return k.call("copysign", k.where(abs(x - whole) >= 0.5, abs(whole) + 1, whole), x)


def _integer_power(a: int, b: int) -> int:
    power = pow(a, b, 1 << 64) if b >= 0 else a ** (b & 1) if abs(a) == 1 else 0
    return power - (power >> 63 << 64) if power > 0 else power


def _high_half(k: Numbers, a: Any, b: Any) -> Any:
    return k.each(lambda x, y: fitter(k.type)(x * y >> k.bits), a, b)


def _function(name: str) -> Callable[..., Any]:
    return lambda k, *xs: k.call(name, *xs)


_TABLE: dict[str, Callable[..., Any]] = {
    "arith.addi arith.addf index.add complex.add": lambda k, a, b: a + b,
    "arith.subi arith.subf index.sub complex.sub": lambda k, a, b: a - b,
    "arith.muli arith.mulf index.mul complex.mul": lambda k, a, b: a * b,
    "arith.negf complex.neg": lambda k, a: -a,
    "arith.andi index.and": lambda k, a, b: a & b,
    "arith.ori index.or": lambda k, a, b: a | b,
    "arith.xori index.xor": lambda k, a, b: a ^ b,
    "arith.divsi index.divs": lambda k, a, b: _truncating(k, k.s(a), k.s(b)),
    "arith.remsi index.rems": lambda k, a, b: k.s(a) - _truncating(k, k.s(a), k.s(b)) * k.s(b),
    "arith.divui index.divu": lambda k, a, b: k.u(a) // k.divisor(k.u(b)),
    "arith.remui index.remu": lambda k, a, b: k.u(a) % k.divisor(k.u(b)),
    "arith.floordivsi index.floordivs": lambda k, a, b: k.s(a) // k.divisor(k.s(b)),
    "arith.ceildivsi index.ceildivs": lambda k, a, b: k.s(a) // k.divisor(k.s(b)) + (a % b != 0),
    "arith.ceildivui index.ceildivu": lambda k, a, b: k.u(a) // k.divisor(k.u(b)) + (k.u(a) % k.u(b) != 0),
    "arith.shli index.shl": lambda k, a, b: k.u(a) << k.amount(b),
    "arith.shrui index.shru": lambda k, a, b: k.u(a) >> k.amount(b),
    "arith.shrsi index.shrs": lambda k, a, b: k.s(a) >> k.s(b) % k.bits,
    "arith.maxsi index.maxs": lambda k, a, b: k.where(k.s(a) > k.s(b), a, b),
    "arith.minsi index.mins": lambda k, a, b: k.where(k.s(a) < k.s(b), a, b),
    "arith.maxui index.maxu": lambda k, a, b: k.where(k.u(a) > k.u(b), a, b),
    "arith.minui index.minu": lambda k, a, b: k.where(k.u(a) < k.u(b), a, b),
    "arith.maximumf": lambda k, a, b: _extreme(k, a, b, _below(k, b, a), a + b),
    "arith.minimumf": lambda k, a, b: _extreme(k, a, b, _below(k, a, b), a + b),
    "arith.maxnumf": lambda k, a, b: _extreme(k, a, b, a > b, k.where(a != a, b, a)),
    "arith.minnumf": lambda k, a, b: _extreme(k, a, b, a < b, k.where(a != a, b, a)),
    "arith.divf complex.div": _function("divide"),
    "arith.remf": _function("fmod"),
    "arith.extsi arith.index_cast arith.sitofp index.casts": lambda k, a: k.s(a),
    "arith.extui arith.index_castui arith.uitofp index.castu": lambda k, a: k.u(a),
    "arith.trunci arith.extf arith.truncf": lambda k, a: a,
    "arith.fptosi arith.fptoui": lambda k, a: k.whole(a),
    "arith.addui_extended": lambda k, a, b: (a + b, k.u(a + b) < k.u(a)),
    "arith.mulsi_extended": lambda k, a, b: (a * b, _high_half(k, k.s(a), k.s(b))),
    "arith.mului_extended": lambda k, a, b: (a * b, _high_half(k, k.u(a), k.u(b))),
    "math.absi": lambda k, a: abs(a),
    "math.absf complex.abs": _function("absolute"),
    "math.powf math.fpowi complex.pow": _function("pow"),
    "math.ipowi": lambda k, a, b: k.each(_integer_power, a, b),
    "math.rsqrt": lambda k, a: k.call("divide", 1.0, k.call("sqrt", a)),
    "math.round": _round_away,
    "math.roundeven": _function("rint"),
    "math.fma": _function("fma"),
    "vector.fma": lambda k, a, b, c: a * b + c,
    "math.clampf": lambda k, x, low, high: k.where(x < low, low, k.where(x > high, high, x)),
    "math.isnormal": lambda k, a: k.call("isnormal", a),
    "math.ctpop": lambda k, a: k.each(int.bit_count, k.u(a)),
    "math.ctlz": lambda k, a: k.bits - k.each(int.bit_length, k.u(a)),
    "math.cttz": lambda k, a: k.each(int.bit_count, k.u(~a & (a - 1))),
    "complex.create": lambda k, a, b: k.each(complex, a, b),
    "complex.re": lambda k, a: a.real,
    "complex.im": lambda k, a: a.imag,
    "complex.conj": lambda k, a: a.conjugate(),
    "complex.eq": lambda k, a, b: a == b,
    "complex.neq": lambda k, a, b: a != b,
}
_SAME_NAME = """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2
    expm1 floor isfinite isinf isnan log log10 log1p log2 sin sinh sqrt tan tanh trunc"""
FUNCTIONS = {name: function for names, function in _TABLE.items() for name in names.split()}
FUNCTIONS |= {f"math.{name}": _function(name) for name in _SAME_NAME.split()}
FUNCTIONS |= {f"complex.{name}": _function(name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh")}

_RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    # Like the others, these fail if an operand is a NaN.
    "!=": lambda a, b: (a < b) | (a > b),
    "never": lambda a, b: (a < b) & (a > b),
    "always": lambda a, b: (a == a) & (b == b),
}


def _comparison(predicate: Predicate) -> Callable[..., Any]:
    test = operator.ne if predicate is Predicate.NE else _RELATIONS[predicate.relation]
    by_reading: dict[str, Callable[..., Any]] = {
        "signed": lambda k, a, b: test(k.s(a), k.s(b)),
        "unsigned": lambda k, a, b: test(k.u(a), k.u(b)),
        "unordered": lambda k, a, b: test(a, b) | (a != a) | (b != b),
    }
    return by_reading.get(predicate.reading, lambda k, a, b: test(a, b))


def _bitcast(target: Type) -> Callable[..., Any]:
    def convert(k: Numbers, x: Any) -> Any:
        if hasattr(x, "view"):
            from memlab.interpreter.numeric.arrays import as_array, dtype_of

            return as_array(x, k.type).view(dtype_of(target))
        data = bytearray(target.bytes or 0)
        codec(k.type).store(data, 0, x)
        return codec(target).load(data, 0)

    return convert


def is_elementwise(op: Op) -> bool:
    is_known = op.name in FUNCTIONS or op.name == "arith.bitcast" or definition_of(op).predicate is not None
    return is_known and not any(value.type.is_memref for value in op.operands)


def function_of(op: Op) -> Callable[..., Any]:
    if op.attr("roundingmode") not in (None, "0 : i32"):
        raise Unsupported("only rounding to nearest is supported")
    if predicate := predicate_of(op):
        return _comparison(predicate)
    if op.name == "arith.bitcast":
        return _bitcast(op.results[0].type.element)
    return FUNCTIONS[op.name]


numbers = cache(Numbers)


def elementwise(op: Op) -> Step:
    function, kit, operands = function_of(op), numbers(op.operands[0].type), op.operands
    result, fit = op.results[0], fitter(op.results[0].type)
    if len(operands) == 2 and len(op.results) == 1 and not result.type.is_complex:
        left, right = operands

        def binary(env: Env) -> None:
            env[result] = fit(function(kit, env[left], env[right]))

        return binary

    def step(env: Env) -> None:
        outcome = function(kit, *[env[operand] for operand in operands])
        for value, number in zip(op.results, outcome if len(op.results) > 1 else [outcome]):
            env[value] = fitter(value.type)(number)

    return step


def combiner(kind: str, element: Type) -> Callable[..., Any]:
    """The function for a kind of reduction, as vector ops and atomics name them."""
    if kind == "assign":
        return lambda k, old, new: new
    aliases = {"add": "addi", "mul": "muli", "and": "andi", "or": "ori", "xor": "xori"}
    aliases |= {"maxs": "maxsi", "mins": "minsi", "maxu": "maxui", "minu": "minui"}
    if (name := f"arith.{aliases.get(kind, kind)}") not in FUNCTIONS:
        raise Unsupported(f"combining {element} by {kind} is not supported")
    return FUNCTIONS[name]


_ATOMIC_KINDS = (
    "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori"
)


def atomic_kind(text: str) -> str:
    return _ATOMIC_KINDS.split()[attributes.integer(text)]


@cache
def atomic_combiner(text: str, element: Type) -> Callable[[Any, Any], Any]:
    """The function for an `AtomicRMWKind` attribute, on Python numbers."""
    function, fit, kit = combiner(atomic_kind(text), element), fitter(element), numbers(element)
    return lambda old, new: fit(function(kit, old, new))

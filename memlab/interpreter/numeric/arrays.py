"""NumPy's side of MLIR's types, buffers and arithmetic.

Vectors are arrays. When many loop trips run at once, every value may have leading axes for them as well.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from memlab.interpreter.numeric.arithmetic import Numbers, function_of
from memlab.interpreter.numeric.scalars import element_of, element_width, is_complex, is_integer, is_vector
from memlab.interpreter.records.values import Buffer, Env, Step, Unsupported
from memlab.ir import I1, Op, Type

Array = Any
_NATIVE = {"f16": "f2", "f32": "f4", "f64": "f8", "complex<f32>": "c8", "complex<f64>": "c16", "i1": "?"}


@cache
def dtype_of(type_: Type) -> np.dtype[Any]:
    if type_.text in _NATIVE:
        return np.dtype(_NATIVE[type_.text])
    if is_integer(type_) and (type_.bytes or 0) <= 8:
        return np.dtype(f"{'u' if type_.text[0] == 'u' else 'i'}{type_.bytes}")
    import ml_dtypes

    width, _, rest = type_.text[1:].partition("E")
    name = "bfloat16" if type_.text == "bf16" else f"float{width}_e{rest.lower()}"
    if not hasattr(ml_dtypes, name):
        raise Unsupported(f"arrays of {type_} are not supported")
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def fits_dtype(dtype: np.dtype[Any], element: Type) -> bool:
    """MLIR's signless integers take either signedness."""
    wanted = dtype_of(element_of(element))
    is_signless = element.text[0] == "i" and dtype.kind in "iu" and wanted.kind == "i"
    return dtype == wanted or (is_signless and dtype.isnative and dtype.itemsize == wanted.itemsize)


def as_array(value: Any, type_: Type) -> Array:
    """Wrap or round numbers to an element type."""
    array, dtype = np.asarray(value), dtype_of(type_)
    if not is_integer(type_):
        if array.dtype == dtype:
            return array
        with np.errstate(all="ignore"):
            return array.astype(dtype)
    if type_ is I1:
        return array if array.dtype == dtype else (array.astype(np.int64) & 1).astype(dtype)
    if array.dtype == object:
        array = array.astype(np.int64)
    array = array.astype(dtype, copy=False)
    spare = 8 * dtype.itemsize - (type_.bits or 0)
    return np.asarray(array << spare >> spare) if spare else array


def settled(array: Array, type_: Type) -> Any:
    """The value that an SSA name of this type holds."""
    array = as_array(array, element_of(type_))
    if array.ndim or is_vector(type_):
        return array
    return int(array) if is_integer(type_) else array.item()


def vector_shape(type_: Type) -> tuple[int, ...]:
    """Empty for a scalar. Scalable vectors have their least length."""
    return tuple(size or 0 for size in type_.shaped.shape or ()) if is_vector(type_) else ()


def vector_from_bytes(data: bytes, type_: Type) -> Array:
    element = element_of(type_)
    return as_array(np.frombuffer(data, dtype_of(element)).reshape(vector_shape(type_)), element)


def vector_from(given: Any, type_: Type) -> Array | None:
    try:
        if np.iscomplexobj(given) and not is_complex(element_of(type_)):
            return None
        return np.broadcast_to(as_array(given, element_of(type_)), vector_shape(type_))
    except (ValueError, TypeError, OverflowError):
        return None


def vector_items(vector: Array, type_: Type) -> Any:
    return np.atleast_1d(as_array(vector, element_of(type_))).tolist()


def _inner_strides(type_: Type) -> tuple[int, ...]:
    """The byte strides within a vector in memory, whose rows are padded to a power of two."""
    shape, item = vector_shape(type_), dtype_of(element_of(type_)).itemsize
    if shape and element_of(type_).bits not in (None, 8 * item):
        raise Unsupported(f"{type_} is packed in memory")
    row = (type_.bytes or 0) // max(math.prod(shape[:-1]), 1)
    return (*(row * math.prod(shape[axis + 1 : -1]) for axis in range(len(shape) - 1)), item)[: len(shape)]


def element_codec(type_: Type) -> tuple[Callable[[Any, int], Any], Callable[[Any, int, Any], None]]:
    element, shape = element_of(type_), vector_shape(type_)
    dtype, strides = dtype_of(element), _inner_strides(type_)

    def store(data: Any, at: int, value: Any) -> None:
        np.ndarray(shape, dtype, data, at, strides)[...] = as_array(value, element)

    return lambda data, at: settled(np.ndarray(shape, dtype, data, at, strides).copy(), type_), store


def view_of(data: Any, buffer: Buffer, type_: Type) -> Array:
    """A buffer as an array over the allocation's own bytes. A vector element adds its axes."""
    element, width = type_.shaped.element, element_width(type_)
    shape, dtype = (*buffer.sizes, *vector_shape(element)), dtype_of(element_of(element))
    if 0 in shape:
        return np.zeros(shape, dtype)
    strides = (*(stride * width for stride in buffer.strides), *_inner_strides(element))
    return np.ndarray(shape, dtype, data, buffer.shift + buffer.offset * width, strides)


def raw_view(data: Any, buffer: Buffer, width: int) -> Array:
    strides = [stride * width for stride in buffer.strides]
    dtype = f"u{width}" if width in (1, 2, 4, 8) else f"V{width}"
    return np.ndarray(buffer.sizes, dtype, data, buffer.shift + buffer.offset * width, strides)


def flat_view(data: Any, buffer: Buffer, element: Type) -> tuple[Array, int]:
    """The whole allocation as a row of elements, and the position of the aligned pointer in it."""
    dtype = dtype_of(element)
    start, spare = divmod(buffer.shift, dtype.itemsize)
    return np.ndarray(
        (max(len(data) - spare, 0) // dtype.itemsize,), dtype, data, min(spare, len(data))
    ), start


_FLOAT_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "fma": lambda a, b, c: a * b + c,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
}


class ArrayNumbers(Numbers):
    """The same primitives for arrays. Integers are worked on as 64 bits wide."""

    def widen(self, x: Any) -> Array:
        array = np.asarray(x)
        return array.astype(np.int64, copy=False) if is_integer(self.type) else as_array(array, self.type)

    def u(self, x: Any) -> Any:
        return np.asarray(x).astype(np.uint64) & np.uint64((1 << self.bits) - 1)

    def where(self, condition: Any, a: Any, b: Any) -> Any:
        return np.where(condition, a, b)

    def divisor(self, x: Any) -> Any:
        if not np.all(x):
            raise ZeroDivisionError
        return x

    def whole(self, x: Any) -> Any:
        wide = np.asarray(x, np.float64)
        return np.where(wide >= 2.0**63, wide - 2.0**64, wide).astype(np.int64)

    def each(self, function: Callable[..., Any], *xs: Any) -> Any:
        return np.asarray(np.frompyfunc(function, len(xs), 1)(*xs))

    def call(self, name: str, *xs: Any) -> Any:
        # Working in double precision and rounding once comes closest to a C library.
        wide: list[Array] = [
            np.asarray(x, np.complex128 if is_complex(self.type) else np.float64) for x in xs
        ]
        with np.errstate(all="ignore"):
            if name == "isnormal":
                limits = import_module("ml_dtypes").finfo(dtype_of(self.type))
                return np.isfinite(wide[0]) & (abs(wide[0]) >= float(limits.tiny))
            return np.asarray((_FLOAT_FUNCTIONS.get(name) or getattr(np, name))(*wide))


array_numbers = cache(ArrayNumbers)


def apply(function: Callable[..., Any], element: Type, *xs: Any) -> Array:
    """A function of the arithmetic table on arrays whose elements, like the result's, have this type."""
    kit = array_numbers(element)
    with np.errstate(all="ignore"):
        return as_array(function(kit, *map(kit.widen, xs)), element)


def elementwise(op: Op) -> Step:
    function = function_of(op)
    inputs = [(operand, array_numbers(element_of(operand.type))) for operand in op.operands]
    for value in (*op.operands, *op.results):
        dtype_of(element_of(value.type))

    def step(env: Env) -> None:
        with np.errstate(all="ignore"):
            outcome = function(inputs[0][1], *[kit.widen(env[operand]) for operand, kit in inputs])
        for result, array in zip(op.results, outcome if len(op.results) > 1 else [outcome]):
            env[result] = settled(array, result.type)

    return step


def blend(condition: Any, if_true: Any, if_false: Any, type_: Type, is_elementwise: bool = False) -> Any:
    spread = (..., *[None] * (0 if is_elementwise else len(vector_shape(type_))))
    choices = (as_array(value, element_of(type_)) for value in (if_true, if_false))
    return settled(np.where(np.asarray(condition)[spread], *choices), type_)


def select(op: Op) -> Step:
    result, is_elementwise = op.results[0], is_vector(op.operands[0].type)

    def step(env: Env) -> None:
        condition, if_true, if_false = (env[operand] for operand in op.operands)
        env[result] = blend(condition, if_true, if_false, result.type, is_elementwise)

    return step

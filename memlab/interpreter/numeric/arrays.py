"""NumPy's side of MLIR's types and buffers.

Vectors are arrays. When many loop trips run at once, every value may have leading axes for them as well.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from memlab.interpreter.records.values import Buffer, Unsupported, element_width
from memlab.ir import I1, Type

Array = Any
_NATIVE = {"f16": "f2", "f32": "f4", "f64": "f8", "complex<f32>": "c8", "complex<f64>": "c16", "i1": "?"}


@lru_cache(maxsize=1 << 10)
def dtype_of(type_: Type) -> np.dtype[Any]:
    if type_.text in _NATIVE:
        return np.dtype(_NATIVE[type_.text])
    if type_.is_integer and (type_.bytes or 0) <= 8:
        return np.dtype(f"{'u' if type_.is_unsigned else 'i'}{type_.bytes}")
    import ml_dtypes

    width, _, rest = type_.text[1:].partition("E")
    name = "bfloat16" if type_.text == "bf16" else f"float{width}_e{rest.lower()}"
    if not hasattr(ml_dtypes, name):
        raise Unsupported(f"arrays of {type_} are not supported")
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def fits_dtype(dtype: np.dtype[Any], element: Type) -> bool:
    """MLIR's signless integers take either signedness."""
    wanted = dtype_of(scalar_of(element))
    is_signless = element.is_signless and dtype.kind in "iu" and wanted.kind == "i"
    return dtype == wanted or (is_signless and dtype.isnative and dtype.itemsize == wanted.itemsize)


@lru_cache(maxsize=1 << 10)
def _storage(type_: Type) -> tuple[np.dtype[Any], int]:
    """The dtype, and how many of its bits only repeat the sign."""
    dtype = dtype_of(type_)
    return dtype, 8 * dtype.itemsize - type_.integer_bits if type_.is_integer and type_ is not I1 else 0


def as_array(value: Any, type_: Type) -> Array:
    """Wrap or round numbers to an element type."""
    array, (dtype, spare) = np.asarray(value), _storage(type_)
    if array.dtype == dtype and not spare:
        return array
    if not type_.is_integer:
        with np.errstate(all="ignore"):
            # ml_dtypes converts by way of float32, which would round twice.
            is_wide = array.dtype.kind in "iuf" and array.dtype.itemsize >= 4 and array.dtype != np.float32
            return (_to_odd_single(array) if is_wide and type_.text not in _NATIVE else array).astype(dtype)
    if type_ is I1:
        return (array.astype(np.int64) & 1).astype(dtype)
    if array.dtype == object:
        array = array.astype(np.int64)
    array = array.astype(dtype, copy=False)
    return np.asarray(array << spare >> spare) if spare else array


def _to_odd_single(array: Array) -> Array:
    """As float32, with the last bit set if any was lost, so that rounding again gives the nearest value."""
    if array.dtype.kind != "f" and array.dtype.itemsize == 8:
        low = array.dtype.type(0x7FF)  # the bits that a double may have no room for
        array = np.where(abs(array.astype(np.float64)) < 2.0**53, array, (array | (array & low) + low) & ~low)
    wide = array.astype(np.float64)
    near = wide.astype(np.float32)
    toward_zero = np.where(abs(near) > abs(wide), np.nextafter(near, np.float32(0)), near)
    return (toward_zero.view(np.uint32) | (near != wide)).view(np.float32)


def scalar_of(type_: Type) -> Type:
    """What one element of an array of this type holds. Unlike `element`, it keeps a complex number whole."""
    return type_.element if type_.is_shaped else type_


def settled(array: Array, type_: Type) -> Any:
    """The value that an SSA name of this type holds."""
    array = as_array(array, scalar_of(type_))
    if array.ndim or type_.is_vector:
        return array
    return int(array) if type_.is_integer else array.item()


@lru_cache(maxsize=1 << 10)
def vector_shape(type_: Type) -> tuple[int, ...]:
    """Empty for a scalar. Scalable vectors have their least length."""
    return tuple(size or 0 for size in type_.shaped.shape or ()) if type_.is_vector else ()


def vector_from_bytes(data: bytes, type_: Type) -> Array:
    element = type_.element
    return as_array(np.frombuffer(data, dtype_of(element)).reshape(vector_shape(type_)), element)


def vector_from(given: Any, type_: Type) -> Array | None:
    try:
        if np.iscomplexobj(given) and not type_.element.is_complex:
            return None
        return np.broadcast_to(as_array(given, type_.element), vector_shape(type_))
    except (ValueError, TypeError, OverflowError):
        return None


def vector_items(vector: Array, type_: Type) -> Any:
    return np.atleast_1d(as_array(vector, type_.element)).tolist()


def _inner_strides(type_: Type) -> tuple[int, ...]:
    """The byte strides within a vector in memory, whose rows are padded to a power of two."""
    shape, item = vector_shape(type_), dtype_of(scalar_of(type_)).itemsize
    if shape and type_.element.bits not in (None, 8 * item):
        raise Unsupported(f"{type_} is packed in memory")
    row = (type_.bytes or 0) // max(math.prod(shape[:-1]), 1)
    return (*(row * math.prod(shape[axis + 1 : -1]) for axis in range(len(shape) - 1)), item)[: len(shape)]


def _mask_codec(type_: Type) -> tuple[Callable[[Any, int], Any], Callable[[Any, int, Any], None]]:
    """Each row of a vector of `i1` has a bit for each lane, the lowest first."""
    *rows, lanes = shape = vector_shape(type_)
    packed = (*rows, (type_.bytes or 0) // math.prod(rows))

    def load(data: Any, at: int) -> Any:
        bits = np.unpackbits(np.ndarray(packed, np.uint8, data, at), -1, lanes, "little")
        return settled(as_array(bits, I1), type_)

    def store(data: Any, at: int, value: Any) -> None:
        bits = np.packbits(np.broadcast_to(as_array(value, I1), shape), -1, "little")
        np.ndarray(packed, np.uint8, data, at)[..., : bits.shape[-1]] = bits

    return load, store


def element_codec(type_: Type) -> tuple[Callable[[Any, int], Any], Callable[[Any, int, Any], None]]:
    element, shape = scalar_of(type_), vector_shape(type_)
    if shape and element is I1:
        return _mask_codec(type_)
    dtype, strides = dtype_of(element), _inner_strides(type_)

    def store(data: Any, at: int, value: Any) -> None:
        np.ndarray(shape, dtype, data, at, strides)[...] = as_array(value, element)

    return lambda data, at: settled(np.ndarray(shape, dtype, data, at, strides).copy(), type_), store


def view_of(data: Any, buffer: Buffer, type_: Type) -> Array:
    """A buffer as an array over the allocation's own bytes. A vector element adds its axes."""
    element, width = type_.shaped.element, element_width(type_)
    shape, dtype = (*buffer.sizes, *vector_shape(element)), dtype_of(scalar_of(element))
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


def float_function(name: str, type_: Type, *xs: Any) -> Array:
    # Working in double precision and rounding once comes closest to a C library.
    wide: list[Array] = [np.asarray(x, np.complex128 if type_.is_complex else np.float64) for x in xs]
    with np.errstate(all="ignore"):
        if name == "isnormal":
            limits = import_module("ml_dtypes").finfo(dtype_of(type_))
            return np.isfinite(wide[0]) & (abs(wide[0]) >= float(limits.tiny))
        return np.asarray((_FLOAT_FUNCTIONS.get(name) or getattr(np, name))(*wide))

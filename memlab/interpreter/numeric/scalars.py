"""Numbers of MLIR's types as Python numbers, and in raw bytes. Common types need no NumPy."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from memlab.interpreter.records.values import Unsupported
from memlab.ir import Type

_FLOAT_FORMATS = {"f16": "e", "f32": "f", "f64": "d"}
_INTEGER_FORMATS = {1: "b", 2: "h", 4: "i", 8: "q"}


def is_number(type_: Type) -> bool:
    return type_.bits is not None or type_.is_complex


def is_data(type_: Type) -> bool:
    """Whether values of this type are kept as bytes. Others, such as buffers, are kept as objects."""
    return is_number(type_) or type_.is_vector


def is_dense_tensor(type_: Type) -> bool:
    """Whether it is a tensor that a run can compute with."""
    return type_.is_tensor and not type_.is_sparse and is_data(type_.element)


def stored_bytes(type_: Type) -> int:
    """How many bytes a store of such a value sets. The padding after a vector's last lane is left alone."""
    if type_.is_vector and len(type_.shaped.shape or ()) == 1:
        lanes, element = type_.shaped.element_count or 0, type_.element
        return -(-lanes * (element.bits or 8 * (element.bytes or 0)) // 8)
    return type_.bytes or 0


def fits_integer(number: int, type_: Type) -> bool:
    """Whether the type has enough bits for it, signed or unsigned."""
    bits = type_.bits or 0
    return -(1 << bits >> 1) <= number < 1 << bits


@lru_cache(maxsize=1 << 10)
def fitter(type_: Type) -> Callable[[Any], Any]:
    """The function that wraps or rounds a Python number to this type."""
    if type_.is_integer:
        bits = type_.bits or 0
        mask = (1 << bits) - 1
        if bits <= 1 or type_.is_unsigned:
            return lambda x: x & mask
        half = 1 << (bits - 1)
        return lambda x: ((x + half) & mask) - half
    if type_.text not in _FLOAT_FORMATS:
        return lambda x: _arrays().as_array(_to_odd_double(x) if type(x) is int else x, type_).item()
    layout, is_narrow = struct.Struct(_FLOAT_FORMATS[type_.text]), type_.bits != 64

    def rounded(x: float) -> Any:
        try:
            return layout.unpack(
                layout.pack(_to_odd_double(x) if type(x) is int and is_narrow else float(x))
            )[0]
        except OverflowError:
            return math.inf if x > 0 else -math.inf

    return rounded


def _to_odd_double(number: int) -> float:
    """A double whose last bit is set if any was lost, so that rounding it again gives the nearest value."""
    lost = max(number.bit_length() - 52, 0)
    return float((number >> lost | (number % (1 << lost) != 0)) << lost)


class Codec(NamedTuple):
    load: Callable[[Any, int], Any]  # (bytes, position)
    store: Callable[[Any, int, Any], None]  # (bytes, position, value)


def struct_of(type_: Type) -> struct.Struct | None:
    """How a number lies in memory, if Python has a format for it."""
    size = type_.bytes or 0
    fills_its_bytes = type_.is_integer and type_.bits == 8 * size
    code = _INTEGER_FORMATS.get(size) if fills_its_bytes else _FLOAT_FORMATS.get(type_.text)
    return struct.Struct("<" + (code.upper() if type_.is_unsigned else code)) if code else None


@lru_cache(maxsize=1 << 10)
def codec(type_: Type) -> Codec:
    if layout := struct_of(type_):
        unpack = layout.unpack_from
        return Codec(lambda data, at: unpack(data, at)[0], layout.pack_into)
    if not type_.is_integer:
        return Codec(*_arrays().element_codec(type_))
    size, fit, mask = type_.bytes or 0, fitter(type_), (1 << (type_.bits or 0)) - 1

    def store(data: Any, at: int, value: int) -> None:
        data[at : at + size] = (value & mask).to_bytes(size, "little")

    return Codec(lambda data, at: fit(int.from_bytes(data[at : at + size], "little")), store)


def literal(text: str, type_: Type) -> Any:
    """The value of a number as MLIR prints it in an attribute."""
    if text in ("true", "false"):
        return int(text == "true")
    if type_.is_integer:
        return fitter(type_)(int(text, 0))
    if type_.is_complex:
        return complex(
            *(literal(item.partition(" :")[0].strip(), type_.element) for item in text[1:-1].split(","))
        )
    if not type_.is_float:
        raise Unsupported(f"constants of type {type_} are not supported")
    if text.startswith("0x"):
        return codec(type_).load(int(text, 16).to_bytes(type_.bytes or 0, "little"), 0)
    return fitter(type_)(float(text))


def _arrays() -> Any:
    from memlab.interpreter.numeric import arrays

    return arrays

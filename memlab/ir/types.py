"""Types are interned text, decoded on demand."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cache
from typing import ClassVar, NamedTuple

from memlab.ir.syntax import skip_brackets, split_list

# None is a size, stride or offset that is known only at run time.
Extent = int | None

_SHAPED = re.compile(r"(memref|tensor|vector)<(\*x|(?:(?:\d+|\?|\[\d+\])x)*)(.*)>", re.S)
_STRIDED = re.compile(r"strided<\[(.*)\](?:, offset: (.*))?>")
_WIDTH = re.compile(r"(?:[su]?i|bf|tf|f)(\d+)\w*")


class Type:
    """Equal types are one object, so compare them with `is`."""

    __slots__ = ("is_buffer", "text")
    _interned: ClassVar[dict[str, Type]] = {}
    text: str
    is_buffer: bool

    def __new__(cls, text: str) -> Type:
        known = cls._interned.get(text)
        if known is None:
            known = cls._interned[text] = super().__new__(cls)
            known.text = text
            known.is_buffer = text.startswith("memref<")
        return known

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Type, (self.text,)

    def __repr__(self) -> str:
        return self.text

    @property
    def is_shaped(self) -> bool:
        return self.text.startswith(("memref<", "tensor<", "vector<"))

    @property
    def shaped(self) -> Shaped:
        """The parts of a memref, tensor or vector type."""
        return _decode_shaped(self.text)

    @property
    def bits(self) -> int | None:
        """The width of an integer, index or float type."""
        width = _WIDTH.fullmatch(self.text)
        return 64 if self is INDEX else int(width[1]) if width else None

    @property
    def bytes(self) -> int | None:
        """The room that one value of this type takes in a buffer, on a 64-bit target."""
        return _storage_bytes(self)


class Shaped(NamedTuple):
    kind: str
    shape: tuple[Extent, ...] | None  # None if unranked
    element: Type
    layout: str = ""  # "" is the identity
    space: str = ""  # memory space, or a tensor's encoding
    scalable: bool = False

    @property
    def type(self) -> Type:
        sizes = "*x" if self.shape is None else "".join(f"{_show(size)}x" for size in self.shape)
        rest = "".join(f", {part}" for part in (self.layout, self.space) if part)
        return Type(f"{self.kind}<{sizes}{self.element.text}{rest}>")

    @property
    def element_count(self) -> int | None:
        """The number of elements, if it is static."""
        if self.shape is None or self.scalable or None in self.shape:
            return None
        return math.prod(size or 0 for size in self.shape)

    @property
    def total_bytes(self) -> int | None:
        count, each = self.element_count, self.element.bytes
        return None if count is None or each is None else count * each

    @property
    def strided(self) -> tuple[tuple[Extent, ...], Extent] | None:
        """Strides and offset in elements, or None if the type is unranked or its layout has none."""
        if self.shape is None:
            return None
        if not self.layout:
            return dense_strides(self.shape), 0
        if form := _STRIDED.fullmatch(self.layout):
            return tuple(map(_extent, split_list(form[1]))), _extent(form[2] or "0")
        return _strides_of_map(self.layout) if self.layout.startswith("affine_map<") else None


def dense_strides(shape: Sequence[Extent]) -> tuple[Extent, ...]:
    strides: list[Extent] = []
    stride: Extent = 1
    for size in reversed(shape):
        strides.append(stride)
        stride = None if stride is None or size is None else stride * size
    return tuple(reversed(strides))


def strided_layout(strides: Sequence[Extent], offset: Extent) -> str:
    tail = "" if offset == 0 else f", offset: {_show(offset)}"
    return f"strided<[{', '.join(map(_show, strides))}]{tail}>"


@cache
def function_type(text: str) -> tuple[tuple[Type, ...], tuple[Type, ...]]:
    """The inputs and results of `(a, b) -> c`."""
    end = skip_brackets(text, 0)
    results = text[end + len(" -> ") :]
    results = results[1:-1] if results.startswith("(") else results
    return tuple(map(Type, split_list(text[1 : end - 1]))), tuple(map(Type, split_list(results)))


def function_type_text(inputs: Sequence[Type], results: Sequence[Type]) -> str:
    return f"({', '.join([t.text for t in inputs])}) -> ({', '.join([t.text for t in results])})"


def _show(extent: Extent) -> str:
    return "?" if extent is None else str(extent)


def _extent(text: str) -> Extent:
    return None if text == "?" else int(text.strip("[]"))


@cache
def _decode_shaped(text: str) -> Shaped:
    form = _SHAPED.fullmatch(text)
    if form is None:
        raise ValueError(f"{text} is not a shaped type")
    kind, sizes, rest = form.groups()
    element, *others = split_list(rest)
    has_layout = len(others) == 2 or (others and others[0].startswith(("strided<", "affine_map<")))
    layout = others.pop(0) if kind == "memref" and has_layout else ""
    shape = None if sizes == "*x" else tuple(map(_extent, sizes.split("x")[:-1]))
    return Shaped(kind, shape, Type(element), layout, "".join(others), "[" in sizes)


@cache
def _strides_of_map(layout: str) -> tuple[tuple[Extent, ...], Extent] | None:
    from memlab.ir.affine import OPERATORS, affine_map, evaluate, linear_form

    decoded = affine_map(layout)
    if len(decoded.results) != 1:
        return None
    # Whatever changes with the symbols is dynamic. Two unrelated choices tell them apart.
    forms = []
    for seed in (1009, 7919):
        inputs = [("input", d) for d in range(decoded.dimensions)]
        symbols = [seed + s * s for s in range(decoded.symbols)]
        builders = {k: lambda a, b, k=k: (k, a, b) for k in OPERATORS}
        form = linear_form(evaluate(decoded.results[0], [*inputs, *symbols], builders), decoded.dimensions)
        if form is None:
            return None
        forms.append(form)
    *strides, offset = (a if a == b else None for a, b in zip(*forms))
    return tuple(strides), offset


@cache
def _storage_bytes(type_: Type) -> int | None:
    if type_.bits is not None:
        return _power_of_two((type_.bits + 7) // 8)
    if type_.text.startswith("complex<"):
        part = Type(type_.text[len("complex<") : -1]).bytes
        return part and 2 * part
    if type_.is_buffer:
        shape = type_.shaped.shape
        return 16 if shape is None else 24 + 16 * len(shape)
    if type_.text.startswith("vector<"):
        vector = type_.shaped
        if vector.element_count is None or vector.element.bits is None:
            return None
        row = (vector.shape or (1,))[-1] or 1
        return vector.element_count // row * _power_of_two((row * vector.element.bits + 7) // 8)
    return 8 if type_.text.startswith("!llvm.ptr") else None


def _power_of_two(size: int) -> int:
    return 1 << max(size - 1, 0).bit_length()


I1 = Type("i1")
INDEX = Type("index")

"""Types are interned text, decoded on demand."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple
from weakref import WeakValueDictionary

from memlab.ir.syntax import skip_brackets, split_list

# None is a size, stride or offset that is known only at run time.
Extent = int | None

_SHAPED = re.compile(r"(memref|tensor|vector)<(\*x|(?:(?:\d+|\?|\[\d+\])x)*)(.*)>", re.S)
_STRIDED = re.compile(r"strided<\[(.*)\](?:, offset: (.*))?>")
_ASYNC_VALUE = "!async.value<"
_WIDTH = re.compile(r"(?:[su]?i|bf|tf|f)(\d+)\w*")


class TypeKind(Enum):
    """What sort of thing a type describes. Nothing outside `ir` tells this from a type's text."""

    INTEGER = auto()  # `index` too
    FLOAT = auto()
    COMPLEX = auto()
    VECTOR = auto()
    TENSOR = auto()
    MEMREF = auto()
    POINTER = auto()  # `!llvm.ptr` and `!ptr.ptr`
    AGGREGATE = auto()  # the other types of those two dialects, such as a descriptor struct
    TOKEN = auto()  # stands for work that may still be running
    OPAQUE = auto()  # any other type of a dialect
    OTHER = auto()  # function types, tuples and `none`


POINTER_FAMILIES = ("!llvm.ptr", "!ptr.ptr")
_KIND_BY_PREFIX = {
    "memref<": TypeKind.MEMREF,
    "tensor<": TypeKind.TENSOR,
    "vector<": TypeKind.VECTOR,
    "complex<": TypeKind.COMPLEX,
    **dict.fromkeys(POINTER_FAMILIES, TypeKind.POINTER),
    "!llvm.": TypeKind.AGGREGATE,
    "!ptr.": TypeKind.AGGREGATE,
    "!": TypeKind.OPAQUE,
}


def _kind_of(text: str) -> TypeKind:
    if text == "index" or _WIDTH.fullmatch(text):
        return TypeKind.INTEGER if text[0] in "isu" else TypeKind.FLOAT
    kind = next((kind for prefix, kind in _KIND_BY_PREFIX.items() if text.startswith(prefix)), TypeKind.OTHER)
    return TypeKind.TOKEN if kind is TypeKind.OPAQUE and "token" in text else kind


class Type:
    """Equal types are one object, so compare them with `is`.

    `is_buffer` asks whether a value refers to an allocation that the engines follow. Whether it has sizes
    and a layout is another question: ask `is_memref` or `is_shaped` before reading `shaped`.
    """

    _interned: ClassVar[WeakValueDictionary[str, Type]] = WeakValueDictionary()
    text: str
    kind: TypeKind
    is_buffer: bool
    is_memref: bool
    is_tensor: bool
    is_sparse: bool
    is_vector: bool
    is_integer: bool
    is_float: bool
    bits: int | None  # the width of an integer, index or float type
    integer_bits: int  # the width of an integer or index type, and 0 for any other

    def __new__(cls, text: str) -> Type:
        self = cls._interned.get(text)
        if self is None:
            self = super().__new__(cls)
            self.text = text
            kind = self.kind = _kind_of(text)
            self.is_buffer = self.is_memref = kind is TypeKind.MEMREF
            self.is_tensor, self.is_vector = kind is TypeKind.TENSOR, kind is TypeKind.VECTOR
            self.is_sparse = self.is_tensor and "#sparse" in text
            self.is_integer, self.is_float = kind is TypeKind.INTEGER, kind is TypeKind.FLOAT
            width = _WIDTH.fullmatch(text)
            self.bits = 64 if text == "index" else int(width[1]) if width else None
            self.integer_bits = (self.bits or 0) if self.is_integer else 0
            self = cls._interned.setdefault(text, self)
        return self

    def __reduce__(self) -> tuple[Callable[[str], Type], tuple[str]]:
        return Type if self.written is self else _resource, (self.text,)

    def __repr__(self) -> str:
        return self.text

    @cached_property
    def as_resource(self) -> Type:
        """A twin with the same text that `is_buffer`. Having no shape, it passes for unranked bytes.

        That of a memref has the twin of its element.
        """
        if self.written is not self:
            return self
        twin = object.__new__(Type)
        vars(twin).update(vars(self), is_buffer=True, is_tensor=False, payload=twin, _written=self)
        element = self.element.as_resource if self.is_memref else I8
        shaped = self.shaped._replace(element=element) if self.is_memref else Shaped("memref", None, I8)
        vars(twin).update(element=element, shaped=shaped)
        return twin

    @property
    def written(self) -> Type:
        """The type of which this is the `as_resource`, or else itself."""
        return vars(self).get("_written", self)  # type: ignore[no-any-return]

    @cached_property
    def family(self) -> str:
        """The type's name without its parameters."""
        return self.text.partition("<")[0]

    @property
    def parameter_bytes(self) -> int | None:
        """The size of the shape that its parameters start with, as in `!ttg.memdesc<64x32xf16, #smem>`."""
        first = "".join(split_list(self.text[len(self.family) + 1 : -1])[:1])
        shaped = Type(first if Type(first).is_shaped else f"tensor<{first}>")
        return shaped.shaped.total_bytes if first else None

    @property
    def is_resource(self) -> bool:
        """Whether it is a buffer but no memref. Only the engines' forms of a program have such types."""
        return self.is_buffer and not self.is_memref

    @property
    def is_shaped(self) -> bool:
        return self.is_memref or self.is_tensor or self.is_vector

    @property
    def is_complex(self) -> bool:
        return self.kind is TypeKind.COMPLEX

    @property
    def is_token(self) -> bool:
        return self.kind is TypeKind.TOKEN

    @property
    def stands_for_work(self) -> bool:
        """Whether it is a token, or a group or value of the `async` dialect."""
        return self.is_token or self.text == "!async.group" or self.text.startswith(_ASYNC_VALUE)

    @cached_property
    def payload(self) -> Type:
        """What an `!async.value` holds. Any other type is its own payload."""
        return Type(self.text[len(_ASYNC_VALUE) : -1]) if self.text.startswith(_ASYNC_VALUE) else self

    @property
    def is_raw(self) -> bool:
        """Whether it is a raw pointer, or a struct or array that may hold one."""
        return self.kind in (TypeKind.POINTER, TypeKind.AGGREGATE)

    @property
    def is_of_a_dialect(self) -> bool:
        """Whether it is no builtin type, so that its values may refer to anything."""
        return self.text[0] == "!"

    @property
    def is_signless(self) -> bool:
        return self.is_integer and self.text[0] == "i"

    @property
    def is_unsigned(self) -> bool:
        return self.is_integer and self.text[0] == "u"

    @cached_property
    def shaped(self) -> Shaped:
        """The parts of a memref, tensor or vector type."""
        return _decode_shaped(self.text)

    @cached_property
    def element(self) -> Type:
        """What a shaped or complex type is made of. Any other type is its own element."""
        if self.is_complex:
            return Type(self.text[len("complex<") : -1])
        return self.shaped.element if self.is_shaped else self

    @property
    def scalable_axes(self) -> list[int]:
        """The axes of a vector whose sizes are multiples of `vscale`."""
        form = _SHAPED.fullmatch(self.text)
        return [axis for axis, size in enumerate(form[2].split("x")) if "[" in size] if form else []

    @cached_property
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


def _resource(text: str) -> Type:
    return Type(text).as_resource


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


@lru_cache(maxsize=1 << 12)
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


@lru_cache(maxsize=1 << 12)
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


def _storage_bytes(type_: Type) -> int | None:
    if type_.bits is not None:
        return _power_of_two((type_.bits + 7) // 8)
    if type_.is_complex:
        part = type_.element.bytes
        return part and 2 * part
    if type_.is_memref:
        shape = type_.shaped.shape
        return 16 if shape is None else 24 + 16 * len(shape)
    if type_.is_vector:
        vector = type_.shaped
        if vector.element_count is None or vector.element.bits is None:
            return None
        row = (vector.shape or (1,))[-1] or 1
        return vector.element_count // row * _power_of_two((row * vector.element.bits + 7) // 8)
    return 8 if type_.kind is TypeKind.POINTER else None


def _power_of_two(size: int) -> int:
    return 1 << max(size - 1, 0).bit_length()


I1, I8 = Type("i1"), Type("i8")
INDEX = Type("index")

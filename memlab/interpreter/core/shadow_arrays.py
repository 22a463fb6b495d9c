"""The marks of many elements at once, in memory and on arrays. None stands for marks that are all `SET`."""

from __future__ import annotations

from typing import Any

import numpy as np

from memlab.interpreter.core.heap import Heap
from memlab.interpreter.core.shadows import mark_set, number_of, shadow_of, with_origins
from memlab.interpreter.numeric.arrays import Array, view_of
from memlab.interpreter.records.unset import SET, Shadow, marked_number, marks_of
from memlab.interpreter.records.values import Buffer, element_width
from memlab.ir import Type

_EACH_BYTE = 0x0101010101010101


class UnsetArray(np.ndarray[Any, Any]):
    marks: Array | None = None  # what NumPy derives from it has none


def marked(value: Any, marks: Any) -> Any:
    """A number or array with these marks."""
    if marks is None or np.min(marks, initial=SET) == SET:
        return value
    if not isinstance(value, np.ndarray):
        return marked_number(value, int(np.min(marks)))
    shape = np.broadcast_shapes(value.shape, np.shape(marks))
    array = np.broadcast_to(value, shape).view(UnsetArray)
    array.marks = np.broadcast_to(np.asarray(marks, np.uint8), shape)
    return array


def all_marks(value: Any) -> Array:
    marks = marks_of(value)
    return np.asarray(SET if marks is None else marks, np.uint8)


def decoded(heap: Heap, shadow: Shadow, elements: Array) -> Array | None:
    """The marks in an array over a shadow. An element goes by its first byte."""
    return with_origins(heap, shadow, np.asarray(elements)[..., None].view(np.uint8)[..., 0])


def encode(elements: Array, where: Any, marks: Any) -> None:
    """Put marks in an array over a shadow, at an index of it."""
    word = np.dtype(f"u{min(elements.itemsize, 8)}")
    repeated = np.asarray(SET if marks is None else marks, word) * word.type(
        _EACH_BYTE >> 64 - 8 * word.itemsize
    )
    elements[..., None].view(word)[where] = np.asarray(repeated)[..., None]


def read_marks(heap: Heap, buffer: Buffer, type_: Type) -> Array | None:
    shadow = buffer.allocation.unset
    if shadow is None or 0 in buffer.sizes or type_.is_resource:
        return None
    if shadow.marks is None:
        return np.asarray(number_of(heap, shadow.origin), np.uint8)
    return decoded(heap, shadow, view_of(shadow.marks, buffer, type_))


def write_marks(buffer: Buffer, type_: Type, marks: Any) -> None:
    if marks is None:
        mark_set(buffer, element_width(type_))
    else:
        shadow = shadow_of(buffer.allocation)
        shadow.has_copies = True
        encode(view_of(shadow.marks, buffer, type_), ..., marks)

"""The values of constants and the first contents of globals."""

from __future__ import annotations

import math
import re
from functools import lru_cache

from memlab import weights
from memlab.interpreter.core.allocation import new_buffer, sizes_from
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.numeric.scalars import codec, literal
from memlab.interpreter.records.values import Buffer, Env, Step, Unknown, Unsupported, element_width
from memlab.ir import I1, Module, Op, Type
from memlab.ir.syntax import STRING, unquote
from memlab.semantics import GLOBAL

_ELEMENT = re.compile(r"\([^()]*\)|[^\s,\[\]]+")
_BLOB = re.compile(rf'({STRING}|(?<![\w.$-])[\w.$-]+)\s*:\s*"0x(\w*)"')
_BLOB_HEADER_DIGITS = 8  # a resource starts with its alignment


def dense_bytes(machine: Machine, op: Op, text: str, element: Type, count: int) -> bytes:
    """The elements of a `dense` or `dense_resource` attribute as they lie in memory, in row-major order."""
    kind, _, rest = weights.restored(text).partition("<")
    body, width = rest[: rest.rfind("> : ")], element.bytes or 0
    if kind == "dense_resource":
        data = _blob(machine.module, op, body)
    elif kind != "dense":
        raise Unsupported(f"{kind} constants are not supported")
    elif body.startswith('"0x'):
        data = bytes.fromhex(body[3:-1])
        if element is I1 and len(data) != count:
            data = bytes(byte >> bit & 1 for byte in data for bit in range(8))[:count]
    else:
        items = _ELEMENT.findall(body)
        packed, encode = bytearray(len(items) * width), codec(element).store
        for position, item in enumerate(items):
            encode(packed, position * width, literal(item, element))
        return bytes(packed) * count if len(items) == 1 else bytes(packed)
    stored = -(-(element.bits or 0) // 8)
    if 0 < stored < width and len(data) in (stored, count * stored):  # a file does not pad an i24, say
        data = b"".join(data[at : at + stored].ljust(width, b"\0") for at in range(0, len(data), stored))
    if len(data) == width:
        return data * count
    if len(data) != count * width:
        raise Unsupported("the constant's data is not in the file")
    return data


def _blob(module: Module, user: Op, key: str) -> bytes:
    """Each part of a file has resources of its own."""
    around = set(user.ancestors())
    own = (text for part, text in zip(module.parts, module.resources) if part in around)
    digits = _blobs_in(next(own, module.resources[0])).get(_plain(key), "")
    return bytes.fromhex(weights.restored(digits[_BLOB_HEADER_DIGITS:]))


@lru_cache(maxsize=1)
def _blobs_in(resources: str) -> dict[str, str]:
    return {_plain(key): digits for key, digits in _BLOB.findall(resources)}


def _plain(key: str) -> str:
    """Resources stay as the user wrote them, while the tool quotes and escapes a key in its own way."""
    return unquote(key) if key.startswith('"') else key


def fill_global(machine: Machine, buffer: Buffer, type_: Type, text: str | None, definition: Op) -> None:
    """Arrange for a global to get its initial value when its contents are first needed."""
    allocation, width = buffer.allocation, element_width(type_)

    def fill() -> None:
        try:
            data = dense_bytes(machine, definition, text or "", type_.shaped.element, math.prod(buffer.sizes))
        except Unsupported as problem:
            allocation.unknown = Unknown(definition, f"{definition.name} cannot be read: {problem}")
            return
        if not type_.shaped.layout:
            allocation.data[: len(data)] = data
            return
        for number, at in enumerate(buffer.byte_offsets(width)):
            allocation.data[at : at + width] = data[number * width : (number + 1) * width]

    if text and text != "unit":
        allocation.fill = fill


def constant(machine: Machine, op: Op) -> Step:
    result, text = op.results[0], op.attr("value", lifted=True) or ""
    type_ = result.type
    if type_.is_buffer:
        value = new_buffer(machine.heap, op, result, GLOBAL, sizes_from(type_, ()))
        fill_global(machine, value, type_, text, op)
    elif type_.is_vector:
        from memlab.interpreter.numeric.arrays import vector_from_bytes, vector_shape

        data = dense_bytes(machine, op, text, type_.element, math.prod(vector_shape(type_)))
        value = vector_from_bytes(data, type_)
    else:
        value = literal(text if text.startswith("[") else text.partition(" : ")[0], type_)

    def step(env: Env) -> None:
        env[result] = value

    return step

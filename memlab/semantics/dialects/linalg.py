"""The `linalg` dialect: what a structured op reads, writes and may do in place."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from memlab.ir import Op
from memlab.ir.nodes import SEGMENTS
from memlab.ir.syntax import split_list
from memlab.semantics.definition import BODY, PURE, YIELD, Ops
from memlab.semantics.model import Contract

if TYPE_CHECKING:
    from memlab.ir.affine import Expression

Map = tuple["Expression", ...]

_ELEMENTWISE = frozenset(
    f"linalg.{name}"
    for name in (
        *("abs", "add", "ceil", "copy", "div", "div_unsigned", "elementwise", "elemwise_binary"),
        *("elemwise_unary", "erf", "exp", "fill", "floor", "log", "map", "max", "min", "mul", "negf", "powf"),
        *("reciprocal", "round", "rsqrt", "select", "sqrt", "square", "sub", "tanh"),
    )
)


def indexing_maps(op: Op) -> list[Map] | None:
    """None for ops that are not a nest of loops around their body."""
    if text := op.attr("indexing_maps") or op.attr("linalg.memoized_indexing_maps"):
        return decode_maps(text)
    if not op.regions:
        return None
    ranks = [
        len(v.type.shaped.shape or ()) if v.type.is_memref or v.type.is_tensor else 0 for v in op.operands
    ]
    axes = tuple(("input", axis) for axis in range(max(ranks)))
    if op.name == "linalg.transpose":
        order = op.integers("permutation")
        return [tuple(axes[order.index(axis)] for axis in range(len(order))), axes]
    if op.name in ("linalg.broadcast", "linalg.reduce"):
        kept = tuple(axis for axis in axes if axis[1] not in op.integers("dimensions"))
        return [axes if rank == len(axes) else kept for rank in ranks]
    if all(rank in (0, len(axes)) for rank in ranks) and ranks[-1] == len(axes):
        return [axes[:rank] for rank in ranks]
    return None


@lru_cache(maxsize=1 << 12)
def decode_maps(text: str) -> list[Map]:
    from memlab.ir.affine import affine_map

    return [affine_map(item).results for item in split_list(text[1:-1])]


def outputs(op: Op) -> range:
    count = 2 if op.name in ("linalg.pack", "linalg.unpack") else len(op.operands)  # tile sizes follow
    if sizes := op.integers(SEGMENTS):
        return range(sizes[0], sizes[0] + sizes[1])
    return range(count // 2 if op.name == "linalg.reduce" else count - 1, count)


def read_operands(op: Op) -> list[int]:
    """The inputs, and each output whose old contents the body uses."""
    if not op.regions or not op.regions[0].blocks:
        return list(range(len(op.operands)))
    body, written = op.regions[0].blocks[0], outputs(op)
    used = {value for inner in op.walk() for value in inner.operands}
    return [*range(written.start), *(i for i in written if i < len(body.args) and body.args[i] in used)]


def in_place_pairs(op: Op) -> dict[int, list[int]]:
    """A lone output may share a buffer with inputs that are read only at the element being written."""
    written = outputs(op)
    if len(written) != 1 or written[0] in read_operands(op):
        return {}
    if op.name not in _ELEMENTWISE and (op.name != "linalg.generic" or "reduction" in op.properties):
        return {}
    maps = split_list((op.attr("indexing_maps") or "[]")[1:-1])
    if maps and not _is_permutation(maps[-1]):
        return {}
    return {written[0]: [i for i in range(written[0]) if not maps or _same_elements(op, maps, i)]}


def _is_permutation(map_text: str) -> bool:
    from memlab.ir.affine import affine_map

    decoded = affine_map(map_text)
    inputs = {("input", i) for i in range(decoded.dimensions)}
    return len(decoded.results) == len(inputs) and set(decoded.results) == inputs


def _same_elements(op: Op, maps: list[str], operand: int) -> bool:
    """Bufferization writes a constant 0 for an axis of size 1, which is the same element."""
    from memlab.ir.affine import affine_map

    source, target = op.operands[operand].type, op.operands[-1].type
    if not source.is_buffer or not target.is_buffer or source.shaped.shape != target.shaped.shape:
        return False
    axes = zip(target.shaped.shape or (), affine_map(maps[operand]).results, affine_map(maps[-1]).results)
    return all(size == 1 or read == written for size, read, written in axes)


OPS: Ops = {
    "*": Contract(
        reads=read_operands,
        writes=outputs,
        in_place=in_place_pairs,
        regions=BODY,
    ),
    "pack unpack softmax winograd_filter_transform winograd_input_transform": Contract(reads=0, writes=1),
    "winograd_output_transform": Contract(reads=0, writes=1),
    "index": PURE,
    "yield": YIELD,
}
DIALECTS = {"linalg": OPS}

"""Linalg and vector ops, which touch many elements at once."""

from __future__ import annotations

from harness.generator.function import (
    FROZEN,
    WHOLE,
    Function,
    Statement,
    typed,
)

_ROW = "vector<4xi32>"


def generic(f: Function) -> None:
    """Its body also reads a buffer that is no operand."""
    source, captured, out = f.pick(FROZEN), f.pick(FROZEN), f.pick(WHOLE)
    element, old, identity = f.fresh("x"), f.fresh("x"), "affine_map<(d) -> (d)>"
    f.emit(
        f'linalg.generic {{indexing_maps = [{identity}, {identity}], iterator_types = ["parallel"]}} '
        f"ins({typed([source])}) outs({typed([out])}) {{"
    )
    f.emit(f"^bb0({element}: i32, {old}: i32):")
    loaded = f.define("x", f"memref.load {f.element(captured)}")
    f.emit(f"linalg.yield {f.define('x', f'arith.addi {element}, {loaded} : i32')} : i32")
    f.emit("}")


def copy(f: Function) -> None:
    f.emit(f"linalg.copy ins({typed([f.pick(FROZEN)])}) outs({typed([f.pick(WHOLE)])})")


def dot(f: Function) -> None:
    total = f.heap("sum", "memref<i32>")
    f.emit(f"memref.store {f.number()}, {total}[] : memref<i32>")
    f.emit(f"linalg.dot ins({typed(f.picks([WHOLE, WHOLE]))}) outs({total} : memref<i32>)")
    f.print(f"memref.load {total}[] : memref<i32>")


def transfer(f: Function) -> None:
    """From %c2 on, half of the vector lies past the end and is padded or dropped."""
    source, target = f.picks([WHOLE, WHOLE])
    start, padding = f.rng.choice(["%c0", "%c2"]), f.number()
    row = f.define("row", f"vector.transfer_read {source.name}[{start}], {padding} : {source.type}, {_ROW}")
    f.emit(f"vector.transfer_write {row}, {target.name}[{start}] : {_ROW}, {target.type}")
    f.emit(f"vector.print {row} : {_ROW}")


def masked_load(f: Function) -> None:
    """The mask may be empty, and then nothing is read."""
    source = f.pick(WHOLE)
    mask = f.define("mask", f"vector.create_mask {f.index} : vector<4xi1>")
    rest = f.define("row", f"vector.broadcast {f.number()} : i32 to {_ROW}")
    signature = f"{source.type}, vector<4xi1>, {_ROW} into {_ROW}"
    f.print(f"vector.maskedload {source.name}[%c0], {mask}, {rest} : {signature}", _ROW)


STATEMENTS = [
    *(Statement("linalg_kernels", 0.7, write) for write in (generic, copy, dot)),
    *(Statement("vectors", 1, write) for write in (transfer, masked_load)),
]

"""Casts between static, dynamic and unranked types."""

from __future__ import annotations

from harness.generator.function import (
    FROZEN,
    TYPES,
    WHOLE,
    Function,
    Statement,
)

DYNAMIC, UNRANKED = "memref<?xi32>", "memref<*xi32>"
_LOOSER = [DYNAMIC, UNRANKED, "memref<4xi32, strided<[1], offset: ?>>"]


def round_trip(f: Function) -> None:
    """Chooses between two buffers while their type says less."""
    kind, loose = f.rng.choice([WHOLE, WHOLE, FROZEN]), f.rng.choice(_LOOSER)
    left, right = (
        f.define("u", f"memref.cast {b.name} : {b.type} to {loose}") for b in f.picks([kind, kind])
    )
    chosen = f.define("u", f"arith.select {f.flag()}, {left}, {right} : {loose}")
    f.keep("s", f"memref.cast {chosen} : {loose} to {TYPES[kind]}", kind)


def size_known_on_one_path(f: Function) -> None:
    """A cast tells a buffer's size in one branch. A later branch tests that size, which may be zero."""
    length, size = f.index, f.rng.choice([1, 2])
    buffer, exact = f.define("d", f"memref.alloc({length}) : {DYNAMIC}"), f"memref<{size}xi32>"
    f.emit(f"linalg.fill ins({f.number()} : i32) outs({buffer} : {DYNAMIC})")
    # This branch holds no free, so a mutation that flips a free's guard leaves the cast valid.
    with f.only_if(f.define("f", f"arith.cmpi eq, {length}, %c{size} : index"), most=0):
        sized = f.define("d", f"memref.cast {buffer} : {DYNAMIC} to {exact}")
        again = f.define("d", f"memref.cast {sized} : {exact} to {DYNAMIC}")
        f.print(f"memref.load {again}[%c0] : {DYNAMIC}")
    measured = f.define("i", f"memref.dim {buffer}, %c0 : {DYNAMIC}")
    test = f.rng.choice(["ne", "ugt", "ult"])
    f.flags.append(f.define("f", f"arith.cmpi {test}, {measured}, %c{size} : index"))
    with f.only_if(f.flags[-1]):
        f.show()
    if f.on["own_frees"]:
        f.emit(f"memref.dealloc {buffer} : {DYNAMIC}")


STATEMENTS = [
    Statement("casts", 1.5, round_trip),
    Statement("casts", 1, size_known_on_one_path, Function.nests),
]

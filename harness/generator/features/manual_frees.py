"""Buffers that the program frees itself, at once or in one of two branches."""

from __future__ import annotations

from harness.generator.features.conditions import opposite_flags
from harness.generator.function import (
    TYPES,
    WHOLE,
    Buffer,
    Function,
    Statement,
)


def freed_by_hand(f: Function) -> None:
    mark = f.rng.choice(["", "{bufferization.manual_deallocation} "])
    buffer = f.filled(Buffer(f.define("m", f"memref.alloc() {mark}: {TYPES[WHOLE]}"), WHOLE))
    free = f"memref.dealloc {buffer.name} {mark}: {buffer.type}"
    f.meanwhile([buffer])
    if f.rng.random() < 0.3:
        f.emit(free)
        return
    for flag in opposite_flags(f):
        with f.only_if(flag):
            f.show(buffer)
            f.emit(free)


STATEMENTS = [Statement("manual_frees", 2, freed_by_hand, Function.nests)]

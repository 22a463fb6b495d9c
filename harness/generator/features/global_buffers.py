"""Global buffers, and conditions that depend on what earlier calls left in one."""

from __future__ import annotations

from harness.generator.function import (
    FROZEN,
    TYPES,
    WHOLE,
    Function,
    Statement,
)


def get_global(f: Function) -> None:
    symbol, kind = f.rng.choice([("state", WHOLE), ("table", FROZEN)])
    f.keep("g", f"memref.get_global @{symbol} : {TYPES[kind]}", kind)


def remembered_flag(f: Function) -> None:
    cell = f.define("g", "memref.get_global @mode : memref<i1>")
    earlier = f.define("f", f"memref.load {cell}[] : memref<i1>")
    f.emit(f"memref.store {f.flag()}, {cell}[] : memref<i1>")
    f.flags.append(earlier)


STATEMENTS = [Statement("globals", 0.6, get_global), Statement("global_flags", 1, remembered_flag)]
DECLARATIONS = {
    "globals": f'memref.global "private" @state : {TYPES[WHOLE]} = dense<[1, 2, 3, 4]>\n'
    f'memref.global "private" constant @table : {TYPES[FROZEN]} = dense<[5, 6, 7, 8]>\n',
    "global_flags": 'memref.global "private" @mode : memref<i1> = dense<false>\n',
}

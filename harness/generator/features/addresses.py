"""Buffers that are reached through an integer, a raw pointer or a copy kept in memory."""

from __future__ import annotations

from harness.generator.function import (
    WHOLE,
    Function,
    Statement,
)

_CELLS = "memref<2xindex>"


def _address(f: Function) -> str:
    buffer = f.pick(WHOLE)
    return f.define("at", f"memref.extract_aligned_pointer_as_index {buffer.name} : {buffer.type} -> index")


def _through_memory(f: Function, address: str) -> str:
    cells = f.at_entry("cells", f"memref.alloca() : {_CELLS}")
    stores = [
        f"memref.store {address}, {cells}[%c0] : {_CELLS}",
        f"linalg.fill ins({address} : index) outs({cells} : {_CELLS})",
        'linalg.generic {indexing_maps = [affine_map<(d) -> (d)>], iterator_types = ["parallel"]} '
        f"outs({cells} : {_CELLS}) {{ ^bb0({f.fresh('old')}: index): linalg.yield {address} : index }}",
    ]
    f.emit(f.rng.choice(stores))
    f.meanwhile()
    return f.define("at", f"memref.load {cells}[%c0] : {_CELLS}")


def _through_vector(f: Function, address: str) -> str:
    lanes = f.define("v", f"vector.broadcast {address} : index to vector<2xindex>")
    return f.define("at", f"vector.extract {lanes}[1] : index from vector<2xindex>")


def _through_arithmetic(f: Function, address: str) -> str:
    hidden = f.define("at", f"arith.xori {address}, %n : index")
    return f.define("at", f"arith.xori {hidden}, %n : index")


def _through_select(f: Function, address: str) -> str:
    return f.define("at", f"arith.select {f.flag()}, {address}, {_address(f)} : index")


def raw_access(f: Function) -> None:
    address = _address(f)
    routes = [_through_memory, _through_vector, _through_arithmetic, _through_select]
    for route in f.rng.sample(routes, f.rng.choice([0, 1, 1, 2])):
        address = route(f, address)
    integer = f.define("at", f"arith.index_cast {address} : index to i64")
    pointer = f.define("ptr", f"llvm.inttoptr {integer} : i64 to !llvm.ptr")
    f.meanwhile()
    if f.rng.random() < 0.3:
        f.emit(f"llvm.store {f.number()}, {pointer} : i32, !llvm.ptr")
    else:
        f.print(f"llvm.load {pointer} : !llvm.ptr -> i32")


def same_address(f: Function) -> None:
    f.flags.append(f.define("f", f"arith.cmpi eq, {_address(f)}, {_address(f)} : index"))


def stored_buffer(f: Function) -> None:
    buffer = f.pick(WHOLE)
    holder = f"memref<{buffer.type}>"
    cell = f.at_entry("cell", f"memref.alloca() : {holder}")
    f.emit(f"memref.store {buffer.name}, {cell}[] : {holder}")
    f.meanwhile()
    f.keep("l", f"memref.load {cell}[] : {holder}", WHOLE)


STATEMENTS = [
    Statement("addresses", 1.5, raw_access, Function.nests),
    Statement("addresses", 0.5, same_address),
    Statement("stored_buffers", 1, stored_buffer, Function.nests),
]

"""Print a dealloc-free MLIR program of a given shape and size, with a @main that drives it.

python -m harness.workloads {chain,ifs,diamonds,loops,wide} N
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

T = "memref<64x64xf32>"


def layer(name: str, source: str) -> Iterator[str]:
    yield f"{name} = memref.alloc() : {T}"
    yield f"linalg.add ins({source}, %in : {T}, {T}) outs({name} : {T})"


def flag(i: int) -> Iterator[str]:
    yield f"%k{i} = arith.constant {i} : index"
    yield f"%f{i} = memref.load %flags[%k{i}] : memref<?xi1>"


def optional_layer(i: int, source: str) -> Iterator[str]:
    yield from flag(i)
    yield f"%r{i + 1} = scf.if %f{i} -> ({T}) {{"
    yield from layer(f"%b{i}", source)
    yield f"scf.yield %b{i} : {T}\n}} else {{\nscf.yield {source} : {T}\n}}"


def chain(n: int) -> Iterator[str]:
    """A straight line of temporaries, as a bufferized neural network has."""
    for i in range(n):
        yield from layer(f"%r{i + 1}", f"%r{i}")


def ifs(n: int) -> Iterator[str]:
    """Each scf.if yields a new buffer or the previous one."""
    for i in range(n):
        yield from optional_layer(i, f"%r{i}")


def diamonds(n: int) -> Iterator[str]:
    """The same as `ifs`, in unstructured control flow."""
    for i in range(n):
        yield from flag(i)
        yield f"cf.cond_br %f{i}, ^new{i}, ^join{i}(%r{i} : {T})\n^new{i}:"
        yield from layer(f"%b{i}", f"%r{i}")
        yield f"cf.br ^join{i}(%b{i} : {T})\n^join{i}(%r{i + 1}: {T}):"


def loops(n: int) -> Iterator[str]:
    """Loops in a row, each replacing the buffer it carries."""
    for i in range(n):
        yield f"%r{i + 1} = scf.for %i{i} = %c0 to %trips step %c1 iter_args(%a{i} = %r{i}) -> ({T}) {{"
        yield from layer(f"%b{i}", f"%a{i}")
        yield f"scf.yield %b{i} : {T}\n}}"


def wide(n: int) -> Iterator[str]:
    """N independent, conditionally owned buffers, all live at once: 2**N ownership states."""
    for i in range(n):
        yield from optional_layer(i, "%r0")
    for i in range(n):
        yield f"linalg.add ins(%r{i + 1}, %in : {T}, {T}) outs(%out : {T})"


SHAPES = {shape.__name__: shape for shape in (chain, ifs, diamonds, loops, wide)}


def program(shape: str, n: int) -> str:
    body = "\n".join(SHAPES[shape](n))
    return f"""func.func @{shape}(%in: {T}, %out: {T}, %flags: memref<?xi1>, %trips: index) {{
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%r0 = memref.cast %in : {T} to {T}
{body}
memref.copy %r{n}, %out : {T} to {T}
return
}}
func.func @main() {{
%c0 = arith.constant 0 : index
%c3 = arith.constant 3 : index
%n = arith.constant {n} : index
%one = arith.constant 1.0 : f32
%yes = arith.constant true
%in = memref.alloca() : {T}
%out = memref.alloca() : {T}
%flags = memref.alloca(%n) : memref<?xi1>
linalg.fill ins(%one : f32) outs(%in : {T})
linalg.fill ins(%yes : i1) outs(%flags : memref<?xi1>)
func.call @{shape}(%in, %out, %flags, %c3) : ({T}, {T}, memref<?xi1>, index) -> ()
%result = memref.load %out[%c0, %c0] : {T}
vector.print %result : f32
return
}}"""


if __name__ == "__main__":
    print(program(sys.argv[1], int(sys.argv[2])))

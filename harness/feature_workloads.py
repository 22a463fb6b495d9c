"""Programs of any size for timing bounds proofs, asynchronous work and tensors."""

from __future__ import annotations

B = "memref<?xf32>"
T = "memref<16xf32>"
TENSOR = "tensor<64xf32>"


def tiles(n: int) -> str:
    """Tiled loops over dynamic sizes, each with a partial last tile and a buffer of its own."""
    tile = "memref<?xf32, strided<[1], offset: ?>>"
    loops = "".join(
        f"""%b{i + 1} = memref.alloc(%size) : {B}
scf.for %t{i} = %c0 to %size step %c8 {{
%width = affine.min affine_map<(t)[n] -> (8, n - t)>(%t{i})[%size]
%tile = memref.subview %b{i}[%t{i}] [%width] [1] : {B} to {tile}
scf.for %j = %c0 to %width step %c1 {{
%x = memref.load %tile[%j] : {tile}
%at = arith.addi %t{i}, %j : index
memref.store %x, %b{i + 1}[%at] : {B}
}}
}}
memref.dealloc %b{i} : {B}
"""
        for i in range(n)
    )
    return f"""func.func @tiles(%in: {B}) -> {B} {{
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c8 = arith.constant 8 : index
%size = memref.dim %in, %c0 : {B}
%b0 = bufferization.clone %in : {B} to {B}
{loops}return %b{n} : {B}
}}"""


def conditions(n: int) -> str:
    """Loops that each ask something of the inputs: their bound must fit an argument."""
    loops = "".join(
        f"""%k{i} = arith.constant {i} : index
scf.for %i = %c0 to %n step %c1 {{
%at = arith.addi %i, %k{i} : index
%x = memref.load %in[%at] : {B}
memref.store %x, %out[%i] : {B}
}}
"""
        for i in range(n)
    )
    return f"""func.func @conditions(%in: {B}, %out: {B}, %n: index) {{
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
{loops}return
}}"""


def streams(n: int) -> str:
    """Copies that are all in flight on streams of their own until one wait. It has no frees."""
    copies = "".join(
        f"%h{i} = memref.alloc() : {T}\n%s{i} = gpu.wait async\n"
        f"%t{i} = gpu.memcpy async [%s{i}] %h{i}, %in : {T}, {T}\n"
        for i in range(n)
    )
    tokens = ", ".join(f"%t{i}" for i in range(n))
    return f"func.func @streams(%in: {T}) {{\n{copies}gpu.wait [{tokens}]\nreturn\n}}"


def stream_branches(n: int) -> str:
    """One stream, to which each branch may add a copy. It has no frees."""
    copies = "".join(
        f"""%h{i} = memref.alloc() : {T}
%k{i} = arith.constant {i} : index
%f{i} = arith.cmpi ult, %k{i}, %n : index
%t{i + 1} = scf.if %f{i} -> !gpu.async.token {{
%copied = gpu.memcpy async [%t{i}] %h{i}, %in : {T}, {T}
scf.yield %copied : !gpu.async.token
}} else {{
scf.yield %t{i} : !gpu.async.token
}}
"""
        for i in range(n)
    )
    header = f"func.func @branches(%in: {T}, %n: index)"
    return f"{header} {{\n%t0 = gpu.wait async\n{copies}gpu.wait [%t{n}]\nreturn\n}}"


def tensors(n: int) -> str:
    """Layers on tensors. Each reads what it has overwritten, so bufferization copies."""
    layers = "".join(
        f"""%u{i} = tensor.insert %one into %r{i}[%c0] : {TENSOR}
%e{i} = tensor.empty() : {TENSOR}
%r{i + 1} = linalg.sub ins(%u{i}, %r{i} : {TENSOR}, {TENSOR}) outs(%e{i} : {TENSOR}) -> {TENSOR}
"""
        for i in range(n)
    )
    return f"""func.func @main() {{
%c0 = arith.constant 0 : index
%one = arith.constant 1.0 : f32
%r0 = tensor.splat %one : {TENSOR}
{layers}%result = tensor.extract %r{n}[%c0] : {TENSOR}
vector.print %result : f32
return
}}"""

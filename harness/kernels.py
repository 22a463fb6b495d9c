"""Kernels with dynamic sizes, the schedules that MLIR puts them through, and their off-by-one mutants."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

TOOL = "mlir-opt-22"
SPLIT = "\n// -----\n"
V, M, TV, TM = "memref<?xf32>", "memref<?x?xf32>", "tensor<?xf32>", "tensor<?x?xf32>"
_ADD = "%s = arith.addf %x, %y : f32"


class Kernel(NamedTuple):
    """It is in bounds if every size and index is the same, but for the `margin` that operand 0 needs more."""

    parameters: dict[str, str]
    body: str
    loops: int = 0  # of its linalg ops
    result: str = ""
    margin: int = 0

    @property
    def text(self) -> str:
        listed = ", ".join(f"%{name}: {type_}" for name, type_ in self.parameters.items())
        returns = (f"-> {self.result}", f"%r : {self.result}") if self.result else ("", "")
        return f"""func.func @kernel({listed}) {returns[0]} {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %zero = arith.constant 0.0 : f32
          {self.body}
          return {returns[1]}
        }}"""


def _generic(loops: str, maps: str, kinds: str, types: list[str], operands: str = "%a, %b, %c") -> str:
    listed = ", ".join(f"affine_map<({loops}) -> ({each})>" for each in maps.split(";"))
    iterators = ", ".join('"parallel"' if kind == "p" else '"reduction"' for kind in kinds)
    inputs, _, output = operands.rpartition(", ")
    return f"""linalg.generic {{indexing_maps = [{listed}], iterator_types = [{iterators}]}}
      ins({inputs} : {types[0]}, {types[1]}) outs({output} : {types[2]}) {{
      ^bb0(%x: f32, %y: f32, %z: f32):
        {_ADD}
        %t = arith.addf %s, %z : f32
        linalg.yield {"%t" if "r" in kinds else "%s"} : f32
      }} {f"-> {types[2]}" if "tensor" in types[2] else ""}"""


def _three(a: str, b: str = "", c: str = "") -> dict[str, str]:
    return {"a": a, "b": b or a, "c": c or a}


_N, _ROWS = f"%n = memref.dim %a, %c0 : {V}", f"%n = memref.dim %b, %c0 : {M} %m = memref.dim %b, %c1 : {M}"
_MATMUL = "linalg.matmul ins(%a, %b : {0}, {0}) outs(%c : {0})"
_TRANSPOSE = f"linalg.transpose ins(%a : {M}) outs(%b : {M}) permutation = [1, 0]"
_ROW_SUMS = _generic("i, j", "i, j;j;i", "pr", [TM, TV, TV])
KERNELS = {
    "add": Kernel(_three(V), _generic("i", "i;i;i", "p", [V] * 3), 1),
    "bias": Kernel(_three(M, V, M), _generic("i, j", "i, j;j;i, j", "pp", [M, V, M]), 2),
    "outer": Kernel(_three(V, V, M), _generic("i, j", "i;j;i, j", "pp", [V, V, M]), 2),
    "matvec": Kernel(_three(M, V, V), f"linalg.matvec ins(%a, %b : {M}, {V}) outs(%c : {V})", 2),
    "matmul": Kernel(_three(M), _MATMUL.format(M), 3),
    "transpose": Kernel({"a": M, "b": M}, _TRANSPOSE, 2),
    "convolve": Kernel(
        _three(V, "memref<3xf32>", V),
        f"linalg.conv_1d ins(%a, %b : {V}, memref<3xf32>) outs(%c : {V})",
        2,
        margin=2,
    ),
    "tensor_matmul": Kernel(_three(TM), f"%r = {_MATMUL.format(TM)} -> {TM}", 3, TM),
    "tensor_chain": Kernel(
        _three(TV),
        f"""%n = tensor.dim %a, %c0 : {TV} %e = tensor.empty(%n) : {TV}
        %u = {_generic("i", "i;i;i", "p", [TV] * 3, "%a, %b, %e")}
        %r = {_generic("i", "i;i;i", "p", [TV] * 3, "%u, %b, %c")}""",
        1,
        TV,
    ),
    "tensor_rows": Kernel(_three(TM, TV, TV), "%r = " + _ROW_SUMS, 2, TV),
    "scale": Kernel(
        {"a": V, "n": "index"},
        f"""affine.for %i = 0 to %n {{ %x = affine.load %a[%i] : {V} %s = arith.mulf %x, %x : f32
          affine.store %s, %a[%i] : {V} }}""",
    ),
    "difference": Kernel(
        {"a": V},
        f"""{_N} affine.for %i = 1 to %n {{ %x = affine.load %a[%i] : {V} %y = affine.load %a[%i - 1] : {V}
          {_ADD} affine.store %s, %a[%i - 1] : {V} }}""",
    ),
    "two_passes": Kernel(
        {"a": V, "b": V},
        f"""{_N} %t = memref.alloc(%n) : {V}
        affine.for %i = 0 to %n {{ %x = affine.load %a[%i] : {V} affine.store %x, %t[%i] : {V} }}
        affine.for %i = 0 to %n {{ %x = affine.load %t[%i] : {V} affine.store %x, %b[%i] : {V} }}
        memref.dealloc %t : {V}""",
    ),
    "stencil": Kernel(
        {"a": M, "b": M},
        f"""{_ROWS} affine.for %i = 0 to %n {{ affine.for %j = 0 to %m {{
          %x = affine.load %a[%i + 2, %j + 1] : {M} %y = affine.load %a[%i + 1, %j + 2] : {M}
          {_ADD} affine.store %s, %b[%i, %j] : {M} }} }}""",
        margin=2,
    ),
    "triangle": Kernel(
        {"a": V, "b": M},
        f"""{_ROWS} affine.for %i = 0 to %n {{ affine.for %j = 0 to affine_map<(i) -> (i + 1)>(%i) {{
          %x = affine.load %a[%j] : {V} affine.store %x, %b[%i, %j] : {M} }} }}""",
    ),
    "reverse": Kernel(
        {"a": V, "b": V},
        f"""{_N} affine.for %i = 0 to %n {{ %x = affine.load %a[symbol(%n) - 1 - %i] : {V}
          affine.store %x, %b[%i] : {V} }}""",
    ),
    "halve": Kernel(
        {"a": V},
        f"""{_N} affine.for %i = 0 to affine_map<()[n] -> (n floordiv 2)>()[%n] {{
          %x = affine.load %a[2 * %i] : {V} %y = affine.load %a[2 * %i + 1] : {V}
          {_ADD} affine.store %s, %a[%i] : {V} }}""",
    ),
    "flatten": Kernel(
        {"b": M},
        f"""{_ROWS} %count = arith.muli %n, %m : index %t = memref.alloc(%count) : {V}
        scf.for %i = %c0 to %n step %c1 {{ scf.for %j = %c0 to %m step %c1 {{
          %row = arith.muli %i, %m : index %k = arith.addi %row, %j : index
          %x = memref.load %b[%i, %j] : {M} memref.store %x, %t[%k] : {V} }} }}
        memref.dealloc %t : {V}""",
    ),
    "compact": Kernel(
        {"a": V},
        f"""{_N} %end = scf.for %i = %c0 to %n step %c1 iter_args(%k = %c0) -> index {{
          %x = memref.load %a[%i] : {V} memref.store %x, %a[%k] : {V}
          %keep = arith.cmpf une, %x, %zero : f32 %after = arith.addi %k, %c1 : index
          %next = arith.select %keep, %after, %k : index scf.yield %next : index }}""",
    ),
    "ring": Kernel(
        {"a": V},
        f"""{_N} %t = memref.alloc() : memref<4xf32>
        affine.for %i = 0 to %n {{ %x = affine.load %a[%i] : {V}
          affine.store %x, %t[%i mod 4] : memref<4xf32> }}
        memref.dealloc %t : memref<4xf32>""",
    ),
}  # fmt: skip

_BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries --canonicalize"
_AFFINE = f"{_BUFFERIZE} --convert-linalg-to-affine-loops"
_LOOPS = f"{_BUFFERIZE} --convert-linalg-to-loops --lower-affine"
_BLOCKS = f"{_BUFFERIZE} --convert-linalg-to-loops --fold-memref-alias-ops --lower-affine --convert-scf-to-cf"
_PEEL = "--scf-for-loop-peeling --canonicalize"
_UNROLL = "--pass-pipeline=builtin.module(func.func(affine-loop-unroll{unroll-factor=3}))"
_ANY = "!transform.any_op"
# Each is a transform script for the linalg ops, if any, and then passes. `|` starts a new run of the tool.
SCHEDULES = {
    "loops": ("", _LOOPS),
    "blocks": ("", _BLOCKS),
    "tiled": ("tile", "--canonicalize"),
    "tiled, peeled": ("tile", _PEEL),
    "tiled, loops": ("tile", _LOOPS),
    "tiled, peeled, blocks": ("tile", f"{_PEEL} {_BLOCKS}"),
    "tiled, fused": ("fuse", "--canonicalize"),
    "masked vectors": ("vectorize", "--canonicalize"),
    "masked vectors, loops": (
        "vectorize",
        f"--lower-vector-mask {_BUFFERIZE} --convert-vector-to-scf {_LOOPS}",
    ),
    "affine tiled": ("", f"{_AFFINE} --affine-loop-tile=tile-size=4"),
    "affine tiled, blocks": ("", f"{_AFFINE} --affine-loop-tile=tile-size=4 {_BLOCKS}"),
    "affine unrolled": ("", f"{_AFFINE} | {_UNROLL}"),
    "affine unrolled, blocks": ("", f"{_AFFINE} | {_UNROLL} | {_BLOCKS}"),
    "affine fused": ("", f"--linalg-fuse-elementwise-ops {_AFFINE} --affine-loop-fusion=maximal"),
    "affine vectors": ("", f"{_AFFINE} --affine-super-vectorize=virtual-vector-size=4"),
    "unrolled": ("", f"{_LOOPS} --test-loop-unrolling=unroll-factor=2 --canonicalize"),
}


def _script(kind: str, loops: int) -> str:
    sizes, handles = str([4, 2, 3][:loops]), ", ".join([_ANY] * (loops + 1))
    tiling = f"%op tile_sizes {sizes} : ({_ANY}) -> ({handles})"
    tile = f"%t, %l:{loops} = transform.structured.tile_using_for {tiling}"
    steps = {
        "tile": tile,
        "fuse": f"%t, %l:{loops} = transform.structured.fuse {tiling}",
        "vectorize": f"{tile} transform.structured.vectorize %t vector_sizes {sizes} : {_ANY}",
    }
    return f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: {_ANY} {{transform.readonly}}) {{
        %all = transform.structured.match interface{{LinalgOp}} in %root : ({_ANY}) -> {_ANY}
        transform.foreach %all : {_ANY} {{ ^bb0(%op: {_ANY}): {steps[kind]} }}
        transform.yield
      }} }}"""


def run_tool(texts: Sequence[str], *flags: str) -> list[str]:
    """The output for each text, all from one process. It is empty where the tool fails."""
    command = [TOOL, "--mlir-print-local-scope", "--split-input-file", "--mlir-disable-threading", *flags]
    done = subprocess.run(command, input=SPLIT.join(texts), capture_output=True, text=True)
    parts = [part.strip() for part in done.stdout.split(SPLIT.strip())]
    assert len(parts) == len(texts), done.stderr[-1000:]
    return parts


def scheduled(names: Sequence[str], schedule: str) -> dict[str, str]:
    """What a schedule makes of each of these kernels that it applies to."""
    kind, (passes, *later), found = SCHEDULES[schedule][0], SCHEDULES[schedule][1].split("|"), {}
    for loops in (1, 2, 3) if kind else (0,):
        group = [name for name in names if not kind or KERNELS[name].loops == loops]
        with tempfile.NamedTemporaryFile("w", suffix=".mlir") as script:
            print(_script(kind, loops) if kind else "", file=script, flush=True)
            library = f"--transform-preload-library=transform-library-paths={script.name}"
            flags = [*([library, "--transform-interpreter"] if kind else ()), *passes.split()]
            found |= zip(group, run_tool([KERNELS[name].text for name in group], *flags)) if group else {}
    for passes in later:
        found = dict(zip(found, run_tool(list(found.values()), *passes.split())))
    return {name: text for name, text in found.items() if text}


def mutants(text: str) -> Iterator[str]:
    """Each has one index, size, bound or comparison off by one."""
    lines = text.split("\n")
    for number, line in enumerate(lines):
        for changed in _changes(line):
            yield "\n".join([*lines[:number], changed, *lines[number + 1 :]])


def _changes(line: str) -> Iterator[str]:
    if "cmpi slt" in line:
        yield line.replace("cmpi slt", "cmpi sle")
    if "affine." in line and (end := re.search(r"\)>\(|\] :", line)):
        yield from (f"{line[: end.start()]} {sign} 1{line[end.start() :]}" for sign in "+-")
    elif re.search(r"scf\.for|memref\.(load|store|subview|alloc)|vector\.(transfer|create_mask)", line):
        for place in re.finditer(r"(?:(?<=\[)|(?<= to )|(?<=alloc\()|(?<=mask ))%\w+|%\w+(?=\]| to )", line):
            for sign in "+-":
                moved = f"%off = affine.apply affine_map<()[x] -> (x {sign} 1)>()[{place[0]}]"
                yield f"{moved}\n{line[: place.start()]}%off{line[place.end() :]}"


def sizes_for(kernel: Kernel, n: int) -> list[list[int] | int]:
    """The sizes of each buffer, or the value of each index, in the call that `with_driver` makes."""
    found: list[list[int] | int] = []
    for position, type_ in enumerate(kernel.parameters.values()):
        size = n + (0 if position else kernel.margin)
        axes = re.findall(r"([?\d]+)x", type_)
        found.append([size if axis == "?" else int(axis) for axis in axes] if axes else n)
    return found


def with_driver(kernel: Kernel, text: str) -> str:
    """Adds a `@main` that calls a kernel on buffers with new ones of size `%n`."""
    lines = [f"%margin = arith.constant {kernel.margin} : index", "%first = arith.addi %n, %margin : index"]
    for position, (name, type_) in enumerate(kernel.parameters.items()):
        if type_ != "index":
            sizes = ", ".join(["%n" if position else "%first"] * type_.count("?"))
            lines.append(f"%{name} = memref.alloc({sizes}) : {type_}")
    names = ", ".join(f"%{name}" for name in kernel.parameters)
    lines.append(f"func.call @kernel({names}) : ({', '.join(kernel.parameters.values())}) -> ()")
    driver = "\n".join(["func.func @main(%p: i1, %q: i1, %n: index) {", *lines, "return }"])
    return text.rstrip().removesuffix("}") + driver + "\n}\n"

"""Small programs on sparse tensors, and their native verdict with MLIR's runtime library.

    python -m harness.generator.sparse_programs SEED

Each makes a few tensors, uses them and frees them. Half have one free dropped, repeated or moved up.
"""

from __future__ import annotations

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import native

_ENCODINGS = """\
#Rows = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#Both = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>
#Cols = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>
#same = affine_map<(i, j) -> (i, j)>
"""
_START = """\
func.func @main() {
  %c0 = arith.constant 0 : index
  %d = arith.constant dense<[[1.0, 0.0, 2.0], [0.0, 0.0, 3.0]]> : tensor<2x3xf64>
"""
_ROWS, _BOTH, _COLS = (f"tensor<2x3xf64, #{name}>" for name in ("Rows", "Both", "Cols"))
_DOUBLING = """\
linalg.generic {{indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}}
      ins({source} : {type}) outs({name}_empty : {type}) {{
  ^bb0(%x: f64, %y: f64):
    %z = arith.addf %x, %x : f64
    linalg.yield %z : f64
  }} -> {type}"""
_SUMMING = """\
  %start{n} = arith.constant dense<0.0> : tensor<f64>
  %sum{n} = linalg.generic {{indexing_maps = [#same, affine_map<(i, j) -> ()>],
      iterator_types = ["reduction", "reduction"]}} ins({source} : {type}) outs(%start{n} : tensor<f64>) {{
  ^bb0(%x: f64, %y: f64):
    %z = arith.addf %x, %y : f64
    linalg.yield %z : f64
  }} -> tensor<f64>
  %n{n} = tensor.extract %sum{n}[] : tensor<f64>
  vector.print %n{n} : f64"""
_USES = (
    "  %n{n} = sparse_tensor.number_of_entries {source} : {type}\n  vector.print %n{n} : index",
    "  sparse_tensor.print {source} : {type}",
    "  %v{n} = sparse_tensor.values {source} : {type} to memref<?xf64>\n"
    "  %n{n} = memref.load %v{n}[%c0] : memref<?xf64>\n  vector.print %n{n} : f64",
    _SUMMING,
)
_LOWERING = "--sparsifier=enable-runtime-library=true"


def program(seed: int) -> str:
    rng = random.Random(f"sparse {seed}")
    types: dict[str, str] = {}
    lines: list[str] = []
    for name in (f"%t{n}" for n in range(rng.randint(1, 3))):
        source = rng.choice([*types, "%d"])
        type_, other = types.get(source, "tensor<2x3xf64>"), rng.choice([_ROWS, _BOTH, _COLS])
        if type_ == other or (type_ in (_ROWS, _BOTH) and rng.random() < 0.5):
            kernel = _DOUBLING.format(source=source, type=type_, name=name)
            lines.append(f"  {name}_empty = tensor.empty() : {type_}\n  {name} = {kernel}")
            types[name] = type_
        else:
            lines.append(f"  {name} = sparse_tensor.convert {source} : {type_} to {other}")
            types[name] = other
    made = len(lines)
    for n, name in enumerate(rng.choices(list(types), k=2)):
        lines.append(rng.choice(_USES).format(n=n, source=name, type=types[name]))
    frees = [f"  bufferization.dealloc_tensor {name} : {type_}" for name, type_ in types.items()]
    rng.shuffle(frees)
    fault = rng.choice([None, None, None, "drop", "repeat", "move"])
    if fault == "move":
        lines.insert(made, frees.pop())
    frees = frees[1:] if fault == "drop" else frees + frees[:1] if fault == "repeat" else frees
    return _ENCODINGS + _START + "\n".join([*lines, *frees, "  return\n}\n"])


def sparsified(source: str, *flags: str) -> subprocess.CompletedProcess[str]:
    command = ["mlir-opt-22", "--mlir-disable-threading", _LOWERING, *flags]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True)


def native_verdict(source: str) -> str:
    """Whether ASan sees a fault: "safe", "leak" or "fault". A dense buffer that is never freed is no leak."""
    with tempfile.TemporaryDirectory() as folder:
        executable = native.build(sparsified(source).stdout, Path(folder))
        options = {**os.environ, "ASAN_OPTIONS": "detect_leaks=1:max_free_fill_size=256"}
        done = subprocess.run([executable], capture_output=True, text=True, timeout=60, env=options)
    if "LeakSanitizer: detected" in done.stderr:
        return "leak" if "operator new" in done.stderr else "safe"
    return "fault" if done.returncode else "safe"


if __name__ == "__main__":
    print(program(int(sys.argv[1])))

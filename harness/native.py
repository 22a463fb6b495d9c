"""Ground truth for one MLIR program: compile its @main natively and run it under ASan.

    python -m harness.native FILE.mlir        prints one JSON object

Needs Debian's mlir-22-tools, libmlir-22-dev, clang-22 and libclang-rt-22-dev.
`verdict` is safe, double-free, use-after-free, invalid-free, leak, out-of-bounds,
crash, timeout or not-lowered. It speaks for this one run, not for all inputs.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

LOWERING = [
    "--expand-realloc",
    "--bufferization-lower-deallocations",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--convert-vector-to-scf",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--finalize-memref-to-llvm=use-generic-functions",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]
# Tasks become coroutines first. Their tokens are never released, which no count here includes.
ASYNC_LOWERING = ["--async-to-async-runtime", "--convert-scf-to-cf", "--convert-async-to-llvm"]

ALLOCATOR = r"""
#include <sanitizer/allocator_interface.h>
#include <stdio.h>
#include <stdlib.h>
static _Atomic size_t live, peak, allocs, frees;
void *_mlir_memref_to_llvm_alloc(size_t n) {
  void *p = malloc(n);
  allocs++;
  live += __sanitizer_get_allocated_size(p);
  if (live > peak) peak = live;
  return p;
}
void _mlir_memref_to_llvm_free(void *p) {
  if ((size_t)p == 0xdeadbeef) { /* the allocated pointer MLIR gives every global */
    fputs("attempting free on address of a global\n", stderr);
    _Exit(1);
  }
  if (__sanitizer_get_ownership(p)) live -= __sanitizer_get_allocated_size(p);
  frees++;
  free(p);
}
"""
_RUN_MAIN = r"""
void program_main(void);
int main(void) {
  program_main();
  fprintf(stderr, "COUNTS %zu %zu %zu\n", allocs, frees, peak);
  return 0;
}
"""

ASAN_VERDICTS = {
    "attempting double-free": "double-free",
    "heap-use-after-free": "use-after-free",
    "stack-use-after": "use-after-free",
    "attempting free on address": "invalid-free",
    "buffer-overflow": "out-of-bounds",
    "buffer-underflow": "out-of-bounds",
}


@dataclass
class Outcome:
    verdict: str
    stdout: str = ""
    allocations: int = 0
    peak_bytes: int = 0
    detail: str = ""


def _pipe(command: list[str], text: str) -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def build(source: str, folder: Path, driver: str = _RUN_MAIN, flags: Sequence[str] = ()) -> Path:
    """Compile and link under ASan. `driver` is the C code that has `main`; `flags` go to clang."""
    if "async.execute" in source:
        # MLIR converts no token that is a block argument, though each is by now a pointer.
        source = _pipe(["mlir-opt-22", *ASYNC_LOWERING], source).replace("!async.token", "!llvm.ptr")
        flags = [*flags, "-lmlir_async_runtime"]
    lowered = _pipe(["mlir-opt-22", "--mlir-disable-threading", *LOWERING], source)
    llvm = _pipe(["mlir-translate-22", "--mlir-to-llvmir"], lowered)
    llvm = llvm.replace("@main(", "@program_main(")
    # ASan instruments loads and stores only in functions that carry this attribute.
    llvm = re.sub(r"^(define .*\))( .*)?\{$", r"\1 sanitize_address\2{", llvm, flags=re.M)
    (folder / "program.ll").write_text(llvm)
    (folder / "runtime.c").write_text(ALLOCATOR + driver)
    libraries = _pipe(["llvm-config-22", "--libdir"], "").strip()
    _pipe(
        ["clang-22", "-w", "-O0", "-fsanitize=address", *flags, "-o", str(folder / "program")]
        + [str(folder / "program.ll"), str(folder / "runtime.c"), f"-L{libraries}"]
        + [f"-Wl,-rpath,{libraries}", "-lmlir_c_runner_utils", "-lmlir_runner_utils", "-lm"],
        "",
    )
    return folder / "program"


def run(source: str, timeout: float = 30) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run(
                [build(source, Path(folder))],
                capture_output=True,
                text=True,
                timeout=timeout,
                env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0:symbolize=0"},
            )
        except subprocess.CalledProcessError as error:
            return Outcome("not-lowered", detail=error.stderr[:400])
        except subprocess.TimeoutExpired:
            return Outcome("timeout")
    counts = re.search(r"COUNTS (\d+) (\d+) (\d+)", done.stderr)
    if counts is None:
        found = (verdict for text, verdict in ASAN_VERDICTS.items() if text in done.stderr)
        return Outcome(next(found, "crash"), done.stdout, detail=done.stderr[:400])
    allocations, frees, peak = map(int, counts.groups())
    return Outcome("safe" if allocations == frees else "leak", done.stdout, allocations, peak)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--timeout", type=float, default=30)
    args = parser.parse_args()
    print(json.dumps(asdict(run(args.file.read_text(), args.timeout))))

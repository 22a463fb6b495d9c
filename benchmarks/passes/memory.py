"""Peak bytes and pointer comparisons: memlab's default pipeline against MLIR's with its liveness pass.

MEMLAB_CORPUS=... python -m benchmarks.passes.memory

The shapes run natively. ResNet-50 takes minutes that way, so its peaks come from a lifetimes-only run.
"""

import os
from pathlib import Path

import memlab
from harness import native, workloads

MLIR = ("buffer-deallocation-pipeline", "optimize-allocation-liveness")
SIZE = 20


def main() -> None:
    print("| Program | memlab's peak | MLIR's peak | memlab's comparisons | MLIR's |\n" + "|---" * 5 + "|")
    for shape in workloads.SHAPES:
        program = memlab.load(workloads.program(shape, SIZE), opt_tool="mlir-opt-22")
        ours, theirs = program.deallocate(), program.apply(*MLIR, upstream=True)
        peaks = [native.run(str(trace.result)) for trace in (ours, theirs)]
        assert peaks[0].verdict == "safe" and peaks[0].stdout == peaks[1].stdout
        # Before lowering, a count also covers the comparisons that MLIR's helper makes in a loop.
        checks = [
            trace["buffer-deallocation-simplification"].counts["alias_checks"] for trace in (ours, theirs)
        ]
        cells = [f"{shape} {SIZE}", *(f"{peak.peak_bytes:,}" for peak in peaks), *map(str, checks)]
        print(f"| {' | '.join(cells)} |")
    if corpus := os.environ.get("MEMLAB_CORPUS"):
        tensors = memlab.load(Path(corpus, "large", "resnet-50-tensors.mlir"), opt_tool="mlir-opt-22")
        model = tensors.apply("one-shot-bufferize=bufferize-function-boundaries").result
        traces = {
            "memlab": model.deallocate(),
            "memlab with reuse": model.deallocate(reuse=True),
            "memlab with an arena": model.deallocate(arena=True),
            "MLIR's pipeline": model.apply(MLIR[0], upstream=True),
            "MLIR's with its liveness pass": model.apply(*MLIR, upstream=True),
        }
        for name, trace in traces.items():
            print(f"ResNet-50, {name}: {trace.result.run(lifetimes_only=True).peak_bytes:,} bytes")


if __name__ == "__main__":
    main()

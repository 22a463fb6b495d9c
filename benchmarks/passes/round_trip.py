"""Load and print every corpus file, and deallocate with the bundled tool for `mlir-opt-22` to verify.

MEMLAB_CORPUS=... python -m benchmarks.passes.round_trip
"""

import os
from collections import Counter
from pathlib import Path

import memlab
from memlab.frontend.tool import OptTool


def main() -> None:
    tool, counts = OptTool("mlir-opt-22"), Counter[str]()
    for path in sorted(Path(os.environ["MEMLAB_CORPUS"]).glob("*/*.mlir")):
        if path.parent.name == "large":
            continue
        printed = str(memlab.load(path, opt_tool=tool))
        counts["files"] += 1
        counts["print back equal"] += (
            len({tool.run(["--mlir-print-op-generic"], text).output for text in (printed, path.read_bytes())})
            == 1
        )
        try:
            program = memlab.load(path)
            counts["load with the bundled tool"] += 1
            outcome = tool.run([], str(program.deallocate().result))
        except (memlab.InputError, memlab.Refusal):
            continue
        counts["deallocated with it"] += 1
        counts["of which mlir-opt-22 verifies"] += outcome.ok
        if not outcome.ok:
            print(f"{path.name}: {outcome.errors[:200]}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()

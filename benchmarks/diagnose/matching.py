"""How well ops are matched across dumps, against the identities that locations carry through mlir-opt-22.

    python -m benchmarks.diagnose.matching [PROGRAMS]

Only ops on buffers are counted: which of two equal constants survives is of no consequence.
"""

from __future__ import annotations

import sys
from collections import Counter
from itertools import pairwise

import memlab
from harness.generator import UPSTREAM_CORRECT, program
from memlab.diagnose.common.tool_pipeline import ToolPipeline
from memlab.diagnose.logs.op_matching import match_ops

PASSES = "--cse --buffer-hoisting --buffer-loop-hoisting --buffer-deallocation-pipeline"


def tally(seed: int) -> Counter[str]:
    start = memlab.load(program(seed, main=None, **UPSTREAM_CORRECT), opt_tool="mlir-opt-22")
    counts: Counter[str] = Counter()
    for before, after in pairwise(ToolPipeline(PASSES, start.tool).trace(start)):
        old, new = before.program.module, after.program.module
        survivors = {op.id for op in old.walk()}
        pairs = match_ops(old, new)
        for op in new.walk():
            if op.id in survivors and start.contracts.effects(op).touches_buffers:
                counts["missed" if op not in pairs else "right" if pairs[op].id == op.id else "wrong"] += 1
    return counts


if __name__ == "__main__":
    print(dict(sum(map(tally, range(int(sys.argv[1]) if sys.argv[1:] else 20)), Counter())))

"""Counts the allocations and copies that bufferization adds, and the reasons that they are given.

python -m benchmarks.passes.bufferization_reasons FILE_OR_FOLDER...
"""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path

import memlab
from memlab.pipeline import BUFFERIZE

MOST_UNKNOWN = 0.05
_ADDED = ("memref.alloc", "memref.alloca", "memref.copy", "bufferization.clone")


def rules_of(path: Path) -> Counter[str]:
    """The rule of each added op. The ops are found by name, apart from the steps that should cover them."""
    stage = memlab.load(path).apply("convert-elementwise-to-linalg", BUFFERIZE)[-1]
    rule_of = {op: step.rule for step in stage.steps for op in step.created if step.reason}
    added = [op for op in stage.program.module.walk() if op.name in _ADDED and op.generated]
    return Counter(rule_of.get(op, "no step") for op in added)


def main() -> int:
    paths = [p for word in map(Path, sys.argv[1:]) for p in sorted(word.glob("*.mlir")) or [word]]
    total: Counter[str] = Counter()
    refused = 0
    for path in paths:
        try:
            rules = rules_of(path)
        except memlab.MemlabError as error:
            refused += 1
            print(f"{path.name}: not bufferized: {error.diagnostics[0].message}")
            continue
        total += rules
        if rules["unknown"] or rules["no step"]:
            print(f"{path.name}: {dict(rules)}")
    print(f"{len(paths) - refused} of {len(paths)} files bufferized; {total.total()} allocations and copies")
    for rule, count in total.most_common():
        print(f"{count:8} {rule}")
    return int(bool(total["no step"]) or total["unknown"] > MOST_UNKNOWN * total.total())


if __name__ == "__main__":
    sys.exit(main())

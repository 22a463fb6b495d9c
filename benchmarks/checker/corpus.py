"""How much of a corpus the checker decides, and why not the rest.

MEMLAB_CORPUS=FOLDER python -m benchmarks.checker.corpus [--opt-tool mlir-opt-22]
"""

from __future__ import annotations

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

import memlab
from memlab.semantics.dialects import BUILTIN_DIALECTS

TESTS = Path(__file__).parents[2] / "tests"


def main() -> None:
    sys.path.insert(0, str(TESTS))
    import support

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opt-tool", default="mlir-opt-22")
    tool = parser.parse_args().opt_tool
    contracts = memlab.Contracts.load(TESTS / "corpus_contracts.toml")
    tallies = {"built-in dialects": Counter[str](), "all, with contracts": Counter[str]()}
    kinds = Counter[str]()
    for row in support.corpus_rows():
        program = memlab.load(row["path"], opt_tool=tool)
        if row["dialects"] <= BUILTIN_DIALECTS:
            tallies["built-in dialects"][program.check().verdict] += 1
        start = time.process_time()
        result = program.with_contracts(contracts).check()
        seconds = time.process_time() - start
        tallies["all, with contracts"][result.verdict] += 1
        kinds.update({fault.kind for fault in result.faults})
        if result.questions or seconds > 1:
            print(f"{row['file']} ({seconds:.1f} s): {result.questions[:1] or result.summary()}", flush=True)
    for name, tally in tallies.items():
        print(f"{name}: {tally.total() - tally['undecided']} of {tally.total()} decided, {dict(tally)}")
    print(f"files with each kind of fault: {dict(kinds)}")


if __name__ == "__main__":
    main()

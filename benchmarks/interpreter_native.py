"""Compares the interpreter with native runs.

    python benchmarks/interpreter_native.py generated [COUNT]   random programs, before and after deallocation
    python benchmarks/interpreter_native.py corpus [WORD]       each @main under $MEMLAB_CORPUS
    python benchmarks/interpreter_native.py models              the heap history of the corpus's large models

Native outcomes are cached under the temporary folder, by the program's text.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import generator
import native

import memlab
from memlab.interpreter import RunResult

_CACHE = Path(tempfile.gettempdir()) / "memlab-native-outcomes"
_ADDRESS = re.compile(r"0x[0-9a-f]+")


def native_outcome(text: str) -> native.Outcome:
    path = _CACHE / hashlib.sha256(text.encode()).hexdigest()
    if not path.exists():
        _CACHE.mkdir(exist_ok=True)
        path.write_text(json.dumps(asdict(native.run(text))))
    return native.Outcome(**json.loads(path.read_text()))


def differences(result: RunResult, outcome: native.Outcome, timed: bool = False) -> list[str]:
    """In a `timed` program, a line that holds just one number may be a reading of the clock."""

    def lines(output: str) -> list[str]:
        found = _ADDRESS.sub("", output).split("\n")
        return ["" if timed and re.fullmatch(r"[\d.e+-]+", line) else line for line in found]

    verdict = result.faults[0].kind if result.faults else result.verdict
    found = [f"verdict {verdict}, natively {outcome.verdict}"] * (verdict != outcome.verdict)
    if outcome.verdict in ("safe", "leak"):
        found += ["output"] * (lines(result.output) != lines(outcome.stdout))
        found += [f"{result.allocations} allocations, natively {outcome.allocations}"] * (
            result.allocations != outcome.allocations
        )
    return found


def compare_generated(seed: int) -> list[str]:
    before = generator.program(seed, observable_clones=seed % 2 == 1)
    after = str(memlab.load(before).deallocate().result)
    return [
        f"seed {seed}, {stage}: {difference}"
        for stage, text in (("before", before), ("after", after))
        for difference in differences(memlab.load(text).run(), native_outcome(text))
    ]


def generated(count: str = "200") -> None:
    wrong = 0
    for seed in range(int(count)):
        found = compare_generated(seed)
        wrong += bool(found)
        print(*found, sep="\n", end="\n" * bool(found), flush=True)
    print(f"{int(count) - wrong} of {count} programs agree before and after deallocation")


def corpus(word: str = "") -> None:
    tally: Counter[str] = Counter()
    for path in sorted(Path(os.environ["MEMLAB_CORPUS"]).rglob("*.mlir")):
        text = path.read_text()
        if word not in path.name or "@main(" not in text:
            continue
        if (outcome := native_outcome(text)).verdict not in ("safe", "leak"):
            continue
        started = time.process_time()
        try:
            result = memlab.load(path, opt_tool="mlir-opt-22").run()
            found = [result.reason] if result.reason else differences(result, outcome, "@rtclock" in text)
            status = (
                "stopped" if result.reason else "different output" if "output" in found else "same output"
            )
        except memlab.MemlabError as error:
            status, found = "refused", [str(error).partition("\n")[0]]
        tally[status] += 1
        print(
            f"{time.process_time() - started:6.1f} s  {status}  {path.name}  {'; '.join(found)}", flush=True
        )
    print(dict(tally))


def models() -> None:
    for path in sorted((Path(os.environ["MEMLAB_CORPUS"]) / "large").glob("*.mlir")):
        program = memlab.load(path)
        if "tensor<" in path.read_text():
            program = program.apply("upstream:one-shot-bufferize=bufferize-function-boundaries").result
            program = program.deallocate().result
        started = time.process_time()
        result = program.run(program.functions[0], lifetimes_only=True)
        print(f"{time.process_time() - started:.2f} s  {path.name}  {result.summary()}")


if __name__ == "__main__":
    {"generated": generated, "corpus": corpus, "models": models}[sys.argv[1]](*sys.argv[2:])

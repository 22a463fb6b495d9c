"""Compares the interpreter with native runs.

python -m benchmarks.interpreter.against_native WORK, which is one of:

    generated [COUNT]   random programs, before and after deallocation
    corpus [WORD]       each @main under $MEMLAB_CORPUS
    models              the heap history of the corpus's large models

The corpus's native outcomes are cached under the temporary folder, by the program's text.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import memlab
from harness import generator, native
from memlab.interpreter import RunResult

_CACHE = Path(tempfile.gettempdir()) / "memlab-native-outcomes"
_PROGRAMS_AT_ONCE = 20
_CHOOSER = """
func.func private @getchar() -> i32
func.func @main() {
  %byte = func.call @getchar() : () -> i32
  %number = arith.index_cast %byte : i32 to index
  scf.index_switch %number CASES default { scf.yield }
  return
}"""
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

    kinds = [
        fault.kind for fault in result.faults if fault.kind != "uninitialized-read"
    ]  # ASan cannot see it
    verdict = kinds[0] if kinds else "undecided" if result.reason else "safe"
    found = [f"verdict {verdict}, natively {outcome.verdict}"] * (verdict != outcome.verdict)
    if outcome.verdict in ("safe", "leak"):
        found += ["output"] * (lines(result.output) != lines(outcome.stdout))
        found += [f"{result.allocations} allocations, natively {outcome.allocations}"] * (
            result.allocations != outcome.allocations
        )
    return found


def native_outcomes(texts: Sequence[str]) -> list[native.Outcome]:
    """Generated programs share one executable, since linking takes most of the time. Each runs by itself."""
    parts, cases = [], []
    for number, text in enumerate(texts):
        body = text.strip().removeprefix("module {").removesuffix("}") if text.startswith("module") else text
        parts.append(re.sub(r"@(\w+)", rf"@p{number}_\1", body))
        cases.append(f"case {number} {{ func.call @p{number}_main() : () -> ()\n scf.yield }}")
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        program = native.build("\n".join(parts) + _CHOOSER.replace("CASES", "\n".join(cases)), Path(folder))
        for number in range(len(texts)):
            options = {"ASAN_OPTIONS": "detect_leaks=0:symbolize=0"}
            done = subprocess.run(
                [program], input=bytes([number]), capture_output=True, env=options, check=True
            )
            allocations, frees, peak = map(int, done.stderr.split()[1:])
            verdict = "safe" if allocations == frees else "leak"
            outcomes.append(native.Outcome(verdict, done.stdout.decode(), allocations, peak))
    return outcomes


def compare_generated(seeds: Sequence[int]) -> list[str]:
    stages = {}
    for seed in seeds:
        text = stages[seed, "before"] = generator.program(seed, observable_clones=seed % 2 == 1)
        stages[seed, "after"] = str(memlab.load(text).deallocate().result)
    return [
        f"seed {seed}, {stage} deallocation: {difference}"
        for ((seed, stage), text), outcome in zip(stages.items(), native_outcomes(list(stages.values())))
        for difference in differences(memlab.load(text).run(), outcome)
    ]


def generated(count: str = "200", first: str = "0") -> None:
    seeds, wrong = range(int(first), int(first) + int(count)), 0
    for start in range(0, len(seeds), _PROGRAMS_AT_ONCE):
        found = compare_generated(seeds[start : start + _PROGRAMS_AT_ONCE])
        wrong += len(found)
        done = min(start + _PROGRAMS_AT_ONCE, len(seeds))
        print(
            *found,
            f"{done} programs, before and after deallocation: {wrong} differences",
            sep="\n",
            flush=True,
        )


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

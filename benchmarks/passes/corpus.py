"""Deallocate every corpus file, and count what is accepted, verified, proved and left unchanged by a rerun.

MEMLAB_CORPUS=... python -m benchmarks.passes.corpus [--pass FLAG]
"""

import argparse
import csv
import os
from collections import Counter
from pathlib import Path

import memlab
from memlab.passes.deallocation.faulty_input import FaultyInput
from memlab.semantics.dialects import BUILTIN_DIALECTS

CONTRACTS = Path(__file__).parents[2] / "tests" / "corpus_contracts.toml"


def outcome(path: Path, flag: str, contracts: Path | None) -> tuple[str, str]:
    program = memlab.load(path, opt_tool="mlir-opt-22", contracts=contracts)
    try:
        result = program.apply(flag).result
    except FaultyInput as refusal:
        return "refused for its fault", refusal.faults[0].kind
    except memlab.Refusal as refusal:
        return "refused", str(refusal).partition("\n")[0].partition("error: ")[2]
    text = str(result)  # mlir-opt-22 verifies it here
    checked = result.check(lifetimes_only=True)
    if checked.faults:
        return "accepted, at fault", checked.faults[0].kind
    again = memlab.load(text, opt_tool="mlir-opt-22", contracts=contracts).apply(flag)
    return "accepted" if str(again.result) == text else "accepted, changed by a rerun", checked.verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pass", dest="flag", default="deallocate")
    flag = parser.parse_args().flag
    folder = Path(os.environ["MEMLAB_CORPUS"])
    counts: dict[str, Counter[str]] = {"built-in dialects": Counter(), "accepted by MLIR": Counter()}
    with open(folder / "manifest.tsv", encoding="utf-8") as manifest:
        rows = [
            row for row in csv.DictReader(manifest, delimiter="\t") if not row["file"].startswith("large/")
        ]
    for row in rows:
        others = set(row["dialects"].split(",")) - BUILTIN_DIALECTS
        groups = ["built-in dialects"] * (not others)
        groups += ["accepted by MLIR"] * (others <= {"test"} and row["upstream_pipeline"] == "ok")
        if groups:
            verdict, detail = outcome(folder / row["file"], flag, CONTRACTS if others else None)
            for group in groups:
                counts[group][verdict] += 1
            if (verdict, detail) != ("accepted", "safe"):
                print(f"{row['file']} ({row['upstream_pipeline']}): {verdict}: {detail}", flush=True)
    for group, found in counts.items():
        print(f"{group}: {found.total()} files, {dict(found)}")


if __name__ == "__main__":
    main()

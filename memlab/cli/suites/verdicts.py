"""The outcome of checking one file, from the checks of its parts."""

from __future__ import annotations

import gc
from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from memlab.cli.internal_errors import internal_errors
from memlab.cli.suites import findings
from memlab.cli.suites.files import Part, parts_in
from memlab.cli.suites.findings import ERROR, FAULT, INTERNAL, UNDECIDED, Finding
from memlab.display import counted
from memlab.errors import MemlabError
from memlab.files import display_name, read_bytes
from memlab.interpreter import Witness

if TYPE_CHECKING:
    from memlab.checker import CheckResult

SAFE, SKIPPED = "safe", "skipped"
_OBJECTS_PER_COLLECTION = 1_000_000
# Of the values that the parts have for one of these keys, the file has the first in this order.
_GRAVEST_FIRST = {
    "verdict": (FAULT, ERROR, UNDECIDED, SAFE, SKIPPED),
    "lifetimes": (FAULT, UNDECIDED, "proved"),
    "bounds": (FAULT, UNDECIDED, "conditional", "proved", None),
}


class Outcome(NamedTuple):
    """`report` is the text for all but the errors, and `data` the JSON object."""

    report: str
    data: dict[str, Any]
    findings: Sequence[Finding] = ()

    @property
    def verdict(self) -> str:
        return INTERNAL if self.data.get("internal") else str(self.data["verdict"])


def check_file(file: str, args: Namespace) -> Outcome:
    name = display_name(file)
    _collect_garbage()
    parts = parts_in(read_bytes(file), name, args)
    outcomes = [_check_part(parts[0], name, args)]
    for part in parts[1:]:
        _collect_garbage()
        outcomes.append(_check_part(part, name, args))
    outcome = outcomes[0] if len(parts) == 1 else _joined(parts, outcomes, name)
    return outcome if args.format == "text" and not args.baseline else _with_fingerprints(outcome)


def _collect_garbage() -> None:
    """Before a program and not after it, so that the last one costs no collection."""
    if gc.get_count()[0] > _OBJECTS_PER_COLLECTION:
        gc.collect()


def failure(file: str, error: MemlabError) -> Outcome:
    return _with_fingerprints(_of_error(error, display_name(file)))


def _check_part(part: Part, name: str, args: Namespace) -> Outcome:
    if part.error:
        return _of_error(part.error, name)
    if part.program is None:
        return Outcome(
            f"{name}: skipped: it expects an error", {"file": name, "verdict": SKIPPED, "faults": []}
        )
    options = {
        key: getattr(args, key) for key in ("leaks_pending", "lifetimes_only", "max_work", "max_steps")
    }
    try:
        with internal_errors(name):
            return _of_result(part.program.check(**options), part.scope)
    except MemlabError as error:
        return _of_error(error, name)


def _of_result(result: CheckResult, scope: str) -> Outcome:
    questions = (findings.of_question(question, result) for question in result.questions)
    data = result.to_json()
    for entry in (*data["faults"], *data["requires"]) if scope else ():
        if entry["witness"]:
            entry["witness"] = Witness.from_json(entry).within(scope).to_json()
    return Outcome(result.report(), data, [*map(findings.of_fault, result.faults), *questions])


def _of_error(error: MemlabError, name: str) -> Outcome:
    finding = findings.of_error(error, name)
    errors = [{"line": finding.head.line, "message": finding.head.message}]
    data = {"file": name, "verdict": ERROR, "faults": [], "error": str(error), "errors": errors}
    return Outcome("", {**data, "internal": finding.verdict == INTERNAL}, [finding])


def _joined(parts: Sequence[Part], outcomes: Sequence[Outcome], name: str) -> Outcome:
    data = _joined_data([outcome.data for outcome in outcomes])
    data["parts"] = [{"line": part.line, "verdict": each.verdict} for part, each in zip(parts, outcomes)]
    lines: list[str] = []
    for part, outcome in zip(parts, outcomes):
        if outcome.report and outcome.verdict != SKIPPED:
            *diagnostics, summary = outcome.report.split("\n")
            lines += [*diagnostics, f"{name}:{part.line}: this part{summary.removeprefix(name)}"]
    # The parts share most of their assumptions.
    assumed = f"{name}: note: assumed that "
    notes = dict.fromkeys(line for line in lines if line.startswith(assumed))
    lines = [*(line for line in lines if line not in notes), *notes]
    lines.append(f"{name}: {tally([outcome.verdict for outcome in outcomes], 'part')}")
    return Outcome("\n".join(lines), data, [finding for outcome in outcomes for finding in outcome.findings])


def _joined_data(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key in dict.fromkeys(key for part in parts for key in part):
        values = [part[key] for part in parts if key in part]
        if key in _GRAVEST_FIRST:
            data[key] = min(values, key=_GRAVEST_FIRST[key].index)
        elif key == "assumptions":
            data[key] = list(dict.fromkeys(text for value in values for text in value))
        elif isinstance(values[0], list):
            data[key] = [item for value in values for item in value]
        else:
            data[key] = "\n".join(values) if key == "error" else max(values)
    if "error" in data:  # nothing is proved of a part that was not read
        data |= {key: UNDECIDED for key in ("lifetimes", "bounds") if data.get(key) not in (None, FAULT)}
    return data


def _with_fingerprints(outcome: Outcome) -> Outcome:
    marked = list(findings.with_fingerprints(outcome.findings, outcome.data["file"]))
    for key, verdicts in (("faults", [FAULT]), ("questions", [UNDECIDED]), ("errors", [ERROR, INTERNAL])):
        for entry, finding in zip(outcome.data.get(key, ()), (f for f in marked if f.verdict in verdicts)):
            entry["fingerprint"] = finding.fingerprint
    return outcome._replace(findings=marked)


def tally(verdicts: Sequence[str], noun: str) -> str:
    """Such as `3 files: 2 safe, 1 fault`."""
    order = dict.fromkeys((SAFE, UNDECIDED, FAULT, ERROR, *verdicts))
    counts = ", ".join(f"{verdicts.count(each):,} {each}" for each in order if each in verdicts)
    return f"{counted(len(verdicts), noun)}: {counts}"

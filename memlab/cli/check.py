"""`memlab check`: memory safety for all inputs, one verdict per file."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from memlab.cli import DONE, FAULT, INTERNAL_ERROR, REFUSED, UNDECIDED
from memlab.cli.inputs import count
from memlab.cli.suites import findings
from memlab.cli.suites.causes import by_cause
from memlab.cli.suites.files import files_in
from memlab.cli.suites.findings import Finding
from memlab.cli.suites.verdicts import Outcome, check_file, failure, tally
from memlab.cli.suites.workers import add_jobs_argument, outcomes
from memlab.display import counted
from memlab.errors import InputError, MemlabError
from memlab.files import STDIN_NAME, make_folder
from memlab.interpreter import Witness
from memlab.limits import MAX_PROOF_WORK, MAX_REPLAY_STEPS
from memlab.program import as_contracts

# With several files, the first of these that applies is the status.
_STATUS = {
    findings.INTERNAL: INTERNAL_ERROR,
    findings.ERROR: REFUSED,
    findings.FAULT: FAULT,
    findings.UNDECIDED: UNDECIDED,
}
_ERRORS = (findings.INTERNAL, findings.ERROR)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="MLIR files, folders, or - for standard input"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--format", choices=("text", "json", "sarif", "github"), default="text", help="default: text"
    )
    form.add_argument(
        "--json", dest="format", action="store_const", const="json", help="print one JSON object per file"
    )
    parser.add_argument(
        "--baseline", metavar="FILE", help="the SARIF or JSON of an earlier check: fail only on new findings"
    )
    parser.add_argument(
        "--witnesses", metavar="DIR", help="save each witness there, for `memlab run --witness`"
    )
    parser.add_argument(
        "--leaks-pending", action="store_true", help="deallocation has yet to run, so leaks are no faults"
    )
    parser.add_argument("--lifetimes-only", action="store_true", help="assume that accesses are in bounds")
    add_jobs_argument(parser)
    parser.add_argument(
        "--max-work",
        type=count,
        default=MAX_PROOF_WORK,
        metavar="N",
        help="for the proof (default: %(default)s)",
    )
    parser.add_argument(
        "--max-steps",
        type=count,
        default=MAX_REPLAY_STEPS,
        metavar="N",
        help="for all replays (default: %(default)s)",
    )


def run(args: Namespace) -> int:
    verdicts: list[str] = []
    found: list[Finding] = []
    errors_shown: set[str] = set()
    with closing(_outcomes(args)) as each:
        for outcome in _compared(each, args.baseline) if args.baseline else each:
            _show(outcome, args)
            _show_errors(outcome, errors_shown, args)
            verdicts.append(outcome.verdict)
            found += outcome.findings
    if args.format == "sarif":
        from memlab.cli.suites.formats import sarif

        print(json.dumps(sarif(found), indent=1))
    if args.format != "json":
        for line in _summary(verdicts, found, args):
            print(_for_log(line, args), file=sys.stdout if args.format == "text" else sys.stderr)
    failing = {finding.verdict for finding in _new(found)} if args.baseline else verdicts
    return next((status for verdict, status in _STATUS.items() if verdict in failing), DONE)


def _outcomes(args: Namespace) -> Generator[Outcome]:
    files = files_in(args.files)
    try:
        args.contracts = as_contracts(args.contracts)  # once, because a pipe cannot be read again
    except MemlabError as error:
        yield from (failure(file, error) for file in files)
        return
    options = Namespace(**{**vars(args), "files": ()})  # each task is sent a copy
    yield from outcomes(files, args.jobs, partial(check_file, args=options), failure)


def _compared(each: Iterator[Outcome], baseline_file: str) -> Iterator[Outcome]:
    from memlab.cli.suites.baseline import Baseline

    baseline = Baseline(baseline_file)
    for outcome in each:
        found = baseline.compared(outcome.findings)
        outcome.data["new"] = [finding.fingerprint for finding in _new(found)]
        yield outcome._replace(findings=found)


def _new(found: Sequence[Finding]) -> list[Finding]:
    """Without a baseline, all of them."""
    return [finding for finding in found if finding.is_new is not False]


def _show(outcome: Outcome, args: Namespace) -> None:
    saved = _save_witnesses(outcome.data, Path(args.witnesses)) if args.witnesses else []
    new = _new(outcome.findings)
    lines = []
    if args.format == "json":
        lines = [json.dumps(outcome.data)]
    elif args.format == "github":
        from memlab.cli.suites.formats import annotation

        lines = list(map(annotation, new))
    elif args.format == "text" and args.baseline:
        lines = [*(str(finding) for finding in new if finding.verdict not in _ERRORS), *saved]
    elif args.format == "text":
        lines = [outcome.report, *saved]
    if any(lines):
        print("\n".join(lines), flush=True)


def _show_errors(outcome: Outcome, shown: set[str], args: Namespace) -> None:
    """An error that all files meet, such as a missing opt tool, is shown once."""
    for finding in _new(outcome.findings):
        if finding.verdict in _ERRORS and finding.error not in shown:
            shown.add(finding.error)
            print(_for_log(finding.error, args), file=sys.stderr)


def _for_log(text: str, args: Namespace) -> str:
    if args.format != "github":
        return text
    from memlab.cli.suites.formats import without_commands

    return without_commands(text)


def _summary(verdicts: Sequence[str], found: Sequence[Finding], args: Namespace) -> Iterator[str]:
    if len(verdicts) > 1:
        yield from by_cause(_new(found))
        yield tally(verdicts, "file")
    if args.baseline:
        new = len(_new(found))
        yield f"{counted(new, 'new finding')}, and {len(found) - new:,} that the baseline has"


def _save_witnesses(data: dict[str, Any], folder: Path) -> list[str]:
    """Each goes to a file that is new, or that holds the same witness already."""
    stem, notes = "stdin" if data["file"] == STDIN_NAME else Path(data["file"]).stem, []
    for fault in (*data["faults"], *data.get("requires", ())):
        make_folder(folder)
        witness, name = Witness.from_json(fault), f"{stem}.{fault['line']}.{fault.get('kind', 'requires')}"
        paths = (folder / f"{name}{f'.{n}' if n > 1 else ''}.json" for n in range(1, sys.maxsize))
        path = next(path for path in paths if not path.exists() or _holds(path, witness))
        witness.save(path)
        fault["witness_file"] = str(path)
        notes.append(f"{data['file']}: note: the inputs for line {fault['line']} are in {path}")
    return notes


def _holds(path: Path, witness: Witness) -> bool:
    try:
        return Witness.load(path).to_json() == witness.to_json()
    except InputError:
        return False

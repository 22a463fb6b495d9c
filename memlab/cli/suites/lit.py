"""`memlab blame --lit`: the tests whose passes break their input."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from memlab.cli import DONE, FAULT, INTERNAL_ERROR, REFUSED, UNDECIDED
from memlab.cli.internal_errors import InternalError, internal_errors
from memlab.cli.suites import findings
from memlab.cli.suites.allowed_passes import AllowedPasses
from memlab.cli.suites.causes import by_cause
from memlab.cli.suites.files import Part, files_in, parts_in
from memlab.cli.suites.findings import Finding
from memlab.cli.suites.run_lines import RunLine, run_lines
from memlab.cli.suites.time_limit import OutOfTime, time_limit
from memlab.cli.suites.verdicts import SAFE, SKIPPED, tally
from memlab.cli.suites.workers import outcomes
from memlab.diagnose import blame
from memlab.errors import Diagnostic, MemlabError
from memlab.files import clean_text, display_name, read_bytes
from memlab.frontend.tool import OptTool
from memlab.program import as_contracts

_FAULTY_INPUT = "faulty input"
# The first of these that any test has is the status.
_STATUS = {
    findings.INTERNAL: INTERNAL_ERROR,
    findings.FAULT: FAULT,
    findings.ERROR: REFUSED,
    "refused": REFUSED,
    findings.UNDECIDED: UNDECIDED,
}


class _Test(NamedTuple):
    """What the passes of one RUN line do to one part. `problem` is why that is not known."""

    data: dict[str, Any]
    report: str = ""
    problem: Finding | None = None


def blame_tests(args: Namespace) -> int:
    args.contracts = as_contracts(args.contracts)
    work = partial(_tests_of_file, allowed=AllowedPasses(OptTool(args.opt_tool)), args=args)
    verdicts: list[str] = []
    problems: list[Finding] = []
    with closing(outcomes(files_in([args.file]), args.jobs, work, _failure)) as each:
        for test in (test for tests in each for test in tests):
            verdicts.append(test.data["verdict"])
            problems += filter(None, [test.problem])
            if args.json or test.report:
                print(json.dumps(test.data) if args.json else test.report, flush=True)
    if not verdicts:
        raise MemlabError(Diagnostic("no RUN line here gives passes to an opt tool", display_name(args.file)))
    if not args.json:
        print("\n".join([*by_cause(problems), tally(verdicts, "test")]))
    return next((status for verdict, status in _STATUS.items() if verdict in verdicts), DONE)


def _failure(file: str, error: MemlabError) -> list[_Test]:
    return [_of_error(error, display_name(file))]


def _tests_of_file(file: str, allowed: AllowedPasses, args: Namespace) -> list[_Test]:
    data, name = read_bytes(file), display_name(file)
    runs = list(run_lines(clean_text(data.decode(errors="replace")), allowed))
    parts = parts_in(data, name, args) if any(run.passes for run in runs) else []
    return [test for run in runs for test in _tests_of_run(run, parts, name, args.timeout)]


def _tests_of_run(run: RunLine, parts: list[Part], name: str, seconds: float) -> Iterator[_Test]:
    facts = {"file": name, "run_line": run.line, "passes": run.passes, "stopped": run.stop or None}
    if not run.passes:
        test = _unjudged(run.stop, name, run)
        yield test._replace(data=facts | test.data)
        return
    for part in parts:
        try:
            with internal_errors(name), time_limit(seconds):
                test = _judged(part, run, name)
        except OutOfTime:
            test = _unjudged(
                f"it takes more than {seconds:g} s of CPU time; give it longer with --timeout", name, run
            )
        except MemlabError as error:
            test = _of_error(error, name)
        yield test._replace(data={**facts, "part_line": part.line, **test.data})


def _judged(part: Part, run: RunLine, name: str) -> _Test:
    if part.error:
        raise part.error
    if part.program is None:
        return _Test({"verdict": SKIPPED, "pass": None})
    result = blame(part.program, run.passes)
    data = result.to_json()
    if result.verdict == findings.FAULT and not result.found:
        return _Test({**data, "verdict": _FAULTY_INPUT})
    if result.verdict == findings.FAULT:
        return _Test(data, f"{name}:{run.line}: on the part at line {part.line}, {result}\n")
    if result.verdict == SAFE and not run.stop:
        return _Test(data)
    if result.verdict == "refused":
        return _Test(data, problem=_undecided(f"{result.trace[-1].name} refuses its input", name, run))
    cause = run.stop or [result.summary, *result.undecided.values()][-1]
    return _Test({**data, "verdict": findings.UNDECIDED}, problem=_undecided(cause, name, run))


def _unjudged(cause: str, name: str, run: RunLine) -> _Test:
    data = {"verdict": findings.UNDECIDED, "pass": None, "summary": cause}
    return _Test(data, problem=_undecided(cause, name, run))


def _undecided(cause: str, name: str, run: RunLine) -> Finding:
    return Finding(findings.UNDECIDED, "", [Diagnostic(cause, name, run.line)], (), cause)


def _of_error(error: MemlabError, name: str) -> _Test:
    problem = findings.of_error(error, name)
    data = {"file": name, "verdict": problem.verdict, "pass": None, "error": str(error)}
    return _Test(data, str(error) if isinstance(error, InternalError) else "", problem)

"""`memlab check`: memory safety for all inputs, one verdict per file."""

from __future__ import annotations

import json
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from memlab.cli import DONE, FAULT, INTERNAL_ERROR, REFUSED, UNDECIDED, unwind_on_termination
from memlab.cli.inputs import count, load_program
from memlab.cli.internal_errors import InternalError, internal_errors
from memlab.display import progress
from memlab.errors import Diagnostic, InputError, MemlabError
from memlab.files import STDIN_NAME, display_name, make_folder
from memlab.interpreter import Witness
from memlab.limits import MAX_PROOF_WORK, MAX_REPLAY_STEPS
from memlab.program import as_contracts

# With several files, the first of these that applies is the status.
_INTERNAL = "internal error"
_STATUS = {_INTERNAL: INTERNAL_ERROR, "error": REFUSED, "fault": FAULT, "undecided": UNDECIDED, "safe": DONE}


class _Outcome(NamedTuple):
    report: str
    data: dict[str, Any]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="MLIR files, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print one JSON object per file")
    parser.add_argument(
        "--witnesses", metavar="DIR", help="save each witness there, for `memlab run --witness`"
    )
    parser.add_argument(
        "--leaks-pending", action="store_true", help="deallocation has yet to run, so leaks are no faults"
    )
    parser.add_argument("--lifetimes-only", action="store_true", help="assume that accesses are in bounds")
    parser.add_argument(
        "-j", "--jobs", type=int, default=os.cpu_count() or 1, metavar="N", help="files to check at once"
    )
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
    errors_shown: set[str] = set()
    with closing(_outcomes(args)) as outcomes:
        verdicts = [_show(each, args, errors_shown) for each in _with_progress(outcomes, len(args.files))]
    if len(verdicts) > 1 and not args.json:
        counts = [
            f"{verdicts.count(verdict):,} {verdict}" for verdict in reversed(_STATUS) if verdict in verdicts
        ]
        print(f"{len(verdicts):,} files: {', '.join(counts)}")
    return next(status for verdict, status in _STATUS.items() if verdict in verdicts)


def _show(outcome: _Outcome, args: Namespace, errors_shown: set[str]) -> str:
    """Gives the verdict. An error that all files meet, such as a missing opt tool, is shown once."""
    verdict: str = outcome.data["verdict"]
    saved = _save_witnesses(outcome.data, Path(args.witnesses)) if args.witnesses else []
    if args.json:
        print(json.dumps(outcome.data), flush=True)
    elif verdict != "error":
        print("\n".join([outcome.report, *saved]), flush=True)
    if verdict == "error" and outcome.report not in errors_shown:
        errors_shown.add(outcome.report)
        print(outcome.report, file=sys.stderr)
    return _INTERNAL if outcome.data.get("internal") else verdict


def _check_file(file: str, args: Namespace) -> _Outcome:
    try:
        with internal_errors(display_name(file)):
            result = load_program(file, args, ["memlab.checker.checking"]).check(
                leaks_pending=args.leaks_pending,
                lifetimes_only=args.lifetimes_only,
                max_work=args.max_work,
                max_steps=args.max_steps,
            )
            return _Outcome(result.report(), result.to_json())
    except (MemlabError, OSError) as error:
        return _failure(file, str(error), isinstance(error, InternalError))
    except MemoryError:
        return _failure(file, str(Diagnostic("out of memory", display_name(file))))


def _failure(file: str, message: str, is_internal: bool = False) -> _Outcome:
    data = {"file": display_name(file), "verdict": "error", "faults": [], "error": message}
    return _Outcome(message, {**data, "internal": is_internal})


def _outcomes(args: Namespace) -> Generator[_Outcome]:
    """In the order of the files."""
    try:
        args.contracts = as_contracts(args.contracts)  # once, because a pipe cannot be read again
    except MemlabError as error:
        yield from (_failure(file, str(error)) for file in args.files)
        return
    jobs = min(args.jobs, len(args.files))
    yield from _from_workers(args, jobs) if jobs > 1 else (_check_file(file, args) for file in args.files)


def _from_workers(args: Namespace, jobs: int) -> Iterator[_Outcome]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import active_children

    others = active_children()
    options = Namespace(**{**vars(args), "files": ()})  # each task is sent a copy
    with ProcessPoolExecutor(jobs, initializer=_start_worker) as pool:
        try:
            # Only this process has the standard input.
            tasks = [None if file == "-" else pool.submit(_work, file, options) for file in args.files]
            for file, task in zip(args.files, tasks):
                try:
                    yield task.result() if task else _check_file(file, args)
                except BrokenProcessPool:
                    problem = "not checked, because a worker was killed; if memory is short, try -j 1"
                    yield _failure(file, str(Diagnostic(problem, display_name(file))))
        except BaseException:
            for worker in set(active_children()) - set(others):
                worker.terminate()
            raise


def _start_worker() -> None:
    """On Ctrl-C the main process ends the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    unwind_on_termination()


def _work(file: str, args: Namespace) -> _Outcome:
    try:
        return _check_file(file, args)
    except SystemExit:
        os._exit(1)  # or the pool would hand this worker the next file


def _with_progress(outcomes: Iterator[_Outcome], total: int) -> Iterator[_Outcome]:
    if total < 2 or not sys.stderr.isatty():
        yield from outcomes
        return
    with progress(total=total, unit="file") as bar:
        for outcome in outcomes:
            with bar.external_write_mode():
                yield outcome
            bar.update()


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

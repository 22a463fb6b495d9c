"""Works on many files at once, and gives the outcomes in the order of the files."""

from __future__ import annotations

import os
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

from memlab.cli import unwind_on_termination
from memlab.cli.internal_errors import internal_errors
from memlab.display import progress
from memlab.errors import Diagnostic, MemlabError
from memlab.files import display_name

Outcome = TypeVar("Outcome")
Work = Callable[[str], Outcome]
Failure = Callable[[str, MemlabError], Outcome]


def add_jobs_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-j", "--jobs", type=int, default=os.cpu_count() or 1, metavar="N", help="files to work on at once"
    )


def outcomes(
    files: Sequence[str], jobs: int, work: Work[Outcome], failure: Failure[Outcome]
) -> Generator[Outcome]:
    """What `work` gives for each file, or else what `failure` makes of its error. A terminal shows a bar."""
    jobs = min(jobs, len(files))
    each = (
        _from_workers(files, jobs, work, failure) if jobs > 1 else (_attempt(f, work, failure) for f in files)
    )
    with closing(each):
        yield from _with_progress(each, len(files))


def _attempt(file: str, work: Work[Outcome], failure: Failure[Outcome]) -> Outcome:
    try:
        with internal_errors(display_name(file)):
            return work(file)
    except MemlabError as error:
        return failure(file, error)
    except OSError as error:
        return failure(file, _error(str(error), file))
    except MemoryError:
        return failure(file, _error("out of memory", file))


def _error(problem: str, file: str) -> MemlabError:
    return MemlabError(Diagnostic(problem, display_name(file)))


def _from_workers(
    files: Sequence[str], jobs: int, work: Work[Outcome], failure: Failure[Outcome]
) -> Generator[Outcome]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import active_children

    others = active_children()
    with ProcessPoolExecutor(jobs, initializer=_start_worker) as pool:
        try:
            # Only this process has the standard input.
            tasks = [None if file == "-" else pool.submit(_in_worker, file, work, failure) for file in files]
            for file, task in zip(files, tasks):
                try:
                    yield task.result() if task else _attempt(file, work, failure)
                except BrokenProcessPool:
                    problem = "not checked, because a worker was killed; if memory is short, try -j 1"
                    yield failure(file, _error(problem, file))
        except BaseException:
            for worker in set(active_children()) - set(others):
                worker.terminate()
            raise


def _start_worker() -> None:
    """On Ctrl-C the main process ends the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    unwind_on_termination()


def _in_worker(file: str, work: Work[Outcome], failure: Failure[Outcome]) -> Outcome:
    try:
        return _attempt(file, work, failure)
    except SystemExit:
        os._exit(1)  # or the pool would hand this worker the next file


def _with_progress(each: Iterator[Outcome], total: int) -> Iterator[Outcome]:
    if total < 2 or not sys.stderr.isatty():
        yield from each
        return
    with progress(total=total, unit="file") as bar:
        for outcome in each:
            with bar.external_write_mode():
                yield outcome
            bar.update()

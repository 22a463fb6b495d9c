"""What `blame` established about lifetimes and about results, for each range of stages."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from memlab.checker.replay.replays import MENDABLE
from memlab.diagnose.blaming.comparisons import Uncompared
from memlab.diagnose.blaming.first_broken_stage import Break, Judge
from memlab.diagnose.common.stages import is_unchanged
from memlab.display import counted
from memlab.interpreter.records.result import FAULT, SAFE, UNDECIDED
from memlab.trace import Trace

LIFETIMES, BOUNDS, RESULTS = "lifetimes", "bounds", "results"
NOT_COMPARED = "not compared"
_LEAKS = "leaks"
_MOST_FUNCTIONS = 4


class Claim(NamedTuple):
    verdict: str
    reason: str = ""
    functions: tuple[str, ...] = ()


class Established(NamedTuple):
    """What holds for the stages from `first` to `last`. `about` is lifetimes, bounds or results."""

    about: str
    first: int
    last: int
    verdict: str
    reason: str
    functions: tuple[str, ...]

    def stages_in(self, trace: Trace) -> str:
        """As in "stage 1 (cse) to 3 (inline)"."""
        ends = dict.fromkeys((self.first, self.last))
        return "stage " + " to ".join(f"{number} ({trace[number].name})" for number in ends)

    def __str__(self) -> str:
        names = ", ".join(f"@{name}" for name in self.functions[:_MOST_FUNCTIONS])
        if hidden := len(self.functions[_MOST_FUNCTIONS:]):
            names += f" and {counted(hidden, 'more function')}"
        subject = f"{self.verdict} for {names}" if names else self.verdict
        return f"{subject}: {self.reason}" if self.reason else subject


def established(
    trace: Trace, judge: Judge, found: Break | None, uncompared: Sequence[Uncompared], passed: Sequence[int]
) -> list[Established]:
    """`passed` are the stages that differ from the one before, up to the broken one if there is one."""
    last = found.earliest - 1 if found and found.difference else max(passed, default=0)
    while last + 1 in judge.statuses and is_unchanged(trace, last + 1):
        last += 1
    ranges = _ranges(LIFETIMES, trace, _lifetimes(judge))
    ranges += _ranges(BOUNDS, trace, _bounds(judge))
    ranges += _ranges(RESULTS, trace, _results(judge, uncompared, last))
    if found and found.difference and found.witness:
        changed = Claim("changed", found.difference, (found.witness.entry,))
        ranges.append(Established(RESULTS, found.earliest, found.number, *changed))
    return ranges


def _lifetimes(judge: Judge) -> Iterator[list[Claim]]:
    claim = Claim(SAFE)
    for number in range(max(judge.statuses) + 1):
        own = _lifetimes_at(judge, number)
        if not own.verdict == claim.verdict == _LEAKS:  # passes rename the buffer; its first name will do
            claim = own
        yield [claim]


def _lifetimes_at(judge: Judge, number: int) -> Claim:
    status = judge.statuses.get(number)
    if status is None:
        return Claim("not judged", "the log is long, so it was bisected")
    if status.verdict == FAULT:
        only_leaks = status.kinds.issubset(MENDABLE)
        return Claim(_LEAKS, status.reason) if only_leaks else Claim(FAULT, ", ".join(sorted(status.kinds)))
    if number in judge.hazards:
        return Claim(UNDECIDED, judge.hazards[number])
    if status.verdict == SAFE:
        return Claim("proved", "leaks are pending until deallocation" if status.has_pending_leaks else "")
    return Claim(status.verdict, status.reason)


def _bounds(judge: Judge) -> Iterator[list[Claim]]:
    for number in range(max(judge.statuses) + 1):
        status = judge.statuses.get(number)
        yield [Claim(status.bounds)] if status and status.bounds else []


def _results(judge: Judge, uncompared: Sequence[Uncompared], last: int) -> Iterator[list[Claim]]:
    left_out: dict[int, dict[str, list[str]]] = {}
    for function, stages, reason in uncompared:
        for number in stages:
            left_out.setdefault(number, {}).setdefault(reason, []).append(function)
    yield []
    for number in range(1, last + 1):
        same = tuple(judge.comparisons.compared(number))
        claims = [Claim("the same", "", same)] if same else []
        claims += [Claim(NOT_COMPARED, why, tuple(names)) for why, names in left_out.get(number, {}).items()]
        yield claims or [Claim(NOT_COMPARED, "there is no public function to run before and after")]


def _ranges(about: str, trace: Trace, stages: Iterable[list[Claim]]) -> list[Established]:
    """Join the stages of which the same holds. A pass that changed nothing continues the stage before."""
    ranges: list[Established] = []
    current: dict[Claim, int] = {}  # the position in `ranges` of each claim of the latest stage
    for number, claims in enumerate(stages):
        earlier, current = current, {}
        for claim in earlier if is_unchanged(trace, number) else claims:
            current[claim] = position = earlier.get(claim, len(ranges))
            if claim in earlier:
                ranges[position] = ranges[position]._replace(last=number)
            else:
                ranges.append(Established(about, number, number, *claim))
    return ranges

"""Puts a log's dumps in the order of the pipeline, and says which dumps make up the module after each pass.

A pass on functions leaves one dump for each, and threads finish them in any order. Such a run of dumps
becomes one moment per pass, in which every function has been through that pass.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from memlab.diagnose.logs.dump_text import Unit
from memlab.diagnose.logs.dumps import Dump
from memlab.trace import INPUT

UNLOGGED = "unlogged-passes"


class ModuleDumps(NamedTuple):
    """A module, as the latest dump of the whole and the dumps of its parts since then."""

    base: Dump | None = None
    layers: tuple[Sequence[Dump], ...] = ()

    @property
    def latest(self) -> Dump | None:
        return self.layers[-1][0] if self.layers else self.base

    def after(self, dumps: Sequence[Dump]) -> ModuleDumps:
        if len(dumps) == 1 and dumps[0].unit is None:
            return ModuleDumps(dumps[0])
        base = self.base or next((dump for dump in dumps if dump.shows_module), None)
        return ModuleDumps(base, (*self.layers, dumps)) if dumps else self


class LogMoment(NamedTuple):
    """`state` is None if the log does not show what the pass made. `dump` is where the log names the pass."""

    name: str
    state: ModuleDumps | None
    dump: Dump
    failure: Dump | None = None
    unchanged: bool = False
    size: int = 0  # of its dumps, in bytes


class _Run:
    """One pass on one op."""

    __slots__ = ("after", "before", "first", "next_before")

    def __init__(self, first: Dump) -> None:
        self.first = first
        self.before = first if first.is_before else None
        self.after = None if first.is_before else first
        self.next_before: Dump | None = None


def _runs(dumps: Sequence[Dump]) -> list[_Run]:
    runs: list[_Run] = []
    latest: dict[Unit | None, _Run] = {}
    for dump in dumps:
        run = latest.get(dump.unit)
        if run and not dump.is_before and run.after is None and run.first.name == dump.name:
            run.after = dump
            continue
        if run and dump.is_before:
            run.next_before = dump
        if dump.unit is None:
            latest.clear()
        latest.pop(None, None)
        latest[dump.unit] = _Run(dump)
        runs.append(latest[dump.unit])
    return runs


def _merged(order: list[str], names: Sequence[str]) -> list[str]:
    """A list of passes that holds both. An op that a pass left alone may have no dump for it."""
    if positions_within(order, names) is not None:
        return order
    merged: list[str] = []
    for kind, i, j, k, m in SequenceMatcher(None, order, names, autojunk=False).get_opcodes():
        merged += order[i:j] if kind == "equal" else [*order[i:j], *names[k:m]]
    return merged


def positions_within(order: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """The earliest places at which `names` occur in `order`, one after the other."""
    rest = enumerate(order)
    found = [next((i for i, other in rest if other == name), -1) for name in names]
    return None if -1 in found else found


def _columns(batch: list[_Run]) -> list[list[_Run]]:
    """The runs of each pass, from the runs on all nested ops."""
    by_unit: dict[Unit | None, list[_Run]] = {}
    for run in batch:
        by_unit.setdefault(run.first.unit, []).append(run)
    names = {unit: tuple(run.first.name for run in runs) for unit, runs in by_unit.items()}
    order: list[str] = []
    for sequence in dict.fromkeys(names.values()):
        order = _merged(order, sequence)
    places = {sequence: positions_within(order, sequence) or [] for sequence in set(names.values())}
    columns: list[list[_Run]] = [[] for _ in order]
    for unit, runs in by_unit.items():
        for place, run in zip(places[names[unit]], runs):
            columns[place].append(run)
    return [column for column in columns if column]


def _batches(runs: list[_Run]) -> Iterator[list[_Run]]:
    for is_whole, group in groupby(runs, lambda run: run.first.unit is None):
        batch = list(group)
        yield from ([run] for run in batch) if is_whole else [batch]


def _opening(batch: list[_Run]) -> list[Dump]:
    """The dumps that show each op before the first pass of the batch."""
    firsts = {run.first.unit: run for run in reversed(batch)}
    return [run.before for run in reversed(firsts.values()) if run.before]


class _ModuleSoFar:
    """The module as far as the log has shown it, and the digest of each op's latest dump."""

    def __init__(self) -> None:
        self.state = ModuleDumps()
        self.digests: dict[Unit | None, bytes] = {}

    def differs_from(self, dump: Dump) -> bool:
        return self.digests.get(dump.unit) != dump.digest

    def update(self, shown: Sequence[Dump]) -> None:
        if shown and shown[0].unit is None:
            self.digests.clear()
        elif any(map(self.differs_from, shown)):
            self.digests.pop(None, None)
        self.digests.update((dump.unit, dump.digest) for dump in shown)
        self.state = self.state.after(shown)


def timeline(dumps: Sequence[Dump]) -> list[LogMoment]:
    """A moment for each pass, in order. The first is the input only if the log shows it."""
    batches = list(_batches(_runs(dumps)))
    moments: list[LogMoment] = []
    module = _ModuleSoFar()
    for batch, following in zip(batches, [*batches[1:], []]):
        if opening := _opening(batch):
            has_changed = any(dump.unit in module.digests and module.differs_from(dump) for dump in opening)
            module.update(opening)
            if has_changed or not moments:
                moments.append(LogMoment(UNLOGGED if moments else INPUT, module.state, opening[0]))
        closing = _opening(following)
        moments += [_after_pass(module, column, closing) for column in _columns(batch)]
    return moments


def _after_pass(module: _ModuleSoFar, runs: list[_Run], closing: list[Dump]) -> LogMoment:
    """Update the module with the runs of one pass. `closing` are the dumps that open the next batch."""
    first = runs[0].first
    outputs = [_output(run, closing) for run in runs]
    shown = closing if first.unit is None and outputs == [None] else list(filter(None, outputs))
    unchanged = not any(map(module.differs_from, shown))
    module.update(shown)
    is_whole = bool(shown) and (first.unit is None or all(outputs))
    failure = next((dump for dump in shown if dump.failed), None)
    known = module.state if is_whole or failure else None
    size = sum(dump.end - dump.start for dump in shown)
    return LogMoment(first.name, known, first, failure, unchanged and is_whole, size)


def _output(run: _Run, closing: list[Dump]) -> Dump | None:
    """The dump after the pass or else, as with --mlir-print-ir-before-all, the one before the next."""
    if run.after or run.next_before:
        return run.after or run.next_before
    if run.first.unit and closing and closing[0].unit is None:
        return closing[0]._replace(unit=run.first.unit)
    return None

"""Ways to lower a peak. Each is applied to the program, and its saving is measured on the result."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from memlab.analysis.peaks import DYNAMIC, EXACT, Peak
from memlab.errors import MemlabError
from memlab.ir import Op
from memlab.memory.copies import bufferization_steps, bytes_copied
from memlab.memory.measuring import Measurement, measure
from memlab.memory.reordering import CannotMove, Move, read_before_write, read_soon_after_write
from memlab.passes.framework.steps import Step, in_words
from memlab.passes.pass_list import Pass, expand
from memlab.passes.registry import ONE_SHOT_BUFFERIZE, PASSES
from memlab.pipeline import run_passes
from memlab.trace import Trace, record

_MOST_CONFLICTS = 3  # each one that is tried costs a run of the whole pipeline
# The passes that go before bufferization, and those that go after deallocation.
_ON_TENSORS = {
    "eliminate-empty-tensors": "Compute results straight into the tensors that they are inserted in",
    "linalg-fuse-elementwise-ops": "Fuse elementwise ops, so that the tensors between them need no buffer",
}
_ON_BUFFERS = {
    "early-frees": "Free each buffer right after its last use",
    "reuse-buffers": "Compute in place, and reuse dead buffers",
    "plan-arena": "Pack the buffers into one arena",
}


class Advice(NamedTuple):
    """One change, as it turned out. `trace` ends in the changed program, and `peak` is that program's.

    `saving` is what the peak falls by and `copy_saving` the bytes no longer copied; either may be negative.
    If the change could not be made, `obstacle` says why.
    """

    name: str
    title: str
    flags: str  # for `memlab opt`; "" if the program itself must be edited
    saving: int = 0
    copy_saving: int = 0
    is_exact: bool = False
    peak: Peak | None = None
    trace: Trace | None = None
    obstacle: str = ""
    lacks_sizes: bool = False  # dynamic sizes are left out of the savings

    @property
    def helps(self) -> bool:
        return self.saving > 0 or (self.saving == 0 and self.copy_saving > 0)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "title": self.title,
            "flags": self.flags,
            "saving_bytes": self.saving,
            "copy_saving_bytes": self.copy_saving,
            "exact": self.is_exact,
            "peak_bytes": self.peak.bytes if self.peak else None,
            "obstacle": self.obstacle or None,
        }


class Adviser:
    """`trace` is what `flags` made of the user's program, and `measured` is its peak."""

    def __init__(
        self, trace: Trace, flags: Sequence[str], entry: Op, args: Sequence[Any], measured: Measurement
    ) -> None:
        self._trace = trace
        self._flags = flags
        self._entry = entry
        self._args = args
        self._measured = measured
        self._bufferization = next((i for i, flag in enumerate(flags) if ONE_SHOT_BUFFERIZE in flag), None)
        self._upstream = any(stage.upstream and stage.name in PASSES for stage in trace)

    def trials(self) -> list[Advice]:
        """Everything that was tried, the greatest saving first."""
        return sorted(self._trials(), key=lambda advice: (-advice.saving, -advice.copy_saving))

    def _trials(self) -> Iterator[Advice]:
        lowering = self._lowering_start()
        for name, title in _ON_BUFFERS.items():
            # Under --upstream, memlab's own passes need a command of their own.
            then = f" | memlab opt - --{name}" if self._upstream else f" --{name}"
            spelled = f"{self._spelled(self._flags[:lowering])}{then} {_as_words(self._flags[lowering:])}"
            yield self._try(Advice(name, title, spelled.strip()), partial(self._inserted, name, lowering))
        at = self._bufferization
        for name, title in _ON_TENSORS.items() if at is not None else ():
            flags = [*self._flags[:at], name, *self._flags[at:]]
            yield self._try(
                Advice(name, title, self._spelled(flags)),
                partial(self._trace[0].program.apply, *flags, upstream=self._upstream),
            )
        for step in self._largest_conflicts():
            yield from self._moves_of_read(step)

    def _moves_of_read(self, step: Step) -> Iterator[Advice]:
        """A read that cannot go before the write may still go sooner, so that the old contents can go too."""
        tensor, write, read = (step.facts[name] for name in ("definition", "write", "read"))
        reader, writer = in_words(read), in_words(write)
        title = f"Read {tensor!r} before it is written, by moving {reader} above {writer}"
        first = self._try(
            Advice("read-before-write", title, ""), partial(self._moved, read_before_write, step)
        )
        yield first
        if first.obstacle:
            title = (
                f"Be done with {tensor!r} sooner, by moving {reader} and its users up to just after {writer}"
            )
            second = self._try(
                Advice("read-sooner", title, ""), partial(self._moved, read_soon_after_write, step)
            )
            if not second.obstacle:
                yield second

    def _largest_conflicts(self) -> list[Step]:
        def size(step: Step) -> int:
            buffer = step.facts["buffer"]
            return self._measured.sizes.get(buffer.op.id) or buffer.type.shaped.total_bytes or 0

        steps = bufferization_steps(self._trace)  # an op that conflicts with itself has no read to move
        conflicts = [step for step in steps if step.facts.get("read") is not step.facts.get("write")]
        return sorted(conflicts, key=lambda step: (-size(step), "copy" not in step.facts))[:_MOST_CONFLICTS]

    def _lowering_start(self) -> int:
        """The flags from here on lower buffers to pointers, which memlab's passes leave alone."""
        flags = self._flags
        if not any(function.dialect == "llvm" for function in self._trace.result.functions):
            return len(flags)
        own = (i for i, flag in enumerate(flags, 1) if any(one.name in PASSES for one in expand([flag])))
        return max(own, default=len(flags))

    def _inserted(self, name: str, at: int) -> Trace:
        """With the pass before the flag at this position."""
        rest = self._flags[at:]
        done = self._trace.stages[: len(self._trace) - len(expand(rest, self._upstream))]
        added = record(done[-1].program, run_passes(done[-1].program, [Pass(name)], None))[-1]
        added.leaks_pending = done[-1].leaks_pending
        lowered = added.program.apply(*rest, upstream=self._upstream).stages[1:] if rest else []
        return Trace([*done, added, *lowered])

    def _moved(self, move: Move, step: Step) -> Trace:
        """The move is made just before bufferization, since an earlier pass may have made either op."""
        at = self._bufferization or 0
        program = self._trace[len(expand(self._flags[:at], self._upstream))].program
        module = move(program.module, step.facts["write"], step.facts["read"])
        return program.with_module(module).apply(*self._flags[at:], upstream=self._upstream)

    def _try(self, advice: Advice, change: Callable[[], Trace]) -> Advice:
        try:
            trace = change()
            after = measure(trace[-1], self._entry, self._args)
        except CannotMove as error:
            return advice._replace(obstacle=str(error))
        except MemlabError as error:
            return advice._replace(obstacle=error.diagnostics[0].message.partition("\n")[0])
        before = self._measured
        return advice._replace(
            saving=before.peak.bytes - after.peak.bytes,
            copy_saving=bytes_copied(self._trace, before.sizes) - bytes_copied(trace, after.sizes),
            is_exact=before.peak.kind == after.peak.kind == EXACT,
            peak=after.peak,
            trace=trace,
            lacks_sizes=DYNAMIC in (before.peak.doubt, after.peak.doubt),
        )

    def _spelled(self, flags: Sequence[str]) -> str:
        return _as_words(["upstream", *flags] if self._upstream else flags)


def _as_words(flags: Sequence[str]) -> str:
    return shlex.join(f"--{flag.lstrip('-').removesuffix('=')}" for flag in flags)

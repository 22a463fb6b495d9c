"""A program as it stood after each pass, with the decisions that led there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from memlab.display import counted, table
from memlab.errors import InputError, MemlabError
from memlab.ir import Op
from memlab.ir.memory import collector_paused
from memlab.passes.framework.steps import Step
from memlab.passes.registry import OWNERSHIP
from memlab.semantics import GLOBAL, STACK, Contracts, Role

if TYPE_CHECKING:
    import pandas as pd

    from memlab.checker import CheckResult
    from memlab.passes.pass_list import Pass
    from memlab.program import Program

INPUT = "input"
COUNTS = ("allocations", "frees", "clones", "alias_checks")


def counts_of(op: Op, contracts: Contracts) -> Iterator[tuple[str, int]]:
    """What one op adds to the counts of its stage."""
    effects = contracts.effects(op)
    if effects.role is Role.CONDITIONAL_FREE:
        entries, retained = len(effects.frees), len(op.results)
        yield "alias_checks", entries * retained + entries * (entries - 1) // 2
    elif len(op.operands) == 2 and len(op.results) == 1:
        sources = (operand.op for operand in op.operands)
        if any(source and contracts.effects(source).role is Role.ADDRESS for source in sources):
            yield "alias_checks", 1
    if effects.fresh and effects.role is not Role.CALL and effects.allocator not in (STACK, GLOBAL):
        yield "allocations", len(effects.fresh)
    if effects.frees:
        yield "frees", len(effects.frees)
    if effects.role is Role.CLONE:
        yield "clones", 1


class Stage:
    """The program after one pass. `upstream` says that the opt tool ran it; then only bufferizing has steps.

    While `leaks_pending`, deallocation has yet to run, so a leak is no fault.
    """

    def __init__(
        self,
        name: str,
        program: Program,
        steps: Sequence[Step] = (),
        options: str = "",
        upstream: bool = False,
        leaks_pending: bool = False,
    ) -> None:
        self.name = name
        self._program = program
        self.steps = steps
        self.options = options
        self.upstream = upstream
        self.leaks_pending = leaks_pending

    def __repr__(self) -> str:
        return f"<Stage {self.name}: {counted(len(self.steps), 'step')}>"

    @property
    def program(self) -> Program:
        return self._program

    def check(self) -> CheckResult:
        return self.program.check(leaks_pending=self.leaks_pending)

    @property
    def verdict(self) -> str:
        return self.check().verdict

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many ops allocate, free and clone, and how many pointer comparisons are or will be made."""
        counts, contracts = dict.fromkeys(COUNTS, 0), self.program.followed.contracts
        for op in self.program.followed.module.walk():
            for name, count in counts_of(op, contracts):
                counts[name] += count
        return counts

    def _repr_html_(self) -> str:
        rows = ((step.op.line or "", step.rule, step.reason) for step in self.steps[:200])
        return table(("line", "rule", "reason"), rows) if self.steps else self.program._repr_html_()

    def to_frame(self) -> pd.DataFrame:
        """One row per step."""
        import pandas as pd

        rows = [(self.name, s.rule, s.op.line, s.op.name, s.reason, str(s.op.source)) for s in self.steps]
        return pd.DataFrame(rows, columns=["pass", "rule", "line", "op", "reason", "source"])


class Trace:
    """Stage 0 is the input. Index it by number or by pass name."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self.stages = stages

    def __repr__(self) -> str:
        return f"<Trace: {' → '.join(stage.name for stage in self.stages)}>"

    def __len__(self) -> int:
        return len(self.stages)

    def __iter__(self) -> Iterator[Stage]:
        return iter(self.stages)

    def __getitem__(self, key: int | str) -> Stage:
        if isinstance(key, int):
            return self.stages[key]
        for stage in self.stages:
            if stage.name == key:
                return stage
        raise InputError(f"no stage is named '{key}'; there are {', '.join(s.name for s in self.stages)}")

    @property
    def result(self) -> Program:
        return self.stages[-1].program

    @property
    def steps(self) -> list[Step]:
        return [step for stage in self.stages for step in stage.steps]

    def _rows(self) -> list[dict[str, object]]:
        return [
            {
                "stage": s.name,
                "steps": len(s.steps),
                **s.counts,
                "verdict": s.verdict,
                "pending": len(s.check().pending),
            }
            for s in self.stages
        ]

    def _repr_html_(self) -> str:
        rows = self._rows()
        for row in rows:
            row["verdict"] = f"{row['verdict']} (leaks pending)" if row["pending"] else row["verdict"]
            del row["pending"]
        return table([key.replace("_", " ") for key in rows[0]], [list(row.values()) for row in rows])

    def to_frame(self) -> pd.DataFrame:
        """One row per stage, with its counts and its verdict."""
        import pandas as pd

        return pd.DataFrame(self._rows())


@collector_paused()
def record(program: Program, runs: Iterable[tuple[Pass, Program, Sequence[Step]]]) -> Trace:
    """Collect the runs of passes on `program`. If one raises an error, that gets the stages before it."""
    stages = [Stage(INPUT, program, leaks_pending=True)]
    try:
        for one, result, steps in runs:
            pending = stages[-1].leaks_pending and one.name not in (OWNERSHIP, "buffer-deallocation")
            stages.append(Stage(one.name, result, steps, one.options, one.upstream, pending))
    except MemlabError as error:
        error.trace = Trace(stages)
        raise
    return Trace(stages)

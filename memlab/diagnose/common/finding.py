"""What `blame`, `explain` and `reduce` have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memlab.display import preformatted
from memlab.frontend.tool import OptTool
from memlab.program import ContractsLike, PathLike, Program, load

if TYPE_CHECKING:
    from memlab.interpreter import Fault
    from memlab.trace import Trace

ProgramLike = Program | PathLike | bytes


class Finding:
    """The workbench opens `trace` on stage number `stage` and shows `fault`, under the sentence `summary`.

    `str()` gives the whole report.
    """

    def __init__(self, trace: Trace, stage: int, fault: Fault | None, summary: str) -> None:
        self.trace = trace
        self.stage = stage
        self.fault = fault
        self.summary = summary

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary}>"

    def _repr_html_(self) -> str:
        return preformatted(str(self))


def as_program(source: ProgramLike, opt_tool: OptTool | PathLike | None, contracts: ContractsLike) -> Program:
    if not isinstance(source, Program):
        return load(source, opt_tool=opt_tool, contracts=contracts)
    program = source if contracts is None else source.with_contracts(contracts)
    if opt_tool is None:
        return program
    return Program(
        program.module, program.contracts, opt_tool if isinstance(opt_tool, OptTool) else OptTool(opt_tool)
    )


def article(kind: str) -> str:
    return f"{'an' if kind.startswith(('a', 'e', 'i', 'o', 'un')) else 'a'} {kind}"

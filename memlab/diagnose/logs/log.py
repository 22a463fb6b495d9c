"""A log of IR dumps as a trace. Stages are read when they are asked for, and only a few are kept."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from memlab.diagnose.common.stages import (
    INVALID_IR,
    REFUSED,
    Failure,
    ToolStage,
    ToolTrace,
    mark_pending_leaks,
)
from memlab.diagnose.logs.compilations import compilations, rounds
from memlab.diagnose.logs.dump_order import LogMoment, ModuleDumps, timeline
from memlab.diagnose.logs.dump_text import split_dump
from memlab.diagnose.logs.dumps import Dump, Index, LogLike, index_log
from memlab.diagnose.logs.log_crash import crash_at_end
from memlab.diagnose.logs.module_assembly import module_text
from memlab.diagnose.logs.op_matching import match_ops, nodes, share_ids
from memlab.display import counted, table
from memlab.errors import Diagnostic, InputError, MemlabError, Source, ToolCrash
from memlab.frontend.parsing import parse_text
from memlab.frontend.tool import OptTool
from memlab.ir import Generated, Module
from memlab.ir.memory import collector_paused
from memlab.program import ContractsLike, PathLike, Program, as_contracts
from memlab.semantics import Contracts
from memlab.trace import INPUT, Stage

if TYPE_CHECKING:
    from memlab.checker import CheckResult

# Loaded stages are dropped, oldest first, once their text comes to more than this.
_KEPT_BYTES = 8 << 20
_FEWEST_KEPT = 3
# MLIR prints this op so, and then takes the result on the next line for its operand.
_BARE_PRINT = re.compile(r"(?<= )vector\.print(?=\n *%)")


def load_log(
    log: LogLike,
    *,
    program: Program | None = None,
    opt_tool: OptTool | PathLike | None = None,
    contracts: ContractsLike = None,
) -> Log:
    """Open what --mlir-print-ir-after-all and its relatives print: a file, a folder, text or bytes.

    `program` is the input of the pipeline, which a log of after-dumps does not show.
    """
    tool = opt_tool if isinstance(opt_tool, OptTool) else OptTool(opt_tool)
    known = as_contracts(contracts)
    if program is not None:
        tool, known = tool if opt_tool else program.tool, program.contracts | known
    return Log(index_log(log), _Loader(tool, known, program))


class Log(ToolTrace):
    """Stage 0 is the input only if that is known; otherwise it is the first dump."""

    def __init__(self, index: Index, loader: _Loader) -> None:
        self.name = index.name
        self._index = index
        self._loader = loader
        moments = timeline(index.dumps)
        crash = crash_at_end(index, moments)
        if crash:
            moments = [moment for moment in moments if moment.state]
        given = (
            [Stage(INPUT, loader.input)]
            if loader.input and INPUT not in [m.name for m in moments[:1]]
            else []
        )
        stages = given + [LogStage(moment, i, loader) for i, moment in enumerate(moments, len(given))]
        if crash:
            stages.append(ToolStage(crash.suspects[0], None, failure=crash))
        mark_pending_leaks(stages, [stage.name for stage in stages])
        loader.start(stages, index.dumps)
        super().__init__(stages)

    def compilations(self) -> list[Log]:
        """A log for each time that the pipeline ran, as it does for each part with --split-input-file."""
        return self._divided(compilations)

    def rounds(self) -> list[Log]:
        """As `compilations`, but also divided wherever it may be just the same passes that run again."""
        return self._divided(rounds)

    def _divided(self, divide: Callable[[Index], list[Index]]) -> list[Log]:
        given = self._loader.input
        if given and "// -----" not in given.module.source.text:
            return [self]
        parts = (rounds if given else divide)(self._index)
        inputs = list(given.parts()) if given else []
        if len(parts) == 1:
            return [self]
        if len(inputs) != len(parts):
            return [Log(part, self._loader.with_input(None)) for part in parts]
        return [Log(part, self._loader.with_input(one)) for part, one in zip(parts, inputs)]

    @property
    def may_skip_passes(self) -> bool:
        """Whether this may be several inputs' passes under --mlir-print-ir-after-change."""
        given = self._loader.input
        if given and len(given.module.parts) == 1:
            return False
        is_idle = (isinstance(stage, LogStage) and stage.unchanged for stage in self.stages)
        return not any(is_idle) and not any(dump.is_before or dump.is_file for dump in self._index.dumps)

    def starts_over(self, first: int, last: int) -> bool:
        """Whether these stages may show different compilations."""
        parts = enumerate(self.rounds())
        numbers = {(dump.file, dump.start): i for i, part in parts for dump in part._index.dumps}
        states = (
            stage.moment.state for stage in self.stages[first : last + 1] if isinstance(stage, LogStage)
        )
        shown = [state.latest for state in states if state]
        return len({numbers[dump.file, dump.start] for dump in shown if dump}) > 1

    def __repr__(self) -> str:
        return (
            f"<Log {self.name}: {counted(len(self), 'stage')} from {counted(len(self._index.dumps), 'dump')}>"
        )

    def _repr_html_(self) -> str:
        """This reads no stage, so that it is quick for any log."""
        rows = (
            (i, stage.name, stage.log_line if isinstance(stage, LogStage) else "")
            for i, stage in enumerate(self.stages)
        )
        return table(("stage", "pass", "line of the log"), rows)


class LogStage(ToolStage):
    """`log_line` is where the pass's first dump starts."""

    def __init__(self, moment: LogMoment, number: int, loader: _Loader) -> None:
        super().__init__(moment.name, None, moment.dump.options)
        self.moment = moment
        self.number = number
        self.log_line = moment.dump.line
        self.unchanged = moment.unchanged
        self._loader = loader

    @property
    def place(self) -> str:
        dump = self.moment.dump
        return (
            f"in {dump.file.name}" if dump.is_file or dump.in_tree else f"at line {self.log_line} of the log"
        )

    @property
    def program(self) -> Program:
        return self._loader.loaded(self).program

    def check(self) -> CheckResult:
        return self._loader.loaded(self).check()

    @property
    def failure(self) -> Failure | None:
        """How the pass failed. A refusal may leave invalid IR too, but its message is not the verifier's."""
        dump = self.moment.failure
        if dump and self._failure is None:
            said = Diagnostic(dump.error or f"{self.name} failed", dump.file.name, dump.line, 1)
            self._failure = Failure(REFUSED, [said])
            try:
                self._loader.loaded(self)
            except MemlabError as error:
                if _is_verifier_error(dump.error.strip(), error.diagnostics[0].message.strip()):
                    self._failure = Failure(INVALID_IR, [said])
        return self._failure


def _is_verifier_error(logged: str, complaint: str) -> bool:
    """Whether the verifier complains of the same op. MLIR versions differ in their wording."""
    op_named, is_about_op, _ = complaint.partition("' op ")
    return logged == complaint or (bool(is_about_op) and (not logged or logged.startswith(op_named)))


class _Loader:
    """Reads stages, and gives the same op the same id in each, in whatever order they are read."""

    def __init__(self, tool: OptTool, contracts: Contracts, input_program: Program | None) -> None:
        self.input = input_program
        self._tool = tool
        self._contracts = contracts
        self._stages: Sequence[Stage] = ()
        self._first_whole: Dump | None = None
        self._kept: OrderedDict[int, Stage] = OrderedDict()
        self._problems: dict[int, MemlabError] = {}
        # What a stage that was dropped needs to come back as it was.
        self._identities: dict[int, tuple[array[int], dict[int, Generated]]] = {}
        self._seen: list[int] = []

    def with_input(self, program: Program | None) -> _Loader:
        return _Loader(self._tool, self._contracts, program)

    def start(self, stages: Sequence[Stage], dumps: Sequence[Dump]) -> None:
        self._stages = stages
        self._first_whole = next((dump for dump in dumps if dump.shows_module and dump.digest), None)
        self._seen = [] if isinstance(stages[0], ToolStage) else [0]

    def loaded(self, stage: LogStage) -> Stage:
        number = stage.number
        if number in self._problems:
            raise self._problems[number].with_traceback(None)
        if number not in self._kept:
            try:
                program = Program(self._identified(stage, self._parse(stage)), self._contracts, self._tool)
            except (InputError, ToolCrash) as problem:
                self._problems[number] = type(problem)(*problem.diagnostics)
                raise
            self._kept[number] = Stage(stage.name, program, leaks_pending=stage.leaks_pending)
            sizes = [len(kept.program.module.source.text) for kept in self._kept.values()]
            while len(sizes) > _FEWEST_KEPT and sum(sizes) > _KEPT_BYTES:
                self._kept.popitem(last=False)
                sizes.pop(0)
        self._kept.move_to_end(number)
        return self._kept[number]

    def _parse(self, stage: LogStage) -> Module:
        dump, state = stage.moment.dump, stage.moment.state
        if state is None:
            raise InputError(
                Diagnostic(f"the log does not show the IR after {stage.name}", dump.file.name, dump.line, 1)
            )
        if dump.is_file:
            return parse_text(Source(dump.file.name, dump.file.text(dump.start, dump.end)), self._tool)
        name = f"{dump.file.name}[{stage.number} {stage.name}]"
        return parse_text(Source(name, self._text(state)), self._tool)

    def _text(self, state: ModuleDumps) -> str:
        start = split_dump(self.input.text(generic=True)) if self.input and state.base is None else None
        return _BARE_PRINT.sub(r"\g<0> punctuation <newline>", module_text(state, start, self._first_whole))

    def _identified(self, stage: LogStage, module: Module) -> Module:
        if stage.number in self._identities:
            ids, marks = self._identities[stage.number]
            for node, node_id in zip(nodes(module), ids):
                node.id = node_id
            for op in module.walk():
                op.generated = marks.get(op.id)
            return module
        place = bisect_left(self._seen, stage.number)
        taken: set[int] = set()
        for number in self._seen[max(place - 1, 0) : place + 1]:
            other = self._stages[number].program.module
            with collector_paused():
                pairs = match_ops(other, module)
                share_ids(pairs, module, taken)
            if number < stage.number:
                between = self._stages[number + 1 : stage.number]
                is_next = all(isinstance(each, LogStage) and each.unchanged for each in between)
                maker = Generated(stage.name if is_next else "an earlier pass")
                for op in module.walk():
                    op.generated = op.generated or (pairs[op].generated if op in pairs else maker)
        marks = {op.id: op.generated for op in module.walk() if op.generated}
        self._identities[stage.number] = array("q", (node.id for node in nodes(module))), marks
        insort(self._seen, stage.number)
        return module

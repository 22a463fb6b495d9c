"""What a pass is given to work with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from memlab.analysis import Analysis
from memlab.errors import Diagnostic, Located, Refusal
from memlab.ir import Block, Generated, Op
from memlab.ir.copying import copy_module
from memlab.passes.framework.builder import Builder
from memlab.passes.framework.rewriter import Rewriter
from memlab.passes.framework.steps import Step
from memlab.semantics import Role
from memlab.semantics.dialects import BUILTIN_DIALECTS
from memlab.semantics.dialects.concurrent import omp, tasks
from memlab.semantics.table import how_to_declare

if TYPE_CHECKING:
    from memlab.interpreter import Fault

_MOST_UNKNOWN_OPS = 50


class OpenQuestion(Located, Protocol):
    """Something that the checker neither ruled out nor showed."""

    @property
    def reason(self) -> str: ...

    @property
    def remedy(self) -> str: ...


class CheckReport(Protocol):
    """The part of the checker's result that passes read."""

    unsettled: set[Op]  # the allocating ops for which a leak is not ruled out
    borrowed_returns: set[Op]  # the entry points that may return a buffer that they do not own

    @property
    def faults(self) -> Sequence[Fault]: ...

    @property
    def questions(self) -> Sequence[OpenQuestion]: ...


class Checker(Protocol):
    """What passes may ask of the checker. They do not import it; the pipeline supplies it."""

    def check(self, context: PassContext, leaks_pending: bool) -> CheckReport: ...

    def inevitable_faults(self, context: PassContext) -> Sequence[Fault]: ...


class PassContext:
    """`module` is the pass's own to change."""

    def __init__(self, name: str, analysis: Analysis, only: str | None, checker: Checker) -> None:
        self.name = name
        self.analysis = analysis
        self.module = analysis.module
        self.contracts = analysis.contracts
        self.only = only  # the one function to work on, if any
        self._checker = checker
        self.steps: list[Step] = []
        self.rewriter = Rewriter(self.module, self.contracts)
        self._committed_steps = 0

    @property
    def functions(self) -> list[Op]:
        return [function for function in self.analysis.calls.ops if self.only in (None, function.symbol)]

    def check(self, leaks_pending: bool = True) -> CheckReport:
        """The checker's result for the module as it now stands."""
        return self._checker.check(self, leaks_pending)

    def inevitable_faults(self) -> Sequence[Fault]:
        """The faults of bounds that `check` would report, found without the cost of a proof."""
        return self._checker.inevitable_faults(self)

    def on_copy(self) -> PassContext:
        """A context in which to try something out."""
        return PassContext(
            self.name, Analysis(copy_module(self.module), self.contracts), self.only, self._checker
        )

    def ops(self, function: Op) -> list[Op]:
        return self.analysis.calls.ops[function]

    def ops_with_role(self, function: Op, role: Role) -> list[Op]:
        effects = self.contracts.effects
        return [op for op in self.ops(function) if effects(op).role is role]

    def step(self, rule: str, op: Op, sentence: str, /, **facts: Any) -> Step:
        """Record a decision. `sentence` is a format string over the facts."""
        step = Step(rule, op, sentence, facts)
        self.steps.append(step)
        return step

    def builder(self, step: Step, ops: list[Op], block: Block) -> Builder:
        return Builder(self.rewriter, ops, block, step.op, Generated(self.name, step.rule), step.created)

    def before(self, op: Op, step: Step) -> Builder:
        return self.builder(step, self.rewriter.before(op), op.block)

    def after(self, op: Op, step: Step) -> Builder:
        return self.builder(step, self.rewriter.after(op), op.block)

    def erase(self, op: Op, step: Step) -> None:
        self.rewriter.erase(op)
        step.erased.append(op)

    def commit(self) -> None:
        """Apply the edits so far. The analyses start afresh."""
        if len(self.steps) > self._committed_steps or self.rewriter.has_edits:
            self._committed_steps = len(self.steps)
            self.rewriter.commit()
            self.rewriter = Rewriter(self.module, self.contracts)
            self.analysis = Analysis(self.module, self.contracts)

    def refusal(self, where: Located, message: str, *notes: tuple[Located, str]) -> Refusal:
        source = self.module.source
        return Refusal(source.error(where, message), *(source.note(*note) for note in notes))

    def refuse_unknown_ops(self) -> None:
        """Ops outside functions never run, but one with regions may be a function of the user's dialect."""
        loose = [] if self.only else [op for op in self.analysis.calls.loose_ops if op.regions]
        suspects = [*loose, *(op for function in self.functions for op in self.ops(function))]
        first_of: dict[str, Op] = {}
        for op in self.contracts.unknown_among(suspects):
            first_of.setdefault(op.name, op)
        diagnostics: list[Diagnostic] = []
        for op in list(first_of.values())[:_MOST_UNKNOWN_OPS]:
            message = f"the memory effects of '{op.name}' are unknown; {how_to_declare(op, self.contracts)}"
            if self.contracts.effects(op).declared and op.dialect in BUILTIN_DIALECTS:
                message = f"a buffer passes through '{op.name}' in a way that cannot be followed"
            elif op.name in (tasks.FUNC, tasks.CALL, omp.PRIVATIZER):
                message = f"memlab's passes cannot rewrite '{op.name}'; write the frees, and check them"
            diagnostics.append(self.module.source.error(op, message))
        if diagnostics:
            raise Refusal(*diagnostics)

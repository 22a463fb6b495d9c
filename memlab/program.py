"""The object that users start from."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from memlab import weights
from memlab.errors import InputError, Source
from memlab.files import Data, clean_text, display_name, read_bytes, write_text
from memlab.frontend.parsing import parse_bytes, parse_text
from memlab.frontend.tool import OptTool
from memlab.ir import Module, Op, Value
from memlab.ir.memory import room_to_work
from memlab.ir.symbols import has_body
from memlab.semantics import Contract, Contracts, Role
from memlab.semantics.fitting import require_fit
from memlab.semantics.ordering.plain_forms import plain_form
from memlab.semantics.resources.following import follow, with_declared_resources

if TYPE_CHECKING:
    from memlab.analysis import Analysis, Answer
    from memlab.checker import CheckResult
    from memlab.checker.ownership import Ownership
    from memlab.interpreter import RunResult
    from memlab.memory.report import PeakReport
    from memlab.trace import Trace

Result = TypeVar("Result", "CheckResult", "RunResult")
PathLike = str | os.PathLike[str]
ContractsLike = Contracts | Mapping[str, Contract] | PathLike | None


def as_contracts(contracts: ContractsLike) -> Contracts:
    if isinstance(contracts, Contracts):
        return contracts
    if contracts is None:
        contracts = os.environ.get("MEMLAB_CONTRACTS") or None
    return Contracts.load(contracts) if isinstance(contracts, str | os.PathLike) else Contracts(contracts)


def load(
    source: PathLike | bytes | object,
    *,
    opt_tool: OptTool | PathLike | None = None,
    contracts: ContractsLike = None,
    name: str = "<text>",
) -> Program:
    """Read a file, MLIR text, bytecode, or a module or operation of any MLIR bindings or of xDSL.

    `name` is what diagnostics call an input that is no file.
    """
    tool = opt_tool if isinstance(opt_tool, OptTool) else OptTool(opt_tool)
    table = as_contracts(contracts)
    if isinstance(source, Data):
        module = parse_bytes(source, name, tool)
    elif isinstance(source, str) and not _is_file_name(source):
        module = parse_text(Source(name, clean_text(source)), tool)
    elif isinstance(source, str | os.PathLike):
        module = parse_bytes(read_bytes(source), display_name(source), tool)
        if os.path.isfile(source):
            module.source.folder = os.path.realpath(os.path.dirname(source))
    else:
        from memlab.frontend.live_objects import parse_live

        module = parse_live(source, name, tool)
    return Program(module, table, tool).fitted()


def _is_file_name(text: str) -> bool:
    return "\n" not in text and (text.endswith((".mlir", ".mlirbc")) or os.path.isfile(text))


class Program:
    """MLIR together with its contracts and its opt tool. Nothing changes a program; passes make new ones."""

    def __init__(self, module: Module, contracts: Contracts, tool: OptTool) -> None:
        self.module = module
        self.contracts = contracts
        self.tool = tool
        self.written = self  # of a `followed` program, the one that it stands for
        self.stand_ins: dict[int, Value] = {}  # of a `followed` program, by the id of a value that it lacks
        self._is_fitted = False
        self._checked: dict[object, CheckResult] = {}

    def __repr__(self) -> str:
        names = [f"@{function.symbol}" for function in self.functions]
        listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
        return f"<Program {self.name}: {listed or 'no functions'}>"

    def __str__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        from memlab.display import preformatted

        return preformatted(str(self))

    @property
    def name(self) -> str:
        return self.module.source.name

    @cached_property
    def _text(self) -> str:
        return self.text()

    def text(self, *, locations: bool = False, generic: bool = False) -> str:
        """The program as MLIR text, verified and printed by the opt tool."""
        return "".join(self.pieces(locations=locations, generic=generic))

    def pieces(self, *, locations: bool = False, generic: bool = False) -> Iterator[str]:
        """`text` in pieces, so that writing a model makes no copy of its weights."""
        from memlab.frontend.printing import print_module

        return weights.pieces(print_module(self.written.module, self.tool, locations, generic))

    def save(self, path: PathLike) -> None:
        write_text(path, self.pieces())

    def with_contracts(self, contracts: ContractsLike) -> Program:
        """The same IR with these contracts added to its own."""
        return Program(self.module, self.contracts | as_contracts(contracts), self.tool).fitted()

    def fitted(self) -> Program:
        """This program. Raises a `ContractError` if one of its contracts does not fit an op."""
        if not self._is_fitted:
            require_fit(self.module, self.contracts)
            self._is_fitted = True
        return self

    def with_module(self, module: Module) -> Program:
        """Other IR with the same contracts and opt tool."""
        return Program(module, self.contracts, self.tool)

    def parts(self) -> Iterator[Program]:
        """A program for each part of a file that `// -----` divides."""
        from memlab.ir.copying import copy_module

        for root, resources in zip(self.module.parts, self.module.resources):
            part = self.with_module(copy_module(Module(root, self.module.source, [resources])))
            part._is_fitted = self._is_fitted
            yield part

    @cached_property
    def followed(self) -> Program:
        """The program that analyses, checks and runs work on. If it has only memrefs, it is this one.

        Otherwise it is a copy, under the same ids, in which each pointer or other resource is a buffer.
        """
        if self.written is not self:
            return self
        module, contracts, stand_ins = follow(plain_form(self.fitted().module), self.contracts)
        if module is self.module:
            return self
        followed = Program(module, contracts, self.tool)
        followed.written, followed.stand_ins, followed._is_fitted = self, stand_ins, True
        followed._checked = self._checked
        return followed

    @cached_property
    def functions(self) -> list[Op]:
        """The functions that have a body."""
        effects = self.followed.contracts.effects
        return [
            op
            for op in self.followed.module.walk()
            if op.regions and effects(op).role is Role.FUNCTION and has_body(op)
        ]

    def function(self, name: str) -> Op:
        for function in self.functions:
            if function.symbol == name.removeprefix("@"):
                return function
        raise InputError(f"there is no function @{name.removeprefix('@')} with a body in {self!r}")

    def value(self, name: str, function: str | None = None, line: int | None = None) -> Value:
        """The value called `%name`. Give its function or its line if several have that name."""
        scope = self.function(function).id if function else self.module.root.id
        ops = next(op for op in self.written.module.walk() if op.id == scope).walk()
        values = [value for op in ops for value in (*op.results, *op.arguments)]
        found = [v for v in values if v.name == name.removeprefix("%") and line in (None, v.line)]
        if len(found) != 1:
            lines = ", ".join(str(value.line) for value in found)
            problem = f"is defined on lines {lines}; pass function= or line=" if found else "is not defined"
            raise InputError(f"%{name.removeprefix('%')} {problem}")
        return found[0] if self.followed is self.written else self.followed._value_for(found[0])

    def _value_for(self, written: Value) -> Value:
        same = (v for op in self.module.walk() for v in op.defined_values if v.id == written.id)
        return self.stand_ins.get(written.id) or next(same, written)

    @cached_property
    def analysis(self) -> Analysis:
        from memlab.analysis import Analysis

        return Analysis(self.module, self.contracts) if self.followed is self else self.followed.analysis

    def same_allocation(self, a: Value | str, b: Value | str, function: str | None = None) -> Answer:
        """Whether two buffers are one allocation: yes, no or unknown, with the reason."""
        return self.analysis.same_allocation(
            *(self.value(v, function) if isinstance(v, str) else v for v in (a, b))
        )

    def check(self, **options: Any) -> CheckResult:
        """Prove memory safety for all inputs, or find an input that fails."""
        from memlab.checker import check

        key = tuple(sorted(options.items()))
        if key not in self._checked:
            form = self.fitted().followed
            result = self._checked[key] = self._adopt(check(form.module, form.contracts, **options))
            if options.get("leaks_pending") and not (result.faults or result.questions or result.pending):
                # No leak needed excusing, so the stricter check would repeat the same proof.
                self._checked.setdefault(tuple(sorted({**options, "leaks_pending": False}.items())), result)
        return self._checked[key]

    @cached_property
    def ownership(self) -> Ownership:
        """Who owns each buffer at each point. It needs no proof, but shares the work of one that was made."""
        from memlab.checker.ownership import Ownership
        from memlab.checker.structure.module_facts import ModuleFacts

        if self._checked:
            return next(iter(self._checked.values())).ownership
        form = self.fitted().followed
        with room_to_work():
            return Ownership(ModuleFacts(form.module, form.contracts))

    def forget(self) -> None:
        """Drop the analyses and checks that were kept, to save memory. They are made again if needed."""
        self._checked.clear()
        for form in (self, self.followed):
            for kept in ("analysis", "ownership"):
                vars(form).pop(kept, None)

    def run(self, entry: Any = "main", *args: Any, **options: Any) -> RunResult:
        """Interpret a function on a checked heap, or replay a witness.

        Unless `lifetimes_only` is given, a witness replays even where the values cannot be computed.
        """
        from memlab.interpreter import Witness, run

        form = self.fitted().followed
        result = run(form.module, form.contracts, entry, *args, **options)
        if isinstance(entry, Witness) and result.verdict == "undecided" and "lifetimes_only" not in options:
            result = run(form.module, form.contracts, entry, lifetimes_only=True, **options)
        return self._adopt(result)

    def check_as_written(self, leaks_pending: bool) -> CheckResult:
        """The check that passes ask for. They know LLVM's pointers and sparse tensors only as handles."""
        from memlab.checker import check

        module, contracts = with_declared_resources(self.fitted().module, self.contracts)
        return self._adopt(check(module, contracts, leaks_pending, lifetimes_only=True))

    def _adopt(self, result: Result) -> Result:
        """Set `program` on a result and its faults, so that a workbench can open on either."""
        holders: list[Any] = [result, *result.faults]
        for holder in holders:
            holder.program = self.written
        return result

    def apply(
        self,
        *passes: Any,
        function: str | None = None,
        upstream: bool = False,
        progress: Callable[[list[Any]], Iterable[Any]] = iter,
    ) -> Trace:
        """Run passes, named as on the command line.

        `upstream` asks for MLIR's version of memlab's passes. `progress`, such as `tqdm`, wraps their list.
        """
        from memlab.pipeline import run_passes, select_passes
        from memlab.trace import record

        start = self.written
        selected = select_passes(start, passes, function, upstream)
        return record(start, run_passes(start, progress(selected), function))

    def deallocate(
        self, *, function: str | None = None, reuse: bool = False, arena: bool = False, **options: Any
    ) -> Trace:
        """Run the default pipeline. Other options go to the ownership pass, with `_` for `-`."""
        from memlab.passes.pass_list import default_pipeline

        return self.apply(*default_pipeline(reuse=reuse, arena=arena, **options), function=function)

    def peak(self, entry: str | None = None, *args: Any, passes: Sequence[str] = ()) -> PeakReport:
        """How much memory a function holds at once, why, and what would lower that.

        Tensors are bufferized and buffers deallocated first, unless `passes` names other passes.
        With `args`, which are as for `run`, the figure is that of a run.
        """
        from memlab.memory.report import PeakReport
        from memlab.passes.pass_list import DEFAULT
        from memlab.pipeline import bufferization_for

        if entry and "::" not in entry:  # before the passes take their time
            self.function(entry)
        flags = [passes] if isinstance(passes, str) else list(passes)
        flags = flags or [*bufferization_for(self.written), DEFAULT]
        return PeakReport(self.apply(*flags), flags, entry, args)

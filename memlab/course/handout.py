"""The program as a learner gets it: cut down, and without the comments that would give the answer away."""

from __future__ import annotations

import re
from collections import Counter

from memlab.course.marks import REJECTED, UNANSWERED, Mark
from memlab.errors import InputError, MemlabError
from memlab.frontend.listing import listing
from memlab.ir import Module, Op, attributes
from memlab.ir.copying import copy_module
from memlab.program import PathLike, Program, load
from memlab.semantics import MANUAL, Contracts, Role
from memlab.semantics.resources.types import with_resources

ProgramLike = Program | PathLike | bytes
MAX_OPS = 1000
_OUT_OF_SCOPE = "A name is known only below its definition, and not outside the braces that it stands in."
_REFERENCE = re.compile(r'@(?:"(?:[^"\\]|\\.)*"|[\w$.\-]+)')


def make_sheet(source: ProgramLike, function: str | None = None, without_frees: bool = False) -> Program:
    """A program whose lines are those that the learner sees. With `function`, only that and what it uses."""
    program = source if isinstance(source, Program) else load(source)
    module = copy_module(program.module)
    if function is not None:
        _keep_only(module, program.function(function).id)
    if (size := len(module.walk())) > MAX_OPS:
        raise InputError(f"an exercise has at most {MAX_OPS:,} ops, not {size:,}; choose a smaller function=")
    if without_frees:
        with with_resources(module, program.contracts) as contracts:
            _erase(module, set(movable_frees(module, contracts)))
    return reread(sheet_text(Program(module, program.contracts, program.tool)), program, "exercise")


def reread(text: str, like: Program, name: str) -> Program:
    # As bytes, so that a line of text is never taken for the name of a file.
    return load(text.encode(errors="replace"), opt_tool=like.tool, contracts=like.contracts, name=name)


def read_answer(answer: str | Program | None, like: Program) -> Program | Mark:
    """The program that a learner hands in, or the mark of an answer that is none."""
    text = sheet_text(answer) if isinstance(answer, Program) else answer
    if not isinstance(text, str) or not text.strip():
        return Mark(UNANSWERED, "Nothing is answered yet.")
    try:
        return reread(text, like, "answer")
    except MemlabError as error:
        is_scope = any(words in str(error) for words in ("undeclared SSA value", "does not dominate"))
        summary = f"This is not valid MLIR. {_OUT_OF_SCOPE}" if is_scope else "This is not valid MLIR."
        return Mark(REJECTED, summary, diagnostics=error.diagnostics)


def sheet_text(program: Program) -> str:
    """The program with the user's block labels, and with no plain `module { }` around it."""
    lines = listing(program.module, program.tool)
    root = program.module.root
    if any(line.op is root and line.text == "module {" for line in lines):
        return "".join(line.text.removeprefix("  ") + "\n" for line in lines if line.op is not root)
    return "".join(line.text + "\n" for line in lines)


def is_free(op: Op, contracts: Contracts) -> bool:
    """Whether all that the op does is free. A manual free belongs to the program."""
    effects = contracts.effects(op)
    if effects.role is Role.CONDITIONAL_FREE:
        return True
    does_more = effects.reads or effects.writes or op.results or op.regions or op.attr(MANUAL) is not None
    return bool(effects.frees) and not does_more


def is_choice(op: Op, contracts: Contracts) -> bool:
    flow = contracts.effects(op).contract.regions
    return flow is not None and flow.kind == "choice" and all(len(r.blocks) <= 1 for r in op.regions)


def movable_frees(module: Module, contracts: Contracts) -> dict[Op, None]:
    """The frees that nothing else depends on, and the conditionals that hold nothing but those."""
    ops = module.walk()
    uses = Counter(operand for op in ops for operand in op.operands)
    found: dict[Op, None] = {}
    for op in reversed(ops):
        inner = [each for region in op.regions for block in region.blocks for each in block.ops[:-1]]
        guards_frees = is_choice(op, contracts) and inner and all(each in found for each in inner)
        if (guards_frees or is_free(op, contracts)) and not any(uses[result] for result in op.results):
            found[op] = None
            uses.subtract(op.operands)
    return found


def _keep_only(module: Module, function_id: int) -> None:
    symbols = [op for op in module.walk() if op.symbol and not op.name.endswith("module")]
    by_name: dict[str | None, list[Op]] = {}
    for op in symbols:
        by_name.setdefault(op.symbol, []).append(op)
    pending = [op for op in symbols if op.id == function_id]
    kept = set(pending)
    while pending:
        for op in pending.pop().walk():
            for reference in _REFERENCE.findall(f"{op.properties} {op.attributes}"):
                more = [s for s in by_name.get(attributes.symbol_path(reference)[0], ()) if s not in kept]
                kept.update(more)
                pending += more
    kept |= {related for op in kept for related in (*op.ancestors(), *op.walk())}
    _erase(module, set(symbols) - kept)


def _erase(module: Module, ops: set[Op]) -> None:
    for block in {op.block for op in ops}:
        block.set_ops(op for op in block.ops if op not in ops)

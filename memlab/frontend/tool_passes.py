"""Runs MLIR's own passes, and finds each op again in what they print."""

from __future__ import annotations

from collections.abc import Sequence

from memlab.errors import Diagnostic, InputError, ToolCrash, ToolError
from memlab.frontend.parsing import join_parts
from memlab.frontend.tagged import TAG_PATTERN, errors_on_source, run_tool
from memlab.frontend.tool import GENERIC_FORM, OptTool
from memlab.ir import Generated, Module, Op, Value
from memlab.ir.memory import collector_paused
from memlab.ir.names import name_values
from memlab.ir.nodes import Argument
from memlab.ir.reader import read_generic


def run_tool_pass(module: Module, tool: OptTool, flags: Sequence[str], pass_name: str) -> Module:
    """A new module. Ops that survive keep their ids, names and lines; new ones are marked as generated.

    Raises `ToolCrash` if the tool dies, and `ToolError` if it refuses or its output does not verify.
    """
    if pass_name == "o":  # the tool would write to that file
        raise InputError("--o is not a pass; name the output with -o")
    try:
        outcome = run_tool(module, tool, [*GENERIC_FORM, *flags])
    except ToolCrash as crash:
        said = crash.diagnostics[0]
        message = said.message.replace(" crashed ", f" crashed in --{pass_name} ", 1)
        raise ToolCrash(said._replace(message=message, file=module.source.name)) from None
    if "Unknown command line argument" in outcome.errors:
        raise InputError(f"neither memlab nor {tool.name} has a pass --{pass_name}")
    if not outcome.ok:
        hint = "the bundled tool lacks parts of MLIR; your own (--opt-tool, or opt_tool=) may accept this"
        notes = [Diagnostic(hint, severity="note")] if tool.is_bundled else []
        raise ToolError(*errors_on_source(outcome.errors, module, tool), *notes)
    with collector_paused():
        tops = read_generic(outcome.output, module.source)
        if len(tops) != len(module.parts):
            raise InputError(f"--{pass_name} is not a pass: {tool.name} printed no IR")
        root = join_parts(tops)
        _restore_identity(root, module.root, pass_name)
        name_values(root)
    return Module(root, module.source, module.resources)


def _tag_of(location: str) -> int:
    found = TAG_PATTERN.search(location)
    return int(found[1]) if found else 0


def _restore_identity(root: Op, old_root: Op, pass_name: str) -> None:
    old_ops = {op.id: op for op in old_root.walk()}
    old_args = {arg.id: arg for op in old_ops.values() for arg in op.arguments}
    claimed: set[int] = set()
    new_ops = root.walk()
    for op in new_ops:
        tag = old_root.id if op is root else _tag_of(op.location)
        cause = old_ops.get(tag) or old_args.get(tag) or op.parent or old_root
        op.line, op.column, op.location = cause.line, cause.column, ""
        # What a pass makes takes the location of its cause, so a tag alone does not mean "the same op".
        if isinstance(cause, Op) and cause.id == tag and cause.name == op.name and tag not in claimed:
            claimed.add(tag)
            op.id, op.location, op.generated = tag, cause.location, cause.generated
            if len(op.results) >= len(cause.results):
                for value, old in zip(op.results, cause.results):
                    _inherit(value, old)
        else:
            op.generated = Generated(pass_name)
    for op in new_ops:
        for region in op.regions:
            for block in region.blocks:
                for arg in block.args:
                    _restore_argument(arg, old_args.get(_tag_of(arg.location)), claimed)
                olds = (old_ops[inner.id].block for inner in reversed(block.ops) if inner.id in old_ops)
                old_block = next((b for b in olds if b.region.op.id == op.id), None)
                if old_block and old_block.id not in claimed:
                    claimed.add(old_block.id)
                    block.id, block.label = old_block.id, old_block.label


def _restore_argument(arg: Argument, old: Argument | None, claimed: set[int]) -> None:
    arg.location = ""
    if old is not None and old.id not in claimed and (old.type is arg.type or arg.type.is_memref):
        claimed.add(old.id)
        arg.position, arg.location = old.position, old.location
        _inherit(arg, old)


def _inherit(value: Value, old: Value) -> None:
    value.id, value.name = old.id, old.name

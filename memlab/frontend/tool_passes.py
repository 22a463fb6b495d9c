"""Runs MLIR's own passes, and finds each op again in what they print."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from memlab.errors import Diagnostic, InputError, ToolCrash, ToolError
from memlab.frontend.buffer_names import name_buffers, name_pointers, name_tensors
from memlab.frontend.location_text import unmarked_location
from memlab.frontend.parsing import join_parts
from memlab.frontend.tagged import TAG_PATTERN, errors_on_source, run_tool
from memlab.frontend.tool import GENERIC_FORM, OptTool
from memlab.ir import Block, Generated, Module, Op, Value
from memlab.ir.memory import collector_paused
from memlab.ir.names import name_values
from memlab.ir.nodes import Argument
from memlab.ir.reader import read_generic
from memlab.ir.syntax import quote

# A tag that a pass has given a child location to stays as it is.
_BARE_TAG = re.compile(rf"{TAG_PATTERN.pattern}(?!\()")

_NOT_BUFFERIZED = re.compile(r'op was not bufferized.*?see current operation: [^"]*"([\w.]+)"', re.S)
_BEFORE_BUFFERIZATION = {
    "ml_program.global_load_const": "write it as ml_program.global_load",
    "linalg.pack": "lower it first, with transform.structured.lower_pack",
    "linalg.unpack": "lower it first, with transform.structured.lower_unpack",
    "tensor.gather": "write it as a linalg.generic with a tensor.extract",
    "tensor.scatter": "write it as a loop of tensor.insert_slice",
    "affine.for": "lower it first, with --lower-affine",
}


class ToolPassResult(NamedTuple):
    module: Module
    causes: Mapping[Op, Op]  # for each op that the pass made, the op of its input that it comes from


def run_tool_pass(module: Module, tool: OptTool, flags: Sequence[str], pass_name: str) -> ToolPassResult:
    """A new module. Ops that survive keep their ids, names and locations; new ones are marked as generated.

    Raises `ToolCrash` if the tool dies, and `ToolError` if it refuses or its output does not verify.
    """
    if pass_name == "o":  # the tool would write to that file
        raise InputError("--o is not a pass; name the output with -o")
    try:
        outcome = run_tool(module, tool.lifting_into(module.source.weights), [*GENERIC_FORM, *flags])
    except ToolCrash as crash:
        said = crash.diagnostics[0]
        message = said.message.replace(" crashed ", f" crashed in --{pass_name} ", 1)
        raise ToolCrash(said._replace(message=message, file=module.source.name)) from None
    if "Unknown command line argument" in outcome.errors:
        advice = "; name a tool that has it (--opt-tool, or opt_tool=)" if tool.is_bundled else ""
        raise InputError(f"neither memlab nor {tool.name} has a pass --{pass_name}{advice}")
    if not outcome.ok:
        notes = [Diagnostic(hint, severity="note") for hint in _remedies(outcome.errors, tool)]
        raise ToolError(*errors_on_source(outcome.errors, module, tool), *notes)
    with collector_paused():
        tops = read_generic(outcome.output, module.source)
        if len(tops) != len(module.parts):
            raise InputError(f"--{pass_name} is not a pass: {tool.name} printed no IR")
        root = join_parts(tops)
        causes = _restore_identity(root, module, pass_name)
        name_values(root)
    return ToolPassResult(Module(root, module.source, module.resources), causes)


def _remedies(errors: str, tool: OptTool) -> list[str]:
    refused = _NOT_BUFFERIZED.search(errors)
    if refused and refused[1] in _BEFORE_BUFFERIZATION:
        return [f"{tool.name} cannot bufferize {refused[1]}; {_BEFORE_BUFFERIZATION[refused[1]]}"]
    if not tool.is_bundled:
        return []
    if refused and refused[1].startswith("ml_program."):
        return [
            "the bundled tool cannot bufferize ml_program's globals; mlir-opt can (--opt-tool, or opt_tool=)"
        ]
    return ["the bundled tool lacks parts of MLIR; your own (--opt-tool, or opt_tool=) may accept this"]


def _tag_of(location: str) -> int:
    found = TAG_PATTERN.search(location)
    return int(found[1]) if found else 0


class _Locations:
    """Puts the user's locations in place of the tags, within whatever a pass has built around those."""

    def __init__(self, tagged: Mapping[int, Op | Argument], file: str) -> None:
        self._tagged = tagged
        self._file = quote(file)
        self._any = any(node.location for node in tagged.values())

    def restored(self, location: str) -> str:
        if not self._any:
            return ""
        nodes = (self._tagged.get(int(tag)) for tag in _BARE_TAG.findall(location))
        return _BARE_TAG.sub(self._untag, location) if any(node and node.location for node in nodes) else ""

    def _untag(self, tag: re.Match[str]) -> str:
        node = self._tagged.get(int(tag[1]))
        return unmarked_location(node, self._file) if node else "unknown"


def _restore_identity(root: Op, old: Module, pass_name: str) -> dict[Op, Op]:
    """Returns the cause of each new op."""
    old_ops = {op.id: op for op in old.walk()}
    old_args = {arg.id: arg for op in old_ops.values() for arg in op.arguments}
    locations = _Locations({**old_ops, **old_args}, old.source.name)
    survivors: dict[int, Op] = {}
    causes: dict[Op, Op] = {}
    new_ops = root.walk()
    for op in new_ops:
        tag = old.root.id if op is root else _tag_of(op.location)
        cause = old_ops.get(tag) or old_args.get(tag) or op.parent or old.root
        op.line, op.column, op.location = cause.line, cause.column, locations.restored(op.location)
        # What a pass makes takes the location of its cause, so a tag alone does not mean "the same op".
        if isinstance(cause, Op) and cause.id == tag and _may_be(cause, op) and tag not in survivors:
            survivors[tag] = op
            op.id, op.generated = tag, cause.generated
            if len(op.results) >= len(cause.results):
                for value, old_value in zip(op.results, cause.results):
                    _inherit(value, old_value)
        else:
            op.generated = Generated(pass_name)
            if tag in old_ops or tag in old_args:
                causes[op] = old_ops.get(tag) or old_args[tag].block.region.op
    claimed: set[int] = set()
    for block in [block for op in new_ops if op.regions for block in op.blocks]:
        on_tensors = _arguments_on_tensors(block, old_ops)
        for arg in block.args:
            old_arg = on_tensors.get(arg) or old_args.get(_tag_of(arg.location))
            arg.location = locations.restored(arg.location)
            _restore_argument(arg, old_arg, claimed)
        _restore_block(block, old_ops, claimed)
    name_buffers(causes, survivors)
    name_tensors(causes, survivors)
    name_pointers(causes, survivors)
    return causes


def _may_be(old: Op, new: Op) -> bool:
    """An elementwise op on tensors is not the op on numbers in the linalg op that replaces it."""
    if old.name != new.name:
        return False
    is_elementwise = old.dialect in ("arith", "math") and bool(old.results)
    return not (is_elementwise and old.results[0].type.is_tensor and not new.results[0].type.is_shaped)


def _arguments_on_tensors(block: Block, old_ops: Mapping[int, Op]) -> dict[Argument, Argument]:
    """Bufferization rebuilds a loop with the same arguments, but drops their locations."""
    loop = block.region.op
    old = old_ops.get(loop.id)
    if old is None or len(old.blocks) > len(old.regions) or len(old.arguments) != len(loop.arguments):
        return {}
    pairs = dict(zip(loop.arguments, old.arguments))
    return pairs if any(new.type.is_memref and was.type.is_tensor for new, was in pairs.items()) else {}


def _restore_block(block: Block, old_ops: Mapping[int, Op], claimed: set[int]) -> None:
    olds = (old_ops[inner.id].block for inner in reversed(block.ops) if inner.id in old_ops)
    old = next((b for b in olds if b.region.op.id == block.region.op.id), None)
    if old and old.id not in claimed:
        claimed.add(old.id)
        block.id, block.label = old.id, old.label


def _restore_argument(arg: Argument, old: Argument | None, claimed: set[int]) -> None:
    if (
        old is not None
        and old.id not in claimed
        and (old.type is arg.type or arg.type.is_memref or arg.type.is_raw)
    ):
        claimed.add(old.id)
        arg.position = old.position
        _inherit(arg, old)


def _inherit(value: Value, old: Value) -> None:
    value.id, value.name = old.id, old.name

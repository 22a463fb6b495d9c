"""Finds out whether an opt tool changes a program that it is only asked to print.

A wrapper may run passes where `OptTool.reprint` cannot see them, as in a pipe. So each tool is also given a
small program that folding, erasing, inlining, hoisting, bufferizing, deallocating or lowering would change.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
from functools import cache

from memlab.errors import ToolCrash
from memlab.frontend.tool import GENERIC_FORM, OptTool

# Only names and nesting are compared, because versions of MLIR differ in their default attributes.
_INDENTED_OP = re.compile(r'^( *)(?:%\S+ = )?"([\w.]+)"\(', re.M)
# In generic form, so that a tool without one of these dialects reads it too.
_PROBE = """\
"builtin.module"() ({
  "func.func"() <{function_type = (memref<f32>) -> (), sym_name = "callee"}> ({
  ^bb0(%arg: memref<f32>):
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (index, tensor<f32>) -> f32, sym_name = "probe"}> ({
  ^bb0(%n: index, %t: tensor<f32>):
    %sum = "arith.addi"(%n, %n) : (index, index) -> index
    %same = "arith.addi"(%n, %n) : (index, index) -> index
    %unused = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<f32>
    %a = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<f32>
    %x = "tensor.extract"(%t) : (tensor<f32>) -> f32
    "memref.store"(%x, %a) : (f32, memref<f32>) -> ()
    "scf.for"(%n, %sum, %same) ({
    ^bb0(%i: index):
      %inner = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<f32>
      "func.call"(%inner) <{callee = @callee}> : (memref<f32>) -> ()
      "scf.yield"() : () -> ()
    }) : (index, index, index) -> ()
    %copy = "bufferization.clone"(%a) : (memref<f32>) -> memref<f32>
    %y = "memref.load"(%copy) : (memref<f32>) -> f32
    %z = "arith.addf"(%x, %y) : (f32, f32) -> f32
    "memref.dealloc"(%a) : (memref<f32>) -> ()
    "memref.dealloc"(%a) : (memref<f32>) -> ()
    "func.return"(%z) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
"""
# A pass that deallocates refuses a program that has frees.
_PROBE_WITHOUT_FREES = "".join(line for line in _PROBE.splitlines(True) if "memref.dealloc" not in line)


def require_faithful(tool: OptTool) -> None:
    """Raise a `ToolError` if the tool changes the probe. A tool is asked once, and the bundled one never."""
    path = None if tool.is_bundled else shutil.which(tool.path)
    if path and _changes_probe(
        shlex.join([os.path.abspath(path), *tool.command[1:]]), os.stat(path).st_mtime_ns
    ):
        raise tool.changed_its_input("a test program came back with other ops")


@cache
def _changes_probe(command: str, _modified: int) -> bool:
    for text in (_PROBE, _PROBE_WITHOUT_FREES):
        try:
            outcome = OptTool(command).run(GENERIC_FORM, text)
        except ToolCrash:
            continue
        if outcome.ok:
            return _INDENTED_OP.findall(outcome.output) != _INDENTED_OP.findall(text)
    return False

"""Modules and operations that live in another library: any project's MLIR bindings, or xDSL.

They are handed over in generic form, which needs none of their dialects.
"""

from __future__ import annotations

import io
from importlib import import_module
from typing import Any

from memlab.errors import InputError, Source
from memlab.frontend.parsing import parse_text
from memlab.frontend.tool import OptTool
from memlab.ir import Module


def parse_live(live: Any, name: str, tool: OptTool) -> Module:
    """An op that uses values or symbols from around it is read together with the op that holds it."""
    if any(base.__module__ == "xdsl.ir.core" and base.__name__ == "Operation" for base in type(live).__mro__):
        text, parent = _xdsl_text(live), live.parent_op()
    elif hasattr(operation := getattr(live, "operation", None), "get_asm"):
        text, parent = _bindings_text(operation), getattr(operation, "parent", None)
    else:
        expected = "a path, MLIR text or bytecode, or a module or operation of MLIR's bindings or xDSL"
        raise InputError(f"expected {expected}, not {type(live).__name__}")
    try:
        return parse_text(Source(name, text), tool)
    except InputError:
        if parent is None:
            raise
        return parse_live(parent, name, tool)


def _bindings_text(operation: Any) -> str:
    return str(operation.get_asm(print_generic_op_form=True, enable_debug_info=True))


def _xdsl_text(operation: Any) -> str:
    text = io.StringIO()
    printer = import_module("xdsl.printer").Printer(text, print_generic_format=True, print_debuginfo=True)
    printer.print_op(operation)
    return text.getvalue()

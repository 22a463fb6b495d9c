"""Finding the op that a symbol reference names."""

from __future__ import annotations

import re

from memlab.ir import attributes
from memlab.ir.nodes import Op
from memlab.ir.types import Type, function_type

_REFERENCE = re.compile(r'(?:(?:::)?@(?:[\w$.]+|"[^"]*"))+')


class Symbols:
    """Symbol tables, each indexed on first use. Make a new one after adding or renaming symbols."""

    def __init__(self) -> None:
        self._tables: dict[Op, dict[str, Op]] = {}

    def table(self, scope: Op) -> dict[str, Op]:
        """The symbols defined directly within `scope`."""
        if scope not in self._tables:
            ops = (op for region in scope.regions for block in region.blocks for op in block.ops)
            self._tables[scope] = {name: op for op in ops if (name := op.symbol) is not None}
        return self._tables[scope]

    def lookup(self, user: Op, reference: str) -> Op | None:
        """The op that `@name` or `@outer::@inner` means where `user` stands."""
        path = attributes.symbol_path(reference)
        tables = (self.table(scope) for scope in user.ancestors() if path)
        found = next((table[path[0]] for table in tables if path[0] in table), None)
        for name in path[1:]:
            found = found and self.table(found).get(name)
        return found

    def callee(self, call: Op) -> Op | None:
        """The function that a direct call names."""
        reference = call.attr("callee")
        return self.lookup(call, reference) if reference else None


def references(op: Op) -> list[str]:
    """The symbol references among an op's attributes."""
    texts = (attributes.entries(part).values() for part in (op.properties, op.attributes) if "@" in part)
    return [reference for values in texts for text in values for reference in _REFERENCE.findall(text)]


def has_body(function: Op) -> bool:
    return bool(function.regions and function.regions[0].blocks)


def is_private(function: Op) -> bool:
    return function.attr("sym_visibility") == '"private"'


def signature(function: Op) -> tuple[tuple[Type, ...], tuple[Type, ...]]:
    """The types of a function's arguments and of its results."""
    return function_type(function.attr("function_type") or "() -> ()")

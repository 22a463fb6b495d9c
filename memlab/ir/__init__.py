"""A small IR that mirrors MLIR's generic form."""

from memlab.ir.nodes import Block, Generated, Module, Op, Region, Value
from memlab.ir.symbols import Symbols
from memlab.ir.types import I1, INDEX, Shaped, Type, TypeKind

__all__ = [
    "I1",
    "INDEX",
    "Block",
    "Generated",
    "Module",
    "Op",
    "Region",
    "Shaped",
    "Symbols",
    "Type",
    "TypeKind",
    "Value",
]

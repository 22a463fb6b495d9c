"""Ops, blocks, regions and values.

Each has an `id` that survives copies and passes, so "the same op" in two stages means an equal id.
Within one module, compare and hash the objects themselves.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from memlab import weights
from memlab.errors import Source
from memlab.ir import attributes
from memlab.ir.locations import SourceLocation, decode_location
from memlab.ir.syntax import unquote
from memlab.ir.types import Type

new_id = itertools.count(1).__next__
SEGMENTS = "operandSegmentSizes"


class Generated(NamedTuple):
    """Marks an op that a pass made. The op's line and location are those of its cause."""

    pass_name: str
    rule: str = ""


class Value:
    """An op result or a block argument. `name` has no `%`; a result of `%r:2` is named `r#1`."""

    __slots__ = ("id", "name", "owner", "type")

    def __init__(self, type_: Type, owner: Op | Block, name: str = "") -> None:
        self.id = new_id()
        self.type = type_
        self.owner = owner
        self.name = name

    def __repr__(self) -> str:
        return f"%{self.name}"

    @property
    def op(self) -> Op | None:
        """The op that has this value as a result."""
        return self.owner if isinstance(self.owner, Op) else None

    @property
    def block(self) -> Block:
        """The block that defines this value."""
        return self.owner.block if isinstance(self.owner, Op) else self.owner

    @property
    def index(self) -> int:
        siblings: Sequence[Value] = self.owner.results if isinstance(self.owner, Op) else self.owner.args
        return siblings.index(self)

    @property
    def line(self) -> int:
        return self.owner.line

    @property
    def column(self) -> int:
        return self.owner.column

    @property
    def source(self) -> SourceLocation:
        return self.owner.source if isinstance(self.owner, Op) else SourceLocation()


class Argument(Value):
    """A block argument, which has a place in the source of its own."""

    __slots__ = ("location", "position")

    def __init__(self, type_: Type, owner: Block, name: str = "") -> None:
        super().__init__(type_, owner, name)
        self.position = (0, 0)
        self.location = ""

    @property
    def line(self) -> int:
        return self.position[0] or self.owner.line

    @property
    def column(self) -> int:
        return self.position[1] or self.owner.column

    @property
    def source(self) -> SourceLocation:
        return decode_location(self.location)


class Op:
    """`properties` and `attributes` are dictionary text without braces.

    `line` and `column` are in the user's file. `location` is what the user wrote in `loc(...)`, if anything.
    Whatever changes what an op does goes through its methods, which drop the cached effects.
    """

    __slots__ = (
        "attributes",
        "block",
        "column",
        "effects_cache",
        "generated",
        "id",
        "line",
        "location",
        "long_dictionaries",
        "name",
        "operands",
        "properties",
        "regions",
        "results",
        "successors",
    )
    block: Block  # unset until the op is placed; see `parent` for the root

    def __init__(self, name: str, operands: list[Value], properties: str = "") -> None:
        self.id = new_id()
        self.name = name
        self.operands = operands
        self.properties = properties
        self.attributes = ""
        self.results: list[Value] = []
        self.regions: Sequence[Region] = ()
        self.successors: Sequence[Block] = ()
        self.line = 0
        self.column = 0
        self.location = ""
        self.generated: Generated | None = None
        self.effects_cache: Any = None
        # The entries of each long dictionary that was asked about, with None in place of a long value.
        self.long_dictionaries: dict[str, dict[str, str | None]] | None = None

    def __repr__(self) -> str:
        results = ", ".join(map(repr, self.results))
        return (
            f"{results + ' = ' if results else ''}{self.name} {', '.join(map(repr, self.operands))}".strip()
        )

    @property
    def dialect(self) -> str:
        return self.name.partition(".")[0]

    @property
    def source(self) -> SourceLocation:
        """The place, scope and call stack in `location`. It is false if there are none."""
        return decode_location(self.location)

    @property
    def parent(self) -> Op | None:
        return self.block.region.op if hasattr(self, "block") else None

    def ancestors(self) -> Iterator[Op]:
        """The ops around this one, innermost first."""
        op = self.parent
        while op is not None:
            yield op
            op = op.parent

    @property
    def blocks(self) -> list[Block]:
        """The blocks of all the op's own regions."""
        return [block for region in self.regions for block in region.blocks]

    @property
    def defined_values(self) -> list[Value]:
        """The op's results, and the arguments of its blocks."""
        return [*self.results, *self.arguments] if self.regions else self.results

    @property
    def arguments(self) -> list[Argument]:
        """The arguments of all the op's own blocks."""
        return [arg for region in self.regions for block in region.blocks for arg in block.args]

    def walk(self) -> list[Op]:
        """This op and all within it, in the order of the text."""
        found = [self]
        _collect(self, found)
        return found

    def attr(self, name: str, lifted: bool = False) -> str | None:
        """The text of a property or attribute: "" for a unit attribute, None if it is absent.

        With `lifted`, weights are left as stand-ins, which spares copying them.
        """
        text = self._entry(self.properties, name) if name in self.properties else None
        if text is None and name in self.attributes and self._may_be_discardable(name):
            text = self._entry(self.attributes, name)
        return weights.restored(text) if text and weights.DENSE_PREFIX in text and not lifted else text

    def _may_be_discardable(self, name: str) -> bool:
        """Whether an entry of this name means something among `attributes`, and is no mere annotation.

        An unregistered op has no properties, and some symbols, such as `gpu.func`, have none for their name.
        """
        if "." in name or self.dialect not in attributes.UPSTREAM_DIALECTS:
            return True
        if self.name.startswith("affine.dma_"):
            return not self.properties  # they have none before LLVM 23
        return name in ("sym_name", "sym_visibility") and self.name.endswith(("func", "module"))

    def _entry(self, dictionary: str, name: str) -> str | None:
        """Look up one entry, so that asking a global for its name parses its weights only once."""
        if len(dictionary) < attributes.LONG_TEXT:
            return attributes.short_entries(dictionary).get(name)
        memo = self.long_dictionaries = self.long_dictionaries or {}
        if dictionary not in memo:
            found = attributes.entries(dictionary).items()
            memo[dictionary] = {k: text if len(text) < attributes.LONG_TEXT else None for k, text in found}
        known = memo[dictionary]
        return attributes.entries(dictionary)[name] if known.get(name, "") is None else known.get(name)

    def set_attr(self, name: str, text: str | None) -> None:
        """Set an attribute where it is now, else as a property. None removes it."""
        is_discardable = name in attributes.entries(self.attributes) and self._may_be_discardable(name)
        field = "attributes" if is_discardable else "properties"
        items = {**attributes.entries(getattr(self, field)), name: text}
        setattr(self, field, attributes.dictionary({k: v for k, v in items.items() if v is not None}))
        self.effects_cache = self.long_dictionaries = None

    def become(self, name: str, properties: str = "") -> None:
        """Take this name and these properties, and lose all other attributes."""
        self.name, self.properties, self.attributes = name, properties, ""
        self.effects_cache = self.long_dictionaries = None

    def integers(self, name: str) -> tuple[int, ...]:
        """An attribute that lists integers; empty if it is absent."""
        text = self.attr(name)
        return attributes.integers(text) if text else ()

    def segments(self) -> list[list[Value]]:
        """The operands, in the groups that the op's definition gives them."""
        rest = iter(self.operands)
        return [list(itertools.islice(rest, size)) for size in self.integers(SEGMENTS)]

    def set_segments(self, groups: Sequence[Sequence[Value]]) -> None:
        """Set the operands and their segment sizes."""
        self.operands = [value for group in groups for value in group]
        self.set_attr(SEGMENTS, attributes.array(map(len, groups), "i32"))

    def set_operands(self, operands: list[Value], segment: int = -1) -> None:
        """Set the operands. If the op has segments, the one with this number grows or shrinks."""
        if sizes := list(self.integers(SEGMENTS)):
            sizes[segment] += len(operands) - len(self.operands)
            self.set_attr(SEGMENTS, attributes.array(sizes, "i32"))
        self.operands, self.effects_cache = operands, None

    @property
    def symbol(self) -> str | None:
        """The name that this op defines, such as a function's."""
        text = self.attr("sym_name")
        return unquote(text) if text and text[0] == '"' else None

    def add_result(self, type_: Type, name: str = "") -> Value:
        value = Value(type_, self, name)
        self.results.append(value)
        self.effects_cache = None
        return value

    def set_results(self, results: list[Value]) -> None:
        self.results, self.effects_cache = results, None

    def add_region(self) -> Region:
        region = Region(self)
        self.regions = [*self.regions, region]
        return region


def _collect(parent: Op, found: list[Op]) -> None:
    for region in parent.regions:
        for block in region.blocks:
            for op in block.ops:
                found.append(op)
                if op.regions:
                    _collect(op, found)


class Block:
    """`label` is the user's name for the block without `^`, or ""."""

    __slots__ = ("args", "id", "label", "ops", "region")

    def __init__(self, region: Region, label: str = "") -> None:
        self.id = new_id()
        self.region = region
        self.label = label
        self.args: list[Argument] = []
        self.ops: list[Op] = []

    def __repr__(self) -> str:
        return "^" + (self.label or f"bb{self.region.blocks.index(self)}")

    @property
    def is_entry(self) -> bool:
        return self.region.blocks[0] is self

    @property
    def successors(self) -> Sequence[Block]:
        return self.ops[-1].successors if self.ops else ()

    @property
    def line(self) -> int:
        return (self.region.op if self.is_entry or not self.ops else self.ops[0]).line

    @property
    def column(self) -> int:
        return (self.region.op if self.is_entry or not self.ops else self.ops[0]).column

    def add_argument(self, type_: Type, name: str = "") -> Argument:
        value = Argument(type_, self, name)
        self.args.append(value)
        return value

    def set_ops(self, ops: Iterable[Op]) -> None:
        self.ops = list(ops)
        for op in self.ops:
            op.block = self


class Region:
    __slots__ = ("blocks", "op")

    def __init__(self, op: Op) -> None:
        self.op = op
        self.blocks: list[Block] = []

    def encloses(self, inner: Region) -> bool:
        """Whether `inner` is this region or lies within it."""
        while inner is not self:
            if inner.op.parent is None:
                return False
            inner = inner.op.block.region
        return True

    def add_block(self, label: str = "") -> Block:
        block = Block(self, label)
        self.blocks.append(block)
        return block


class Module:
    """All the IR of one file.

    `root` is a `builtin.module`. If the file has `// -----` parts, it holds one module per part.
    `resources` has the `{-# ... #-}` text of each part, which passes through untouched.
    """

    __slots__ = ("resources", "root", "source")

    def __init__(self, root: Op, source: Source, resources: Sequence[str] = ("",)) -> None:
        self.root = root
        self.source = source
        self.resources = resources

    @property
    def parts(self) -> list[Op]:
        return self.root.regions[0].blocks[0].ops if len(self.resources) > 1 else [self.root]

    def walk(self) -> list[Op]:
        return self.root.walk()

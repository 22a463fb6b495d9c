"""Gives every value a name that is valid where it stands, keeping the user's wherever possible."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from memlab.ir.nodes import Op, Region, Value
from memlab.ir.types import I1

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_$.\-]")
_MOST_SIBLINGS = 64
_SHORT_NAMES = {"memref.extract_aligned_pointer_as_index": "address", "bufferization.dealloc": "kept"}
_SHORT_INTEGER = re.compile(r"value = (?:(-?\d{1,9}) : (\w+)|(true|false))$")


def identifier(text: str) -> str:
    """The nearest thing to `text` that MLIR accepts after `%`."""
    name = _NOT_IN_A_NAME.sub("_", text)
    return f"_{name}" if name[:1].isdigit() and not name.isdigit() else name


def name_values(root: Op) -> None:
    """Name the nameless, and rename whatever a pass has brought into conflict.

    A name that starts with `?` is a wish: the value gets it unless it is taken.
    """
    for region in root.regions:
        for block in region.blocks:
            for op in block.ops:
                if op.results or block.args or len(region.blocks) > 1:
                    _Namer(root).name_region(region)
                    return
    for region in root.regions:
        for block in region.blocks:
            for op in block.ops:
                if op.name.endswith("module"):
                    name_values(op)
                elif op.regions:
                    namer = _Namer(op)
                    for inner in op.regions:
                        namer.name_region(inner)


class _Namer:
    def __init__(self, root: Op) -> None:
        self._root = root
        self._visible: set[str] = set()
        self._taken: set[str] | None = None
        self._next_suffix: dict[str, int] = {}

    def name_region(self, region: Region) -> None:
        defined: list[str] = []
        if len(region.blocks) > 1:
            _label_blocks(region)
            self._ungroup_switch_operands(region)
            # A block may use what a later one defines, so nested regions must avoid all these names.
            for block in region.blocks:
                self._define(block.args, defined)
                for op in block.ops:
                    self._define(op.results, defined)
        for block in region.blocks:
            single = len(region.blocks) == 1
            if single and block.args:
                self._define(block.args, defined)
            for op in block.ops:
                for inner in op.regions:
                    self.name_region(inner)
                if single and op.results:
                    self._define(op.results, defined)
        self._visible.difference_update(defined)

    def _ungroup_switch_operands(self, region: Region) -> None:
        """MLIR cannot read `%r#0` among the operands of a `cf.switch`'s default."""
        switches = (
            block.ops[-1] for block in region.blocks if block.ops and block.ops[-1].name == "cf.switch"
        )
        for switch in switches:
            for operand in switch.segments()[1]:
                for value in operand.op.results if operand.op and "#" in operand.name else ():
                    value.name = (
                        self._fresh(value.name.removeprefix("?")) if "#" in value.name else value.name
                    )

    def _define(self, values: Sequence[Value], defined: list[str]) -> None:
        visible = self._visible
        previous = ""
        for value in values:
            name = value.name
            if "#" in name and name[0] != "?":
                base, _, number = name.partition("#")
                if number != "0" and previous == f"{base}#{int(number) - 1}":
                    previous = name
                    continue
                if number != "0" or base in visible:
                    name = value.name = self._fresh(f"{base}_{number}")
            elif not name or name[0] == "?" or name in visible:
                name = value.name = self._fresh(name.removeprefix("?") or _default_name(value))
            previous = name
            base = name.partition("#")[0] if "#" in name else name
            visible.add(base)
            defined.append(base)

    def _fresh(self, wish: str) -> str:
        if self._taken is None:
            self._taken = {value.name.partition("#")[0] for value in _all_values(self._root)}
        wish = identifier(wish.replace("#", "_"))
        name = wish
        while name in self._taken:
            suffix = self._next_suffix[wish] = self._next_suffix.get(wish, 0) + 1
            name = identifier(f"{wish}_{suffix}")
        self._taken.add(name)
        return name


def _label_blocks(region: Region) -> None:
    wanted, given = {block.label for block in region.blocks}, {"bb0"}
    numbers = (f"bb{n}" for n in itertools.count(1) if f"bb{n}" not in wanted)
    for block in region.blocks[1:]:
        if not block.label or block.label in given:
            block.label = next(numbers)
        given.add(block.label)


def _all_values(root: Op) -> list[Value]:
    values: list[Value] = []
    for op in root.walk():
        values += (*op.results, *op.arguments) if op.regions else op.results
    return values


def _default_name(value: Value) -> str:
    op = value.op
    if value.type is I1 and (buffer := _buffer_of_indicator(value)):
        return f"{buffer.name.removeprefix('?')}_owned"
    if op is None:
        return "arg"
    if op.name == "memref.extract_strided_metadata":
        rank = len(op.results) // 2 - 1
        base = f"{op.operands[0].name.removeprefix('?')}_base"
        return (base, "offset", *["size"] * rank, *["stride"] * rank)[value.index]
    if constant := _SHORT_INTEGER.match(op.properties):
        number, type_text, truth = constant.groups()
        return truth or f"c{number}" + ("" if type_text == "index" else f"_{type_text}")
    return _SHORT_NAMES.get(op.name) or op.name.rpartition(".")[2]


def _buffer_of_indicator(flag: Value) -> Value | None:
    """MLIR's ownership pass appends one `i1` for each buffer that a block takes or an op gives."""
    siblings: Sequence[Value] = flag.op.results if flag.op else flag.block.args
    if len(siblings) > _MOST_SIBLINGS:
        return None
    buffers = [value for value in siblings if value.type.is_buffer]
    flags = list(siblings[len(siblings) - len(buffers) :])
    if flag not in flags or any(value.type is not I1 for value in flags):
        return None
    return buffers[flags.index(flag)]

"""Writes blocks that branch to each other. A local holds the number of the block that runs next.

while at == 1:          # a loop's header, with the blocks that only it leads to
    ...; at = 2 or 3
    if at == 2: ...     # a block where ways meet
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from memlab.interpreter.core import nontermination
from memlab.interpreter.core.cycles import Cycle, Cycles
from memlab.interpreter.core.machine import Code
from memlab.interpreter.generated.frame import Frame
from memlab.interpreter.generated.source import MOST_LEVELS, Unsuitable
from memlab.ir import Block, Op, Region

# Takes the text for the op that leaves a region, and those for its values.
Receiver = Callable[[str, Sequence[str]], None]


class BlockWriter(Protocol):
    frame: Frame

    def block(self, block: Block) -> Code: ...

    def region(self, region: Region, receive: Receiver) -> None: ...

    def way(self, op: Op) -> str: ...


class Branches:
    """The code stops before `jumps` passes `stop`, so that the machine can watch whether the loop ever ends.

    It then leaves the number of the next block in `at`, inverted. After the region's end, `at` is -1.
    """

    def __init__(self, writer: BlockWriter, region: Region, cycles: Cycles, receive: Receiver) -> None:
        self._writer, self._frame, self._cycles, self._receive = writer, writer.frame, cycles, receive
        self._region = region
        self.numbers = {block: number for number, block in enumerate(region.blocks)}
        self.at, self.jumps, self._stop = (writer.frame.fresh() for _ in range(3))
        self._unwritten: set[Block] = set()
        self._has_cycles = False

    def write(self, parts: Sequence[Block | Cycle], start: Block, jumps: str) -> None:
        frame, period = self._frame, nontermination.WATCH_EVERY
        blocks = [b for part in parts for b in (part.blocks if isinstance(part, Cycle) else [part])]
        machine, self._has_cycles = frame.machine, any(isinstance(part, Cycle) for part in parts)
        shortened = machine.counted_loops(self._region) if machine.lifetimes_only else {}
        if len(blocks) >= period or any(block.ops[-1] in shortened for block in blocks):
            raise Unsuitable
        frame.catch_up()
        frame.add(f"{self.at} = {self.numbers[start]}")
        if self._has_cycles:
            frame.add(f"{self.jumps} = {jumps}")
            frame.add(f"{self._stop} = {jumps} - {jumps} % {period} + {period - len(blocks) - 1}")
        self._parts(parts)

    def _parts(self, parts: Sequence[Block | Cycle], header: Block | None = None) -> None:
        frame, outer = self._frame, self._unwritten
        self._unwritten = {part for part in parts if isinstance(part, Block)}
        if header:
            with frame.under(f"if {self.jumps} > {self._stop}"):
                frame.add(f"{self.at} = {~self.numbers[header]}", "break")
            self._block(header)
        for part in parts:
            if isinstance(part, Cycle):
                if part.header is None:
                    raise Unsuitable
                with frame.under(f"while {self.at} == {self.numbers[part.header]}"):
                    self._parts(part.parts, part.header)
            elif part in self._unwritten:
                with frame.under(f"if {self.at} == {self.numbers[part]}"):
                    self._block(part)
        self._unwritten = outer

    def _block(self, block: Block, jumps: int = 0) -> None:
        """`jumps` were made on the way here, and have not been counted yet."""
        frame = self._frame
        self._unwritten.discard(block)
        _, end, _, passed = self._writer.block(block)
        if not end.successors:
            self._receive(frame.refer(end), frame.texts(passed[0]))
            frame.catch_up()
            frame.add(f"{self.at} = -1")
            return
        way, ahead = self._writer.way(end), frame.ahead
        for number, (target, values) in enumerate(zip(end.successors, passed)):
            frame.ahead = ahead
            if len(passed) == 1:
                self._jump(end, target, frame.texts(values), jumps + 1)
                continue
            with frame.under("else" if (number, len(passed)) == (1, 2) else f"if {way} == {number}"):
                frame.decide(end, "successor", number)
                self._jump(end, target, frame.texts(values), jumps + 1)

    def _jump(self, branch: Op, target: Block, values: Sequence[str], jumps: int) -> None:
        frame = self._frame
        frame.bind(target.args, values, frame.refer(branch), "branch")
        is_only_way = target in self._unwritten and len(self._cycles.ways_in[target]) == 1
        if is_only_way and frame.level < MOST_LEVELS // 2:
            self._block(target, jumps)
            return
        frame.catch_up()
        frame.add(f"{self.at} = {self.numbers[target]}", *[f"{self.jumps} += {jumps}"] * self._has_cycles)

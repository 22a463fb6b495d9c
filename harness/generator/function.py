"""Writes one function, and knows which values are in scope. The features choose what goes in it."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

# A frozen buffer is never written once it is filled, so nothing can tell it from a clone.
WHOLE, FROZEN, WINDOW = "whole", "frozen", "window"
TYPES = {WHOLE: "memref<4xi32>", FROZEN: "memref<4xi32>", WINDOW: "memref<2xi32, strided<[?], offset: ?>>"}
_DEEPEST = 3


class Buffer(NamedTuple):
    name: str
    kind: str

    @property
    def type(self) -> str:
        return TYPES[self.kind]


class Helper(NamedTuple):
    name: str
    takes: list[str]
    gives: list[str]


class Statement(NamedTuple):
    """Something that a function may do next, if `switch` is on and `fits` the place."""

    switch: str | None
    weight: float
    write: Callable[[Function], object]
    fits: Callable[[Function], bool] = lambda function: True


def names(buffers: Sequence[Buffer]) -> str:
    return ", ".join(buffer.name for buffer in buffers)


def types(kinds: Sequence[str]) -> str:
    return ", ".join(TYPES[kind] for kind in kinds)


def typed(buffers: Sequence[Buffer], *counters: str) -> str:
    listed = [buffer.type for buffer in buffers] + ["index"] * len(counters)
    return f"{', '.join([*(buffer.name for buffer in buffers), *counters])} : {', '.join(listed)}"


def declared(buffers: Sequence[Buffer]) -> str:
    return ", ".join(f"{buffer.name}: {buffer.type}" for buffer in buffers)


class Function:
    """`buffers`, `flags` and `indices` hold the values that are in scope."""

    def __init__(
        self,
        rng: random.Random,
        on: dict[str, bool],
        statements: Sequence[Statement],
        helpers: list[Helper],
        size: int,
    ) -> None:
        self.rng, self.on, self.statements, self.helpers, self.budget = rng, on, statements, helpers, size
        self.lines: list[str] = []
        self.prologue: list[str] = []
        self.epilogue: list[str] = []
        self.buffers: list[Buffer] = []
        self.flags, self.indices = ["%p", "%q"], ["%n"]
        self.index = "%n"  # an index in scope, drawn anew for each statement
        self.depth = self.indent = 0
        self.may_branch = True
        self.numbers = itertools.count()
        for number in range(4):
            self.emit(f"%c{number} = arith.constant {number} : index")

    def emit(self, line: str) -> None:
        self.lines.append("  " * (self.indent + (not line.startswith("^"))) + line)

    def fresh(self, stem: str) -> str:
        return f"%{stem}{next(self.numbers)}"

    def define(self, stem: str, text: str) -> str:
        name = self.fresh(stem)
        self.emit(f"{name} = {text}")
        return name

    def keep(self, stem: str, text: str, kind: str) -> Buffer:
        self.buffers.append(Buffer(self.define(stem, text), kind))
        return self.buffers[-1]

    def named(self, stem: str, kinds: Sequence[str]) -> list[Buffer]:
        return [Buffer(self.fresh(stem), kind) for kind in kinds]

    def kind(self) -> str:
        return self.rng.choice([WHOLE] * 4 + [FROZEN] + [WINDOW] * self.on["subviews"])

    def kinds(self) -> list[str]:
        """Several values are often of one kind, so that they can swap places."""
        first = self.kind()
        return [first] + [
            self.rng.choice([first, first, self.kind()]) for _ in range(self.rng.choice([0, 0, 1, 1, 2]))
        ]

    def pick(self, kind: str) -> Buffer:
        found = [buffer for buffer in self.buffers if buffer.kind == kind]
        if not found or self.rng.random() < 0.15:
            return self.window() if kind == WINDOW else self.allocate(kind)
        return self.rng.choice(found[-3:] if self.rng.random() < 0.6 else found)

    def picks(self, kinds: Sequence[str]) -> list[Buffer]:
        return [self.pick(kind) for kind in kinds]

    def next_trip(self, carried: list[Buffer]) -> list[Buffer]:
        swapped = carried[1:] + carried[:1]
        if self.rng.random() < 0.4 and [b.kind for b in swapped] == [b.kind for b in carried]:
            return swapped
        return self.picks([buffer.kind for buffer in carried])

    def number(self) -> str:
        return self.define("k", f"arith.constant {self.rng.randrange(1, 1000)} : i32")

    def flag(self) -> str:
        roll = self.rng.random()
        if roll < 0.25:
            test = self.rng.choice(["eq", "ne", "ult"])
            text = f"arith.cmpi {test}, {self.rng.choice(self.indices)}, %c{self.rng.randrange(3)} : index"
        elif roll < 0.35:
            logic = self.rng.choice(["andi", "ori", "xori"])
            text = f"arith.{logic} {', '.join(self.rng.sample(self.flags, 2))} : i1"
        else:
            return self.rng.choice(self.flags)
        self.flags.append(self.define("f", text))
        return self.flags[-1]

    def trips(self) -> str:
        return self.rng.choice(["%n", "%n", "%n", "%c0", "%c1", "%c2", "%c3"])

    def element(self, buffer: Buffer) -> str:
        return f"{buffer.name}[%c{self.rng.randrange(2 if buffer.kind == WINDOW else 4)}] : {buffer.type}"

    def filled(self, buffer: Buffer) -> Buffer:
        value = self.number()
        if self.on["linalg"]:
            self.emit(f"linalg.fill ins({value} : i32) outs({buffer.name} : {buffer.type})")
        else:
            for index in range(4):
                self.emit(f"memref.store {value}, {buffer.name}[%c{index}] : {buffer.type}")
        return buffer

    def at_entry(self, stem: str, text: str) -> str:
        """Defines a value at the start of the function, where it is made once and is always in scope."""
        name = self.fresh(stem)
        self.prologue.append(f"  {name} = {text}")
        return name

    def heap(self, stem: str, type: str) -> str:
        """A buffer that may go anywhere. To free it, the program lets it live as long as the function."""
        if not self.on["own_frees"]:
            return self.define(stem, f"memref.alloc() : {type}")
        name = self.at_entry(stem, f"memref.alloc() : {type}")
        self.epilogue.append(f"memref.dealloc {name} : {type}")
        return name

    def unfilled(self, kind: str) -> Buffer:
        self.buffers.append(Buffer(self.heap("a", TYPES[kind]), kind))
        return self.buffers[-1]

    def allocate(self, kind: str = WHOLE) -> Buffer:
        if self.on["shifted_views"] and self.rng.random() < 0.2:
            arena = self.heap("arena", "memref<32xi8>")
            for shift in self.rng.sample([0, 8, 16], self.rng.choice([1, 1, 2])):
                by = self.define("shift", f"arith.constant {shift} : index")
                self.filled(
                    self.keep("view", f"memref.view {arena}[{by}][] : memref<32xi8> to {TYPES[kind]}", kind)
                )
            return self.buffers[-1]
        return self.filled(self.unfilled(kind))

    def window(self) -> Buffer:
        source, (offset, step) = self.pick(WHOLE), self.rng.choice([(0, 1), (1, 1), (2, 1), (0, 2), (1, 2)])
        exact = f"memref<2xi32, strided<[{step}], offset: {offset}>>"
        part = self.define(
            "part", f"memref.subview {source.name}[{offset}] [2] [{step}] : {source.type} to {exact}"
        )
        return self.keep("w", f"memref.cast {part} : {exact} to {TYPES[WINDOW]}", WINDOW)

    def show(self, buffer: Buffer | None = None) -> None:
        buffer = buffer or self.pick(self.kind())
        if buffer.kind == WINDOW:
            self.emit(f"vector.print {self.define('x', f'memref.load {self.element(buffer)}')} : i32")
        else:
            row = self.define("row", f"vector.load {buffer.name}[%c0] : {buffer.type}, vector<4xi32>")
            self.emit(f"vector.print {row} : vector<4xi32>")

    @contextmanager
    def scope(
        self,
        buffers: Sequence[Buffer] = (),
        index: str = "",
        indent: int = 1,
        branches: bool = False,
        most: int = 3,
    ) -> Iterator[None]:
        """Starts a region or a block with up to `most` statements. Its values go out of scope afterwards."""
        saved = (self.buffers, self.flags, self.indices, self.may_branch, self.depth, self.indent)
        self.buffers, self.flags = [*self.buffers, *buffers], list(self.flags)
        self.indices = self.indices + [index] * 2 * bool(index)
        self.may_branch, self.depth, self.indent = branches, self.depth + 1, self.indent + indent
        for _ in range(self.rng.randrange(most + 1)):
            self.statement()
        yield
        self.buffers, self.flags, self.indices, self.may_branch, self.depth, self.indent = saved

    def meanwhile(self, buffers: Sequence[Buffer] = ()) -> None:
        """A few statements in the current block. They may use `buffers`, and nothing later can."""
        with self.scope(buffers, indent=0, branches=self.may_branch):
            for buffer in buffers:
                self.show(buffer)

    @contextmanager
    def only_if(self, flag: str, most: int = 3) -> Iterator[None]:
        self.emit(f"scf.if {flag} {{")
        with self.scope(most=most):
            yield
        self.emit("}")

    def print(self, text: str, type: str = "i32") -> None:
        self.emit(f"vector.print {self.define('x', text)} : {type}")

    def nests(self) -> bool:
        return self.depth < _DEEPEST and self.budget > 0

    def jumps(self) -> bool:
        return self.nests() and self.may_branch

    def statement(self) -> None:
        self.budget -= 1
        self.index = self.rng.choice(self.indices)
        fitting = [s for s in self.statements if s.fits(self)]
        self.rng.choices(fitting, [s.weight for s in fitting])[0].write(self)

    def body(self) -> None:
        while self.budget > 0:
            self.statement()

    def text(self, head: str) -> str:
        joined = "\n".join(self.prologue + self.lines)
        for loose, tight in (("\n{", " {"), ("}\nelse", "} else")):
            for depth in range(1, 2 * _DEEPEST + 2):
                joined = joined.replace(loose.replace("\n", "\n" + "  " * depth), tight)
        return f"{head} {{\n{joined}\n}}\n"

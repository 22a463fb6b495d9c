"""Random programs on tensors, whose old values stay in use, so that bufferization has to copy."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence

from harness.generator.programs import Input, with_main

MATRIX, TILE, ROW = "tensor<4x4xi32>", "tensor<2x2xi32>", "tensor<4xi32>"
_SHAPES = {MATRIX: (4, 4), TILE: (2, 2), ROW: (4,)}
_INPUTS: Sequence[Input] = [(1, 0, 2), (0, 1, 1)]
_DEEPEST = 2
_CONSTANTS = [f"%c{n} = arith.constant {n} : index" for n in range(3)] + ["%zero = arith.constant 0 : i32"]
_PARAMETERS = "%p: i1, %q: i1, %n: index"


class Writer:
    """Writes the body of one function. No index exceeds 2, so every access is in bounds."""

    def __init__(self, rng: random.Random, may_call: bool) -> None:
        self.rng = rng
        self.may_call = may_call
        self.lines = [f"  {line}" for line in _CONSTANTS]
        self.tensors: list[tuple[str, str]] = []
        self.indices = ["%n"]
        self.depth = 0
        self._count = 0

    def name(self, stem: str) -> str:
        self._count += 1
        return f"%{stem}{self._count}"

    def emit(self, line: str) -> None:
        self.lines.append("  " * (self.depth + 1) + line)

    def let(self, stem: str, text: str) -> str:
        self.emit(f"{(name := self.name(stem))} = {text}")
        return name

    def keep(self, text: str, type_: str) -> str:
        self.tensors.append((self.let("t", text), type_))
        return self.tensors[-1][0]

    def pick(self, type_: str) -> str:
        """A tensor of this type, more often a recent one."""
        found = [name for name, own in self.tensors if own == type_]
        return self.rng.choice(found + found[-2:]) if found else self.rng.choice(_SOURCES)(self, type_)

    def any_type(self) -> str:
        return self.rng.choice([MATRIX, MATRIX, TILE, ROW])

    def number(self) -> str:
        return self.let("k", f"arith.constant {self.rng.randrange(1, 50)} : i32")

    def offset(self) -> str:
        return self.rng.choice([*self.indices, *self.indices, "0", "1", "2"])

    def position(self, type_: str) -> str:
        choices = ["%c0", "%c1"] if type_ == TILE else ["%c0", "%c1", *self.indices]
        return ", ".join(self.rng.choice(choices) for _ in _SHAPES[type_])

    def statements(self, count: int) -> None:
        for _ in range(count):
            self.rng.choice(_STATEMENTS if self.depth == _DEEPEST else _STATEMENTS + _NESTING)(self)

    def region(self, type_: str, carried: str = "", index: str = "") -> None:
        """The statements of a region that yields a tensor of this type."""
        outer = self.tensors, self.indices
        self.tensors = [*self.tensors, *([(carried, type_)] if carried else [])]
        self.indices = [*self.indices, index] if index else self.indices
        self.depth += 1
        self.statements(self.rng.randrange(1, 3))
        self.emit(f"scf.yield {insert(self, type_)} : {type_}")
        self.depth -= 1
        self.tensors, self.indices = outer

    def show(self, name: str, type_: str) -> None:
        vector = type_.replace("tensor", "vector")
        start = ", ".join("%c0" for _ in _SHAPES[type_])
        in_bounds = f"{{in_bounds = [{', '.join('true' for _ in _SHAPES[type_])}]}}"
        read = self.let("v", f"vector.transfer_read {name}[{start}], %zero {in_bounds} : {type_}, {vector}")
        rows = range(_SHAPES[type_][0]) if type_ != ROW else ()
        row_type = f"vector<{_SHAPES[type_][-1]}xi32>"
        for row in [
            self.let("v", f"vector.extract {read}[{i}] : {row_type} from {vector}") for i in rows
        ] or [read]:
            self.emit(f"vector.print {row} : {row_type}")

    def text(self, header: str) -> str:
        return "\n".join([f"{header} {{", *self.lines, "}\n"])


def constant(w: Writer, type_: str) -> str:
    *outer, inner = _SHAPES[type_]
    rows = [[w.rng.randrange(9) for _ in range(inner)] for _ in range(outer[0] if outer else 1)]
    return w.keep(f"arith.constant dense<{rows if outer else rows[0]}> : {type_}", type_)


def fill(w: Writer, type_: str) -> str:
    empty = w.let("e", f"tensor.empty() : {type_}")
    return w.keep(f"linalg.fill ins({w.number()} : i32) outs({empty} : {type_}) -> {type_}", type_)


def generate(w: Writer, type_: str) -> str:
    indices, number, cast, total = [w.name("i") for _ in _SHAPES[type_]], w.number(), w.name("x"), w.name("x")
    body = (
        f"^bb0({', '.join(f'{i}: index' for i in indices)}): "
        f"{cast} = arith.index_cast {w.rng.choice(indices)} : index to i32 "
        f"{total} = arith.addi {cast}, {number} : i32 tensor.yield {total} : i32"
    )
    return w.keep(f"tensor.generate {{ {body} }} : {type_}", type_)


def insert(w: Writer, type_: str = "") -> str:
    type_ = type_ or w.any_type()
    return w.keep(f"tensor.insert {w.number()} into {w.pick(type_)}[{w.position(type_)}] : {type_}", type_)


def extract(w: Writer) -> None:
    type_ = w.any_type()
    element = w.let("x", f"tensor.extract {w.pick(type_)}[{w.position(type_)}] : {type_}")
    w.emit(f"vector.print {element} : i32")


def _slice(w: Writer) -> tuple[str, str]:
    """The type of a part of a matrix, and its offsets, sizes and strides."""
    return w.rng.choice(
        [
            (TILE, f"[{w.offset()}, {w.offset()}] [2, 2] [1, 1]"),
            (TILE, "[0, 1] [2, 2] [2, 2]"),
            (ROW, f"[{w.offset()}, 0] [1, 4] [1, 1]"),
        ]
    )


def extract_slice(w: Writer) -> None:
    type_, place = _slice(w)
    w.keep(f"tensor.extract_slice {w.pick(MATRIX)}{place} : {MATRIX} to {type_}", type_)


def insert_slice(w: Writer) -> None:
    type_, place = _slice(w)
    w.keep(
        f"tensor.insert_slice {w.pick(type_)} into {w.pick(MATRIX)}{place} : {type_} into {MATRIX}", MATRIX
    )


def binary(w: Writer) -> None:
    type_ = w.any_type()
    name = w.rng.choice(["add", "sub", "max", *([] if type_ == ROW else ["matmul"])])
    a, b, out = (w.pick(type_) for _ in range(3))
    w.keep(f"linalg.{name} ins({a}, {b} : {type_}, {type_}) outs({out} : {type_}) -> {type_}", type_)


def transpose(w: Writer) -> None:
    source, out = w.pick(MATRIX), w.let("e", f"tensor.empty() : {MATRIX}")
    w.keep(f"linalg.transpose ins({source} : {MATRIX}) outs({out} : {MATRIX}) permutation = [1, 0]", MATRIX)


def pad(w: Writer) -> None:
    tile, number, low = w.pick(TILE), w.number(), w.rng.randrange(3)
    body = f"^bb0({w.name('i')}: index, {w.name('i')}: index): tensor.yield {number} : i32"
    w.keep(f"tensor.pad {tile} low[{low}, 1] high[{2 - low}, 1] {{ {body} }} : {TILE} to {MATRIX}", MATRIX)


def reshape(w: Writer) -> None:
    w.keep(f"tensor.expand_shape {w.pick(ROW)} [[0, 1]] output_shape [2, 2] : {ROW} into {TILE}", TILE)


def transfer(w: Writer) -> None:
    row, matrix, in_bounds = w.pick(ROW), w.pick(MATRIX), "{in_bounds = [true]}"
    read = w.let("v", f"vector.transfer_read {row}[%c0], %zero {in_bounds} : {ROW}, vector<4xi32>")
    place = f"{matrix}[{w.rng.choice(w.indices)}, %c0]"
    w.keep(f"vector.transfer_write {read}, {place} {in_bounds} : vector<4xi32>, {MATRIX}", MATRIX)


def call(w: Writer) -> None:
    if w.may_call:
        types = f"(i1, i1, index, {MATRIX}, {ROW}) -> {MATRIX}"
        w.keep(f"func.call @kernel(%q, %p, %n, {w.pick(MATRIX)}, {w.pick(ROW)}) : {types}", MATRIX)


def loop(w: Writer) -> None:
    type_, index, carried = w.any_type(), w.name("i"), w.name("t")
    bounds = f"{index} = %c0 to {w.rng.choice(['%n', '%c2'])} step %c1"
    result = w.let("t", f"scf.for {bounds} iter_args({carried} = {w.pick(type_)}) -> {type_} {{")
    w.region(type_, carried, index)
    w.emit("}")
    w.tensors.append((result, type_))


def branch(w: Writer) -> None:
    type_ = w.any_type()
    result = w.let("t", f"scf.if {w.rng.choice(['%p', '%q'])} -> {type_} {{")
    w.region(type_)
    w.emit("} else {")
    w.region(type_)
    w.emit("}")
    w.tensors.append((result, type_))


_SOURCES = [constant, fill, generate]
_STATEMENTS: list[Callable[[Writer], object]] = [
    *(insert, insert, extract, extract_slice, extract_slice, insert_slice, insert_slice),
    *(binary, transpose, pad, reshape, transfer, call),
]
_NESTING: list[Callable[[Writer], object]] = [loop, loop, branch]


def tensor_program(seed: int, size: int = 6) -> str:
    """A public @kernel from tensors to a tensor, a @tested that may call it, and a @main."""
    rng = random.Random(seed)
    kernel = Writer(rng, may_call=False)
    kernel.tensors = [("%matrix", MATRIX), ("%row", ROW)]
    kernel.statements(size // 3)
    kernel.emit(f"return {insert(kernel, MATRIX)} : {MATRIX}")
    tested = Writer(rng, may_call=True)
    tested.statements(size)
    for name, type_ in dict.fromkeys(
        [*tested.tensors[-2:], *rng.sample(tested.tensors, min(2, len(tested.tensors)))]
    ):
        tested.show(name, type_)
    tested.emit("return")
    functions = [
        kernel.text(f"func.func @kernel({_PARAMETERS}, %matrix: {MATRIX}, %row: {ROW}) -> {MATRIX}"),
        tested.text(f"func.func private @tested({_PARAMETERS})"),
    ]
    return with_main("".join(functions), _INPUTS)

"""Seeded random programs that are valid, free nothing, and print enough to expose wrong aliasing.

    python -m harness.generator SEED [SIZE]

    program(7)                       @tested, its helpers, and a @main that runs it on all of INPUTS
    program(7, main=[(1, 0, 2)])     a @main for one input
    program(7, main=None)            no @main; add one later, even to a pass's output, with `with_main`
    program(7, cf_loops=False)       any of FEATURES can be switched
    program(7, **UPSTREAM_ACCEPTS)   only what mlir-opt-22's deallocation pipeline takes (or crashes on)
    program(7, **UPSTREAM_CORRECT)   and, of that, only what it compiles correctly

@tested takes two `i1` and one `index`, and no value of the index leads out of bounds. The output stays
the same when a function returns a clone of a buffer that it does not own, unless `observable_clones` is set.
"""

from __future__ import annotations

import itertools
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

Input = tuple[int, int, int]
INPUTS: list[Input] = list(itertools.product((0, 1), (0, 1), (0, 1, 2)))

FEATURES = {
    **dict.fromkeys(("ifs", "fors", "whiles", "index_switches", "execute_regions", "affine_loops"), True),
    **dict.fromkeys(("cf_diamonds", "cf_loops", "cf_switches", "selects", "subviews", "shifted_views"), True),
    **dict.fromkeys(("calls", "public_calls", "globals", "allocas", "linalg"), True),
    "observable_clones": False,
}
UPSTREAM_ACCEPTS = {"affine_loops": False, "cf_loops": False, "cf_switches": False}
UPSTREAM_CORRECT = {**UPSTREAM_ACCEPTS, "cf_diamonds": False, "shifted_views": False}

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


def _names(buffers: Sequence[Buffer]) -> str:
    return ", ".join(buffer.name for buffer in buffers)


def _types(kinds: Sequence[str]) -> str:
    return ", ".join(TYPES[kind] for kind in kinds)


def _typed(buffers: Sequence[Buffer], *counters: str) -> str:
    types = [buffer.type for buffer in buffers] + ["index"] * len(counters)
    return f"{', '.join([*(buffer.name for buffer in buffers), *counters])} : {', '.join(types)}"


def _declared(buffers: Sequence[Buffer]) -> str:
    return ", ".join(f"{buffer.name}: {buffer.type}" for buffer in buffers)


class _Function:
    """Writes one function. `buffers`, `flags` and `indices` hold the values that are in scope."""

    def __init__(self, rng: random.Random, on: dict[str, bool], helpers: list[Helper], size: int) -> None:
        self.rng, self.on, self.helpers, self.budget = rng, on, helpers, size
        self.lines: list[str] = []
        self.buffers: list[Buffer] = []
        self.flags, self.indices = ["%p", "%q"], ["%n"]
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

    def allocate(self, kind: str = WHOLE) -> Buffer:
        if self.on["shifted_views"] and self.rng.random() < 0.2:
            arena = self.define("arena", "memref.alloc() : memref<32xi8>")
            for shift in self.rng.sample([0, 8, 16], self.rng.choice([1, 1, 2])):
                by = self.define("shift", f"arith.constant {shift} : index")
                self.filled(
                    self.keep("view", f"memref.view {arena}[{by}][] : memref<32xi8> to {TYPES[kind]}", kind)
                )
            return self.buffers[-1]
        return self.filled(self.keep("a", f"memref.alloc() : {TYPES[kind]}", kind))

    def window(self) -> Buffer:
        source, (offset, step) = self.pick(WHOLE), self.rng.choice([(0, 1), (1, 1), (2, 1), (0, 2), (1, 2)])
        exact = f"memref<2xi32, strided<[{step}], offset: {offset}>>"
        part = self.define(
            "part", f"memref.subview {source.name}[{offset}] [2] [{step}] : {source.type} to {exact}"
        )
        return self.keep("w", f"memref.cast {part} : {exact} to {TYPES[WINDOW]}", WINDOW)

    def get_global(self) -> None:
        symbol, kind = self.rng.choice([("state", WHOLE), ("table", FROZEN)])
        self.keep("g", f"memref.get_global @{symbol} : {TYPES[kind]}", kind)

    def select(self) -> None:
        kind = self.kind()
        self.keep(
            "s", f"arith.select {self.flag()}, {_names(self.picks([kind, kind]))} : {TYPES[kind]}", kind
        )

    def write(self) -> None:
        target = self.pick(WINDOW if self.on["subviews"] and self.rng.random() < 0.25 else WHOLE)
        loaded = self.define("x", f"memref.load {self.element(self.pick(self.kind()))}")
        total = self.define("x", f"arith.addi {loaded}, {self.number()} : i32")
        self.emit(f"memref.store {total}, {self.element(target)}")

    def derive(self) -> None:
        """A new buffer computed from others, as bufferization makes them."""
        left, right = self.picks([WHOLE, self.rng.choice([WHOLE, FROZEN])])
        out = self.keep("a", f"memref.alloc() : {TYPES[WHOLE]}", WHOLE)
        if self.on["linalg"] and self.rng.random() < 0.6:
            self.emit(f"linalg.add ins({_typed([left, right])}) outs({_typed([out])})")
        else:
            self.emit(f"memref.copy {right.name}, {out.name} : {right.type} to {out.type}")

    def show(self, buffer: Buffer | None = None) -> None:
        buffer = buffer or self.pick(self.kind())
        if buffer.kind == WINDOW:
            self.emit(f"vector.print {self.define('x', f'memref.load {self.element(buffer)}')} : i32")
        else:
            row = self.define("row", f"vector.load {buffer.name}[%c0] : {buffer.type}, vector<4xi32>")
            self.emit(f"vector.print {row} : vector<4xi32>")

    def call(self) -> None:
        helper = self.rng.choice(self.helpers)
        arguments = [*(b.name for b in self.picks(helper.takes)), self.flag(), self.flag(), self.trips()]
        results = self.named("r", helper.gives)
        signature = f"({_types(helper.takes)}, i1, i1, index) -> ({_types(helper.gives)})"
        self.emit(f"{_names(results)} = func.call @{helper.name}({', '.join(arguments)}) : {signature}")
        self.buffers += results

    @contextmanager
    def scope(
        self, buffers: Sequence[Buffer] = (), index: str = "", indent: int = 1, branches: bool = False
    ) -> Iterator[None]:
        """Fills a region or a block with statements. What it defines goes out of scope afterwards."""
        saved = (self.buffers, self.flags, self.indices, self.may_branch, self.depth, self.indent)
        self.buffers, self.flags = [*self.buffers, *buffers], list(self.flags)
        self.indices = self.indices + [index] * 2 * bool(index)
        self.may_branch, self.depth, self.indent = (
            branches or not indent,
            self.depth + 1,
            self.indent + indent,
        )
        for _ in range(self.rng.randrange(4)):
            self.statement()
        yield
        self.buffers, self.flags, self.indices, self.may_branch, self.depth, self.indent = saved

    def regions(self, head: str, openers: Sequence[str], branches: bool = False) -> None:
        kinds = self.kinds()
        results = self.named("r", kinds)
        self.emit(
            f"{_names(results)} = {head} -> " + (_types(kinds) if "switch" in head else f"({_types(kinds)})")
        )
        for opener in openers:
            self.emit(opener + "{")
            with self.scope(branches=branches):
                self.emit(f"scf.yield {_typed(self.picks(kinds))}")
            self.emit("}")
        self.buffers += results

    def loop(self, dialect: str) -> None:
        kinds, index = self.kinds(), self.fresh("i")
        initial, carried, results = self.picks(kinds), self.named("it", kinds), self.named("r", kinds)
        bounds = f"%c0 to {self.trips()} step %c1" if dialect == "scf" else f"0 to {self.trips()}"
        pairs = ", ".join(f"{inner.name} = {outer.name}" for inner, outer in zip(carried, initial))
        self.emit(
            f"{_names(results)} = {dialect}.for {index} = {bounds} iter_args({pairs}) -> ({_types(kinds)}) {{"
        )
        with self.scope(carried, index):
            self.emit(f"{dialect}.yield {_typed(self.next_trip(carried))}")
        self.emit("}")
        self.buffers += results

    def next_trip(self, carried: list[Buffer]) -> list[Buffer]:
        swapped = carried[1:] + carried[:1]
        if self.rng.random() < 0.4 and [b.kind for b in swapped] == [b.kind for b in carried]:
            return swapped
        return self.picks([buffer.kind for buffer in carried])

    def while_loop(self) -> None:
        kinds, (before, after, count) = self.kinds(), (self.fresh("i") for _ in range(3))
        initial, tested = self.picks(kinds), self.named("it", kinds)
        carried, results = self.named("it", kinds), self.named("r", kinds)
        pairs = ", ".join(f"{inner.name} = {outer.name}" for inner, outer in zip(tested, initial))
        types = f"({_types(kinds)}, index)"
        self.emit(f"{_names(results)}, {count} = scf.while ({pairs}, {before} = %c0) : {types} -> {types} {{")
        with self.scope(tested, before):
            more = self.define("f", f"arith.cmpi slt, {before}, {self.trips()} : index")
            passed = tested if self.rng.random() < 0.6 else self.next_trip(tested)
            self.emit(f"scf.condition({more}) {_typed(passed, before)}")
        self.emit("} do {")
        self.emit(f"^bb0({_declared(carried)}, {after}: index):")
        with self.scope(carried, after):
            following = self.define("i", f"arith.addi {after}, %c1 : index")
            self.emit(f"scf.yield {_typed(self.next_trip(carried), following)}")
        self.emit("}")
        self.buffers += results

    def label(self, stem: str) -> str:
        return "^" + self.fresh(stem)[1:]

    def branch(self, ways: int) -> None:
        """Each way goes straight to the join or through a block of its own, which may take buffers."""
        kinds, join = self.kinds(), self.label("join")
        arms = [(self.label("way"), self.kinds() if self.rng.random() < 0.4 else []) for _ in range(ways)]
        if self.rng.random() < 0.3:
            arms[self.rng.randrange(ways)] = (join, kinds)
        targets = [label + (f"({_typed(self.picks(takes))})" if takes else "") for label, takes in arms]
        if ways == 2:
            self.emit(f"cf.cond_br {self.flag()}, {targets[0]}, {targets[1]}")
        else:
            flag = self.define("x", f"arith.index_cast {self.rng.choice(self.indices)} : index to i32")
            self.emit(f"cf.switch {flag} : i32, [default: {targets[0]}, 0: {targets[1]}, 1: {targets[2]}]")
        for label, takes in arms:
            if label != join:
                arguments = self.named("b", takes)
                self.emit(f"{label}({_declared(arguments)}):" if takes else f"{label}:")
                with self.scope(arguments, indent=0):
                    self.emit(f"cf.br {join}({_typed(self.picks(kinds))})")
        joined = self.named("b", kinds)
        self.emit(f"{join}({_declared(joined)}):")
        self.buffers += joined

    def cf_loop(self) -> None:
        kinds, index, (head, body, done) = (
            self.kinds(),
            self.fresh("i"),
            map(self.label, ("head", "body", "done")),
        )
        self.emit(f"cf.br {head}({_typed(self.picks(kinds), '%c0')})")
        carried = self.named("it", kinds)
        self.emit(f"{head}({_declared(carried)}, {index}: index):")
        self.buffers += carried
        more = self.define("f", f"arith.cmpi slt, {index}, {self.trips()} : index")
        self.emit(f"cf.cond_br {more}, {body}, {done}")
        self.emit(f"{body}:")
        with self.scope(index=index, indent=0):
            following = self.define("i", f"arith.addi {index}, %c1 : index")
            again = f"{head}({_typed(self.next_trip(carried), following)})"
            self.emit(
                f"cf.cond_br {self.flag()}, {again}, {done}" if self.rng.random() < 0.3 else f"cf.br {again}"
            )
        self.emit(f"{done}:")

    def statement(self) -> None:
        self.budget -= 1
        on = self.on
        nests = self.depth < _DEEPEST and self.budget > 0
        jumps = nests and self.may_branch
        switch = f"scf.index_switch {self.rng.choice(self.indices)}"
        choices: list[tuple[float, Callable[[], object]]] = [
            (2, self.allocate),
            (3, self.write),
            (1.5, self.derive),
            (1.5, self.show),
            (1.5 * on["selects"], self.select),
            (on["subviews"], self.window),
            (0.6 * on["globals"], self.get_global),
            (1.5 * bool(self.helpers), self.call),
            (2 * (nests and on["ifs"]), lambda: self.regions(f"scf.if {self.flag()}", ["", "else "])),
            (
                0.5 * (nests and on["index_switches"]),
                lambda: self.regions(switch, ["case 0 ", "case 1 ", "default "]),
            ),
            (0.5 * (nests and on["execute_regions"]), lambda: self.regions("scf.execute_region", [""], True)),
            (2 * (nests and on["fors"]), lambda: self.loop("scf")),
            (0.6 * (nests and on["affine_loops"]), lambda: self.loop("affine")),
            (0.8 * (nests and on["whiles"]), self.while_loop),
            (1.5 * (jumps and on["cf_diamonds"]), lambda: self.branch(2)),
            (0.5 * (jumps and on["cf_switches"]), lambda: self.branch(3)),
            (jumps and on["cf_loops"], self.cf_loop),
        ]
        self.rng.choices([action for _, action in choices], [weight for weight, _ in choices])[0]()

    def body(self) -> None:
        while self.budget > 0:
            self.statement()

    def text(self, head: str) -> str:
        joined = "\n".join(self.lines)
        for loose, tight in (("\n{", " {"), ("}\nelse", "} else")):
            for depth in range(1, 2 * _DEEPEST + 2):
                joined = joined.replace(loose.replace("\n", "\n" + "  " * depth), tight)
        return f"{head} {{\n{joined}\n}}\n"


def _helper(function: _Function, name: str) -> tuple[Helper, str]:
    rng, on = function.rng, function.on
    takes = function.kinds()
    shares = rng.random() < 0.6
    gives = (
        function.kinds()
        if on["observable_clones"]
        else [FROZEN] * rng.choice([1, 1, 2])
        if shares
        else [WHOLE]
    )
    takes += [FROZEN] * (FROZEN in gives)
    function.buffers = parameters = function.named("in", takes)
    signature = f"({_declared(parameters)}, %p: i1, %q: i1, %n: index) -> ({_types(gives)})"
    function.body()
    if shares or on["observable_clones"]:
        results = function.picks(gives)
    else:
        function.derive()
        results = function.buffers[-1:]
    function.emit(f"return {_typed(results)}")
    visibility = "" if on["public_calls"] and rng.random() < 0.4 else "private "
    return Helper(name, takes, gives), function.text(f"func.func {visibility}@{name}{signature}")


def program(seed: int, size: int = 16, main: Sequence[Input] | None = INPUTS, **switches: bool) -> str:
    """`size` is roughly the number of statements in @tested, and `main` lists the inputs to run it on."""
    if unknown := switches.keys() - FEATURES.keys():
        raise TypeError(f"there is no feature {min(unknown)}; choose from {', '.join(FEATURES)}")
    rng, on = random.Random(seed), {**FEATURES, **switches}
    parts = []
    if on["globals"]:
        parts.append(f'memref.global "private" @state : {TYPES[WHOLE]} = dense<[1, 2, 3, 4]>\n')
        parts.append(f'memref.global "private" constant @table : {TYPES[FROZEN]} = dense<[5, 6, 7, 8]>\n')
    helpers: list[Helper] = []
    for number in range(rng.randrange(3 + size // 40) if on["calls"] else 0):
        helper, text = _helper(_Function(rng, on, helpers[-2:], rng.randrange(1, 7)), f"helper{number}")
        helpers.append(helper)
        parts.append(text)
    tested = _Function(rng, on, helpers, size)
    # Only this function has stack buffers, and it returns nothing, so they cannot outlive it.
    for _ in range(rng.randrange(2) * on["allocas"]):
        tested.filled(tested.keep("stack", f"memref.alloca() : {TYPES[WHOLE]}", WHOLE))
    tested.body()
    for buffer in list(tested.buffers):
        if rng.random() < 0.6 or buffer is tested.buffers[-1]:
            tested.show(buffer)
    tested.emit("return")
    text = "".join([*parts, tested.text("func.func @tested(%p: i1, %q: i1, %n: index)")])
    return text if main is None else with_main(text, main)


def with_main(text: str, inputs: Sequence[Input] = INPUTS) -> str:
    """Add a @main that calls @tested on each of these inputs. The text may be wrapped in a module."""
    lines = ["%false = arith.constant false", "%true = arith.constant true"]
    lines += [f"%c{n} = arith.constant {n} : index" for n in sorted({n for _, _, n in inputs})]
    flags = ("%false", "%true")
    lines += [
        f"func.call @tested({flags[p]}, {flags[q]}, %c{n}) : (i1, i1, index) -> ()" for p, q, n in inputs
    ]
    main = "func.func @main() {\n" + "".join(f"  {line}\n" for line in [*lines, "return"]) + "}\n"
    is_wrapped = any(line.startswith("module") for line in text.split("\n"))
    end = text.rindex("}") if is_wrapped else len(text)
    return text[:end] + main + text[end:]


if __name__ == "__main__":
    print(program(*map(int, sys.argv[1:3])), end="")

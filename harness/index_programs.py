"""Random functions that index a buffer with narrow integers, so that overflow and negative numbers abound."""

from __future__ import annotations

import random

SIZE = 20
_BINARY = "addi addi subi subi muli minsi maxsi minui maxui andi ori xori"
_BY_CONSTANT = "divsi divui remsi remui floordivsi ceildivsi ceildivui shli shrsi shrui muli andi"
_PREDICATES = "eq ne slt slt sle sgt sge sge ult ult ule ugt"
_CONSTANTS = (0, 0, 1, 1, 2, 3, 4, 7, 15, SIZE - 1, SIZE, 127, -1, -4, -128)


class _Writer:
    def __init__(self, seed: int) -> None:
        self.rng, self.lines, self.count = random.Random(seed), list[str](), 0

    def name(self) -> str:
        self.count += 1
        return f"%v{self.count}"

    def define(self, text: str) -> str:
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def constant(self, *among: int) -> str:
        return self.define(f"arith.constant {self.rng.choice(among or _CONSTANTS)} : i8")

    def operand(self, known: list[str]) -> str:
        return self.constant() if self.rng.random() < 0.3 else self.rng.choice(known[-3:])

    def test(self, known: list[str]) -> str:
        predicate = self.rng.choice(_PREDICATES.split())
        return self.define(
            f"arith.cmpi {predicate}, {self.rng.choice(known[-3:])}, {self.operand(known)} : i8"
        )

    def number(self, known: list[str]) -> str:
        a, kind = self.rng.choice(known[-3:]), self.rng.random()
        if kind < 0.15:
            return self.define(f"arith.select {self.test(known)}, {a}, {self.operand(known)} : i8")
        if kind < 0.55:
            name = self.rng.choice(_BY_CONSTANT.split())
            return self.define(f"arith.{name} {a}, {self.constant(1, 2, 3, 4, 7)} : i8")
        return self.define(f"arith.{self.rng.choice(_BINARY.split())} {a}, {self.operand(known)} : i8")

    def access(self, known: list[str]) -> None:
        cast = self.rng.choice(["index_cast", "index_castui"])
        index = self.define(f"arith.{cast} {self.rng.choice(known[-2:])} : i8 to index")
        self.lines.append(f"memref.store %x, %a[{index}] : memref<{SIZE}xi8>")

    def block(self, known: list[str], depth: int) -> str:
        """Writes one access, within `depth` branches and loops, and gives the last number."""
        known = list(known)
        for _ in range(self.rng.randint(0, 2)):
            known.append(self.number(known))
        if not depth:
            self.access(known)
        elif self.rng.random() < 0.5:
            known.append(self.rng.choice([self.branch, self.counted, self.uncounted])(known, depth - 1))
        else:
            known.append(self.rng.choice([self.branch, self.counted, self.uncounted])(known, -1))
            self.block(known, depth - 1)
        return known[-1]

    def body(self, known: list[str], depth: int) -> str:
        return self.block(known, depth) if depth >= 0 else self.number(known)

    def branch(self, known: list[str], depth: int) -> str:
        other, test = self.operand(known), self.test(known)
        result = self.define(f"scf.if {test} -> i8 {{")
        self.lines.append(f"scf.yield {self.body(known, depth)} : i8 }} else {{ scf.yield {other} : i8 }}")
        return result

    def counted(self, known: list[str], depth: int) -> str:
        first, last, start = self.constant(0, 0, 1, -2), self.operand(known), self.operand(known)
        counter, carried = self.name(), self.name()
        head = f"{counter} = {first} to {last} step {self.constant(1)} iter_args({carried} = {start})"
        result = self.define(f"scf.for {head} -> i8 : i8 {{")
        self.lines.append(f"scf.yield {self.body([*known, counter, carried], depth)} : i8 }}")
        return result

    def uncounted(self, known: list[str], depth: int) -> str:
        start, before, after = self.operand(known), self.name(), self.name()
        result = self.define(f"scf.while ({before} = {start}) : (i8) -> i8 {{")
        test = self.test([*known, before, before])
        self.lines.append(f"scf.condition({test}) {before} : i8 }} do {{ ^bb0({after}: i8):")
        self.body([*known, after], depth)
        following = self.define(f"arith.addi {after}, {self.constant(1, 1, 3, -1)} : i8")
        self.lines.append(f"scf.yield {following} : i8 }}")
        return result


def function(seed: int) -> str:
    """`@fSEED(%x: i8, %y: i8)`, which has one access."""
    writer = _Writer(seed)
    writer.block(["%x", "%y"], seed % 3)
    head = f"func.func @f{seed}(%x: i8, %y: i8) {{ %a = memref.alloca() : memref<{SIZE}xi8>"
    return "\n".join([head, *writer.lines, "return }"])

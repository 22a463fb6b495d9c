"""A loop nest must give the same on arrays as it does trip by trip."""

import itertools
import random

import numpy as np
import pytest

import memlab
from memlab.interpreter.ops import loops
from memlab.interpreter.ops.batched import nests

M = "memref<24x24xi32>"


def random_nest(seed):
    rng, numbers, lines = random.Random(seed), itertools.count(), []

    def define(text):
        lines.append(f"%v{(number := next(numbers))} = {text}")
        return f"%v{number}"

    def place(loops):
        def index():
            i, j = rng.choice(loops), rng.choice(loops)
            form = rng.choice(
                ["a"] * 6 + ["a + 1", "a + b", "2 * a", "3", "a floordiv 2", "9 - a", "3 * a + 8"]
            )
            return define(f"affine.apply affine_map<(a, b) -> ({form})>({i}, {j})")

        usual = [loops[0], loops[-1]]
        return f"{rng.choice(['%a', '%a', '%b'])}[{', '.join(usual if rng.random() < 0.6 else [index(), index()])}]"

    def block(loops, values):
        for _ in range(rng.randrange(1, 4)):
            roll = rng.random()
            if not loops or (roll < 0.3 and len(loops) < 3):
                i, carried = f"%i{next(numbers)}", f"%s{next(numbers)}"
                high = rng.choice(["%c6", "%c6", "%c6", "%c2", "%c0", *loops[-1:]])
                head = f"scf.for {i} = %c0 to {high} step {rng.choice(['%c1', '%c2'])}"
                result = define(f"{head} iter_args({carried} = {rng.choice(values)}) -> i32 {{")
                own = [define(f"arith.index_cast {i} : index to i32")] + [carried] * (rng.random() < 0.3)
                lines.append(f"scf.yield {block([*loops, i], values + own)} : i32 }}")
            elif roll < 0.42:
                flag = define(f"arith.cmpi slt, {rng.choice(values)}, {rng.choice(values)} : i32")
                result = define(f"scf.if {flag} -> i32 {{")
                lines.append(
                    f"scf.yield {block(loops, values)} : i32 }} else {{ scf.yield {rng.choice(values)} : i32 }}"
                )
            elif roll < 0.52:
                row = define(f"vector.load {place(loops)} : {M}, vector<2xi32>")
                lines.append(f"vector.store {row}, {place(loops)} : {M}, vector<2xi32>")
                result = define(f"vector.reduction <add>, {row} : vector<2xi32> into i32")
            else:
                loaded = define(f"memref.load {place(loops).replace('%b', rng.choice(['%b', '%t']))} : {M}")
                result = define(
                    f"arith.{rng.choice(['addi', 'xori', 'subi'])} {loaded}, {rng.choice(values)} : i32"
                )
                if roll < 0.85:
                    lines.append(f"memref.store {result}, {place(loops)} : {M}")
            values = [*values, result]
        return values[-1]

    last = block([], ["%k"])
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 6))
    body = "\n".join(lines)
    return f"func.func @f{seed}(%a: {M}, %b: {M}, %t: {M}, %k: i32) -> i32 {{\n{constants}{body}\nreturn {last} : i32\n}}\n"


def outcome(program, seed, **options):
    a, b, t = (x.copy() for x in np.random.default_rng(seed).integers(-9, 9, (3, 24, 24), dtype=np.int32))
    result = program.run(f"f{seed}", a, a if seed % 5 == 0 else b, t, 2, **options)
    return result.results, result.reason, [(f.kind, f.line) for f in result.faults], a.tolist(), b.tolist()


@pytest.mark.parametrize("lanes", [8, 1 << 17])
def test_random_nests(lanes, monkeypatch, seeds=range(120)):
    ran, run_nest = [], nests.run_nest
    monkeypatch.setattr(loops, "PATIENCE", 0)
    monkeypatch.setattr(loops, "WORTH_A_SURVEY", 0)
    monkeypatch.setattr(nests, "LANE_BUDGET", lanes)
    monkeypatch.setattr(nests, "run_nest", lambda *args: ran.append(run_nest(*args)) or ran[-1])
    program = memlab.load("".join(map(random_nest, seeds)))
    assert [seed for seed in seeds if outcome(program, seed) != outcome(program, seed, record=True)] == []
    assert sum(results is not None for results in ran) > len(seeds) / 4


def test_a_nest_that_carries_its_buffer_runs_trip_by_trip(monkeypatch):
    monkeypatch.setattr(loops, "PATIENCE", 0)
    monkeypatch.setattr(loops, "WORTH_A_SURVEY", 0)
    program = memlab.load("""
    func.func @f(%a: memref<4xindex>) -> index {
      %r = affine.for %i = 0 to 4 iter_args(%s = %a) -> memref<4xindex> {
        affine.store %i, %s[%i] : memref<4xindex>
        affine.yield %s : memref<4xindex>
      }
      %last = affine.load %a[3] : memref<4xindex>
      return %last : index
    }""")
    assert program.run("f", [0] * 4).results == [3]

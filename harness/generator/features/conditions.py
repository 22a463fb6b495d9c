"""Conditions on sizes and integers, each of which can be written in several ways."""

from __future__ import annotations

from harness.generator.function import (
    Function,
    Statement,
)

_OPPOSITES = {"eq": "ne", "ne": "eq", "ult": "uge", "sgt": "sle"}


def _as_size(f: Function, index: str) -> str:
    buffer = f.define("d", f"memref.alloca({index}) : memref<?xi8>")
    return f.define("i", f"memref.dim {buffer}, %c0 : memref<?xi8>")


def _through_i64(f: Function, index: str) -> str:
    wide = f.define("x", f"arith.index_cast {index} : index to i64")
    return f.define("i", f"arith.index_cast {wide} : i64 to index")


def _there_and_back(f: Function, index: str) -> str:
    more = f.define("i", f"arith.addi {index}, %c3 : index")
    return f.define("i", f"arith.subi {more}, %c3 : index")


def _compare(f: Function, test: str, index: str, bound: str) -> str:
    if f.rng.random() < 0.5:
        index = f.rng.choice([_as_size, _through_i64, _there_and_back])(f, index)
    if f.rng.random() < 0.6:
        return f.define("f", f"arith.cmpi {test}, {index}, {bound} : index")
    # `predicate` means nothing to index.cmp, though it does to arith.cmpi.
    decoy = f.rng.choice(["", f" {{predicate = {f.rng.randrange(2)} : i64}}"])
    return f.define("f", f"index.cmp {test}({index}, {bound}){decoy}")


def opposite_flags(f: Function) -> tuple[str, str]:
    """Two flags of which exactly one is true."""
    if not f.on["conditions"]:
        flag, true = f.flag(), f.define("f", "arith.constant true")
        return flag, f.define("f", f"arith.xori {flag}, {true} : i1")
    index, bound = f.rng.choice(f.indices), f"%c{f.rng.randrange(3)}"
    if f.rng.random() < 0.3:
        index = f.define(
            "i", f"arith.{f.rng.choice(['remui', 'minui', 'andi', 'muli'])} {index}, %c2 : index"
        )
    test, opposite = f.rng.choice(list(_OPPOSITES.items()))
    return _compare(f, test, index, bound), _compare(f, opposite, index, bound)


def guarded(f: Function) -> None:
    f.flags += opposite_flags(f)
    with f.only_if(f.flags[-1]):
        f.show()


STATEMENTS = [Statement("conditions", 2, guarded, Function.nests)]

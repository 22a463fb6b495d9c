"""Frees by hand that depend on a counter, a flag of some integer type, a float test or a table."""

from __future__ import annotations

from collections.abc import Callable

from harness.generator.function import TYPES, WHOLE, Buffer, Function, Statement

T = TYPES[WHOLE]
# Writes an iteration, given the counter and the carried values, and gives the next ones.
Body = Callable[[str, list[str]], list[str]]


def _new(f: Function) -> str:
    return f.filled(Buffer(f.define("m", f"memref.alloc() : {T}"), WHOLE)).name


def _test(f: Function, predicate: str, a: str, b: str, type: str = "index") -> str:
    return f.define("f", f"arith.cmpi {predicate}, {a}, {b} : {type}")


def _free(f: Function, buffer: str, flag: str = "") -> None:
    free = f"memref.dealloc {buffer} : {T}"
    f.emit(f"scf.if {flag} {{ {free} }}" if flag else free)


def _loop(f: Function, body: Body, initial: dict[str, str], first: str = "%c0", step: int = 1) -> list[str]:
    """A loop up to %n, in any dialect. `initial` has the type of each value that it starts with."""
    index, carried, results = f.fresh("i"), *([f.fresh(stem) for _ in initial] for stem in ("it", "r"))
    types = ", ".join(initial.values())

    def iteration() -> list[str]:
        with f.scope(index=index, most=int(f.nests())):
            return body(index, carried)

    form = f.rng.choice(["scf", "affine", *["cf"] * f.may_branch])
    if form == "cf":
        head, inside, end = (f.fresh("b").replace("%", "^") for _ in range(3))
        all_types = ", ".join(["index", *initial.values()])
        f.emit(f"cf.br {head}({', '.join([first, *initial])} : {all_types})")
        f.emit(f"{head}({', '.join(map('{}: {}'.format, [index, *carried], ['index', *initial.values()]))}):")
        f.emit(f"cf.cond_br {_test(f, 'slt', index, '%n')}, {inside}, {end}")
        f.emit(f"{inside}:")
        following = iteration()
        advanced = f.define("i", f"arith.addi {index}, %c{step} : index")
        f.emit(f"cf.br {head}({', '.join([advanced, *following])} : {all_types})")
        f.emit(f"{end}:")
        return carried
    bounds = f"{first} to %n step " + (f"%c{step}" if form == "scf" else f"{step}")
    pairs = ", ".join(map("{} = {}".format, carried, initial))
    head = f"{form}.for {index} = {bounds}"
    f.emit(f"{', '.join(results)} = {head} iter_args({pairs}) -> ({types}) {{" if initial else f"{head} {{")
    following = iteration()
    f.emit(f"{form}.yield {', '.join(following)} : {types} }}" if initial else "}")
    return results


def _replaced(f: Function, old: str, is_owned: str) -> str:
    f.show(Buffer(old, WHOLE))
    _free(f, old, is_owned)
    return _new(f)


def unless_first_trip(f: Function) -> None:
    first = f.rng.choice(["%c0", "%c0", "%c1"])

    def body(index: str, carried: list[str]) -> list[str]:
        return [_replaced(f, carried[0], _test(f, f.rng.choice(["ne", "sgt", "ugt"]), index, first))]

    (last,) = _loop(f, body, {f.pick(WHOLE).name: T}, first, f.rng.choice([1, 1, 2, 3]))
    _free(f, last, _test(f, "sgt", "%n", first))


def on_last_trip(f: Function) -> None:
    buffer, step = _new(f), f.rng.choice([1, 1, 2])

    def body(index: str, _: list[str]) -> list[str]:
        f.show(Buffer(buffer, WHOLE))
        left = f.define("i", f"arith.subi %n, {index} : index")
        _free(f, buffer, _test(f, f.rng.choice(["sle", "eq" if step == 1 else "ule"]), left, f"%c{step}"))
        return []

    _loop(f, body, {}, step=step)
    _free(f, buffer, _test(f, "sle", "%n", "%c0"))


def _flag_values(f: Function, type: str) -> list[str]:
    return [f.define("k", f"arith.constant {number} : {type}") for number in (0, f.rng.choice([1, 2, -1]))]


def carried_flag(f: Function) -> None:
    type = f.rng.choice(["i8", "i32", "i64", "index"])
    clear, set_ = _flag_values(f, type)

    def body(_: str, carried: list[str]) -> list[str]:
        return [_replaced(f, carried[0], _test(f, "ne", carried[1], clear, type)), set_]

    last, flag = _loop(f, body, {f.pick(WHOLE).name: T, clear: type})
    _free(f, last, _test(f, "eq", flag, set_, type))


def stored_flag(f: Function) -> None:
    (clear, set_), type = _flag_values(f, "i32"), "memref<i32>"
    # Nested statements must not share the global.
    is_global = f.depth == 0 and f.rng.random() < 0.5
    cell = f.define("g", f"memref.get_global @owned : {type}" if is_global else f"memref.alloca() : {type}")

    def is_set() -> str:
        return _test(f, "ne", f.define("x", f"memref.load {cell}[] : {type}"), clear, "i32")

    def body(_: str, carried: list[str]) -> list[str]:
        new = _replaced(f, carried[0], is_set())
        f.emit(f"memref.store {set_}, {cell}[] : {type}")
        return [new]

    f.emit(f"memref.store {clear}, {cell}[] : {type}")
    (last,) = _loop(f, body, {f.pick(WHOLE).name: T})
    _free(f, last, is_set())


def float_test(f: Function) -> None:
    buffer, whole = _new(f), f.define("x", f"arith.index_cast {f.index} : index to i32")
    number, always = f.define("x", f"arith.sitofp {whole} : i32 to f32"), f.define("f", "arith.constant true")
    for predicate in f.rng.choice([("ogt", "ule"), ("ult", "oge"), ("oeq", "une")]):
        with f.only_if(always, most=0):
            bound = f.define("k", "arith.constant 1.0 : f32")
            _free(f, buffer, f.define("f", f"arith.cmpf {predicate}, {number}, {bound} : f32"))


def double_buffer(f: Function) -> None:
    type = f"memref<2x{T}>"
    table = f.define("t", f"memref.alloca() : {type}")

    def body(index: str, _: list[str]) -> list[str]:
        side = f.define("i", f"arith.remui {index}, %c2 : index")
        old = f.define("m", f"memref.load {table}[{side}] : {type}")
        f.emit(f"memref.store {_replaced(f, old, '')}, {table}[{side}] : {type}")
        return []

    for side in ("%c0", "%c1"):
        f.emit(f"memref.store {_new(f)}, {table}[{side}] : {type}")
    _loop(f, body, {})
    for side in ("%c0", "%c1"):
        _free(f, f.define("m", f"memref.load {table}[{side}] : {type}"))


def rows(f: Function) -> None:
    """The table is on the heap, where ASan fills it, so that a row that was never stored is not null."""
    type, size = f"memref<?x{T}>", f.define("i", "arith.maxsi %n, %c1 : index")
    table = f.define("t", f"memref.alloc({size}) : {type}")

    def fill(index: str, _: list[str]) -> list[str]:
        f.emit(f"memref.store {_new(f)}, {table}[{index}] : {type}")
        return []

    def empty(index: str, _: list[str]) -> list[str]:
        _free(f, f.define("m", f"memref.load {table}[{index}] : {type}"))
        return []

    step = f.rng.choice([1, 1, 2])
    for body in (fill, empty):
        _loop(f, body, {}, step=step)
    f.emit(f"memref.dealloc {table} : {type}")


PATTERNS = (unless_first_trip, on_last_trip, carried_flag, stored_flag, float_test, double_buffer, rows)
STATEMENTS = [Statement("counters", 4, pattern, Function.nests) for pattern in PATTERNS]
DECLARATIONS = {"counters": 'memref.global "private" @owned : memref<i32> = dense<0>\n'}

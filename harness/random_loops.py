"""Random loop nests on scalars and small buffers, to compare the interpreter's two forms and native runs.

With `hazards`, a nest may also divide by zero, leave its buffers, use unset or freed memory, or never end.
"""

import random

_INTEGERS = ("i1", "i8", "i32", "i64", "index")
_FLOATS = ("f32", "f64")
_TYPES = (*_INTEGERS, *_FLOATS)
_SIZE = 8
_DIVISIONS = ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivui")
_SHIFTS = ("shli", "shrui", "shrsi")
_ON_INTEGERS = ("addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui")
_ON_FLOATS = ("addf", "subf", "mulf", "divf", "maximumf", "minimumf")
_INTEGER_TESTS = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_TESTS = ("oeq", "ogt", "ole", "one", "ord", "ueq", "ult", "une", "uno")


def _bits(type_: str) -> int:
    return 64 if type_ == "index" else int(type_[1:])


class _Nest:
    def __init__(self, seed: int, hazards: bool) -> None:
        self.random = random.Random(seed)
        self.risk = self.random.choice((0, 0.03, 0.1)) if hazards else 0
        self.lines: list[str] = []
        self.functions: list[str] = []
        self.scope: list[tuple[str, str]] = []
        self.count = 0

    def dares(self) -> bool:
        return self.random.random() < self.risk

    def name(self, type_: str) -> str:
        self.count += 1
        self.scope.append((f"%v{self.count}", type_))
        return f"%v{self.count}"

    def emit(self, text: str, type_: str) -> str:
        self.lines.append(f"{(name := self.name(type_))} = {text}")
        return name

    def constant(self, number: float, type_: str) -> str:
        return self.emit(f"arith.constant {number} : {type_}", type_)

    def pick(self, type_: str) -> str:
        names = [name for name, each in self.scope if each == type_]
        if type_.startswith("memref") or (names and self.random.random() < 0.85):
            return self.random.choice(names[-4:])
        if type_ in _FLOATS:
            return self.constant(self.random.choice((0.0, -0.0, 0.3, -7.5, 3.5e30)), type_)
        top = 1 << _bits(type_) - 1
        return self.constant(self.random.choice((0, 1, 3, -1, top - 1, -top)) if top > 1 else 1, type_)

    def below(self, limit: int, type_: str) -> str:
        return self.emit(f"arith.remui {self.pick(type_)}, {self.constant(limit, type_)} : {type_}", type_)

    def element(self) -> tuple[str, str]:
        type_ = self.random.choice(_TYPES)
        buffer = f"memref<{_SIZE}x{type_}>"
        return f"{self.pick(buffer)}[{self.below(_SIZE + self.dares(), 'index')}] : {buffer}", type_

    def arithmetic(self) -> None:
        type_ = self.random.choice(_TYPES)
        kinds = _ON_FLOATS if type_ in _FLOATS else _ON_INTEGERS + (_DIVISIONS + _SHIFTS) * (type_ != "i1")
        kind, left, right = self.random.choice(kinds), self.pick(type_), self.pick(type_)
        if kind in _DIVISIONS + _SHIFTS and not self.dares():
            right = self.emit(
                f"arith.addi {self.below(6, type_)}, {self.constant(1, type_)} : {type_}", type_
            )
        self.emit(f"arith.{kind} {left}, {right} : {type_}", type_)

    def conversion(self) -> None:
        source, target = self.random.sample(_TYPES, 2)
        is_wider = _bits(target) > _bits(source)
        if source in _FLOATS:
            kind = ("extf" if is_wider else "truncf") if target in _FLOATS else "fptosi" * bool(self.risk)
        elif target in _FLOATS:
            kind = self.random.choice(("sitofp", "uitofp"))
        elif "index" in (source, target):
            kind = self.random.choice(("index_cast", "index_castui"))
        else:
            kind = self.random.choice(("extsi", "extui")) if is_wider else "trunci"
        if kind and ("fp" not in kind or "index" not in (source, target)):
            self.emit(f"arith.{kind} {self.pick(source)} : {source} to {target}", target)

    def test(self) -> str:
        type_ = self.random.choice(_TYPES)
        kind, tests = ("cmpf", _FLOAT_TESTS) if type_ in _FLOATS else ("cmpi", _INTEGER_TESTS)
        operands = f"{self.pick(type_)}, {self.pick(type_)}"
        return self.emit(f"arith.{kind} {self.random.choice(tests)}, {operands} : {type_}", "i1")

    def carried_type(self) -> str:
        return self.random.choice((*_TYPES, f"memref<{_SIZE}xi32>"))

    def select(self) -> None:
        type_ = self.carried_type()
        self.emit(f"arith.select {self.test()}, {self.pick(type_)}, {self.pick(type_)} : {type_}", type_)

    def affine(self) -> None:
        kind, results = self.random.choice(
            (("apply", "i * 3 - j ceildiv 2"), ("min", "i mod 3, j floordiv 2"))
        )
        operands = f"{self.below(50, 'index')}, {self.below(9, 'index')}"
        self.emit(f"affine.{kind} affine_map<(i, j) -> ({results})>({operands})", "index")

    def load(self) -> None:
        place, type_ = self.element()
        self.emit(f"memref.load {place}", type_)

    def store(self) -> None:
        place, type_ = self.element()
        self.lines.append(f"memref.store {self.pick(type_)}, {place}")

    def show(self) -> None:
        type_ = self.random.choice(("i8", "i32", "i64", "index"))
        self.lines.append(f"vector.print {self.pick(type_)} : {type_}")

    def scratch(self) -> None:
        buffer = f"memref<{_SIZE}xi32>"
        source, is_on_heap = self.pick(buffer), self.random.random() < 0.5
        copy = self.emit(f"memref.{'alloc' if is_on_heap else 'alloca'}() : {buffer}", buffer)
        self.lines += [f"memref.copy {source}, {copy} : {buffer} to {buffer}"] * (not self.dares())
        self.emit(f"memref.load {copy}[{self.below(_SIZE, 'index')}] : {buffer}", "i32")
        self.lines += [f"memref.dealloc {copy} : {buffer}"] * (is_on_heap and not self.dares())
        if not self.dares():
            self.scope.remove((copy, buffer))

    def late_hazard(self) -> None:
        """Something goes wrong once the outermost loop is under way."""
        if not self.risk or ("%trip", "index") not in self.scope:
            return
        trip, buffer = self.constant(self.random.randrange(5, 30), "index"), f"memref<{_SIZE}xi32>"
        is_now = self.emit(f"arith.cmpi eq, %trip, {trip} : index", "i1")
        if self.random.random() < 0.3:
            self.lines += [f"scf.if {is_now} {{", f"memref.dealloc %i32 : {buffer}", "}"]
        elif self.random.random() < 0.2:
            self.lines.append(f'cf.assert {self.emit(f"arith.cmpi ne, %trip, {trip} : index", "i1")}, "late"')
        else:
            chosen = self.emit(f"arith.select {is_now}, %unset, %i32 : {buffer}", "hidden")
            self.emit(f"memref.load {chosen}[{self.below(_SIZE, 'index')}] : {buffer}", "i32")

    def body(self, depth: int, types: list[str], end: str = "scf.yield", more: str = "") -> None:
        simple = [self.arithmetic] * 6 + [self.conversion, self.load, self.store] * 3
        simple += [self.select, self.affine, self.show, self.scratch, self.late_hazard]
        nested = (self.choice, self.switch, self.loop, self.parallel, self.while_, self.call)
        for _ in range(self.random.randint(2, 7) + 2 * depth):
            if depth and self.random.random() < 0.25:
                self.random.choice(nested)(depth - 1)
            else:
                self.random.choice(simple)()
        values, types = [*map(self.pick, types), *[more] * bool(more)], types + ["index"] * bool(more)
        self.lines.append(f"{end} {', '.join(values)} : {', '.join(types)}")

    def regions(self, depth: int, type_: str, *headers: str) -> None:
        result, outer = self.name(type_), self.scope[:-1]
        for number, header in enumerate(headers):
            self.lines.append(header if number else f"{result} = {header}")
            self.scope = list(outer)
            self.body(depth, [type_])
        self.lines.append("}")
        self.scope = [*outer, (result, type_)]

    def choice(self, depth: int) -> None:
        type_ = self.carried_type()
        self.regions(depth, type_, f"scf.if {self.test()} -> {type_} {{", "} else {")

    def switch(self, depth: int) -> None:
        type_ = self.random.choice(_TYPES)
        first = f"scf.index_switch {self.below(4, 'index')} -> {type_} case 0 {{"
        self.regions(depth, type_, first, "} case 2 {", "} default {")

    def loop(self, depth: int, trips: int = 0) -> None:
        types = [self.carried_type() for _ in range(2)]
        low = self.constant(0, "index") if trips else self.below(2, "index")
        high = self.constant(trips, "index") if trips else self.below(7, "index")
        step = self.below(2, "index") if self.dares() else self.constant(1, "index")
        initial, results, outer = [*map(self.pick, types)], [*map(self.name, types)], list(self.scope)
        del self.scope[-2:]
        variable = "%trip" if trips else self.name("index")
        self.scope.append((variable, "index"))
        carried = ", ".join(f"{self.name(type_)} = {value}" for type_, value in zip(types, initial))
        header = f"scf.for {variable} = {low} to {high} step {step} iter_args({carried})"
        self.lines.append(f"{', '.join(results)} = {header} -> ({', '.join(types)}) {{")
        self.body(depth, types)
        self.lines.append("}")
        self.scope = outer

    def parallel(self, depth: int) -> None:
        type_, is_affine = self.random.choice(("i32", "i64")), self.random.random() < 0.5
        rows, zero, one = self.below(4, "index"), self.constant(0, "index"), self.constant(1, "index")
        initial, result, outer = self.pick(type_), self.name(type_), list(self.scope)
        self.scope.pop()
        variables = f"({self.name('index')}, {self.name('index')})"
        if is_affine:
            self.lines.append(
                f'{result} = affine.parallel {variables} = (0, 1) to (2, 3) reduce ("addi") -> {type_} {{'
            )
            self.body(depth, [type_], "affine.yield")
        else:
            bounds = f"({zero}, {zero}) to ({rows}, {rows}) step ({one}, {one})"
            self.lines.append(
                f"{result} = scf.parallel {variables} = {bounds} init ({initial}) -> {type_} {{"
            )
            self.body(depth, [type_], "scf.reduce(")
            self.lines[-1] += f") {{ ^bb0(%p: {type_}, %q: {type_}):"
            self.lines += [f"%both = arith.xori %p, %q : {type_}", f"scf.reduce.return %both : {type_} }}"]
        self.lines.append("}")
        self.scope = outer

    def while_(self, depth: int) -> None:
        type_ = self.carried_type()
        initial, trips = self.pick(type_), self.below(self.random.choice((4, 4, 40)), "index")
        zero, step = self.constant(0, "index"), self.constant(int(not self.dares()), "index")
        result, outer, types = self.name(type_), list(self.scope), f"{type_}, index"
        self.scope.pop()
        value, left = self.name(type_), self.name("index")
        header = f"scf.while ({value} = {initial}, {left} = {trips}) : ({types}) -> ({types})"
        self.lines.append(f"{result}, {result}_ = {header} {{")
        goes_on = self.emit(f"arith.cmpi sgt, {left}, {zero} : index", "hidden")
        self.lines += [f"scf.condition({goes_on}) {value}, {left} : {types}", "} do {"]
        self.lines.append(f"^bb0({value}: {type_}, {left}: index):")
        self.body(depth, [type_], more=self.emit(f"arith.subi {left}, {step} : index", "index"))
        self.lines.append("}")
        self.scope = outer

    def call(self, depth: int) -> None:
        types, result = [*_TYPES, *(f"memref<{_SIZE}x{t}>" for t in _TYPES)], self.random.choice(_TYPES)
        arguments, name = ", ".join(map(self.pick, types)), f"@f{self.count}_{len(self.functions)}_{depth}"
        self.emit(f"func.call {name}({arguments}) : ({', '.join(types)}) -> {result}", result)
        outer, self.lines, self.scope = (self.lines, self.scope), [], []
        parameters = ", ".join(f"{self.name(type_)}: {type_}" for type_ in types)
        self.body(depth, [result], "return")
        self.functions += [f"func.func private {name}({parameters}) -> {result} {{", *self.lines, "}"]
        self.lines, self.scope = outer


def program(seed: int, hazards: bool = False, trips: int = 40) -> str:
    """A `@main` that prints some of its values as it goes, and all of its buffers of integers at the end."""
    nest = _Nest(seed, hazards)
    buffers = {f"%{type_}": f"memref<{_SIZE}x{type_}>" for type_ in _TYPES}
    nest.lines.append(f"%unset = memref.alloca() : memref<{_SIZE}xi32>")
    for (name, buffer), type_ in zip(buffers.items(), _TYPES):
        nest.lines.append(f"{name} = memref.alloc() : {buffer}")
        nest.scope.append((name, buffer))
        values = [nest.pick(type_) for _ in range(3)]
        for index in range(_SIZE - nest.dares()):
            nest.lines.append(f"affine.store {values[index % 3]}, {name}[{index}] : {buffer}")
    nest.loop(2, trips)
    for type_ in _INTEGERS[1:]:
        load = f"%x = affine.load %{type_}[%i] : {buffers[f'%{type_}']}"
        nest.lines += [f"affine.for %i = 0 to {_SIZE} {{", load, f"vector.print %x : {type_}", "}"]
    nest.lines += [f"memref.dealloc {name} : {buffer}" for name, buffer in buffers.items()]
    return "\n".join([*nest.functions, "func.func @main() {", *nest.lines, "return", "}", ""])

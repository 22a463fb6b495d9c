"""The locals of a generated function, and how they pass to and from the closures.

A number that is unknown or unset is boxed while it is a local. Python then raises on any use of it, upon
which the op's closure runs instead. So the common case pays for no test.

The code's own locals are `env`, the run's clock `s`, and the `limit` at which its budget is next looked at.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from memlab.interpreter import dispatch
from memlab.interpreter.core.backward_slice import uses_from_outside
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.generated.expressions import Expression, lifted, range_of
from memlab.interpreter.generated.source import Source, listed
from memlab.interpreter.numeric.scalars import literal, struct_of
from memlab.interpreter.ops.constants import constant
from memlab.interpreter.records.values import CANNOT_COMPUTE, Buffer, Env
from memlab.ir import Op, Type, Value

_MOST_BITS = 128
_CLOSURES_PER_HANDOVER = 2  # what it costs


class Boxed:
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("the value is boxed")

    __bool__ = __eq__ = __ne__ = _refuse


def is_plain(type_: Type) -> bool:
    """Whether generated code computes with values of this type."""
    if type_.is_float:
        return struct_of(type_) is not None
    return type_.is_integer and 0 < type_.integer_bits <= _MOST_BITS and not type_.is_unsigned


def boxer(type_: Type) -> Callable[[Any], Any]:
    """The function that makes a local of what the environment holds."""
    if not is_plain(type_):
        return lambda x: x
    if known := range_of(type_):
        low, high = known
        return lambda x: +x if type(x) in (int, bool) and low <= x <= high else Boxed(x)
    return lambda x: x if type(x) is float else Boxed(x)


def unboxed(local: Any) -> Any:
    return local.value if type(local) is Boxed else local


def _renamed(held: Any, name: Value, op: Op, how: str) -> Any:
    return held.renamed(name, op, how) if type(held) is Buffer else held


def inputs_of(op: Op) -> list[Value]:
    return list(dict.fromkeys([*op.operands, *(value for _, value in uses_from_outside(op))]))


class Frame(Source):
    """`ahead` counts the steps that the code has taken here and not yet added to `s`."""

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self.machine = machine
        self.ahead = 0
        self.handovers = [0]  # how often the code has called a closure
        self.locals: dict[Value, str] = {}
        self.defined: set[Value] = set()
        self.on_definition: dict[Value, Callable[[], None]] = {}  # writes what is worked out once for a value

    def local(self, value: Value) -> str:
        if value not in self.locals:
            self.locals[value] = self.fresh()
        return self.locals[value]

    def expression(self, value: Value) -> Expression:
        op = value.op
        is_integer = value.type.is_integer and is_plain(value.type)
        if op and is_integer and dispatch.sole_builder(self.machine, op) is constant:
            return lifted(literal((op.attr("value") or "").partition(" : ")[0], value.type))
        return Expression(self.local(value), range_of(value.type) if is_integer else None)

    def texts(self, values: Iterable[Value]) -> list[str]:
        return [self.expression(value).text for value in values]

    def operands(self, op: Op) -> Env:
        """An environment in which the op's meaning gives expressions."""
        return {value: self.expression(value) for value in op.operands}

    def define(self, values: Iterable[Value]) -> None:
        """Call it once their locals are assigned."""
        for value in values:
            self.defined.add(value)
            if value in self.on_definition:
                self.on_definition[value]()

    def bind(self, names: Sequence[Value], texts: Sequence[str], op: str, how: str) -> None:
        """As the machine's `bind` does."""
        renamed = [
            text
            if is_plain(name.type)
            else f"{self.refer(_renamed)}({text}, {self.refer(name)}, {op}, {self.refer(how)})"
            for name, text in zip(names, texts)
        ]
        self.assign(map(self.local, names[: len(texts)]), renamed)
        self.define(names)

    @property
    def now(self) -> str:
        return f"s + {self.ahead}" if self.ahead else "s"

    def catch_up(self) -> None:
        """Ways through the code may meet only where `s` is up to date."""
        if self.ahead:
            self.add(f"s += {self.ahead}")
            self.ahead = 0

    def decide(self, op: Op, kind: str, number: int | str) -> None:
        latest = [0, number if isinstance(number, int) else 0]
        self.machine.heap.hot_path.append((op, kind, latest))
        self.catch_up()
        self.add(f"{self.refer(latest)}[0] = s")
        if isinstance(number, str):
            self.add(f"{self.refer(latest)}[1] = {number}")

    def hand_over(
        self, action: Callable[..., Any], inputs: Sequence[Value], outputs: Sequence[Value], *more: str
    ) -> str:
        """Call `action(env, more)` with the inputs in the environment. Gives the local with its result."""
        machine, heap, ahead, handovers = self.machine, self.machine.heap, self.ahead, self.handovers
        boxers = [(value, boxer(value.type)) for value in outputs]

        # No call here takes starred arguments, since deep recursion would then fill the C stack.
        def call(env: Env, step: int, given: tuple[Any, ...], rest: tuple[Any, ...]) -> list[Any]:
            handovers[0] += 1
            machine.closures_run += _CLOSURES_PER_HANDOVER
            for value, local in zip(inputs, given):
                env[value] = local.value if type(local) is Boxed else local
            heap.step = step + ahead
            result = action(env, rest)
            found = [heap.step - ahead, machine.max_steps - machine.extra_work, result]
            for value, box in boxers:
                found.append(box(env.get(value)))
            return found

        result, given = self.fresh(), listed(self.texts(inputs))
        targets = listed(["s", "limit", result, *map(self.local, outputs)])
        self.add(f"{targets}= {self.refer(call)}(env, s, ({given}), ({listed(more)}))")
        self.define(outputs)
        return result

    def run_closure(self, op: Op, position: int) -> None:
        """Run an op, which is at this position in its block, as the machine does."""
        machine, block = self.machine, op.block

        def run(env: Env, _: object) -> None:
            try:
                machine.code[block].steps[position][1](env)
            except CANNOT_COMPUTE as error:
                machine.handle(op, env, error)

        self.hand_over(run, inputs_of(op), op.results)

    @contextmanager
    def attempt(self, op: Op, position: int) -> Iterator[None]:
        """If the lines within raise, which they may only before they change memory, the closure runs."""
        with self.under("try"):
            yield
        with self.under("except UNUSUAL"):
            self.run_closure(op, position)

    def require(self, condition: str) -> None:
        self.add(f"if not ({condition}): raise TypeError")

    def examine(self, operands: Iterable[Expression], results: Iterable[Expression] = ()) -> None:
        """Raise if an operand is boxed, unless working out the results does."""
        examined = {text for result in results for text in result.examined}
        self.add(*(f"+{x}" for x in operands if x.constant is None and x.text not in examined))

    def spill(self) -> None:
        """Put every local that has been assigned into the environment."""
        values = self.locals

        def spill(env: Env, found: dict[str, Any]) -> None:
            env.update((value, unboxed(found[name])) for value, name in values.items() if name in found)

        self.add(f"{self.refer(spill)}(env, locals())")

    def finish(self, parameters: str, arguments: Container[Value] = ()) -> Callable[..., Any]:
        """The function. It starts by fetching its `arguments`, and the values that it does not define."""
        machine, body, self.lines = self.machine, self.lines, []
        self.add("s = started = heap.step", "limit = machine.max_steps - machine.extra_work")
        for value in [v for v in self.locals if v not in self.defined or v in arguments]:
            self.add(f"{self.local(value)} = {self.refer(boxer(value.type))}(env.get({self.refer(value)}))")
            self.define([value])
        self.lines += body
        return self.function(parameters, machine=machine, heap=machine.heap)

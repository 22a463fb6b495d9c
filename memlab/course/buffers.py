"""Finding the buffers of a program, and saying where they come from."""

from __future__ import annotations

from memlab.analysis.flow import ARGUMENT, Origin
from memlab.errors import InputError, Refusal
from memlab.ir import Op, Value
from memlab.program import Program
from memlab.semantics import GLOBAL, STACK, Role

_SOURCES = {
    ARGUMENT: "which the caller lends",
    GLOBAL: "which belongs to a global and is never freed",
    STACK: "which is on the stack and ends by itself",
    "manual": "which is marked to be freed by hand",
    "memory": "which is loaded from memory",
    "unknown": "whose source is unknown",
}


def require_contracts(program: Program) -> None:
    for op in program.contracts.unknown_among(op for function in program.functions for op in function.walk()):
        raise Refusal(f"no answer can be marked until '{op.name}' has a contract")


def buffers_of(function: Op) -> list[Value]:
    values: list[Value] = []
    for op in function.walk():
        values += op.results
        values += (arg for region in op.regions for block in region.blocks for arg in block.args)
    return [value for value in values if value.type.is_buffer]


def buffer_named(program: Program, name: str, function: str | None) -> Value:
    """The buffer of that name in `function` or, if that has none, in the whole program."""
    for functions in ([program.function(function)] if function else [], program.functions):
        found = [v for each in functions for v in buffers_of(each) if v.name == name.removeprefix("%")]
        if len(found) > 1:
            raise InputError(f"several buffers are called {name}; choose one with function=, or rename it")
        if found:
            return found[0]
    raise InputError(f"there is no buffer called {name}")


def where_from(program: Program, value: Value) -> str:
    """A sentence that names the value's origins."""
    origins = program.analysis.origins_of(value)
    if len(origins) == 1 and origins[0].value is value:
        return f"{value!r} is a buffer {_story(program, origins[0]).replace('which', 'that', 1)}."
    stories = [
        f"{'a buffer' if origin.value is value else f'{origin.value!r},'} {_story(program, origin)}"
        for origin in origins
    ]
    verb = "may be" if len(stories) > 1 else "is another name for"
    return f"{value!r} {verb} {', or '.join(stories) or 'no buffer'}."


def _story(program: Program, origin: Origin) -> str:
    op = origin.value.op
    if origin.kind in _SOURCES:
        return _SOURCES[origin.kind]
    if op and program.contracts.effects(op).role is Role.CALL:
        return f"which the call on line {op.line} hands over"
    return f"which line {origin.value.line} allocates"

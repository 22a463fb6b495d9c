"""Turns pointers that can only name functions of the module back into function values.

    %f = llvm.mlir.addressof @g : !llvm.ptr            %f = func.constant @g : (i64) -> ()
    llvm.call %f(%x) : !llvm.ptr, (i64) -> ()    =>    func.call_indirect %f(%x) : (i64) -> ()

Such a pointer passes only through selects, branches, and the calls and returns of private functions.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from memlab.ir import Op, Symbols, Type, Value
from memlab.ir.graphs import reachable
from memlab.ir.symbols import has_body
from memlab.ir.types import TypeKind
from memlab.semantics.flow import successor_operands

_PRIVATE = ("#llvm.linkage<private>", "#llvm.linkage<internal>")
_SOME_FUNCTION = Type("() -> ()")


def is_private(function: Op) -> bool:
    return function.attr("linkage") in _PRIVATE or function.attr("sym_visibility") == '"private"'


def as_function_values(ops: Sequence[Op], symbols: Symbols) -> dict[Value, Op]:
    """Gives each value that was changed, with a function whose type it must get once that is rewritten."""
    addresses = (op for op in ops if op.name == "llvm.mlir.addressof")
    named = {op.results[0]: symbols.lookup(op, op.attr("global_name") or "") for op in addresses}
    functions = {v: f for v, f in named.items() if f and f.name == "llvm.func" and has_body(f)}
    if not functions:
        return {}
    links: dict[Value, list[Value]] = {}
    calls: dict[Value, list[Op]] = {}
    escaping: set[Value] = set()
    received = set(functions)
    for op, source, target in _flows(ops, symbols, set(functions.values())):
        if source.type.kind is not TypeKind.POINTER:
            continue
        if target is None:
            escaping.add(source)
        elif target is source and op.name == "llvm.call" and op.attr("callee") is None:
            calls.setdefault(source, []).append(op)
        else:
            links.setdefault(source, []).append(target)
            links.setdefault(target, []).append(source)
            received.add(target)
    changed: dict[Value, Op] = {}
    for start, function in functions.items():
        if start in changed or start not in links:
            continue
        group = list(reachable([start], lambda value: links.get(value, ())))
        types = {functions[value].attr("function_type") for value in group if value in functions}
        callers = [call for value in group for call in calls.get(value, ())]
        fits = len(types) == 1 and all(_fits(call, function) for call in callers)
        if fits and received.issuperset(group) and escaping.isdisjoint(group):
            changed.update(dict.fromkeys(group, function))
    for value in changed:
        value.type = _SOME_FUNCTION
        if value in functions and value.op:
            value.op.become("func.constant", f"value = {value.op.attr('global_name')}")
        for call in calls.get(value, ()):
            call.become("func.call_indirect")
    return changed


def _fits(call: Op, function: Op) -> bool:
    def types(values: Sequence[Value]) -> list[Type]:
        return [value.type for value in values]

    returned = all(types(end.operands) == types(call.results) for end in _returns(function))
    return returned and types(call.operands[1:]) == types(function.blocks[0].args)


def _returns(function: Op) -> list[Op]:
    return [block.ops[-1] for block in function.blocks if block.ops[-1].name == "llvm.return"]


def _flows(
    ops: Sequence[Op], symbols: Symbols, address_taken: set[Op]
) -> Iterator[tuple[Op, Value, Value | None]]:
    """Each operand with the value that it becomes, itself if it is called, or None for any other use."""
    callees = {op: symbols.callee(op) for op in ops if op.name == "llvm.call"}
    closed = {f for f in callees.values() if f and has_body(f) and is_private(f) and f not in address_taken}
    closed -= {symbols.callee(op) for op in ops if op not in callees}
    for op in ops:
        targets: list[Value | None] = []
        if op.name == "llvm.select":
            targets = [None, *op.results * 2]
        elif op.name in ("llvm.br", "llvm.cond_br", "llvm.switch"):
            own = len(op.operands) - sum(map(len, successor_operands(op)))
            targets = [*[None] * own, *(argument for block in op.successors for argument in block.args)]
        elif op.successors:
            yield from ((op, argument, None) for block in op.successors for argument in block.args)
        elif op in callees and op.attr("callee") is None:
            targets = [op.operands[0]]
        elif (callee := callees.get(op)) and callee in closed:
            targets = list(callee.blocks[0].args)
            for end in _returns(callee):
                yield from ((end, value, result) for value, result in zip(end.operands, op.results))
        elif op.name == "llvm.return" and op.block.region.op in closed:
            continue
        targets += [None] * (len(op.operands) - len(targets))
        yield from ((op, source, target) for source, target in zip(op.operands, targets))

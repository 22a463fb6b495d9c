"""Whether the role and the regions in a contract fit an op. Each function gives the problem, or ""."""

from __future__ import annotations

from collections.abc import Sequence

from memlab.ir import Op, Symbols, Type, Value
from memlab.ir.symbols import signature
from memlab.ir.types import TypeKind
from memlab.semantics.flow import (
    enclosing_function,
    entry_operands,
    exits,
    forwarded,
    region_channels,
    successor_operands,
)
from memlab.semantics.model import PARENT, RegionFlow, Role
from memlab.semantics.table import Contracts

_REGION_COUNTS = {"once": 1, "loop": 1, "while": 2}


def control_problem(op: Op, contracts: Contracts, symbols: Symbols, is_named: bool) -> str:
    """`is_named` is false for a dialect's contract, whose `regions` are only for its ops that have some."""
    contract = contracts.effects(op).contract
    if contract.role in (Role.YIELD, Role.RETURN):
        problem = _terminator_problem(op, contract.role, contracts)
    elif contract.role is Role.BRANCH:
        problem = _branch_problem(op)
    elif contract.role is Role.CALL:
        problem = _call_problem(op, symbols)
    elif contract.role in (Role.FUNCTION, Role.MODULE):
        problem = _symbol_problem(op, contract.role, contracts)
    else:
        problem = 'the op has successors, so it needs role = "branch"' if op.successors and is_named else ""
    flow = contract.regions
    if problem or flow is None or not (op.regions or is_named):
        return problem
    if not op.regions:
        return "it describes regions, and the op has none"
    if op.name in contracts.builtin and contract.orders:
        return ""  # its regions are the built-in ones
    if flow.kind == "body":
        return _body_problem(op) if is_named else ""
    return _shape_problem(op, flow) or _entry_problem(op, flow, contracts) or _channel_problem(op, contracts)


def _types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def _mismatch(sent: Sequence[Type], received: Sequence[Type]) -> str:
    """A buffer may change its type on the way, as by a cast."""
    if len(sent) == len(received) and all(
        a.kind == b.kind or (a.is_buffer and b.is_buffer) for a, b in zip(sent, received)
    ):
        return ""
    return f"passes ({', '.join(map(str, sent))}) where ({', '.join(map(str, received))}) is expected"


def _terminator_problem(op: Op, role: Role, contracts: Contracts) -> str:
    name, parent = role.name.lower(), op.parent
    if parent is None or op is not op.block.ops[-1] or op.results or op.successors or op.regions:
        return f"a {name} ends its block, and has no results, successors or regions"
    around = contracts.effects(parent)
    if role is Role.YIELD:
        gives_results = around.role is Role.FUNCTION and bool(op.operands)
        return 'it gives the results of a function, so its role is "return"' if gives_results else ""
    if around.role is not Role.FUNCTION:
        return f"it is in '{parent.name}', which is no function" if around.contract.regions else ""
    if parent.attr("function_type") is None:
        return ""
    wrong = _mismatch(_types(forwarded(op, contracts)), signature(parent)[1])
    return wrong and f"the return {wrong}"


def _branch_problem(op: Op) -> str:
    if not op.successors:
        return "a branch needs a successor"
    groups = successor_operands(op)
    if len(op.successors) > 1 and sum(map(len, groups)) >= len(op.operands):
        return "a branch with several successors needs an operand that chooses"
    found = (_mismatch(_types(sent), _types(to.args)) for sent, to in zip(groups, op.successors))
    return next((f"the branch {wrong}" for wrong in found if wrong), "")


def _call_problem(op: Op, symbols: Symbols) -> str:
    if op.regions or op.successors:
        return "a call has no regions or successors"
    if op.attr("callee") is None:
        is_indirect = bool(op.operands) and op.operands[0].type.kind is TypeKind.OTHER
        return "" if is_indirect else "a call needs a `callee` attribute, or a function as operand 0"
    callee = symbols.callee(op)
    if callee is None:
        return f"its callee, {op.attr('callee')}, is not a function of this program"
    if callee.attr("function_type") is None:
        return ""
    parameters, results = signature(callee)
    if wrong := _mismatch(_types(op.operands), parameters):
        return f"the call {wrong}"
    wrong = _mismatch(results, _types(op.results))
    return wrong and f"the callee {wrong}"


def _symbol_problem(op: Op, role: Role, contracts: Contracts) -> str:
    name = role.name.lower()
    if len(op.regions) != 1 or op.operands or op.results:
        return f"a {name} has one region, and no operands or results"
    if role is Role.FUNCTION and not op.symbol:
        return "a function needs a `sym_name` attribute"
    if op.parent and contracts.effects(enclosing_function(op.parent, contracts)).role is Role.FUNCTION:
        return f"a {name} cannot be within a function"
    return ""


def _body_problem(op: Op) -> str:
    if any(arg.type.is_buffer for region in op.regions for block in region.blocks[:1] for arg in block.args):
        return 'no buffer goes into a "body" as a value, but a region takes one as an argument'
    return ""


def _shape_problem(op: Op, flow: RegionFlow) -> str:
    count = _REGION_COUNTS.get(flow.kind, len(op.regions))
    if count != len(op.regions):
        return f'the number of regions is {count} for "{flow.kind}", and {len(op.regions)} in the op'
    if flow.edges and flow.kind != "graph":
        return f'"{flow.kind}" has edges of its own; leave out either the kind or the edges'
    edges = flow.edges_of(op)
    for end in (end for edge in edges for end in edge if end != PARENT):
        if end >= count or not op.regions[end].blocks:
            return f"an edge names region {end}, which is {'missing' if end >= count else 'empty'}"
    reached = {PARENT}
    for _ in op.regions:
        reached |= {target for source, target in edges if source in reached}
    for number in (i for i, region in enumerate(op.regions) if region.blocks):
        if number not in reached:
            return f'no edges lead from "parent" to region {number}'
        if not any(source == number for source, _ in edges):
            return f"no edge leaves region {number}"
    return "" if any(target == PARENT for _, target in edges) else 'no edge leads back to "parent"'


def _entry_problem(op: Op, flow: RegionFlow, contracts: Contracts) -> str:
    entering = entry_operands(op, contracts)
    if entering != op.operands[len(op.operands) - len(entering) :]:
        return "the operands that go into the regions must be the op's last"
    for number, region in enumerate(op.regions):
        if not region.blocks:
            continue
        arguments = region.blocks[0].args
        if not 0 <= flow.leading_arguments <= len(arguments):
            return f"leading_arguments is {flow.leading_arguments}, and region {number} has {len(arguments)}"
        if any(argument.type.is_buffer for argument in arguments[: flow.leading_arguments]):
            return f"a leading argument of region {number} is a buffer, which nothing would explain"
        if (op.results or arguments[flow.leading_arguments :]) and not exits(region, contracts):
            return f'region {number} does not end in an op with role = "yield"'
    return ""


def _channel_problem(op: Op, contracts: Contracts) -> str:
    for channel in region_channels(op, contracts):
        for sender in channel.senders:
            for receiver in channel.receivers:
                if wrong := _mismatch(_types(sender.values), _types(receiver.values)):
                    source = "the op" if sender.op is op else f"'{sender.op.name}' on line {sender.op.line}"
                    target = "the results" if receiver.owner is op else "a region's arguments"
                    return f"by its `regions`, {source} {wrong} as {target}"
    return ""

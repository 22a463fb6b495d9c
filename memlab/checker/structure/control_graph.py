"""A function as straight-line nodes in running order, with every loop, structured or not, made explicit."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeVar

from memlab.checker.structure.branch_operands import (
    branch_selector,
    counted_loop,
    region_selector,
)
from memlab.ir import Block, Op, Region, Value
from memlab.ir.graphs import components
from memlab.semantics import PARENT, Contracts, RegionFlow, Role
from memlab.semantics.dialects import definition_of, llvm
from memlab.semantics.flow import entry_operands, forwarded, successor_operands

T = TypeVar("T", bound=Hashable)
_BODY = RegionFlow("body")


class FlowEdge(NamedTuple):
    """`values` go to the target's parameters, with None for an unknown. `label` names it in a witness."""

    target: FlowNode
    values: Sequence[Value | None]
    label: int = 0


class FlowNode:
    """Ops that run in a row, and then a choice among `edges` that `end` makes.

    With `cases`, `selector` picks edge 0 by default and then one edge per case. Otherwise it picks edge 0
    if it is true. Without a selector, any edge may be taken.
    """

    __slots__ = (
        "block",
        "borders_a_loop",
        "cases",
        "closes",
        "edges",
        "end",
        "opens",
        "ops",
        "parameters",
        "returns",
        "selector",
    )

    def __init__(self, parameters: Sequence[Value], end: Op, block: Block | None = None) -> None:
        self.parameters, self.end = parameters, end
        self.block = block  # the block that starts here
        self.opens: Op | None = None  # the op whose stack scope starts before the ops
        self.ops: list[Op] = []
        self.closes: Op | None = None  # the op whose stack scope ends after them
        self.returns: list[Value] | None = None
        self.selector: Value | None = None
        self.cases: Sequence[int] | None = None
        self.edges: list[FlowEdge] = []
        self.borders_a_loop = False  # whether it is a header or an exit of one


class FlowLoop:
    """Nodes and inner loops on a cycle, which is entered at `headers` and left for `exits`.

    `carried` values change with each iteration, and `captured` ones are defined before the loop. `results`
    are the parameters of the exits and the `live_out` values, which are defined within and used afterwards.
    `counterparts` has, for each result, the carried value that it is the final form of, if any.
    A `passive` loop affects no lifetime. `most_carried` counts buffers, here or in an inner loop.
    """

    def __init__(
        self, headers: list[FlowNode], items: Items, live_out: list[Value], contracts: Contracts
    ) -> None:
        self.headers, self.items, self.live_out = headers, items, live_out
        nodes = [item for item in items if isinstance(item, FlowNode)]
        loops = [item for item in items if isinstance(item, FlowLoop)]
        self.passive: bool = all(_is_passive(item, contracts) for item in items)
        defined = {value for item in items for value in _definitions(item)}
        used = dict.fromkeys(value for item in items for value in _uses(item))
        self.captured: list[Value] = [value for value in used if value and value not in defined]
        members = {*nodes, *(header for loop in loops for header in loop.headers)}
        targets = dict.fromkeys(target for item in items for target in _targets(item))
        self.exits: list[FlowNode] = [target for target in targets if target not in members]
        for node in (*headers, *self.exits):
            node.borders_a_loop = True
        self.carried = [value for header in headers for value in header.parameters]
        self.results = [*(value for target in self.exits for value in target.parameters), *live_out]
        self.counterparts = _counterparts(nodes, self.carried, self.results)
        buffers = sum(value.type.payload.is_buffer for value in self.carried)
        self.most_carried: int = max([buffers, *(loop.most_carried for loop in loops)])


def _is_passive(item: FlowNode | FlowLoop, contracts: Contracts) -> bool:
    if isinstance(item, FlowLoop):
        return item.passive
    if any(op.name in (*llvm.LIFETIME_MARKERS, "llvm.intr.stackrestore") for op in item.ops):
        return False
    return not any(
        e.fresh or e.frees or e.captures or e.contract.handles != () or e.role is Role.CALL
        for e in map(contracts.effects, item.ops)
    )


def _definitions(item: FlowNode | FlowLoop) -> list[Value]:
    if isinstance(item, FlowLoop):
        return item.live_out
    return [*item.parameters, *(result for op in item.ops for result in op.results)]


def _uses(item: FlowNode | FlowLoop) -> Sequence[Value | None]:
    if isinstance(item, FlowLoop):
        return item.captured
    sent = (value for edge in item.edges for value in edge.values)
    return [*(value for op in item.ops for value in op.operands), item.selector, *sent]


def _targets(item: FlowNode | FlowLoop) -> list[FlowNode]:
    return item.exits if isinstance(item, FlowLoop) else [edge.target for edge in item.edges]


def _counterparts(nodes: list[FlowNode], carried: list[Value], results: list[Value]) -> list[Value | None]:
    sent = {
        p: v for node in nodes for edge in node.edges for p, v in zip(edge.target.parameters, edge.values)
    }
    becomes = {sent.get(value): value for value in carried} | {value: value for value in carried}
    return [becomes.get(sent.get(value) or value) for value in results]


Items = list[FlowNode | FlowLoop]
_Leave = Callable[[FlowNode, list[Value]], None]


def function_graph(function: Op, contracts: Contracts) -> Items:
    """The nodes and loops of a function in running order, starting with its entry node."""

    def leave(node: FlowNode, values: list[Value]) -> None:
        node.returns = values

    body = function.regions[0]
    items: Items = []
    _Builder(contracts).region(body, _first_node(body.blocks[0]), leave, items)
    return items


def _first_node(block: Block) -> FlowNode:
    return FlowNode(block.args, block.region.op, block)


def _edge(target: FlowNode, values: Sequence[Value | None], label: int) -> FlowEdge:
    """An edge whose values fill the target's last parameters, which follow any induction variable."""
    missing = len(target.parameters) - len(values)
    padded = [*[None] * missing, *values] if missing >= 0 else values[: len(target.parameters)]
    pairs = zip(padded, target.parameters)
    return FlowEdge(
        target,
        [v if v and v.type.payload.is_buffer == p.type.payload.is_buffer else None for v, p in pairs],
        label,
    )


class _Builder:
    def __init__(self, contracts: Contracts) -> None:
        self._contracts = contracts

    def _arrange(
        self,
        entries: Sequence[T],
        successors: Callable[[T], Sequence[T]],
        nodes: dict[T, FlowNode],
        expand: Callable[[T, Items], None],
        live_out: Callable[[list[T]], list[Value]],
        items: Items,
    ) -> None:
        """Add the items of blocks or regions in running order."""
        entered = set(entries)
        for group in reversed(components(entries, lambda vertex: successors(vertex)[::-1])):
            if len(group) == 1 and group[0] not in successors(group[0]):
                expand(group[0], items)
            else:
                headers = [vertex for vertex in group if vertex in entered]
                rest = set(group).difference(headers)
                inner = {vertex: [s for s in successors(vertex) if s in rest] for vertex in group}
                body: Items = []
                self._arrange(headers, inner.__getitem__, nodes, expand, live_out, body)
                items.append(FlowLoop([nodes[h] for h in headers], body, live_out(group), self._contracts))
            entered.update(successor for vertex in group for successor in successors(vertex))

    def region(self, region: Region, first: FlowNode, leave: _Leave, items: Items) -> None:
        entry = region.blocks[0]
        if not entry.successors:
            self._block(entry, {entry: first}, leave, items)
            return
        nodes = {block: _first_node(block) for block in region.blocks} | {entry: first}
        users: dict[Value, list[Block]] = {}

        def live_out(blocks: list[Block]) -> list[Value]:
            if not users:
                for block in region.blocks:
                    for value in (v for outer in block.ops for op in outer.walk() for v in op.operands):
                        users.setdefault(value, []).append(block)
            inside = set(blocks)
            return [v for block in blocks for v in _defined(block) if not inside.issuperset(users.get(v, ()))]

        def expand(block: Block, into: Items) -> None:
            self._block(block, nodes, leave, into)

        self._arrange([entry], lambda block: block.successors, nodes, expand, live_out, items)

    def _block(self, block: Block, nodes: dict[Block, FlowNode], leave: _Leave, items: Items) -> None:
        node = nodes[block]
        items.append(node)
        for op in block.ops:
            if op.regions and not self._is_inert(op):
                node = self._region_op(op, node, items)
            else:
                node.ops.append(op)
        if block.ops:
            self._terminate(node, block.ops[-1], nodes, leave)
        else:
            leave(node, [])

    def _terminate(self, node: FlowNode, last: Op, nodes: dict[Block, FlowNode], leave: _Leave) -> None:
        node.end = last
        effects = self._contracts.effects(last)
        if last.successors:
            groups = successor_operands(last) if effects.declared else [[] for _ in last.successors]
            node.edges = [_edge(nodes[s], groups[i], i) for i, s in enumerate(last.successors)]
            if (only := definition_of(last).only_successor) is not None:
                node.edges = [node.edges[only]]
            elif effects.role is Role.BRANCH:
                node.selector, node.cases = branch_selector(last)
        elif effects.role in (Role.YIELD, Role.RETURN) or not effects.declared:
            leave(node, forwarded(last, self._contracts))
        elif not definition_of(last).is_unreachable:
            leave(node, [])

    def _is_inert(self, op: Op) -> bool:
        """Whether its regions only compute, as those of a linalg op do."""
        effects = self._contracts.effects
        if effects(op).role in (Role.FUNCTION, Role.MODULE):
            return True
        if (effects(op).contract.regions or _BODY).kind != "body":
            return False
        for block in (block for region in op.regions for block in region.blocks):
            for inner in block.ops:
                e = effects(inner)
                if inner.regions or e.touches_buffers or e.role in (Role.CALL, Role.ASSERT):
                    return False
                if any(v.block is not block and not v.type.is_float for v in inner.operands):
                    return False
        return True

    def _region_op(self, op: Op, before: FlowNode, items: Items) -> FlowNode:
        """End `before` at the op, add what is within, and return the node that follows."""
        flow = self._contracts.effects(op).contract.regions or _BODY
        is_body = flow.kind == "body"
        after = FlowNode(() if is_body else op.results, op)
        after.ops.append(op)
        nodes = {i: _first_node(region.blocks[0]) for i, region in enumerate(op.regions) if region.blocks}
        scope = op if flow.scopes_stack else None
        for first in nodes.values():
            first.opens = scope
        nodes[PARENT] = after
        targets = _region_successors(op, flow, nodes)
        count = counted_loop(op) if flow.kind == "loop" else None

        def connect(source: int, node: FlowNode, values: list[Value]) -> None:
            leading: list[Value] = []
            if source != PARENT:
                node.closes = scope
            if count:
                ops, node.selector, leading = count.enter() if source == PARENT else count.repeat()
                node.ops += ops
            elif len(targets[source]) > 1:
                ops, node.selector, node.cases = region_selector(node.end, flow, source)
                node.ops += ops
            values = [] if is_body else values
            node.edges = [
                _edge(nodes[t], values if t == PARENT else leading + values, t) for t in targets[source]
            ]

        def expand(number: int, into: Items) -> None:
            self.region(op.regions[number], nodes[number], lambda n, values: connect(number, n, values), into)

        before.end = op
        connect(PARENT, before, entry_operands(op, self._contracts))
        inner = {number: [t for t in found if t != PARENT] for number, found in targets.items()}
        if self._contracts.effects(op).runs_one_region:
            for number in inner[PARENT]:
                expand(number, items)
        else:
            self._arrange(inner[PARENT], inner.__getitem__, nodes, expand, lambda _: [], items)
        items.append(after)
        return after


def _region_successors(op: Op, flow: RegionFlow, numbers: Collection[int]) -> dict[int, list[int]]:
    """Where control may go from the op and from each region. An empty region leads back to the op."""
    targets: dict[int, list[int]] = {number: [] for number in numbers}
    for source, target in product(numbers, repeat=2) if flow.kind == "body" else flow.edges_of(op):
        if source in targets:
            targets[source].append(target if target in targets else PARENT)
    return targets


def _defined(block: Block) -> Iterator[Value]:
    yield from block.args
    for op in block.ops:
        yield from op.results

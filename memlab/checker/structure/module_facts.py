"""What the checker needs to know about a whole module before it looks at any function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, product

from memlab.checker.structure.control_graph import Items, function_graph
from memlab.checker.structure.pending_variables import PendingVariables
from memlab.checker.structure.private_memory import PrivateMemory
from memlab.checker.structure.statuses import ABSENT, DEAD, EXPOSED, EXPOSED_STACK, KEPT, LENT
from memlab.ir import Module, Op, Symbols, Type, Value
from memlab.ir.graphs import components, reachable
from memlab.ir.symbols import has_body, is_private, references
from memlab.semantics import GLOBAL, MANUAL, Contracts, Effects, Role
from memlab.semantics.definition import Size
from memlab.semantics.dialects import allocation_sizes, llvm, predicate_of
from memlab.semantics.flow import block_channels, exits, forwarded, region_channels
from memlab.semantics.gaps import Gaps
from memlab.semantics.model import GPU
from memlab.semantics.predicates import Predicate
from memlab.semantics.table import has_unknown_regions

# Values, and the values that they are passed to, position by position.
_Flows = Iterator[tuple[Sequence[Value], Sequence[Value]]]
_Interface = tuple[Sequence[Value], Sequence[Value]]


def is_program(function: Op) -> bool:
    """Whether it is a @main that has no caller to free its results."""
    return function.symbol == "main" and not function.regions[0].blocks[0].args


def is_ownership_assertion(op: Op) -> bool:
    """Whether an assertion is about ownership. MLIR's bounds checks may have that word in a file name."""
    message = (op.attr("msg") or "").lower()
    return "ownership" in message and "runtime op verification" not in message


def holds_buffers(type_: Type) -> bool:
    return type_.is_memref and type_.element.is_buffer


def host_allocation_sizes(op: Op, effects: Effects) -> list[Size] | None:
    """The sizes of the uninitialised buffer that an op allocates in host memory, if it does."""
    return None if effects.allocator == GPU or effects.frees else allocation_sizes(op)


class ModuleFacts:
    """The call graph, the entry points, and the features that a module uses.

    `ops` has the ops of each function with a body, and `callee` the function of each call to one.
    `addresses` are the index values that may be the address of a buffer, and `statuses` all that an
    allocation may have here. `opaque` says that a buffer may come out of memory or a handle.
    `unknown` are the ops on buffers that have no contract, and `gaps` the other ops that are not followed.
    `follows_data` is set on the copy for a proof that also follows counters, floats and private memory.
    """

    follows_data = False

    def __init__(self, module: Module, contracts: Contracts) -> None:
        self.module = module
        self.contracts = contracts
        self.symbols = Symbols()
        self.has_pointers = contracts.follows_pointers
        self.pointer_tables: set[Value] = set()  # the pointers through which others are stored or loaded
        self.ops: dict[Op, list[Op]] = {}
        self.callee: dict[Op, Op] = {}
        self.first_call: dict[Op, Op] = {}
        self.callees: dict[Op, list[Op]] = {}
        self.referenced: set[Op] = set()  # functions named other than by a call
        self.unknown: list[Op] = []
        self.externals: dict[str, None] = {}
        self.declared: dict[str, None] = {}
        self.targets: dict[Op, list[Op]] = {}  # what an indirect call may reach in this module
        self.frees_manually = self.opaque = self._has_raw_pointers = False
        self._address_ops: list[Op] = []
        self._statuses: dict[str, None] = {}
        self._graphs: dict[Op, Items] = {}
        self._raw_calls: list[Op] = []
        self._scan(module.root)
        raw_calls = self._raw_calls if self._has_raw_pointers else []
        gaps = Gaps(module.root, contracts, self.symbols)
        self.gaps, self.orderings = gaps.everywhere(), gaps.orderings
        self.externals.update((op.attr("callee") or "", None) for op in raw_calls)
        if self.referenced:
            self._link_indirect_calls()
        self.size = sum(map(len, self.ops.values()))
        self.statuses = (ABSENT, DEAD, *self._statuses, EXPOSED, EXPOSED_STACK)
        self._groups = components(self.ops, self.callees.__getitem__)
        self.recursive = {
            f for group in self._groups for f in group if len(group) > 1 or f in self.callees[f]
        }
        self.entries = self._find_entries()
        self.pending: PendingVariables | None = None
        if self.orderings.of:
            calls = {op: [callee] for op, callee in self.callee.items()} | self.targets
            self.pending = PendingVariables(self.orderings, contracts, self.ops, calls)
        self.addresses = self._find_addresses() if self._address_ops else set()

    @cached_property
    def private_memory(self) -> PrivateMemory:
        called_back = self.ops_reached_from([f for f in self.ops if f in self.referenced])
        unseen = set(self.all_ops() if self.pending else called_back)
        return PrivateMemory(self.module, self.contracts, self.symbols, self.callee, unseen)

    @cached_property
    def has_hidden_references(self) -> bool:
        """Whether anything but an SSA value of buffer type may ever refer to a buffer."""
        effects = map(self.contracts.effects, self.all_ops())
        return bool(self.opaque or self.unknown or self._has_raw_pointers or self.pending) or any(
            e.captures or e.contract.handles != () for e in effects
        )

    @cached_property
    def within_tasks(self) -> set[Op]:
        """The ops that a task may run. If one of them stops the task, the host may go on meanwhile."""
        own = [op for op in self.all_ops() if self.pending.depth(op)] if self.pending else []
        callees = [self.callee[op] for op in own if op in self.callee]
        callees += [target for op in own for target in self.targets.get(op, ())]
        return {*own, *self.ops_reached_from(callees)}

    @cached_property
    def reallocating(self) -> set[Op]:
        """The functions that hold a realloc."""
        effects = self.contracts.effects
        return {f for f, ops in self.ops.items() if any(effects(op).role is Role.REALLOC for op in ops)}

    @cached_property
    def has_shifted_views(self) -> bool:
        return any(self.contracts.effects(op).contract.shifts for op in self.all_ops())

    @cached_property
    def repeated_tests(self) -> dict[Op, tuple[Value, bool]]:
        """For a comparison of floats, an earlier result in its block, and whether that is its opposite."""
        first: dict[tuple[object, ...], tuple[Value, Predicate]] = {}
        found = {}
        for op in self.all_ops():
            if (predicate := predicate_of(op)) and predicate.is_float:
                key = (op.block, *op.operands, op.attr("fastmath"), frozenset((predicate, predicate.negated)))
                result, asked = first.setdefault(key, (op.results[0], predicate))
                if result.op is not op:
                    found[op] = result, asked is not predicate
        return found

    def all_ops(self) -> Iterator[Op]:
        return chain.from_iterable(self.ops.values())

    def ops_reached_from(self, functions: list[Op]) -> list[Op]:
        """The ops of these functions and of all that they may call."""
        return [
            op for function in reachable(functions, self.callees.__getitem__) for op in self.ops[function]
        ]

    def graph(self, function: Op) -> Items:
        if function not in self._graphs:
            items = function_graph(function, self.contracts)
            is_threaded = self.pending and function in self.pending.functions
            self._graphs[function] = (
                self.pending.threaded(function, items) if self.pending and is_threaded else items
            )
        return self._graphs[function]

    def interface(
        self, function: Op, given: Sequence[Value], results: Sequence[Value], call: Op | None = None
    ) -> _Interface:
        """The arguments and results of a call, with the variables of pending work that go with them."""
        if self.pending is None or function not in self.pending.functions:
            return given, results
        passed, returned = (
            self.pending.passed(function, given, call),
            self.pending.returned(function, given, results, call),
        )
        return [*given, *passed], [*results, *returned]

    def _scan(self, scope: Op) -> None:
        for op in (op for region in scope.regions for block in region.blocks for op in block.ops):
            effects = self.contracts.effects(op)
            if effects.role is Role.FUNCTION:
                if has_body(op):
                    self._scan_function(op)
                continue
            if op.symbol and self._hides_buffer_ops(op, effects):
                self.unknown.append(op)  # perhaps another dialect's function
            self._note_references(op)
            self._note_raw_call(op)
            self._scan(op)

    def _runs_buffer_ops(self, op: Op) -> bool:
        effects = self.contracts.effects
        inner = (inner for region in op.regions for block in region.blocks for inner in block.ops)
        return any(
            effects(o).touches_buffers
            or (o.regions and effects(o).role is not Role.FUNCTION and self._runs_buffer_ops(o))
            for o in inner
        )

    def _scan_function(self, function: Op) -> None:
        ops = self.ops[function] = function.walk()[1:]
        callees: dict[Op, None] = {}
        nested: list[Op] = []
        for op in ops:
            effects = self.contracts.effects(op)
            if effects.role is Role.CALL and (callee := self.symbols.callee(op)) and self._is_defined(callee):
                self.callee[op] = callee
                self.first_call.setdefault(callee, op)
                callees[callee] = None
                continue
            self._note_op(op, effects)
            if effects.role is Role.FUNCTION and has_body(op):
                nested.append(op)
        self.callees[function] = list(callees)
        for inner in nested:
            if inner not in self.ops:
                self._scan_function(inner)

    def _note_op(self, op: Op, effects: Effects) -> None:
        if effects.role is not Role.CALL and ("@" in op.properties or "@" in op.attributes):
            self._note_references(op)
        if effects.touches_buffers:
            self._note_statuses(op, effects)
            self._note_buffer_op(op, effects)
        elif "callee" in op.properties:
            self._note_raw_call(op)
        if not effects.known or (op.regions and self._hides_buffer_ops(op, effects)):
            self.unknown.append(op)

    def _hides_buffer_ops(self, op: Op, effects: Effects) -> bool:
        return has_unknown_regions(op, effects) and self._runs_buffer_ops(op)

    def _link_indirect_calls(self) -> None:
        by_type: dict[str | None, list[Op]] = {}
        for function in (function for function in self.ops if function in self.referenced):
            by_type.setdefault(function.attr("function_type"), []).append(function)
        for function, ops in self.ops.items():
            for op in ops:
                is_indirect = self.contracts.effects(op).role is Role.CALL and op.attr("callee") is None
                if is_indirect and op.operands and (targets := by_type.get(op.operands[0].type.text)):
                    self.targets[op] = targets
                    self.callees[function] += targets
                    self.first_call.update({target: self.first_call.get(target, op) for target in targets})

    def _is_defined(self, callee: Op) -> bool:
        return has_body(callee) and self.contracts.effects(callee).role is Role.FUNCTION

    def _note_references(self, op: Op) -> None:
        self.referenced.update(filter(None, (self.symbols.lookup(op, name) for name in references(op))))

    def _note_raw_call(self, op: Op) -> None:
        may_be_address = (v.type.is_of_a_dialect or v.type.integer_bits == 64 for v in op.operands)
        if op.attr("callee") and any(may_be_address):
            self._raw_calls.append(op)

    def _note_statuses(self, op: Op, effects: Effects) -> None:
        if effects.fresh and effects.allocator != GLOBAL:
            self._statuses[effects.allocator] = None
        if effects.captures and effects.role is not Role.STORE:
            self._statuses[KEPT] = None
        if effects.frees and op.attr(MANUAL) is not None:
            self.frees_manually = True
            self._statuses[LENT] = None

    def _note_buffer_op(self, op: Op, effects: Effects) -> None:
        self._has_raw_pointers |= effects.role is Role.ADDRESS or any(v.type.is_raw for v in op.results)
        if op.name in ("llvm.load", "llvm.store") and (op.results or op.operands)[0].type.is_buffer:
            self.pointer_tables.add(llvm.address_of(op).base)
            self.opaque = True
        if effects.role is Role.ADDRESS:
            self._address_ops.append(op)
        if effects.role is Role.CALL and not effects.declared:
            self.externals[op.attr("callee") or "an indirect call"] = None
        elif effects.role is Role.CALL:
            self.declared[op.attr("callee") or op.name] = None
        elif self.contracts.declared.keys() & (op.name, f"{op.dialect}.*"):
            self.declared[op.name] = None
        from_handle = effects.allocator == GLOBAL and effects.role is not Role.GLOBAL and bool(effects.fresh)
        self.opaque |= from_handle or any(holds_buffers(value.type) for value in op.operands)

    def _find_entries(self) -> list[Op]:
        """Public functions, and private ones that can be reached only from outside, if at all."""
        entries = {f for f in self.ops if not is_private(f) or f in self.referenced}
        called: set[Op] = set()
        for group in reversed(self._groups):
            if called.isdisjoint(group) and entries.isdisjoint(group):
                entries.add(group[0])
            called.update(callee for function in group for callee in self.callees[function])
        return [function for function in self.ops if function in entries]

    def _find_addresses(self) -> set[Value]:
        """The index values that the address of a buffer may flow to."""
        returned = {
            f: [forwarded(e, self.contracts) for e in exits(f.regions[0], self.contracts)] for f in self.ops
        }
        flows: dict[Value, list[Value]] = {}
        for op in chain(self.ops, self.all_ops()):
            for sources, targets in self._region_flows(op) if op.regions else self._op_flows(op, returned):
                for source, target in zip(sources, targets):
                    if source.type.integer_bits == 64:
                        flows.setdefault(source, []).append(target)
        roots = [result for op in self._address_ops for result in op.results]
        return set(reachable(roots, lambda v: flows.get(v, ())))

    def _region_flows(self, op: Op) -> _Flows:
        channels = [c for r in op.regions if len(r.blocks) > 1 for c in block_channels(r).values()]
        if any(v.type.integer_bits == 64 for v in op.operands + op.results):
            channels += region_channels(op, self.contracts)
        return ((s.values, r.values) for c in channels for s, r in product(c.senders, c.receivers))

    def _op_flows(self, op: Op, returned: dict[Op, list[list[Value]]]) -> _Flows:
        if op in self.callee or op in self.targets:
            arguments = op.operands[1:] if op in self.targets else op.operands
            for callee in self.targets.get(op) or [self.callee[op]]:
                yield arguments, callee.regions[0].blocks[0].args
                yield from ((values, op.results) for values in returned[callee])
        elif self.contracts.effects(op).role is Role.SELECT:
            yield op.operands[1:], op.results * 2
        elif op.name == "arith.index_cast" and self.has_pointers and op.results[0].type.integer_bits == 64:
            yield op.operands, op.results

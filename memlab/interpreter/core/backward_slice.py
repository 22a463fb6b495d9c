"""A backward slice: which ops and which buffers' contents can affect control flow or lifetimes.

Buffers that may share an allocation form one class. If a needed op reads a class, every op that writes it
is needed. Whatever is left out yields `Unknown`, so a gap in the slice can stop a run but not mislead it.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from memlab.interpreter.records.values import Buffer, Env
from memlab.interpreter.records.witness import Keys
from memlab.ir import I1, INDEX, Op, Value
from memlab.ir.graphs import DisjointSets
from memlab.ir.symbols import has_body
from memlab.semantics import GLOBAL, Role
from memlab.semantics.dialects.llvm import LIFETIME_MARKERS
from memlab.semantics.execution import TRAPS
from memlab.semantics.flow import block_channels, entry_operands, exits, forwarded, region_channels
from memlab.semantics.table import has_unknown_regions

_IN_MEMORY = "the class of all buffers that are stored in other buffers"
_HOLDERS = "the class of the buffers that hold them"
_HIDE_POINTERS = ("llvm.load", "llvm.store", "llvm.inttoptr")
_ALWAYS_BY_NAME = ("ub.unreachable", *TRAPS, *LIFETIME_MARKERS)
_ALWAYS = (Role.CALL, Role.BRANCH, Role.ASSERT)
_COPIES_ON_DEMAND = (Role.CLONE, Role.REALLOC)


def uses_from_outside(op: Op) -> list[tuple[Op, Value]]:
    """Each use, within an op's regions, of a value from outside them."""
    inner = op.walk()[1:]
    blocks = {user.block for user in inner}
    return [(user, value) for user in inner for value in user.operands if value.block not in blocks]


def has_tensors(op: Op) -> bool:
    for value in (*op.operands, *op.results):  # noqa: SIM110 - `any` takes twice as long, for every op
        if value.type.is_tensor:
            return True
    return False


def _is_mask(value: Value) -> bool:
    return value.type.is_shaped and value.type.element is I1


class Relevance:
    """`uses_inputs` tells whether running an op depends on its operands. `insisted` ops are needed anyway."""

    def __init__(
        self,
        keys: Keys,
        lifetimes_only: bool,
        externals: Container[str],
        entry: Op,
        arguments: Sequence[Any],
        uses_inputs: Callable[[Op], bool],
        insisted: Iterable[Op | Value] = (),
    ) -> None:
        self._contracts, self._symbols = keys.contracts, keys.symbols
        self._lifetimes_only, self._externals = lifetimes_only, externals
        self._effects = keys.contracts.effects
        self._uses_inputs, self._orderings = uses_inputs, keys.gaps.orderings.of
        classes = DisjointSets()
        self._class, self._unite = classes.find, classes.unite
        self._sources: dict[Value, list[Any]] = {}
        self._writes: list[tuple[Op, Value]] = []
        self._needed: set[Any] = set()
        self._needed_classes: set[Any] = set()
        self._outer_uses: dict[Op, list[tuple[Op, Value]]] = {}
        self._functions = {entry: None}
        self._returned: dict[Op, list[list[Value]]] = {}
        self._pending: list[Op | Value] = list(insisted)
        self._scan(entry)
        parameters = entry.regions[0].blocks[0].args
        nested = any(p.type.is_buffer and p.type.shaped.element.is_buffer for p in parameters)
        for parameter, argument in zip(parameters, arguments):
            if type(argument) is Buffer:
                is_held = nested and not parameter.type.shaped.element.is_buffer
                self._unite(parameter, _IN_MEMORY if is_held else argument.allocation)
        self._writers: dict[Any, list[Op]] = {}
        for op, value in self._writes:
            self._writers.setdefault(self._class(value), []).append(op)
        if not lifetimes_only:
            for value in (*parameters, *(v for values in self._returns(entry) for v in values)):
                self._pending.append(value)
                self._need_contents(value)
            self._need_contents(_IN_MEMORY)
        self._close()

    @property
    def has_asynchronous_work(self) -> bool:
        return bool(self._orderings)

    def matters(self, node: Op | Value) -> bool:
        return node in self._needed

    def holds_needed_data(self, buffer: Value) -> bool:
        return self._class(buffer) in self._needed_classes

    def outer_uses(self, op: Op) -> list[tuple[Op, Value]]:
        """The uses of buffers among `uses_from_outside`."""
        if op not in self._outer_uses:
            self._outer_uses[op] = [use for use in uses_from_outside(op) if use[1].type.is_buffer]
        return self._outer_uses[op]

    def users_of_dead_buffers(self, op: Op, env: Env) -> list[Op]:
        return [user for user, value in self.outer_uses(op) if env[value].allocation.ended is not None]

    def _scan(self, entry: Op) -> None:
        functions, symbols = [entry], self._symbols
        indirect: list[Op] = []
        referenced: dict[Op, None] = {}
        for function in functions:
            for op in function.walk():
                self._scan_op(op)
                target = None
                if self._effects(op).role is Role.CALL:
                    target = symbols.callee(op)
                    if target and has_body(target):
                        self._link_call(op, op.operands, target)
                    else:
                        self._note_external_call(op)
                        indirect += [op] if op.attr("callee") is None else []
                elif op.name == "func.constant" and (target := symbols.lookup(op, op.attr("value") or "")):
                    referenced[target] = None
                if target and has_body(target) and target not in self._functions:
                    self._functions[target] = None
                    functions.append(target)
        for op in indirect:
            self._pending.append(op.operands[0])
            for target in filter(has_body, referenced):
                if target.attr("function_type") == op.operands[0].type.text:
                    self._link_call(op, op.operands[1:], target)

    def _note_external_call(self, op: Op) -> None:
        self._note_effects(op)
        if all(value.type.is_float for value in (*op.operands, *op.results)):  # perhaps a math function
            self._sources.update((result, op.operands) for result in op.results)

    def _scan_op(self, op: Op) -> None:
        effects, contracts = self._effects(op), self._contracts
        if effects.role in _ALWAYS or not effects.known or op.successors or op.name in _ALWAYS_BY_NAME:
            self._pending.append(op)
        elif not self._lifetimes_only:
            self._note_observed(op)
        if self._orderings:
            self._note_ordering(op)
        if effects.touches_buffers and effects.role is not Role.CALL:
            self._note_effects(op)
        if not op.regions:
            return
        flow = effects.contract.regions
        if (
            (flow and flow.kind == "while")
            or has_unknown_regions(op, effects)
            or (
                (not self._uses_inputs(op) or (op.dialect != "scf" and has_tensors(op)))
                and any(self._effects(inner).touches_buffers for inner in op.walk()[1:])
            )
        ):
            self._pending.append(op)
        if op.name == "scf.forall":
            insertions = op.regions[0].blocks[0].ops[-1].walk()[1:]
            self._sources.update((result, [*insertions]) for result in op.results)
        channels = region_channels(op, contracts) if op.operands or op.results else []
        channels += [
            c for region in op.regions if len(region.blocks) > 1 for c in block_channels(region).values()
        ]
        for channel in channels:
            for receiver in channel.receivers:
                for sender in channel.senders:
                    self._link(receiver.values, sender.values)

    def _note_ordering(self, op: Op) -> None:
        """The order of work affects lifetimes, and so may whatever an `!async.value` holds."""
        if op in self._orderings or op.dialect == "async":
            self._pending += (op, *(value for value in op.operands if not value.type.is_buffer))
        for value in (*op.operands, *op.results) if op.dialect == "async" else ():
            if value.type.payload.is_buffer:
                self._unite(value, _IN_MEMORY)

    def _note_observed(self, op: Op) -> None:
        """A full run must also get right what it prints, every branch and every index."""
        effects = self._effects(op)
        if effects.role in (Role.YIELD, Role.RETURN, Role.FUNCTION):
            return
        flow = effects.contract.regions
        is_hint = op.name.endswith(".prefetch")
        if (
            (flow and op.dialect != "linalg")
            or has_tensors(op)
            or not (op.results or effects.writes or is_hint)
        ):
            self._pending.append(op)
        elif op.name in ("vector.extract", "vector.insert"):
            self._pending += [operand for operand in op.operands[1:] if operand.type is INDEX]
        elif effects.touches_buffers:
            stored = effects.contract.access and effects.contract.access.value
            self._pending += [
                operand
                for position, operand in enumerate(op.operands)
                if position != stored and (operand.type is INDEX or _is_mask(operand))
            ]
            if op.name in ("vector.gather", "vector.scatter"):
                self._pending.append(op)

    def _note_effects(self, op: Op) -> None:
        effects, operands, results = self._effects(op), op.operands, op.results
        for result, operand in effects.views:
            self._unite(results[result], operands[operand])
        for result, among in effects.aliases:
            for operand in among:
                self._unite(results[result], operands[operand])
        self._writes += [(op, operands[position]) for position in effects.writes]
        buffers = [value for value in (*operands, *results) if value.type.is_buffer]
        if effects.role in _COPIES_ON_DEMAND or self._is_python(op):
            for value in buffers:
                self._unite(value, buffers[0])
        elif effects.role is Role.GLOBAL:
            self._unite(results[0], self._symbols.lookup(op, op.attr("name") or ""))
        moves_buffers = bool(effects.reads or effects.writes) and any(
            v.type.shaped.element.is_buffer for v in buffers
        )
        for value in buffers if moves_buffers else ():
            self._unite(value, _HOLDERS if value.type.shaped.element.is_buffer else _IN_MEMORY)
        if op.name in _HIDE_POINTERS and (moved := (results or operands)[0]).type.is_resource:
            self._unite(moved, _IN_MEMORY)
        elif effects.role is Role.ADDRESS and self._contracts.follows_pointers:
            self._unite(operands[0], _IN_MEMORY)
        is_made = effects.fresh and effects.allocator != GLOBAL
        is_chosen = (
            effects.aliases
            or (effects.views and effects.reads)
            or (op.regions and any(result.type.is_buffer for result in results))
        )
        if is_made or is_chosen or effects.frees or effects.captures or moves_buffers or self._is_python(op):
            self._pending.append(op)

    def _is_python(self, op: Op) -> bool:
        externals = self._externals
        return bool(externals) and (
            op.name in externals or (op.attr("callee") or "")[1:].strip('"') in externals
        )

    def _returns(self, function: Op) -> list[list[Value]]:
        if function not in self._returned:
            contracts = self._contracts
            self._returned[function] = [
                forwarded(end, contracts) for end in exits(function.regions[0], contracts)
            ]
        return self._returned[function]

    def _link_call(self, call: Op, arguments: Sequence[Value], callee: Op) -> None:
        self._link(callee.regions[0].blocks[0].args, arguments)
        for values in self._returns(callee):
            self._link(call.results, values)

    def _link(self, receivers: Sequence[Value], senders: Sequence[Value]) -> None:
        for receiver, sender in zip(receivers, senders):
            self._sources.setdefault(receiver, []).append(sender)
            if receiver.type.is_buffer:
                self._unite(receiver, sender)

    def _need_contents(self, buffer: Any) -> None:
        if (group := self._class(buffer)) not in self._needed_classes:
            self._needed_classes.add(group)
            self._pending += self._writers.get(group, ())

    def _close(self) -> None:
        pending, needed = self._pending, self._needed
        while pending:
            node = pending.pop()
            if node in needed:
                continue
            needed.add(node)
            if isinstance(node, Op):
                self._need_inputs(node)
            else:
                pending += self._sources.get(node, ())
                pending.append(node.op or node.block.region.op)

    def _need_inputs(self, op: Op) -> None:
        effects, pending, contracts = self._effects(op), self._pending, self._contracts
        if effects.role is Role.FUNCTION:
            return
        parent = op.block.region.op
        pending.append(parent)
        pending += [block.ops[-1] for region in op.regions for block in region.blocks if block.ops]
        if effects.role in (Role.YIELD, Role.RETURN):
            flow = self._effects(parent).contract.regions
            passed = () if flow and flow.kind == "body" else forwarded(op, contracts)
            pending += op.operands[: len(op.operands) - len(passed)]
        elif op.successors:
            pending += op.operands[: len(op.successors) > 1]
        elif effects.role is Role.CONDITIONAL_FREE:
            pending += op.segments()[1]
        elif effects.role is Role.SELECT and not any(result in self._needed for result in op.results):
            self._sources[op.results[0]] = op.operands[1:]
            pending.append(op.operands[0])
        elif self._uses_inputs(op) and (effects.fresh or effects.reads or not effects.frees):
            pending += op.operands[: len(op.operands) - len(entry_operands(op, contracts))]
            for position in () if effects.role in _COPIES_ON_DEMAND else effects.reads:
                self._need_contents(op.operands[position])
        elif effects.role is not Role.CALL:
            pending += [op.operands[operand] for _, operand in effects.views]
            pending += [
                operand
                for operand in op.operands
                if (effects.fresh or op.regions) and not operand.type.is_shaped
            ]

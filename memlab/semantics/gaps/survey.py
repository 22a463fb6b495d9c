"""What the rules need to know about a whole module."""

from __future__ import annotations

from functools import cached_property

from memlab.ir import Op, Symbols, Value, attributes
from memlab.ir.symbols import has_body
from memlab.semantics.addresses import address_values, makes_a_pointer
from memlab.semantics.flow import enclosing_function
from memlab.semantics.gaps.gap import changes_lifetimes
from memlab.semantics.model import Role
from memlab.semantics.ordering import Orderings
from memlab.semantics.ordering.allocations import DeferredAllocations
from memlab.semantics.resources.stale_views import insertions_after_views
from memlab.semantics.table import (
    Contracts,
)
from memlab.semantics.tensor_lifetimes import freed_tensors, sound_tensor_frees


class Survey:
    """The facts about one module that the rules ask for, each found on first use."""

    def __init__(self, root: Op, contracts: Contracts, symbols: Symbols) -> None:
        self.root = root
        self.contracts = contracts
        self.symbols = symbols
        self._allocations: dict[Op, DeferredAllocations] = {}

    @cached_property
    def orderings(self) -> Orderings:
        return Orderings(self.root, self.contracts, self.symbols)

    @cached_property
    def addresses(self) -> set[Value]:
        return address_values(self.root, self.contracts, self.symbols)

    @cached_property
    def makes_pointers(self) -> bool:
        return any(map(makes_a_pointer, self.root.walk()))

    @cached_property
    def callbacks(self) -> list[Op]:
        """The functions whose address external code may get, keep, and call during any later call."""
        ops = self.root.walk()
        constants = [op for op in ops if op.name == "func.constant"]
        given = {value.type for op in ops for value in self._given_away(op)} if constants else set()
        leaving = [op for op in constants if op.results[0].type in given]
        return [
            function
            for op in leaving
            if (function := self.symbols.lookup(op, op.attr("value", lifted=True) or ""))
        ]

    def early_use(self, allocation: Op) -> Op | None:
        function = enclosing_function(allocation, self.contracts)
        if function not in self._allocations:
            self._allocations[function] = DeferredAllocations(function, self.orderings.of, self.contracts)
        return self._allocations[function].early_use(allocation)

    def functions_named_in(self, body: Op) -> list[Op]:
        """Those that it calls or takes the address of."""
        names = ((op, op.attr("value" if op.name == "func.constant" else "callee")) for op in body.walk())
        return [function for op, name in names if name and (function := self.symbols.lookup(op, name))]

    def _given_away(self, op: Op) -> list[Value]:
        role = self.contracts.effects(op).role
        if role is Role.CALL and op.attr("callee") is None:
            return op.operands[1:]
        callee = self.symbols.callee(op) if role is Role.CALL else None
        stays = role in (Role.SELECT, Role.BRANCH, Role.YIELD) or (callee and has_body(callee))
        return [] if stays else op.operands

    @cached_property
    def freed_tensors(self) -> set[Value]:
        return freed_tensors(self.root, self.contracts)

    def stores_an_address(self, op: Op) -> bool:
        """Whether an op may write the address of a buffer to memory."""
        if op.name == "llvm.store":
            return op.operands[0] in self.addresses
        effects = self.contracts.effects(op)
        is_store = bool(effects.writes) and effects.role is not Role.CALL
        return is_store and any(value in self.addresses for inner in op.walk() for value in inner.operands)

    @cached_property
    def sound_tensor_frees(self) -> set[Op]:
        return sound_tensor_frees(self.root, self.contracts)

    @cached_property
    def insertions_after_views(self) -> dict[Op, Op]:
        return insertions_after_views(self.root, self.contracts)

    def external_name(self, op: Op) -> str | None:
        """The function that an op calls or takes the address of, if it has neither body nor contract."""
        reference = op.attr("callee") or op.attr("global_name") or op.attr("value", lifted=True) or ""
        if not reference.startswith("@"):
            return None
        name, target = attributes.symbol_path(reference)[-1], self.symbols.lookup(op, reference)
        if target and (has_body(target) or target.attr("function_type") is None):
            return None
        contract = self.contracts.declared.get(f"@{name}")
        is_applied = op.attr("callee") and self.contracts.effects(op).touches_buffers
        return None if contract and (is_applied or not changes_lifetimes(contract)) else name

"""The functions of a module and the calls between them."""

from __future__ import annotations

import re
from functools import cached_property

from memlab.ir import Module, Op, Symbols
from memlab.ir.graphs import postorder
from memlab.ir.symbols import has_body, is_private, signature
from memlab.ir.syntax import STRING
from memlab.semantics import Contracts, Role
from memlab.semantics.flow import enclosing_function

_REFERENCE = re.compile(rf"{STRING}|((?:(?:::)?@(?:{STRING}|[\w$.\-]+))+)")


class CallGraph:
    def __init__(self, module: Module, contracts: Contracts) -> None:
        self.symbols = Symbols()
        self.ops: dict[Op, list[Op]] = {}  # of each function with a body, in the order of the text
        self.loose_ops: list[Op] = []  # those outside every function
        self.callee: dict[Op, Op] = {}  # for direct calls of functions with a body
        self.calls_of: dict[Op, list[Op]] = {}
        self.calls_in: dict[Op, list[Op]] = {}
        self._contracts = contracts
        self._collect(module.root, self.loose_ops, [])
        for calls in self.calls_in.values():
            for call in calls:
                if (callee := self.symbols.callee(call)) and callee in self.ops:
                    self.callee[call] = callee
                    self.calls_of.setdefault(callee, []).append(call)

    def _collect(self, parent: Op, ops: list[Op], calls: list[Op]) -> None:
        # Looking up an enum member takes as long as the rest of this loop.
        effects, function, call = self._contracts.effects, Role.FUNCTION, Role.CALL
        for region in parent.regions:
            for block in region.blocks:
                for op in block.ops:
                    role = effects(op).role
                    if role is function:
                        if has_body(op):
                            self._collect(op, self.ops.setdefault(op, []), self.calls_in.setdefault(op, []))
                        continue
                    ops.append(op)
                    if role is call:
                        calls.append(op)
                    if op.regions:
                        self._collect(op, ops, calls)

    @property
    def functions(self) -> list[Op]:
        return list(self.ops)

    def function_of(self, op: Op) -> Op | None:
        """The function that is, or holds, this op."""
        function = enclosing_function(op, self._contracts)
        return function if function in self.ops else None

    @cached_property
    def referenced(self) -> dict[Op, Op]:
        """Functions that are named other than by a direct call, each with an op that names it."""
        found: dict[Op, Op] = {}
        for ops in (self.loose_ops, self.functions, *self.ops.values()):
            for op in ops:
                if ("@" in op.properties or "@" in op.attributes) and op not in self.callee:
                    for reference in _REFERENCE.findall(f"{op.properties} {op.attributes}"):
                        if (
                            reference
                            and (target := self.symbols.lookup(op, reference))
                            and target in self.ops
                        ):
                            found.setdefault(target, op)
        return found

    @cached_property
    def targets(self) -> dict[Op, list[Op]]:
        """For each indirect call, the functions of its type whose address is taken."""
        indirect = [call for calls in self.calls_in.values() for call in calls if call.attr("callee") is None]
        by_type: dict[object, list[Op]] = {}
        for function in self.referenced if indirect else ():
            by_type.setdefault(signature(function), []).append(function)
        types = (
            (tuple(v.type for v in call.operands[1:]), tuple(v.type for v in call.results))
            for call in indirect
        )
        return {call: by_type[type_] for call, type_ in zip(indirect, types) if type_ in by_type}

    @cached_property
    def indirect_calls_of(self) -> dict[Op, list[Op]]:
        found: dict[Op, list[Op]] = {}
        for call, functions in self.targets.items():
            for function in functions:
                found.setdefault(function, []).append(call)
        return found

    def callers_of(self, function: Op) -> list[Op]:
        return self.calls_of.get(function, []) + self.indirect_calls_of.get(function, [])

    def is_internal(self, function: Op) -> bool:
        """Whether every use of the function is a direct call in sight, so its signature may change."""
        return is_private(function) and function not in self.referenced

    @cached_property
    def callees_first(self) -> list[Op]:
        """Every function after those it calls, as far as recursion allows."""
        return list(
            postorder(self.ops, lambda function: filter(None, map(self.callee.get, self.calls_in[function])))
        )

"""Chooses the op or function that frees a resource, from those that the user's contracts name."""

from __future__ import annotations

from memlab.errors import Refusal
from memlab.ir import Module, Op, Symbols, Type, Value, attributes
from memlab.ir.symbols import has_body, signature
from memlab.semantics import Contracts


class ResourceFrees:
    def __init__(self, module: Module, contracts: Contracts, symbols: Symbols) -> None:
        self._module, self._contracts, self._symbols = module, contracts, symbols
        self._chosen: dict[tuple[Type, str], str] = {}

    def choose(self, resource: Value, allocator: str, place: Op) -> str:
        """An op's name or a `@function`. It takes the resource alone, and gives nothing."""
        if (resource.type, allocator) not in self._chosen:
            self._chosen[resource.type, allocator] = self._choose(resource, allocator, place)
        return self._chosen[resource.type, allocator]

    def _choose(self, resource: Value, allocator: str, place: Op) -> str:
        named = [
            key
            for key, contract in self._contracts.declared.items()
            if contract.allocator == allocator and contract.frees != () and contract.fresh == ()
        ]
        fits = {key: self._fits(key, resource.type, place) for key in named}
        untried = [key for key in named if fits[key] is None]
        maker = resource.op.name if resource.op and resource.type.is_memref else resource.type.family[1:]
        dialect = maker.partition(".")[0]
        found = (
            [key for key in named if fits[key]]
            or [key for key in untried if key.startswith(f"{dialect}.")]
            or untried
        )
        if len(found) == 1:
            return found[0]
        if found:
            problem = f"any of {', '.join(found)} might; give each kind of resource an allocator of its own"
        elif named:
            problem = (
                f"{' and '.join(named)} cannot be given a {resource.type} and nothing else; free it yourself"
            )
        else:
            problem = f'no contract has frees and allocator = "{allocator}"'
        raise Refusal(
            self._module.source.error(
                resource if resource.line else place, f"nothing is known to free {resource!r}: {problem}"
            )
        )

    def _fits(self, key: str, type_: Type, place: Op) -> bool | None:
        """None if the module does not show what the op or function takes."""
        contract = self._contracts.declared[key]
        if (
            contract.frees not in (0, -1, "all", [0], (0,))
            or contract.orders
            or contract.regions
            or "*" in key
        ):
            return False
        if key.startswith("@"):
            function = self._symbols.lookup(place, attributes.symbol_reference(key[1:]))
            if function is None:
                return None
            takes, gives = signature(function)
            is_external = function.name == "func.func" and not has_body(function)
            return is_external and takes == (type_.written,) and not any(t.is_of_a_dialect for t in gives)
        examples = [op for op in self._module.walk() if op.name == key]
        return any(_takes_only(op, type_) for op in examples) if examples else None


def _takes_only(op: Op, type_: Type) -> bool:
    return [value.type.family for value in op.operands] == [type_.family] and not (
        op.results or op.properties
    )

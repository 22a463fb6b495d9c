"""The table of contracts: the built-in ones and whatever the user adds."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from memlab.errors import Diagnostic
from memlab.ir import Op, Symbols, attributes
from memlab.ir.nodes import SEGMENTS
from memlab.ir.symbols import has_body
from memlab.semantics.dialects import BUILTIN
from memlab.semantics.model import HEAP, ORDERING_FACTS, Contract, Effects, Role
from memlab.semantics.selectors import buffers, positions
from memlab.semantics.validation import SELECTOR_FIELDS, check_contract

MANUAL = "bufferization.manual_deallocation"
IN_A_FILE = "in a contracts file (`memlab contracts FILE` starts one)"
_NO_CONTRACT = Contract()


class Contracts:
    """An immutable table. Its keys are op names, `dialect.*` for the rest of a dialect, and `@function`.

    >>> Contracts({"my.print": Contract(reads="all"), "@release": Contract(frees=0)})
    Contracts(my.print, @release)

    A key that has a place in a file and no contract is *open*: a choice in its entry is still to be made.
    """

    builtin: Mapping[str, Contract] = BUILTIN
    follows_pointers = False
    text = ""  # of the file that it was read from

    def __init__(
        self, declared: Mapping[str, Contract] | None = None, places: Mapping[str, Diagnostic] | None = None
    ) -> None:
        self.declared = dict(declared or {})
        self.places = dict(places or {})  # where a file declares each key
        self.open = {key: place for key, place in self.places.items() if key not in self.declared}
        for name, contract in self.declared.items():
            check_contract(name, contract)
        self._all = {**self.builtin, **{k: _with_order(k, c) for k, c in self.declared.items()}}
        self._has_functions = any(name.startswith("@") for name in self.declared)
        self._resolved: dict[Hashable, Effects] = {}
        self._computed: dict[str, list[Callable[[Op], Any]]] = {}

    def __repr__(self) -> str:
        return f"Contracts({', '.join(self.declared)})"

    def __reduce__(self) -> tuple[type, tuple[dict[str, Contract], dict[str, Diagnostic]]]:
        return type(self), (self.declared, self.places)

    def __or__(self, other: Contracts | Mapping[str, Contract]) -> Contracts:
        added = other if isinstance(other, Contracts) else Contracts(other)
        kept = {key: place for key, place in self.places.items() if key not in added.declared}
        earlier = {key: contract for key, contract in self.declared.items() if key not in added.open}
        return Contracts(earlier | added.declared, kept | added.places)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Contracts:
        """The built-in contracts and those of a TOML file."""
        from memlab.files import display_name, read_text

        return cls.from_toml(read_text(path), display_name(path))

    @classmethod
    def from_toml(cls, text: str, name: str = "<contracts>") -> Contracts:
        from memlab.files import clean_text
        from memlab.semantics.toml_format import read_contracts

        text = clean_text(text)
        table = cls(*read_contracts(text, name))
        table.text = text
        return table

    def lookup(self, name: str) -> Contract | None:
        return self._all.get(self._key(name))

    def _key(self, name: str) -> str:
        return name if name in self._all or name in self.open else name.partition(".")[0] + ".*"

    def open_choice(self, op: Op) -> Diagnostic | None:
        """The first choice left open in the entry of an op, or of the declared function that it calls."""
        if not self.open:
            return None
        callee = Symbols().callee(op) if op.attr("callee") else None
        called = self.open.get(f"@{callee.symbol}") if callee and not has_body(callee) else None
        return self.open.get(self._key(op.name)) or called

    def declared_keys(self, op: Op, symbols: Symbols) -> list[str]:
        """The keys of the user's contracts for an op: its own, and that of the function it calls."""
        keys = [self._key(op.name)]
        is_call = self._has_functions and (self.lookup(op.name) or _NO_CONTRACT).role is Role.CALL
        if is_call and (callee := symbols.callee(op)) and not has_body(callee):
            keys.append(f"@{callee.symbol}")
        return [key for key in keys if key in self.declared]

    def freeing_op(self, allocator: str) -> str | None:
        """The op, or the `@function`, that gives a buffer back to this allocator."""
        if allocator == HEAP:
            return "memref.dealloc"
        frees = (
            n for n, c in self._all.items() if c.allocator == allocator and c.frees != () and c.fresh == ()
        )
        return next(frees, None)

    def effects(self, op: Op) -> Effects:
        """What the op itself does. The ops within its regions have effects of their own."""
        cached: Effects | None = op.effects_cache
        if cached is None or cached.table is not self:
            cached = op.effects_cache = self._effects(op)
        return cached

    def unknown_ops(self, root: Op) -> list[Op]:
        """The ops that touch buffers, themselves or within their regions, in a way no contract covers.

        So are all those whose entry is open.
        """
        return self.unknown_among(root.walk())

    def unknown_among(self, ops: Iterable[Op]) -> list[Op]:
        found = []
        for op in ops:
            effects = self.effects(op)
            if (
                not effects.known
                or self.open_choice(op)
                or (op.regions and has_unknown_regions(op, effects) and self._holds_buffers(op))
            ):
                found.append(op)
        return found

    def _holds_buffers(self, op: Op) -> bool:
        return any(self.effects(inner).touches_buffers for inner in op.walk())

    def _effects(self, op: Op) -> Effects:
        """Ops of one name whose buffers stand in the same places share their effects."""
        shape = [value.type.is_buffer for value in op.operands + op.results]
        key: Hashable = op.name
        if True in shape:
            selected = [_frozen(selector(op)) for selector in self._computed_selectors(op.name)]
            key = (op.name, op.attr(SEGMENTS), len(op.results), *shape, *selected)
        effects = self._resolved.get(key)
        if effects is None:
            effects = self._resolved[key] = self._apply(self.lookup(op.name), op, True in shape)
        if self._has_functions and effects.role is Role.CALL:
            return self._apply_function_contract(op, effects)
        return effects

    def _computed_selectors(self, name: str) -> list[Callable[[Op], Any]]:
        if name not in self._computed:
            c = self.lookup(name) or _NO_CONTRACT
            facts = [*(getattr(c, field) for field in SELECTOR_FIELDS), c.views, *c.aliases.values()]
            self._computed[name] = [fact for fact in facts if callable(fact)]
        return self._computed[name]

    def _apply_function_contract(self, call: Op, default: Effects) -> Effects:
        path = attributes.symbol_path(call.attr("callee") or "")
        contract = self._all.get(f"@{path[-1]}") if path else None
        if contract is None or ((callee := Symbols().callee(call)) and has_body(callee)):
            return default
        return self._apply(contract, call, default.touches_buffers)._replace(role=Role.CALL)

    def _apply(self, contract: Contract | None, op: Op, touches_buffers: bool) -> Effects:
        if contract is None:
            return Effects(self, _NO_CONTRACT, Role.PLAIN, not touches_buffers, False, touches_buffers)
        declared = contract.role is not Role.CALL
        if not touches_buffers:
            return Effects(self, contract, contract.role, True, declared)
        operands, results = op.operands, op.results

        def pairs(mapping: Mapping[int, Any]) -> list[tuple[int, tuple[int, ...]]]:
            found = (
                (r, buffers(s, op, operands)) for key, s in mapping.items() for r in buffers(key, op, results)
            )
            return [(result, sources) for result, sources in found if sources]

        overwrites = [(result, sources[0]) for result, sources in pairs(contract.overwrites)]
        views = pairs(contract.views(op) if callable(contract.views) else contract.views)
        aliases = pairs(contract.aliases)
        fresh = buffers(contract.fresh, op, results)
        explained = {*fresh, *(result for result, _ in (*overwrites, *views, *aliases))}
        flows = contract.role is Role.LOAD or bool(contract.regions and contract.regions.kind != "body")
        is_queued = any(positions(queue, op, operands) for queue in (contract.stream, contract.joins))
        return Effects(
            self,
            contract,
            contract.role,
            known=flows or explained.issuperset(buffers("all", op, results)),
            declared=declared,
            touches_buffers=True,
            reads=buffers(contract.reads, op, operands),
            writes=buffers(contract.writes, op, operands) + tuple(operand for _, operand in overwrites),
            frees=buffers(contract.frees, op, operands),
            captures=buffers(contract.captures, op, operands),
            lingers=buffers("all" if is_queued else contract.lingers, op, operands),
            fresh=fresh,
            views=(*overwrites, *((result, sources[0]) for result, sources in views)),
            aliases=tuple(aliases),
            handles=tuple(i for i in handle_positions(contract, op) if not results[i].type.is_buffer),
        )


def _with_order(name: str, contract: Contract) -> Contract:
    """A user's contract for one of MLIR's ops leaves when it runs as it is, unless it has ordering facts."""
    known = BUILTIN.get(name)
    if known is None or not known.orders or contract.orders:
        return contract
    return contract._replace(**{fact: getattr(known, fact) for fact in (*ORDERING_FACTS, "regions")})


def handle_positions(contract: Contract, op: Op) -> list[int]:
    """The results that refer to the buffers that an op uses. A token does so while its work is pending."""
    return sorted(
        {i for fact in (contract.handles, contract.signals) for i in positions(fact, op, op.results)}
    )


def _frozen(selected: Iterable[int] | Mapping[int, int]) -> Hashable:
    return tuple(selected.items() if isinstance(selected, dict) else selected)


def has_unknown_regions(op: Op, effects: Effects) -> bool:
    """Whether the op has regions and nothing says when they run."""
    return (
        bool(op.regions) and not effects.contract.regions and effects.role not in (Role.MODULE, Role.FUNCTION)
    )


def type_list(op: Op) -> str:
    """The types of an op's operands and results, as in its generic form."""
    operands, results = (", ".join(str(v.type) for v in values) for values in (op.operands, op.results))
    return f"({operands}) -> ({results})"


def how_to_choose(choice: Diagnostic) -> str:
    return f"make the choice on line {choice.line} of {choice.file}, where {choice.message}"


def how_to_declare(op: Op, contracts: Contracts) -> str:
    """The advice that goes with every complaint about an unknown op. Only the user knows which facts hold."""
    if unmade := contracts.open_choice(op):
        return how_to_choose(unmade)
    facts = []
    if any(operand.type.is_buffer for operand in op.operands):
        facts += ["reads", "writes", "frees", "captures", "lingers"]
    if any(result.type.is_buffer for result in op.results):
        facts += ["fresh", "views", "aliases", "overwrites"]
    if not all(result.type.is_buffer for result in op.results) and facts:
        facts.append("handles")
    if any(value.type.stands_for_work for value in (*op.operands, *op.results)):
        facts += ["signals", "after", "awaits"]
    if op.regions:
        facts.append("regions (with signals, if they go on after the op)")
    if op.regions or op.successors or (op.parent and op is op.block.ops[-1]) or op.attr("callee"):
        facts.append("role")
    choice = f", and the facts to choose from are {', '.join(facts)}" if facts else ""
    return (
        f'declare what "{op.name}" does under [ops] {IN_A_FILE}, and pass it as --contracts or contracts=; '
        f"its type is {type_list(op):.300}{choice}"
    )

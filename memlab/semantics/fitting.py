"""Rejects a user's contract that does not fit an op it is applied to. Its facts would be silently lost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from memlab.errors import ContractError, Diagnostic
from memlab.ir import Module, Op, Symbols, Type, Value
from memlab.ir.nodes import SEGMENTS
from memlab.ir.types import TypeKind
from memlab.semantics.control_fitting import control_problem
from memlab.semantics.dialects import BUILTIN
from memlab.semantics.model import Contract, Role, Selector
from memlab.semantics.ordering.facts import selected
from memlab.semantics.resources import sizes
from memlab.semantics.selectors import positions
from memlab.semantics.table import Contracts, type_list

_OF_OPERANDS = ("reads", "writes", "frees", "captures", "lingers")
_ORDERING = ("after", "awaits", "stream", "joins")
_ON_ANY_TYPE = ("forwards", "regions.operands", *_ORDERING)
_OF_LIFETIMES = ("fresh", "frees", "views", "overwrites", "aliases")


class _Fact(NamedTuple):
    """One item of a selector, as in `reads = 0`. `side` is "operand" or "result"."""

    name: str
    item: int | str
    side: str

    def __str__(self) -> str:
        return f"{self.item!r} in {self.name}"

    def values(self, op: Op) -> Sequence[Value]:
        return op.operands if self.side == "operand" else op.results


def require_fit(module: Module, contracts: Contracts) -> None:
    """Raise a `ContractError` at the first op that its declared contract does not fit."""
    if not contracts.declared:
        return
    symbols = Symbols()
    users: dict[str, list[Op]] = {}
    for op in module.walk():
        for key in contracts.declared_keys(op, symbols):
            users.setdefault(key, []).append(op)
    families = resource_families(module, contracts)
    for key, ops in users.items():
        contract = contracts.declared[key]
        for op, problem in chain(
            _problems(key, ops, contracts, symbols), _as_tokens(contract, ops, families)
        ):
            place = contracts.places.get(key, Diagnostic(""))
            message = f"the contract of '{key}' does not fit the op on line {op.line}: {problem}"
            note = module.source.note(op, f"this '{op.name}' has the type {type_list(op)}")
            raise ContractError(place._replace(message=message), note)


def resource_families(module: Module, contracts: Contracts) -> set[str]:
    """The names of the types that the user's contracts make resources in this module."""
    symbols = Symbols()
    return {
        type_.family
        for op in (module.walk() if contracts.declared else ())
        for key in contracts.declared_keys(op, symbols)
        for type_ in _resource_types(key, contracts.declared[key], op)
    }


def _as_tokens(contract: Contract, ops: list[Op], families: set[str]) -> Iterator[tuple[Op, str]]:
    for op in ops:
        for token in selected(contract.signals, op, op.results):
            if token.type.family in families:
                yield op, f"signals selects a {token.type}, which is a resource and so cannot be a token"


def _resource_types(key: str, contract: Contract, op: Op) -> Iterator[Type]:
    """The types that a contract takes for buffers at one op, though they are no memrefs.

    A fact such as `reads = "all"` says nothing about a type, nor does any that finds a memref to be about.
    """
    for fact in () if key.endswith(".*") else _facts(contract, op):
        if fact.name in _OF_LIFETIMES or (fact.name in _OF_OPERANDS and isinstance(fact.item, int)):
            types = _selected_types(fact, op)
            if not any(type_.is_memref for type_ in types):
                yield from filter(_can_be_a_resource, types)


def _can_be_a_resource(type_: Type) -> bool:
    return type_.kind in (TypeKind.POINTER, TypeKind.OPAQUE) and not type_.stands_for_work


def _size_problem(contract: Contract, op: Op) -> str:
    made = [op.results[i] for i in positions(contract.fresh, op, op.results)]
    resources = [result for result in made if _can_be_a_resource(result.type)]
    try:
        for result in resources:
            sizes.factors(contract, op, result)
    except ValueError as error:
        return f"bytes {error}"
    return "" if resources else "bytes is for fresh results that are no memrefs, and it has none"


def _problems(key: str, ops: list[Op], contracts: Contracts, symbols: Symbols) -> Iterator[tuple[Op, str]]:
    """A dialect's contract is for ops of many shapes, so its selectors need not select anything."""
    contract, is_named = contracts.declared[key], not key.endswith(".*")
    is_used: dict[_Fact, bool] = {}
    for op in ops:
        built_in = set(_facts(BUILTIN[key], op)) if key in BUILTIN else set()  # true of every form of the op
        facts = [fact for fact in _facts(contract, op) if fact not in built_in] if is_named else []
        for fact in facts:
            if problem := _range_problem(fact, op) or _type_problem(fact, op, key):
                yield op, f"{fact} {problem}"
            is_used[fact] = is_used.get(fact, False) or _is_used(fact, op, key)
        if is_named and contract.bytes is not None and (problem := _size_problem(contract, op)):
            yield op, problem
        if not key.startswith("@") and (problem := control_problem(op, contracts, symbols, is_named)):
            yield op, problem
    # A list of any length may be empty in one op, so it is enough that a fact applies to some op.
    for fact in (fact for fact, used in is_used.items() if not used):
        yield ops[0], f"{fact} selects no {fact.side} that it can apply to"


def _facts(contract: Contract, op: Op) -> Iterator[_Fact]:
    selectors: list[tuple[str, Selector, str]] = [
        *((name, getattr(contract, name), "operand") for name in (*_OF_OPERANDS, *_ORDERING, "forwards")),
        ("fresh", () if contract.role is Role.CALL and contract.fresh == "all" else contract.fresh, "result"),
        ("handles", contract.handles, "result"),
        ("signals", contract.signals, "result"),
        ("regions.operands", contract.regions.operands if contract.regions else (), "operand"),
    ]
    for name in ("views", "overwrites", "aliases", "in_place"):
        mapping = getattr(contract, name)
        for target, sources in (mapping(op) if callable(mapping) else mapping).items():
            selectors += [(name, target, "operand" if name == "in_place" else "result")]
            selectors += [(name, sources, "operand")]
    for name, selector, side in selectors:
        chosen = selector(op) if callable(selector) else selector
        items = [chosen] if isinstance(chosen, int | str) else chosen
        yield from (_Fact(name, item, side) for item in items)


def _applies_to(name: str, type_: Type, key: str) -> bool:
    """Whether a fact can be about a value of this type.

    A tensor stands for the buffer that bufferization makes of it, but no op allocates or frees one.
    """
    if name in _ON_ANY_TYPE:
        return True
    if name == "signals":
        return type_.is_of_a_dialect and not type_.is_raw
    if name == "handles":
        return not type_.is_buffer
    is_about_lifetime = name == "frees" or (name == "fresh" and not key.startswith("@"))
    return type_.is_buffer or _can_be_a_resource(type_) or (type_.is_tensor and not is_about_lifetime)


def _segment(fact: _Fact) -> int | None:
    is_segment = isinstance(fact.item, str) and fact.item.startswith("segment ")
    return int(str(fact.item).split()[1]) if is_segment else None


def _range_problem(fact: _Fact, op: Op) -> str:
    count = len(fact.values(op))
    if isinstance(fact.item, int) and not -count <= fact.item < count:
        return f"is out of range: the op has {count} {fact.side}{'' if count == 1 else 's'}"
    segment = _segment(fact)
    if segment is not None and not -len(groups := op.integers(SEGMENTS)) <= segment < len(groups):
        return f"is out of range: the op has {len(groups)} groups in {SEGMENTS}"
    return ""


def _selected_types(fact: _Fact, op: Op) -> list[Type]:
    values = fact.values(op)
    return [values[i].type for i in positions(fact.item, op, values)]


def _type_problem(fact: _Fact, op: Op, key: str) -> str:
    types = _selected_types(fact, op)
    must_apply = isinstance(fact.item, int) or fact.name in ("frees", "fresh")
    if not must_apply or not types or any(_applies_to(fact.name, type_, key) for type_ in types):
        return ""
    what = {"handles": "a buffer", "signals": "no token"}.get(fact.name, "no buffer")
    is_plain = fact.name in ("frees", "fresh") and types[0].is_integer
    hint = (
        "; an integer cannot be followed, so give the resource a type such as !rt.handle" if is_plain else ""
    )
    return f"selects a value of type {types[0]}, which is {what}{hint}"


def _is_used(fact: _Fact, op: Op, key: str) -> bool:
    """Reading or writing whatever buffers there are is true of any op, and a segment may be optional."""
    types = _selected_types(fact, op)
    if fact.item == "all" and fact.name in ("reads", "writes", *_ON_ANY_TYPE):
        return True
    if not types and (_segment(fact) is not None or fact.name in _ON_ANY_TYPE):
        return True
    return any(_applies_to(fact.name, type_, key) for type_ in types)

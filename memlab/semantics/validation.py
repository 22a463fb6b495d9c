"""Rejects a contract that cannot mean anything, before it is ever applied."""

from __future__ import annotations

import re
from collections.abc import Mapping

from memlab.errors import InputError
from memlab.semantics.model import ORDERING_FACTS, PARENT, REGION_KINDS, Contract
from memlab.semantics.selectors import is_valid

SELECTOR_FIELDS = (
    *("reads", "writes", "frees", "captures", "lingers", "fresh", "handles", "forwards"),
    *ORDERING_FACTS,
)
MAPPING_FIELDS = ("views", "overwrites", "aliases", "in_place")
_KEY = re.compile(r"@.+|[^\s*.@]+(\.\*|[^\s*]*)", re.S)
_SELECTOR_FORMS = 'a position, "all", a slice such as "1:", "segment N", or a list of those'
_FACTOR = re.compile(r"shape|operand -?\d+|attribute \S+")
SIZE_FORMS = 'a number, "shape", "operand N", "attribute NAME", or a list of those to multiply'


def is_size(size: object) -> bool:
    items = size if isinstance(size, list | tuple) and size else [size]
    return all(_FACTOR.fullmatch(x) if isinstance(x, str) else type(x) is int and x >= 0 for x in items)


def check_contract(name: str, contract: object) -> None:
    if problem := find_problem(name, contract):
        raise InputError(f"the contract of '{name}': {problem}")


def find_problem(name: str, contract: object) -> str | None:
    if not _KEY.fullmatch(name):
        return "the name must be 'dialect.op', 'dialect.*' or '@function'"
    if not isinstance(contract, Contract):
        return f"expected a Contract, not {type(contract).__name__}"
    for field in SELECTOR_FIELDS:
        if not is_valid(getattr(contract, field)):
            return f"{field} must be {_SELECTOR_FORMS}"
    for field in MAPPING_FIELDS:
        mapping = getattr(contract, field)
        if not callable(mapping) and not (
            isinstance(mapping, Mapping) and all(type(k) is int and is_valid(v) for k, v in mapping.items())
        ):
            return f"{field} must map positions to operands, as in {{ 0 = 1 }}"
    if not isinstance(contract.allocator, str) or not isinstance(contract.shifts, bool):
        return "allocator must be a name, and shifts true or false"
    if contract.bytes is not None and not (callable(contract.bytes) or is_size(contract.bytes)):
        return f"bytes must be {SIZE_FORMS}"
    if contract.bytes is not None and contract.fresh == ():
        return "bytes is the size of what is fresh, and nothing is"
    if contract.regions and contract.orders and contract.regions.kind not in ("once", "body"):
        return 'the regions of an op with ordering facts must be "once" or "body"'
    flow = contract.regions
    if flow is None:
        return None
    if getattr(flow, "kind", None) not in REGION_KINDS:
        return f"regions must be a RegionFlow of one of the kinds {', '.join(REGION_KINDS)}"
    if not is_valid(flow.operands) or type(flow.leading_arguments) is not int:
        return f"the operands of regions must be {_SELECTOR_FORMS}, and leading_arguments a number"
    if not all(
        len(edge) == 2 and all(type(end) is int and end >= PARENT for end in edge) for edge in flow.edges
    ):
        return 'each edge must be a pair of region numbers or "parent"'
    return None

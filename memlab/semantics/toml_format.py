"""Contracts files. docs/contracts.md describes the format."""

from __future__ import annotations

import re
import tomllib
from typing import Any

from memlab.errors import Diagnostic, InputError, Source
from memlab.semantics.model import ORDERING_FACTS, PARENT, Contract, RegionFlow, Role
from memlab.semantics.validation import MAPPING_FIELDS, SELECTOR_FIELDS, find_problem

VERSIONS = (1, 2)
OPEN = "?"  # the value of a fact that is still to be chosen
_KEY_AT_START = re.compile(r"""\s*(\[?)((?:"(?:[^"\\]|\\.)*"|'[^']*'|[\w\s.-])+)[\]=]""")
_KEY_OF = {"ops": "{}", "dialects": "{}.*", "functions": "@{}"}
_ROLES = {"yield": Role.YIELD, "return": Role.RETURN, "branch": Role.BRANCH}
_ROLES |= {"function": Role.FUNCTION, "call": Role.CALL, "module": Role.MODULE}
_FIELDS = (*SELECTOR_FIELDS, *MAPPING_FIELDS, "allocator", "bytes", "shifts", "regions", "role")


def read_contracts(text: str, file: str) -> tuple[dict[str, Contract], dict[str, Diagnostic]]:
    """The contracts by their keys, and the place of each entry. An open one has only its place."""
    source = Source(file, text)
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).partition(" (at ")
        line, column = map(int, re.findall(r"\d+", place) or (len(source.lines), 1))
        raise InputError(source.at(line, column, f"not valid TOML: {message}")) from None

    lines = _key_lines(source)

    def place_of(path: str, message: str = "") -> Diagnostic:
        within = (line for key, line in lines.items() if key.startswith(f"{path}."))
        around = (line for key, line in reversed(lines.items()) if path.startswith(f"{key}."))
        return source.at(lines.get(path) or next(within, 0) or next(around, 0), 1, message)

    def fail(path: str, message: str) -> InputError:
        return InputError(place_of(path, message))

    if (version := document.pop("version", 1)) not in VERSIONS:
        raise fail("version", f"this memlab reads contracts of versions 1 and 2, not {version}")
    contracts, places = {}, {}
    for section, entries in document.items():
        if section not in _KEY_OF or not isinstance(entries, dict):
            raise fail(section, f"'{section}' is not one of the sections [ops], [dialects] and [functions]")
        for name, facts in _with_dotted_names(entries) if section == "ops" else entries.items():
            key = _KEY_OF[section].format(name.removeprefix("@"))
            path = f"{section}.{name}"
            unmade = [f for f in _FIELDS if isinstance(facts, dict) and facts.get(f) == OPEN]
            if unmade:
                first = min(unmade, key=list(facts).index)
                places[key] = place_of(f"{path}.{first}", f'{first} is "{OPEN}"')
                continue
            if facts == {} and version > 1 and place_of(path).source_line.lstrip().startswith("["):
                places[key] = place_of(path, "the entry is empty (`reads = []` says that nothing happens)")
                continue
            try:
                contracts[key] = _contract(facts)
                problem = find_problem(key, contracts[key])
            except (ValueError, TypeError) as error:
                problem = str(error)
            if (
                not problem
                and version == 1
                and (newer := [f for f in (*ORDERING_FACTS, "bytes") if f in facts])
            ):
                problem = f"'{newer[0]}' is a fact of version 2; put version = 2 at the top of the file"
            if problem:
                raise fail(path, f"the contract of '{name}': {problem}")
            places[key] = place_of(path)
    return contracts, places


def _key_lines(source: Source) -> dict[str, int]:
    """The line of each table and key, by its dotted path without quotes. `tomllib` keeps no positions."""
    lines: dict[str, int] = {}
    table = ""
    for number, line in enumerate(source.lines, 1):
        if (found := _KEY_AT_START.match(line)) and (path := _dotted_path(found[2])):
            lines.setdefault(path if found[1] else table + path, number)
            table = f"{path}." if found[1] else table
    return lines


def _dotted_path(key: str) -> str:
    try:
        nested, names = tomllib.loads(f"{key} = 0"), []
    except tomllib.TOMLDecodeError:  # it is part of a value that has several lines
        return ""
    while nested:
        ((name, nested),) = nested.items()
        names.append(name)
    return ".".join(names)


def _with_dotted_names(entries: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    """TOML reads an unquoted `my.op = {...}` as nested tables."""
    found = []
    for name, facts in entries.items():
        is_prefix = isinstance(facts, dict) and facts and all(isinstance(v, dict) for v in facts.values())
        if is_prefix and not set(facts) & set(_FIELDS):
            found += _with_dotted_names(facts, f"{prefix}{name}.")
        else:
            found.append((prefix + name, facts))
    return found


def _contract(facts: object) -> Contract:
    if not isinstance(facts, dict):
        raise ValueError('expected a table such as { reads = "all", writes = "all" }')
    if unknown := [field for field in facts if field not in _FIELDS]:
        raise ValueError(f"there is no fact '{unknown[0]}'; choose from {', '.join(_FIELDS)}")
    facts = {field: value for field, value in facts.items() if value != [] or field in SELECTOR_FIELDS}
    fields: dict[str, Any] = {field: () if value == [] else value for field, value in facts.items()}
    for field, value in facts.items():
        if field in MAPPING_FIELDS and isinstance(value, dict):
            fields[field] = {int(k) if k.lstrip("-").isdigit() else k: v for k, v in value.items()}
    if "role" in facts:
        if not isinstance(facts["role"], str) or facts["role"] not in _ROLES:
            raise ValueError(f"role must be one of {', '.join(_ROLES)}")
        fields["role"] = _ROLES[facts["role"]]
        if facts["role"] == "call":
            fields = {"reads": "all", "writes": "all", "fresh": "all", **fields}
    if "regions" in facts:
        fields["regions"] = _region_flow(facts["regions"])
    return Contract(**fields)


def _region_flow(value: Any) -> RegionFlow:
    if not isinstance(value, dict):
        return RegionFlow(value)
    if unknown := set(value) - set(RegionFlow._fields):
        raise ValueError(f"regions has no fact '{min(unknown)}'; choose from {', '.join(RegionFlow._fields)}")
    edges = [tuple(PARENT if end == "parent" else end for end in edge) for edge in value.get("edges", ())]
    return RegionFlow(**{"kind": "graph", **value, "edges": edges})

"""Everything that a run takes from outside the program, in a form that can be saved and replayed."""

from __future__ import annotations

import json
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from memlab.display import preformatted
from memlab.errors import Diagnostic, InputError
from memlab.files import display_name, read_text, write_text
from memlab.ir import Module, Op, Symbols, attributes
from memlab.ir.symbols import has_body
from memlab.semantics import Contracts, Role
from memlab.semantics.flow import enclosing_function
from memlab.semantics.gaps import Gaps

VERSIONS = (1, 2)  # only a witness with a schedule needs the second
_NOTHING: Mapping[Any, Any] = MappingProxyType({})
_MOST_SHOWN = 8


class BufferInput(NamedTuple):
    """A buffer that comes from outside: an argument, an external result, or an element of either.

    `shape` lists every axis; without it each dynamic size is 1. `contents` maps row-major positions to
    numbers, or to further `BufferInput`s in a buffer of buffers; the other elements are zero. `same_as`
    is the position of an entry argument whose allocation this buffer shares. `strides` and `offset`
    count elements and default to the densest layout that the type allows.
    """

    shape: Sequence[int] | None = None
    contents: Mapping[int, Any] = _NOTHING
    same_as: int | None = None
    strides: Sequence[int] | None = None
    offset: int | None = None

    def __repr__(self) -> str:
        facts = [] if self.shape is None else [f"shape {'x'.join(map(str, self.shape)) or '()'}"]
        facts += [] if self.same_as is None else [f"same allocation as argument {self.same_as}"]
        facts += [f"[{position}] = {value}" for position, value in list(self.contents.items())[:_MOST_SHOWN]]
        facts += ["..."] * (len(self.contents) > _MOST_SHOWN)
        return f"buffer({', '.join(facts)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _decode, (_encode(self),)


class Witness(NamedTuple):
    """The inputs of one run. Whatever is left out, or is None, is zero, false or a default `BufferInput`.

    `entry` is `Keys.function(op)`, or just a name if only one function has it. `arguments` holds numbers
    and `BufferInput`s. The other fields are about externals, and ops that have only a contract. They map
    `Keys.op(op)` to one item for each time that it runs:

      results  the list of its results
      writes   {operand position: contents}, what it stores in buffers that it may write
      choices  one number for each decision: the successor it takes; the region it enters next, or -1 to
               leave, wherever it has a choice; or, for regions of kind "body", how often each one runs.
               By default it takes successor 0 and enters each region that it can reach once.

    `keep_going` and `check_bounds` are the options of `run` that its fault needs.
    `schedule` has the keys of the ops whose work runs as late as its tokens allow; other work runs at once.
    Without a schedule, all work runs late.
    """

    entry: str
    arguments: Sequence[Any] = ()
    results: Mapping[str, Sequence[Sequence[Any]]] = _NOTHING
    writes: Mapping[str, Sequence[Mapping[int, Mapping[int, Any]]]] = _NOTHING
    choices: Mapping[str, Sequence[int]] = _NOTHING
    keep_going: bool = False
    check_bounds: bool = True
    schedule: Sequence[str] | None = None

    def __repr__(self) -> str:
        return f"<Witness {self}>"

    def __str__(self) -> str:
        call = f"@{self.entry}({', '.join(map(show_input, self.arguments))})"
        return "; ".join([call, *self.outside_facts()])

    def __reduce__(self) -> tuple[Any, ...]:
        return Witness.from_json, (self.to_json(),)

    def _repr_html_(self) -> str:
        return preformatted(str(self))

    def within(self, scope: str) -> Witness:
        """The same inputs, for a program that holds this one as the module `scope`, such as `#1::`."""

        def moved(key: str) -> str:
            return key if key.startswith("@") else scope + key

        return self._replace(
            entry=scope + self.entry,
            results={moved(key): rows for key, rows in self.results.items()},
            writes={moved(key): rows for key, rows in self.writes.items()},
            choices={moved(key): rows for key, rows in self.choices.items()},
            schedule=self.schedule and list(map(moved, self.schedule)),
        )

    def outside_facts(self) -> list[str]:
        """What externals and declared ops do in this run, in words."""

        def in_turn(items: Sequence[str]) -> str:
            return ", then ".join([*items[:_MOST_SHOWN], *["..."] * (len(items) > _MOST_SHOWN)])

        results = {k: [", ".join(map(show_input, row)) for row in rows] for k, rows in self.results.items()}
        fields = {"returns": results, "writes": self.writes, "chooses": self.choices}
        return [
            f"{key} {verb} {in_turn([str(item) for item in items])}"
            for verb, field in fields.items()
            for key, items in field.items()
            if items
        ]

    def to_json(self) -> dict[str, Any]:
        extras = {name: getattr(self, name) for name in self._field_defaults if name != "arguments"}
        return {
            "version": 1 if self.schedule is None else 2,
            "entry": self.entry,
            "arguments": _encode(self.arguments),
            **{name: _encode(field) for name, field in extras.items() if field != self._field_defaults[name]},
        }

    @classmethod
    def from_json(cls, data: Any, file: str = "") -> Witness:
        """Also takes the JSON of a fault, or of a check or run, and then uses its first witness."""
        try:
            if "faults" in _of_type(data, dict) and not data["faults"]:
                raise ValueError("this result has no fault to replay")
            data = _of_type(data["faults"][0] if "faults" in data else data, dict)
            if data.get("witness", data) is None:
                raise ValueError("this result has no inputs to replay")
            fields = dict(_of_type(data.get("witness", data), dict))
            if (version := _of_type(fields.pop("version", 1), int)) not in VERSIONS:
                raise ValueError(f"this memlab reads versions 1 and 2, not {version}")
            if unknown := fields.keys() - set(cls._fields):
                raise ValueError(f"there is no field '{min(unknown)}'")
            writes = {
                key: [{int(operand): _contents(c) for operand, c in row.items()} for row in rows]
                for key, rows in fields.get("writes", {}).items()
            }
            return cls(
                _of_type(fields["entry"], str),
                _decode(_of_type(fields.get("arguments", []), list)),
                {k: [_decode(_of_type(r, list)) for r in v] for k, v in fields.get("results", {}).items()},
                writes,
                {k: [_of_type(c, int) for c in v] for k, v in fields.get("choices", {}).items()},
                _of_type(fields.get("keep_going", False), bool),
                _of_type(fields.get("check_bounds", True), bool),
                [_of_type(key, str) for key in _of_type(fields["schedule"], list)]
                if "schedule" in fields
                else None,
            )
        except (TypeError, ValueError, AttributeError, LookupError, RecursionError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(Diagnostic(f"not a witness: {problem}", file)) from None

    def save(self, path: str | os.PathLike[str]) -> None:
        write_text(path, json.dumps(self.to_json(), indent=1) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Witness:
        name = display_name(path)
        try:
            return cls.from_json(json.loads(read_text(path)), name)
        except json.JSONDecodeError as error:
            raise InputError(Diagnostic(f"not JSON: {error.msg}", name, error.lineno, error.colno)) from None
        except (RecursionError, ValueError):
            raise InputError(Diagnostic("not a witness: it is too large or deeply nested", name)) from None


def show_input(value: Any) -> str:
    return "default" if value is None else str(value).lower() if isinstance(value, bool) else repr(value)


def _encode(value: Any) -> Any:
    if isinstance(value, BufferInput):
        return {name: _encode(v) for name, v in value._asdict().items() if v is not None and v != {}}
    if isinstance(value, Mapping):
        return {str(key): _encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    is_json = not isinstance(value, complex) and (not isinstance(value, float) or math.isfinite(value))
    return value if is_json else str(value)


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        if unknown := value.keys() - set(BufferInput._fields):
            raise ValueError(f"a buffer has no field '{min(unknown)}'")
        given = {name: item for name, item in value.items() if item is not None and name != "contents"}
        for name, item in given.items():
            for number in _of_type(item, list) if name in ("shape", "strides") else [item]:
                _of_type(number, int)
        return BufferInput(**{**value, "contents": _contents(value.get("contents", {}))})
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if isinstance(value, str):
        return complex(value) if "j" in value else float(value)
    return value


def _contents(items: Mapping[str, Any]) -> dict[int, Any]:
    return {int(position): _decode(item) for position, item in items.items()}


def _of_type(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        wanted = {
            dict: "an object",
            list: "a list",
            str: "a string",
            int: "an integer",
            bool: "true or false",
        }
        raise TypeError(f"expected {wanted[kind]}, found {json.dumps(value)[:40]}")
    return value


class Keys:
    """Names for a module's functions and ops that stay the same when it is printed and read again."""

    def __init__(self, module: Module, contracts: Contracts) -> None:
        self.symbols = Symbols()
        self.contracts = contracts
        self.gaps = Gaps(module.root, contracts, self.symbols)
        self._functions: dict[Op, str] = {}
        self._ops: dict[Op, str] = {}
        self._by_key: dict[str, Op] = {}
        self._name_functions(module.root, "")

    def _name_functions(self, scope: Op, prefix: str) -> None:
        unnamed = 0
        for op in (op for region in scope.regions for block in region.blocks for op in block.ops):
            if not op.regions:
                continue
            name = op.symbol
            if name is None or prefix + name in self._by_key:
                name, unnamed = f"#{unnamed}", unnamed + 1
            self._by_key[prefix + name] = op
            if self.contracts.effects(op).role is Role.FUNCTION:
                self._functions[op] = prefix + name
            else:
                self._name_functions(op, f"{prefix}{name}::")

    def function(self, function: Op) -> str:
        """`f`, `inner::f` within `module @inner`, or `#1::f` within the second unnamed module or part."""
        return self._functions.get(function) or function.symbol or ""

    def find(self, entry: str) -> Op:
        """The function with this key or, failing that, the only one with this name."""
        name = entry.removeprefix("@").replace("::@", "::")
        defined = [op for op in self._functions if has_body(op)]
        found = [op for op in defined if self._functions[op] == name]
        found = found or [op for op in defined if op.symbol == name]
        if len(found) == 1:
            return found[0]
        names = [f"@{self._functions[op]}" for op in found or defined]
        listed = ", ".join(names[:_MOST_SHOWN]) + ", ..." * (len(names) > _MOST_SHOWN)
        problem = (
            f"several functions are called @{name}" if found else f"there is no function @{name} with a body"
        )
        raise InputError(problem + (f"; choose an entry from {listed}" if names else ""))

    def op(self, op: Op) -> str:
        """`@name` for every call of that external function; `f/my.op#2` for the third such op in `f`."""
        if self.contracts.effects(op).role is Role.CALL and (callee := op.attr("callee")):
            return "@" + "::".join(attributes.symbol_path(callee))
        if op not in self._ops:
            function = enclosing_function(op, self.contracts)
            seen: Counter[str] = Counter()
            for inner in function.walk():
                self._ops[inner] = f"{self.function(function)}/{inner.name}#{seen[inner.name]}"
                seen[inner.name] += 1
        return self._ops[op]

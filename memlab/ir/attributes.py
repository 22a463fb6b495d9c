"""Attributes stay text. These functions decode the few that memlab looks into."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from memlab.ir.syntax import STRING, quote, split_list, unquote

# How MLIR writes "not known until run time" in a list of static sizes.
DYNAMIC = -(2**63)

_KEY = re.compile(rf"({STRING}|[^\s=]+)(?: = )?")
_SYMBOL = re.compile(rf"@({STRING}|[\w$.\-]+)")
# A dictionary of this length may hold a model's weights, which no global cache must keep alive.
LONG_TEXT = 4096
_UPSTREAM = """acc affine amdgpu amx arith arm_neon arm_sme arm_sve async bufferization builtin cf complex
    dlti emitc func gpu index irdl linalg llvm math memref mesh ml_program mpi nvgpu nvvm omp pdl pdl_interp
    ptr quant rocdl scf shape shard smt sparse_tensor spirv tensor tosa transform ub vector wasmssa x86vector
    xegpu xevm"""
# MLIR's own dialects. Their ops have fixed meanings, and keep their inherent attributes as properties.
UPSTREAM_DIALECTS = frozenset(_UPSTREAM.split())


def entries(dictionary: str) -> Mapping[str, str]:
    """The entries of a dictionary given without its braces. A unit attribute maps to ""."""
    return short_entries(dictionary) if len(dictionary) < LONG_TEXT else _entries(dictionary)


def _entries(dictionary: str) -> Mapping[str, str]:
    return {key[1]: item[key.end() :] for item in split_list(dictionary) if (key := _KEY.match(item))}


short_entries = lru_cache(maxsize=1 << 14)(_entries)


def dictionary(items: Mapping[str, str]) -> str:
    return ", ".join(f"{key} = {value}" if value else key for key, value in items.items())


def integer(text: str) -> int:
    """The value of `3 : i32`, `true` or `false`."""
    literal = text.partition(" : ")[0]
    return int(literal == "true") if literal in ("true", "false") else int(literal, 0)


@lru_cache(maxsize=1 << 12)
def integers(text: str) -> tuple[int, ...]:
    """The values of `array<i64: 1, 2>`, `[1, 2]` or `dense<[1, 2]> : vector<2xi32>`."""
    if text.startswith("array<"):
        return tuple(map(integer, split_list(text[:-1].partition(":")[2])))
    if text.startswith("["):
        return tuple(map(integer, split_list(text[1:-1])))
    body, _, type_text = text.removeprefix("dense<").rpartition("> : ")
    if body.startswith("["):
        return integers(body)
    count = int(type_text.partition("<")[2].partition("x")[0])
    if body.startswith('"0x'):  # how MLIR prints more than a hundred
        data = bytes.fromhex(body[3:-1])
        width = len(data) // count
        return tuple(
            int.from_bytes(data[i : i + width], "little", signed=True) for i in range(0, len(data), width)
        )
    return (integer(body),) * count if count else ()


def array(values: Iterable[int], element: str = "i64") -> str:
    body = ", ".join(map(str, values))
    return f"array<{element}: {body}>" if body else f"array<{element}>"


def symbol_path(text: str) -> list[str]:
    """The names in `@outer::@inner`."""
    return [unquote(name) if name[0] == '"' else name for name in _SYMBOL.findall(text)]


def symbol_reference(name: str) -> str:
    return "@" + (name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$.]*", name) else quote(name))

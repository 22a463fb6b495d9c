"""Turns flags and textual pipelines into a list of passes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from memlab.errors import InputError
from memlab.ir.syntax import split_list
from memlab.passes.registry import OWNERSHIP, PASSES, parse_options

if TYPE_CHECKING:
    from memlab.passes.framework.context import PassContext

DEFAULT, MLIR_PIPELINE = "deallocate", "buffer-deallocation-pipeline"
_SIMPLIFY, LOWER = "buffer-deallocation-simplification", "bufferization-lower-deallocations"
_NEED_FREES = ("reuse-buffers", "plan-arena")
# Flags of mlir-opt that change nothing here.
_ALWAYS_ON = ("allow-unregistered-dialect", "split-input-file", "mlir-disable-threading", "verify-each")
_FLAG = re.compile(r"-{0,2}(upstream:)?([\w.\-]+)(?:=(.*)|\{(.*)\})?", re.S)
_NESTING = re.compile(r"([\w.]+)\((.*)\)", re.S)

PassLike = str | Callable[["PassContext"], None]


class Pass(NamedTuple):
    name: str
    options: str = ""
    upstream: bool = False
    anchors: tuple[str, ...] = ()  # the ops that a textual pipeline nests it under
    function: Callable[[PassContext], None] | None = None  # of a pass written by the user

    @property
    def flag(self) -> str:
        """What makes the opt tool run this pass."""
        if len(self.anchors) < 2:
            return f"--{self.name}" + (f"={self.options}" if self.options else "")
        nested = "".join(f"{anchor}(" for anchor in self.anchors)
        return f"--pass-pipeline={nested}{self.name}{{{self.options}}}{')' * len(self.anchors)}"


def default_pipeline(reuse: bool = False, arena: bool = False, **options: object) -> list[str]:
    text = " ".join(f"{key.replace('_', '-')}={value}" for key, value in options.items())
    return [f"{DEFAULT}={text}", *(name for name, wanted in zip(_NEED_FREES, (reuse, arena)) if wanted)]


def upstream_passes(flags: Iterable[str]) -> list[Pass]:
    """MLIR's own passes for these flags, with its deallocation pipeline spelled out."""
    return expand(flags, upstream=True)


def expand(flags: Iterable[PassLike], upstream: bool = False) -> list[Pass]:
    passes: list[Pass] = []
    for flag in flags:
        if callable(flag):
            passes.append(Pass(getattr(flag, "__name__", "pass").replace("_", "-"), function=flag))
            continue
        for one in _parse(str(flag).strip(), upstream, ()):
            if one.name in _NEED_FREES and not any(earlier.name in (OWNERSHIP, LOWER) for earlier in passes):
                passes += _spell_out(Pass(DEFAULT))
            passes += _spell_out(one)
    return passes


def _parse(flag: str, upstream: bool, anchors: tuple[str, ...]) -> Iterator[Pass]:
    if nesting := _NESTING.fullmatch(flag):
        for item in split_list(nesting[2]):
            yield from _parse(item, upstream, (*anchors, nesting[1]))
    elif not (form := _FLAG.fullmatch(flag)):
        raise InputError(f"'{flag}' is no pass; write NAME or NAME=OPTIONS")
    elif form[2] in _ALWAYS_ON:
        return
    elif form[2].startswith(("mlir-", "verify-", "debug", "emit-bytecode")):
        raise InputError(f"--{form[2]} is an option of the opt tool, not a pass, and memlab does not take it")
    elif form[2] == "pass-pipeline":
        for item in split_list((form[3] or "").strip("'\"")):
            yield from _parse(item, upstream, anchors)
    else:
        name = form[2]
        is_ours = name in PASSES or name in (DEFAULT, MLIR_PIPELINE)
        yield Pass(name, form[3] or form[4] or "", upstream or bool(form[1]) or not is_ours, anchors)


def _spell_out(one: Pass) -> list[Pass]:
    realloc = ("expand-realloc", "emit-deallocs=false")
    if one.name == MLIR_PIPELINE and one.upstream:
        tidy = ("canonicalize", "")
        parts = [
            realloc,
            tidy,
            (OWNERSHIP, one.options),
            tidy,
            (_SIMPLIFY, ""),
            (LOWER, ""),
            ("cse", ""),
            tidy,
        ]
    elif one.name == MLIR_PIPELINE:
        parts = [realloc, (OWNERSHIP, one.options), (_SIMPLIFY, ""), (LOWER, "")]
    elif one.name == DEFAULT and not one.upstream:
        parts = [
            realloc,
            (OWNERSHIP, f"private-function-dynamic-ownership=auto {one.options}".strip()),
            (_SIMPLIFY, "erase-unused-allocations=false"),
            ("early-frees", "generated-only"),
            (LOWER, ""),
        ]
    else:
        parts = [(one.name, one.options)]
    passes = [one._replace(name=name, options=options) for name, options in parts]
    for part in passes:
        if not part.upstream:
            parse_options(part.name, part.options)  # so that a typo is reported before any work is done
    return passes

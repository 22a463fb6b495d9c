"""memlab's passes by flag name, and their options."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, NamedTuple

from memlab.errors import InputError

_BOOLEAN = {"true": True, "false": False, "1": True, "0": False}
_OPTION = re.compile(r"([^\s=,]+)(?:=([^\s,]*))?")


class PassInfo(NamedTuple):
    module: str
    summary: str
    options: Mapping[str, Mapping[str, object]] = {}  # the words that each option takes

    @property
    def run(self) -> Callable[..., None]:
        return import_module(f"memlab.passes.{self.module}").run  # type: ignore[no-any-return]


ONE_SHOT_BUFFERIZE = "one-shot-bufferize"
OWNERSHIP = "ownership-based-buffer-deallocation"
PASSES = {
    "expand-realloc": PassInfo(
        "deallocation.expand_realloc", "turn each memref.realloc into a choice", {"emit-deallocs": _BOOLEAN}
    ),
    OWNERSHIP: PassInfo(
        "deallocation.ownership",
        "give each buffer one owner and insert bufferization.dealloc",
        {
            "private-function-dynamic-ownership": {**_BOOLEAN, "auto": "auto"},
            "return-policy": {"clone": "clone", "assert": "assert"},
            "verify-function-boundary-abi": _BOOLEAN,
            "verify-bounds": _BOOLEAN,
        },
    ),
    "buffer-deallocation-simplification": PassInfo(
        "deallocation.simplify", "settle what origins can settle", {"erase-unused-allocations": _BOOLEAN}
    ),
    "early-frees": PassInfo(
        "deallocation.early_frees", "free each buffer after its last use", {"generated-only": _BOOLEAN}
    ),
    "bufferization-lower-deallocations": PassInfo(
        "deallocation.lower", "turn bufferization.dealloc into guarded frees"
    ),
    "reuse-buffers": PassInfo("planning.reuse", "compute in place, and reuse dead buffers"),
    "plan-arena": PassInfo("planning.arena", "pack static buffers into one allocation"),
    "fold-views-into-accesses": PassInfo("accesses.fold_views", "load and store through the viewed buffer"),
    "flatten-buffers": PassInfo("accesses.flatten", "load and store with one linear index"),
}


def parse_options(name: str, text: str) -> dict[str, Any]:
    """Keyword arguments for a pass, from MLIR's `a=1 b` form."""
    known = PASSES[name].options
    options = {}
    for key, word in _OPTION.findall(text):
        if key not in known:
            raise InputError(f"{name} has no option '{key}'; it has {', '.join(known) or 'none'}")
        word = word.lower() or "true"
        if word not in known[key]:
            choices = ", ".join(choice for choice in known[key] if not choice.isdigit())
            raise InputError(f"the option {key} of {name} takes {choices}, not '{word}'")
        options[key.replace("-", "_")] = known[key][word]
    return options

"""A workbench for buffer ownership in MLIR. Start with `load` or `sample`."""

from __future__ import annotations

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that the command line never pays for NumPy or Jupyter.
_HOMES = {
    "Contract": "memlab.semantics",
    "Contracts": "memlab.semantics",
    "RegionFlow": "memlab.semantics",
    "MemlabError": "memlab.errors",
    "InputError": "memlab.errors",
    "Refusal": "memlab.errors",
    "ToolError": "memlab.errors",
    "BufferAccess": "memlab.passes.accesses.access",
    "Program": "memlab.program",
    "load": "memlab.program",
    "sample": "memlab.samples",
    "Trace": "memlab.trace",
    "Witness": "memlab.interpreter",
    "audit": "memlab.interpreter",
    "check_layout": "memlab.interpreter",
    "infer_layout": "memlab.interpreter",
    "blame": "memlab.diagnose",
    "explain": "memlab.diagnose",
    "load_log": "memlab.diagnose",
    "reduce": "memlab.diagnose",
    "Exercise": "memlab.course",
    "Gallery": "memlab.widgets.gallery",
    "Workbench": "memlab.widgets",
    "load_ipython_extension": "memlab.widgets",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'memlab' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})

"""A workbench for buffer ownership in MLIR. Start with `load` or `sample`."""

from __future__ import annotations

from memlab import lazy

__version__ = "0.2.0"

# Each name is imported on first use, so that the command line never pays for NumPy or Jupyter.
_HOMES = {
    "Contract": "semantics",
    "Contracts": "semantics",
    "RegionFlow": "semantics",
    "MemlabError": "errors",
    "InputError": "errors",
    "Refusal": "errors",
    "ToolError": "errors",
    "BufferAccess": "passes.accesses.access",
    "Program": "program",
    "load": "program",
    "sample": "samples",
    "Trace": "trace",
    "Witness": "interpreter",
    "audit": "interpreter",
    "check_layout": "interpreter",
    "infer_layout": "interpreter",
    "blame": "diagnose",
    "draft_contracts": "diagnose",
    "explain": "diagnose",
    "load_log": "diagnose",
    "reduce": "diagnose",
    "Exercise": "course",
    "Gallery": "widgets.gallery",
    "Workbench": "widgets",
    "load_ipython_extension": "widgets",
}
__all__ = sorted(_HOMES)
__getattr__ = lazy.exports(__name__, _HOMES)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})

"""Runs programs on a checked heap. `run` is the way in; docs/running.md is the manual."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memlab.interpreter.auditing import audit
    from memlab.interpreter.faults import Fault
    from memlab.interpreter.layout import check_layout, infer_layout
    from memlab.interpreter.result import RunResult
    from memlab.interpreter.running import run
    from memlab.interpreter.witness import BufferInput, Keys, Witness

_HOMES = {
    "BufferInput": "witness",
    "Fault": "faults",
    "Keys": "witness",
    "RunResult": "result",
    "Witness": "witness",
    "audit": "auditing",
    "check_layout": "layout",
    "infer_layout": "layout",
    "run": "running",
}
__all__ = [
    "BufferInput",
    "Fault",
    "Keys",
    "RunResult",
    "Witness",
    "audit",
    "check_layout",
    "infer_layout",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

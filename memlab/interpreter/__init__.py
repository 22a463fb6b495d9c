"""Runs programs on a checked heap. `run` is the way in; docs/running.md is the manual."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memlab import lazy

if TYPE_CHECKING:
    from memlab.interpreter.auditing import audit
    from memlab.interpreter.numeric.layout import check_layout, infer_layout
    from memlab.interpreter.records.faults import Fault
    from memlab.interpreter.records.result import RunResult
    from memlab.interpreter.records.witness import BufferInput, Keys, Witness
    from memlab.interpreter.running import run

_HOMES = {
    "BufferInput": "records.witness",
    "Fault": "records.faults",
    "Keys": "records.witness",
    "RunResult": "records.result",
    "Witness": "records.witness",
    "audit": "auditing",
    "check_layout": "numeric.layout",
    "infer_layout": "numeric.layout",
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
__getattr__ = lazy.exports(__name__, _HOMES)

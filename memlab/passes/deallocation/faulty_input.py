"""Refuses input with a fault that adding frees cannot fix."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from memlab.errors import Diagnostic, Refusal
from memlab.passes.framework.context import PassContext

if TYPE_CHECKING:
    from memlab.interpreter import Fault

WRONG_FREES = ("double-free", "use-after-free", "invalid-free")
_OF_BOUNDS = ("out-of-bounds", "bad-layout")


class FaultyInput(Refusal):
    """Carries the checker's faults, whose reports follow the message."""

    def __init__(self, diagnostic: Diagnostic, faults: list[Fault]) -> None:
        super().__init__(diagnostic)
        self.faults = faults

    def __str__(self) -> str:
        return "\n".join([*map(str, self.faults), super().__str__()])


def refuse_faults(
    context: PassContext,
    found: Iterable[Fault],
    kinds: Collection[str] = WRONG_FREES,
    why: str = "the input has this fault, which adding frees cannot mend",
) -> None:
    if faults := [fault for fault in found if fault.kind in kinds]:
        raise FaultyInput(Diagnostic(f"{context.name} refuses: {why}", context.module.source.name), faults)


def refuse_bounds_faults(context: PassContext, found: Iterable[Fault]) -> None:
    why = "the input has this fault on every run, and verify-bounds is on"
    refuse_faults(context, found, _OF_BOUNDS, why)

"""The one part of a check that needs no proof: accesses that go out of bounds whatever the inputs are."""

from __future__ import annotations

from memlab.checker.diagrams import room_to_work
from memlab.checker.replays import Replays
from memlab.checker.survey import Survey
from memlab.contracts import Contracts
from memlab.interpreter import Fault
from memlab.ir import Module


def inevitable_faults(module: Module, contracts: Contracts) -> list[Fault]:
    """What the runs that `check` makes for the sake of bounds come upon, with leaks pending."""
    with room_to_work():
        survey = Survey(module, contracts)
        replays = Replays(survey, 0, leaks_pending=True)
        for entry in survey.entries:
            replays.probe(entry)
        return replays.faults()

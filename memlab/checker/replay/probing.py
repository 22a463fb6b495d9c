"""The one part of a check that needs no proof: accesses that go out of bounds whatever the inputs are."""

from __future__ import annotations

from memlab.checker.replay.replays import Replays
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.interpreter import Fault
from memlab.ir import Module
from memlab.ir.memory import room_to_work
from memlab.semantics import Contracts


def inevitable_faults(module: Module, contracts: Contracts) -> list[Fault]:
    """The faults that the bounds probes of `check` find, without a proof and with leaks pending."""
    with room_to_work():
        facts = ModuleFacts(module, contracts)
        replays = Replays(facts, 0, leaks_pending=True)
        for entry in facts.entries:
            replays.probe(entry)
        return replays.faults()

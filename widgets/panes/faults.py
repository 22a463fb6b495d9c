"""A fault as a story, and as a run to scrub through. faults.js and replay.js describe the answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from memlab.errors import InputError
from memlab.interpreter import BufferInput, Fault
from memlab.interpreter.records.faults import Decision, Link
from memlab.interpreter.records.result import Moment
from memlab.interpreter.records.values import BORROWED, Allocation, Buffer
from memlab.ir import I1, Op
from memlab.program import Program
from memlab.semantics import GLOBAL, STACK
from memlab.widgets.draw.svg import Picture, first_lines, shortened
from memlab.widgets.draw.wording import place, size_in_words
from memlab.widgets.panes.runs import heap_history
from memlab.widgets.session.requests import Answer, Ask, Focus, Pane, Request, Table, table

_MOST_CARDS, _MOST_PACKED_REPLAYS = 50, 8
_MOST_FRAMES = 1500
_MOST_LINKS = 12
_MOST_DECISIONS = 6
_TITLES = {"abi-violation": "Breach of the ABI", "assertion": "Failed assertion"}
_MISDEEDS = {
    "double-free": "freed again here",
    "use-after-free": "used here",
    "invalid-free": "wrongly freed here",
    "abi-violation": "crosses the function boundary here",
    "out-of-bounds": "accessed out of bounds here",
    "bad-layout": "does not match its type here",
    "assertion": "the assertion fails here",
}


class FaultsPane(Pane):
    name, label, script = "faults", "Faults", "faults.js"
    about = "The proof of safety, or what goes wrong"

    def answer_faults(self, stage: int) -> Answer:
        model = self.session.main.model(stage)
        cards = [card(fault, model.function_around(fault.op)) for fault in model.faults[:_MOST_CARDS]]
        return {**self.session.main.verdict(stage), "cards": cards}

    def answer_replay(self, stage: int, number: int) -> Answer:
        model = self.session.main.model(stage)
        return replay(model.program, model.faults[number])

    def first_requests(self, focus: Focus) -> list[Request]:
        return [["faults", focus.stage]]

    def pack_stage(self, ask: Ask, focus: Focus) -> None:
        for number in range(len(ask(["faults", focus.stage]).get("cards", ())[:_MOST_PACKED_REPLAYS])):
            ask(["replay", focus.stage, number])

    def still(self, focus: Focus) -> list[Picture]:
        model = self.session.main.model(focus.stage)
        lines = ("\n".join(map(str, model.faults)) or str(model.stage.check())).split("\n")
        return [first_lines([(line, "ml-warning" if " error: " in line else "") for line in lines])]

    def to_frame(self, focus: Focus) -> Table:
        faults = self.session.main.model(focus.stage).faults
        rows = [(f.kind, f.function, f.line, f.message, str(f.witness)) for f in faults]
        return table(rows, columns=["kind", "function", "line", "message", "witness"])


def card(fault: Fault, function: str) -> dict[str, Any]:
    return {
        "title": _TITLES.get(fault.kind, fault.kind.replace("-", " ").capitalize()),
        "message": f"{fault.message}.",
        "place": place(fault.op),
        "function": function,
        "story": [_event(*event) for event in _story(fault)],
        "chains": [_links(chain) for chain in fault.renamings],
        "path": [
            *([call.id, f"called from {place(call)}"] for call in fault.call_stack[-_MOST_DECISIONS:]),
            *([each.op.id, f"{each} ({place(each.op)})"] for each in _decisive(fault)[-_MOST_DECISIONS:]),
        ],
        "inputs": _inputs(fault),
        "text": str(fault),
    }


def _event(op: Op, words: str, tone: str) -> dict[str, Any]:
    made = op.generated and op.generated.pass_name
    return {"id": op.id, "words": words, "place": place(op), "made": made, "tone": tone}


def _story(fault: Fault) -> list[tuple[Op, str, str]]:
    story = []
    if fault.chain:
        origin = fault.chain[0]
        verbs = {"argument": "is lent by the caller", "global": "is a global"}
        verb = verbs.get(origin.how, "is allocated here")
        story.append((origin.op, f"{origin.value!r} {verb}", "first"))
    if fault.free_op:
        name = f" as {fault.free_chain[-1].value!r}" if fault.free_chain else ""
        words = "its scope ends here" if fault.allocation.allocator == STACK else f"freed here{name}"
        story.append((fault.free_op, words, "earlier"))
    if fault.kind == "leak":
        return [*story, (fault.exit_op or fault.op, "never freed: the run ends here", "bad")]
    name = f" as {fault.value!r}" if fault.value and len(fault.chain) > 1 else ""
    return [*story, (fault.op, _MISDEEDS[fault.kind] + name, "bad")]


def _decisive(fault: Fault) -> list[Decision]:
    """Branches between blocks, and the decisions of the ops in which the story takes place."""
    around = fault.surroundings
    # What lets a buffer leak is a free that was passed by, which may be anywhere.
    return [
        each for each in fault.path if each.op in around or each.kind == "successor" or fault.kind == "leak"
    ]


def _links(chain: Sequence[Link]) -> list[list[object]]:
    links: list[list[object]] = [[link.value.id, repr(link.value), link.how] for link in chain]
    if len(links) > _MOST_LINKS:
        links[_MOST_LINKS // 2 : -_MOST_LINKS // 2] = [[0, "…", ""]]
    return links


def _inputs(fault: Fault) -> str:
    witness = fault.witness
    parameters = fault.entry.regions[0].blocks[0].args if fault.entry else []
    given = [
        f"{parameter!r} = {_shown(value, parameter.type is I1)}"
        for parameter, value in zip(parameters, witness.arguments)
        if value is not None and value != BufferInput()
    ]
    given += ["…"] if len(given) < len(parameters) else []
    return "; ".join([f"@{witness.entry}({shortened(', '.join(given), 300)})", *witness.outside_facts()])


def _shown(value: object, is_flag: bool) -> str:
    return str(bool(value)).lower() if is_flag and isinstance(value, int) else shortened(str(value), 80)


def replay(program: Program, fault: Fault) -> dict[str, Any]:
    """The last ops of the witness's run, up to the fault."""
    about_bounds = fault.kind in ("out-of-bounds", "bad-layout")
    run = heap_history(
        program, fault.witness, record=True, check_bounds=about_bounds, max_steps=2 * fault.step + 10_000
    )
    again = next((f for f in run.faults if (f.kind, f.op.id) == (fault.kind, fault.op.id)), None)
    moments = [moment for moment in run.moments if again and moment.step <= again.step][-_MOST_FRAMES:]
    if not again or not moments:
        raise InputError(f"the fault did not recur in the replay{run.reason and ': ' + run.reason}")
    frames = [_frame(moment) for moment in moments]
    last_op = again.exit_op or again.op
    if moments[-1].op is not last_op:
        frames.append(_frame(Moment(again.step, last_op, 0, {})))
    frames[-1]["fault"] = f"{again.kind}: {again.message}"
    first, last = moments[0].step, again.step
    born = (a for a in run.buffers if a.born <= last)
    present = [a for a in born if a.ended is None or a.ended >= first or a is again.allocation]
    return {
        "frames": frames,
        "heap": [_buffer(allocation) for allocation in present],
        "culprit": again.allocation.number if again.allocation else -1,
        "skipped": max(first - 1, 0),
    }


def _frame(moment: Moment) -> dict[str, Any]:
    values = moment.values.items()
    numbers = [f"{v!r} = {_shown(held, v.type is I1)}" for v, held in values if isinstance(held, int | float)]
    names = [[v.id, repr(v), held.allocation.number] for v, held in values if isinstance(held, Buffer)]
    return {
        "step": moment.step,
        "op": moment.op.id,
        "place": place(moment.op),
        "text": shortened(repr(moment.op), 120),
        "facts": ", ".join([*(f"{name} → #{number}" for _, name, number in names), *numbers][:6]),
        "fault": "",
        "names": names,
    }


def _buffer(allocation: Allocation) -> dict[str, Any]:
    kind = {BORROWED: "the caller's", GLOBAL: "global"}.get(allocation.allocator, allocation.allocator)
    return {
        "number": allocation.number,
        "about": f"{kind}, {size_in_words(allocation.bytes)}, {place(allocation.op)}",
        "born": allocation.born,
        "ended": allocation.ended,
        "ending": "gone" if allocation.allocator == STACK else "freed",
    }

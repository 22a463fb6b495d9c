"""A fault as a story, a picture and a run to scrub through. static/panes/faults.js describes the answers."""

from __future__ import annotations

from memlab.diagnose.blaming.provenance import provenance
from memlab.errors import MemlabError
from memlab.interpreter import BufferInput, Fault
from memlab.ir import I1
from memlab.widgets.draw.svg import Picture, first_lines, shortened, stacked, text_lines
from memlab.widgets.draw.wording import fault_title, place
from memlab.widgets.panes.faults.life import story
from memlab.widgets.panes.faults.life_picture import NUMERALS, life_picture
from memlab.widgets.panes.faults.replay import Replay, shown
from memlab.widgets.session.requests import Answer, Ask, Focus, Pane, Request, Table, table
from memlab.widgets.session.stage_model import StageModel

_MOST_PACKED_REPLAYS = 8
_MOST_CALLS = 6
_QUICK_TO_REPLAY = 300  # steps; a fault that takes more is first drawn from its story alone
_STILL_WIDTH = 640


class FaultsPane(Pane):
    name, label, script = "faults", "Faults", "faults.js"
    about = "The proof of safety, or what goes wrong"

    def answer_fault(self, stage: int, number: int) -> Answer:
        """It is empty if the stage has no such fault."""
        model = self.session.main.model(stage)
        fault = model.fault(number)
        if fault is None:
            return {}
        return {
            "title": fault_title(fault.kind),
            "message": f"{fault.message}.",
            "function": model.function_around(fault.op),
            "story": [
                {"id": event.op.id, "text": f"{numeral} {event.words}", "tone": event.kind}
                for numeral, event in zip(NUMERALS, story(fault))
            ],
            "facts": _facts(fault),
            "sketch": life_picture(story(fault), {})._asdict(),
            "text": str(fault),
        }

    def answer_life(self, stage: int, number: int) -> Answer:
        replay = self._replay(stage, number)
        ops = [event.op for event in story(replay.fault)]
        pasts = provenance(self.session.main.subject.trace, stage, ops)
        remarks = {op_id: f"✱ {past}" for op_id, past in pasts.items() if any(past)}
        return {**life_picture(replay.events, remarks)._asdict(), "unrecorded": replay.unrecorded}

    def answer_replay(self, stage: int, number: int) -> Answer:
        return self._replay(stage, number).to_json()

    def _replay(self, stage: int, number: int) -> Replay:
        return self.session.main.model(stage).cached(_replay, number)

    def _first_fault(self, stage: int) -> Fault | None:
        try:
            return self.session.main.model(stage).fault(0)
        except MemlabError:
            return None

    def first_requests(self, focus: Focus) -> list[Request]:
        """The other faults of a stage come with its verdict, for which a given fault need not wait."""
        fault = self._first_fault(focus.stage)
        requests: list[Request] = [["fault", focus.stage, 0]]
        if fault is None:
            return [*requests, ["verdict", "main", focus.stage]]
        return [*requests, ["life", focus.stage, 0]] if fault.step <= _QUICK_TO_REPLAY else requests

    def pack_stage(self, ask: Ask, focus: Focus) -> None:
        count = len(ask(["verdict", "main", focus.stage]).get("faults", ()))
        for number in range(max(count, 1)):
            ask(["fault", focus.stage, number])
        for number in range(min(count, _MOST_PACKED_REPLAYS)):
            ask(["life", focus.stage, number])
            ask(["replay", focus.stage, number])

    def still(self, focus: Focus) -> list[Picture]:
        answers = {request[0]: self.session.answer(request) for request in self.first_requests(focus)}
        if "verdict" in answers:
            return [_verdict_picture(answers["verdict"])]
        card, life = answers["fault"], answers.get("life", {})
        drawn = life if "body" in life else card["sketch"]
        heading = [(card["text"].partition("\n")[0], "ml-warning")]
        facts = [(f"{label}: {words}", "ml-dim") for label, _, words in card["facts"]]
        above, below = (text_lines(lines, _STILL_WIDTH, wrap=True) for lines in (heading, facts))
        return [
            stacked([above, Picture(drawn["body"], drawn["width"], drawn["height"]), below], _STILL_WIDTH)
        ]

    def to_frame(self, focus: Focus) -> Table:
        faults = self.session.main.model(focus.stage).faults
        rows = [(f.kind, f.function, f.line, f.message, str(f.witness)) for f in faults]
        return table(rows, columns=["kind", "function", "line", "message", "witness"])


def _replay(model: StageModel, number: int) -> Replay:
    fault = model.fault(number)
    assert fault
    return Replay(model.program, fault)


def _verdict_picture(verdict: Answer) -> Picture:
    if "error" in verdict:
        return first_lines([(line, "ml-warning") for line in verdict["error"].split("\n")])
    style = "ml-warning" if verdict["verdict"] == "fault" else "ml-bold"
    lines = [(verdict["label"], style), *((line, "") for line in verdict["about"].split("\n"))]
    for section in verdict["sections"]:
        lines += [(section["title"], "ml-bold"), *((words, "") for _, words in section["notes"])]
    return text_lines(lines, wrap=True)


def _facts(fault: Fault) -> list[tuple[str, int | None, str]]:
    """Each has a label, the id of its op or None, and its words."""
    calls = fault.call_stack[::-1][:_MOST_CALLS]
    facts: list[tuple[str, int | None, str]] = [("Inputs", None, _inputs(fault))]
    return facts + [("Called from", call.id, place(call)) for call in calls]


def _inputs(fault: Fault) -> str:
    witness = fault.witness
    parameters = fault.entry.regions[0].blocks[0].args if fault.entry else []
    given = [
        f"{parameter!r} = {shown(value, parameter.type is I1)}"
        for parameter, value in zip(parameters, witness.arguments)
        if value is not None and value != BufferInput()
    ]
    given += ["…"] if len(given) < len(parameters) else []
    return "; ".join([f"@{witness.entry}({shortened(', '.join(given), 300)})", *witness.outside_facts()])

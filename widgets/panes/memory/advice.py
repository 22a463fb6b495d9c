"""The Advice pane: what `program.peak()` says of the last stage. Advice is tried when it is asked for."""

from __future__ import annotations

from typing import Any

from memlab.diagnose import Log
from memlab.display import size_in_words
from memlab.errors import InputError
from memlab.memory.copies import Copy
from memlab.memory.report import PeakReport, advice_row, failure_row
from memlab.widgets.draw.svg import Picture, text_lines
from memlab.widgets.session.pipeline_model import PipelineModel
from memlab.widgets.session.requests import Answer, Ask, Focus, Pane, Request, Table, table

_QUICK_TO_TRY = 10_000  # ops, at the first stage and the last; on a larger program the user starts the trials
_MOST_COPIES = 200


class AdvicePane(Pane):
    name, label, script = "advice", "Advice", "advice.js"
    about = "The copies that bufferization added, and what would lower the peak"

    @property
    def _obstacle(self) -> str:
        main = self.session.main
        if isinstance(main.subject.trace, Log):
            return "Advice is tried by running the passes again, so it needs a program, not a log."
        if main.subject.refusal:
            return "The pipeline stopped, so there is no finished program to give advice on."
        return "" if main.stages[-1].program.functions else "This program has no function with a body."

    @property
    def _report(self) -> PeakReport:
        if self._obstacle:
            raise InputError(self._obstacle)
        return self.session.main.peak_report

    def answer_copies(self) -> Answer:
        if self._obstacle:
            return {"obstacle": self._obstacle}
        report, main = self._report, self.session.main
        return {
            "function": report.entry,
            "peak": size_in_words(report.peak.bytes, report.peak.sign),
            "caveat": report.peak.caveat,
            "fromRun": report.from_run,
            "unneeded": report.unneeded_bytes,
            "copies": [described_copy(copy, main) for copy in report.copies[:_MOST_COPIES]],
            "copyCount": len(report.copies),
            "isQuick": report.has_trials or max(map(main.op_count, (0, -1))) <= _QUICK_TO_TRY,
        }

    def answer_advice(self) -> Answer:
        report = self._report
        return {
            "helpful": [[*advice_row(advice), advice.flags] for advice in report.advice],
            "others": [failure_row(advice)[1] for advice in report.trials if not advice.helps],
        }

    def first_requests(self, focus: Focus) -> list[Request]:
        return [["copies"]]

    def pack_apart(self, ask: Ask) -> None:
        if ask(["copies"]).get("isQuick"):
            ask(["advice"])

    def still(self, focus: Focus) -> list[Picture]:
        lines = self._report.text(advice=self._report.has_trials).split("\n")
        return [text_lines([(line, "" if line.startswith(" ") else "ml-bold") for line in lines], wrap=True)]

    def to_frame(self, focus: Focus) -> Table:
        return table([advice.to_json() for advice in self._report.trials])


def described_copy(copy: Copy, pipeline: PipelineModel) -> dict[str, Any]:
    """`step` is the position of the decision that made it."""
    return {**copy.to_json(), "step": pipeline.positions[copy.step]}

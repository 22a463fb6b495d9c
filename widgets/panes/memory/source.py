"""The Source pane: the program's own file with the bytes of each line, and the peak as an icicle chart.

The text of a file has a request of its own, which nothing that is saved holds unless the user asks.
"""

from __future__ import annotations

import os
from collections import Counter
from functools import cached_property
from typing import Any

from memlab.diagnose import Log
from memlab.display import size_in_words
from memlab.memory.copies import copies_of
from memlab.memory.measuring import Measurement, measure_run, measure_statically
from memlab.trace import Trace
from memlab.widgets.draw.svg import Picture, first_lines, stacked
from memlab.widgets.panes.memory import icicle
from memlab.widgets.panes.memory.advice import described_copy
from memlab.widgets.panes.memory.usage import INPUT_FILE, LineUsage, Usage
from memlab.widgets.panes.timeline import runs
from memlab.widgets.session.pipeline_model import PipelineModel
from memlab.widgets.session.requests import Answer, Ask, Focus, Inputs, Pane, Request, Table, table
from memlab.widgets.session.source_files import SourceFile
from memlab.widgets.session.stage_model import StageModel
from memlab.widgets.session.subjects import Subject

_LONGEST_LINE = 300
_MOST_FILES_TRIED = 20  # in search of one that can be read
_MOST_FUNCTIONS_PACKED = 40
_FRAMES_A_FUNCTION = 3000  # in the call stacks of its buffers, that count as one function more
_CHARTS = {"Scope": icicle.by_scope, "Call stack": icicle.by_call_stack}
_FIGURES = ("allocated", "held", "allocated_in_calls", "held_in_calls")


class SourcePane(Pane):
    name, label, script = "source", "Source", "source.js"
    about = "The bytes that each line of the program's own source allocates and holds at the peak"

    @cached_property
    def _packed(self) -> Counter[int]:
        """How many functions of each stage have been offered to an offline page."""
        return Counter()

    def _usage(self, stage: int, function: str, inputs: Inputs) -> Usage:
        main = self.session.main
        return main.model(stage).cached(_usage, main, stage, function, runs.typed(inputs))

    def _file(self, stage: int, name: str) -> SourceFile:
        if name != INPUT_FILE:
            return self.session.sources.read(name)
        source = self.session.main.model(stage).program.module.source
        if not source.text:
            return SourceFile(problem="The input is bytecode, so it has no lines to show.")
        return SourceFile(source.name, tuple(source.text.removesuffix("\n").split("\n")))

    def _file_names(self, stage: int, usage: Usage) -> list[str]:
        """The first that can be read goes ahead: the innermost frames are often a library's."""
        names = list(usage.files)
        is_read = (name != INPUT_FILE and not self._file(stage, name).problem for name in names)
        first = next((name for name, read in zip(names[:_MOST_FILES_TRIED], is_read) if read), None)
        return sorted(names, key=lambda name: name != first)

    def answer_usage(self, stage: int, function: str, inputs: Inputs) -> Answer:
        model, usage = self.session.main.model(stage), self._usage(stage, function, inputs)
        measured, name = usage.measured, model.function_names[usage.function]
        files = [
            {
                "name": file,
                "lines": [self._line(*entry) for entry in sorted(usage.files[file].items())],
                # The request for its text. Only the stages of a log have texts of their own.
                "text": ["text", stage if isinstance(self.session.main.subject.trace, Log) else 0, file],
            }
            for file in self._file_names(stage, usage)
        ]
        return {
            "function": name,
            "peak": size_in_words(measured.peak.bytes, measured.peak.sign),
            "caveat": measured.peak.caveat,
            "fromRun": measured.from_run,
            "hasUnsized": bool(measured.unsized),
            "unlisted": measured.peak.bytes - sum(held.bytes or 0 for held in measured.held),
            "freesNothing": model.stage.leaks_pending and not model.stage.counts["frees"],
            "files": files,
            "charts": {by: icicle.boxes(f"@{name}", measured.held, path) for by, path in _CHARTS.items()},
        }

    def _line(self, number: int, line: LineUsage) -> dict[str, Any]:
        return {
            "line": number,
            **{figure: getattr(line, figure) for figure in _FIGURES},
            "scopes": _scopes(line),
            "buffers": sorted(line.buffers.values(), key=lambda x: (not x.at_peak, -(x.bytes or 0))),
            "copies": [described_copy(copy, self.session.main) for copy in line.copies],
        }

    def answer_text(self, stage: int, name: str) -> Answer:
        path, lines, problem = self._file(stage, name)
        cut = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…" for line in lines]
        return {"name": os.path.basename(path), "lines": cut, "problem": problem}

    def first_requests(self, focus: Focus) -> list[Request]:
        """No text is among them, since a notebook may be saved with its widgets' state."""
        return [["usage", focus.twin, focus.function, focus.inputs]]

    def pack_stage(self, ask: Ask, focus: Focus) -> None:
        files = ask(self.first_requests(focus)[0]).get("files", ())
        for file in files if self.session.embeds_source else ():
            ask(file["text"])

    def pack_function(self, ask: Ask, focus: Focus) -> None:
        """Each function counts its callees too, so packing all of a large program would take long."""
        self._packed[focus.stage] += 1
        if self._packed[focus.stage] <= _MOST_FUNCTIONS_PACKED:
            self.pack_stage(ask, focus._replace(inputs=None))
            if "files" in ask(["usage", focus.twin, focus.function, None]):
                held = self._usage(focus.twin, focus.function, None).measured.held
                self._packed[focus.stage] += sum(len(each.calls) for each in held) // _FRAMES_A_FUNCTION

    def still(self, focus: Focus) -> list[Picture]:
        usage = self._usage(focus.twin, focus.function, focus.inputs)
        model, peak = self.session.main.model(focus.stage), usage.measured.peak
        name = f"@{model.function_names[usage.function]}"
        heading = f"{name} · {model.stage.name} · peak {size_in_words(peak.bytes, peak.sign)}"
        lines = [(heading, "ml-bold"), (f"{'allocates':>10}{'at peak':>10}", "ml-dim")]
        for file in self._file_names(focus.twin, usage):
            texts = self._file(focus.twin, file).lines if self.session.embeds_source else ()
            for number, line in sorted(usage.files[file].items()):
                if line.buffers:
                    place = f"{file}:{number}" if file else f"line {number}"
                    words = texts[number - 1].strip() if 0 < number <= len(texts) else _scopes(line)
                    lines.append((f"{_column(line.allocated)}{_column(line.held)}  {place}  {words}", ""))
        chart = icicle.boxes(name, usage.measured.held, icicle.by_scope)
        return [stacked([first_lines(lines, 30), *([icicle.picture(chart)] if chart else [])])]

    def to_frame(self, focus: Focus) -> Table:
        usage = self._usage(focus.twin, focus.function, focus.inputs)
        input_name = self.session.main.model(focus.twin).program.name
        rows = [
            (file or input_name, number, _scopes(line), *(getattr(line, figure) for figure in _FIGURES))
            for file, lines in usage.files.items()
            for number, line in sorted(lines.items())
        ]
        return table(rows, columns=["file", "line", "scopes", *_FIGURES])


def _column(size: int) -> str:
    return (size_in_words(size) if size else "").rjust(10)


def _scopes(line: LineUsage) -> str:
    return ", ".join(filter(None, line.scopes)) or line.function


def _usage(stage: StageModel, main: PipelineModel, index: int, name: str, inputs: runs.Typed | None) -> Usage:
    measured = _measured(stage, main.subject, name, inputs)
    copies = copies_of(Trace(main.stages[: index + 1]), measured.sizes)
    return Usage(stage, stage.function(name), measured, copies)


def _measured(stage: StageModel, subject: Subject, name: str, inputs: runs.Typed | None) -> Measurement:
    """By the timeline's run, or as in the report that the view was opened on, or else for any input."""
    function, report = stage.function(name), subject.report
    if inputs is not None:
        run = stage.cached(runs.run_with, name, inputs)
        measured = measure_run(run, stage.lifetimes(function))
        return measured._replace(peak=runs.peak_of(run))
    if report and report.trace.result is stage.written and report.entry == function.symbol:
        return report.measured
    return measure_statically(stage.program.analysis, function)

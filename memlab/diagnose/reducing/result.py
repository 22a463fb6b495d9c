"""What `reduce` found."""

from __future__ import annotations

from typing import Any

from memlab.diagnose.common.finding import Finding
from memlab.diagnose.common.tool_pipeline import ToolPipeline
from memlab.diagnose.reducing.bug_report import bug_report
from memlab.diagnose.reducing.target import Target
from memlab.display import counted
from memlab.files import write_text
from memlab.program import PathLike, Program


class Reduction(Finding):
    """program    the reproducer, whose MLIR is `text`
    kind       what is wrong with it, and `pass_name` the pass that does that, if there were passes
    report     a bug report in Markdown: reproducer, command line, tool version and explanation
    stopped    "interrupted" or "out of time" if the search was cut short, else ""
    """

    def __init__(
        self,
        finding: Finding,
        target: Target,
        original: Program,
        text: str,
        pipeline: ToolPipeline | None,
        tried: int,
        stopped: str,
    ) -> None:
        self.program = finding.trace[0].program
        self.text = text
        self.kind, self.pass_name = target.kind, target.pass_name
        self.tried, self.stopped = tried, stopped
        self.lines_before = len((original.module.source.text or str(original)).splitlines())
        self.lines_after = len(text.splitlines())
        self.report = bug_report(finding, text, pipeline)
        how = f" ({stopped}; this is the best so far)" if stopped else ""
        sizes = f"from {self.lines_before:,} to {counted(self.lines_after, 'line')}"
        summary = f"Reduced {sizes}{how}: {finding.summary}"
        super().__init__(finding.trace, finding.stage, finding.fault, summary)

    def __str__(self) -> str:
        return f"{self.summary}\n\n{self.text}"

    def save(self, path: PathLike) -> None:
        write_text(path, self.text)

    def to_json(self) -> dict[str, Any]:
        fields = ("kind", "summary", "lines_before", "lines_after", "tried", "text", "report")
        return {
            "pass": self.pass_name,
            "stopped": self.stopped or None,
            **{f: getattr(self, f) for f in fields},
        }

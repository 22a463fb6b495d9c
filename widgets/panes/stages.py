"""The panes that show whole stages: the IR, the table of passes, and the comparison of two pipelines."""

from __future__ import annotations

from memlab.frontend.listing import Line
from memlab.widgets.draw.svg import MOST_LINES, Picture, first_lines
from memlab.widgets.draw.wording import made_by
from memlab.widgets.session.listing import ADDED, CHANGED, LEFT, MOVED, REMOVED, as_of
from memlab.widgets.session.pipeline_model import PipelineModel
from memlab.widgets.session.requests import Answer, Ask, Focus, Pane, Request, Session, Table, table

_MARKS = {ADDED: "+", REMOVED: "-", CHANGED: "~", MOVED: "↕", LEFT: "·", "": " "}
_MOST_LINES_ABOVE = 20
_CONTEXT = 5  # lines
_MOST_OPS_PACKED = 100_000  # in the stages of the other pipeline, counted back from its last


class IRPane(Pane):
    name, label, script = "ir", "IR", "ir.js"
    about = "Show or hide the IR"

    def answer_counts(self, stage: int) -> Answer:
        return self.session.main.decision_counts(stage)

    def pack_stage(self, ask: Ask, focus: Focus) -> None:
        if self.session.main.stages[focus.stage].steps:
            ask(["counts", focus.stage])

    def still(self, focus: Focus) -> list[Picture]:
        return [_listing(self.session.main, focus.stage, focus)]

    def to_frame(self, focus: Focus) -> Table:
        rows, _ = self.session.main.rows(focus.stage)
        cells = [
            (x.op and x.op.line, change, x.op and made_by(x.op), x.text)
            for x, change in rows
            if change != LEFT
        ]
        return table(cells, columns=["line", "change", "made_by", "text"]).astype({"line": "Int64"})


class PassesPane(Pane):
    name, label, script = "passes", "Passes", "passes.js"
    about = "Every stage with its counts"

    def still(self, focus: Focus) -> list[Picture]:
        stages = enumerate(self.session.main.stages)
        return [first_lines([(f"{i:3} {s.name}", "ml-bold" if i == focus.stage else "") for i, s in stages])]

    def to_frame(self, focus: Focus) -> Table:
        return table([_stage_row(self.session, "main", i) for i in range(len(self.session.main.stages))])


class EditPane(Pane):
    """Its script lines up the listings of this stage and the one before."""

    name, label, script = "edit", "Edit", "edit.js"
    about = "The IR before and after this pass, side by side"

    def first_requests(self, focus: Focus) -> list[Request]:
        before = self.session.main.outline()["stages"][max(focus.stage - 1, 0)]["listed"]
        return [["listing", "main", before], ["verdict", "main", focus.stage]]

    def pack_stage(self, ask: Ask, focus: Focus) -> None:
        """Every stage has its listing and its verdict packed."""

    def still(self, focus: Focus) -> list[Picture]:
        rows, _ = self.session.main.rows(focus.stage)
        lines = [(f"{_MARKS[change]} {x.text}", f"ml-{change}") for x, change in rows if change]
        return [
            first_lines([(f"What {self.session.main.stages[focus.stage].name} changed", "ml-bold"), *lines])
        ]

    def to_frame(self, focus: Focus) -> Table:
        return self.session.panes["ir"].to_frame(focus).query("change != ''")


class ComparePane(Pane):
    name, label, script = "compare", "Compare", "compare.js"
    about = "This pipeline beside another"

    def answer_outline(self, side: str) -> Answer:
        """The first `shared` stages are the main pipeline's first, which answers for them."""
        pipeline, main = self.session.side(side), self.session.main
        outline, shared = pipeline.outline(), 0
        if main.input and pipeline.input is main.input:
            stages = zip(outline["stages"], pipeline.stages)
            shared = sum(not x["twin"] and s.leaks_pending == main.stages[0].leaks_pending for x, s in stages)
        return {**outline, "shared": shared}

    def answer_total(self, side: str, stage: int) -> Answer:
        """The listing as a diff against the first stage."""
        return self.session.side(side).listing(stage, base=0)

    def pack_last(self, ask: Ask) -> None:
        for stage in reversed(self.session.main.outline()["stages"]):
            ask(["total", "main", stage["twin"]])

    def pack_apart(self, ask: Ask) -> None:
        outline = ask(["outline", "other"])
        sizes: dict[int, int] = {}
        for stage in reversed(range(outline.get("shared", 0), len(outline.get("stages", ())))):
            twin = outline["stages"][stage]["twin"]
            sizes[twin] = self.session.other.op_count(twin)
            if len(sizes) > 1 and sum(sizes.values()) > _MOST_OPS_PACKED:
                break
            ask(["total", "other", twin])
            ask(["summary", "other", stage])
            ask(["verdict", "other", stage])

    def still(self, focus: Focus) -> list[Picture]:
        sides = self.session.main, self.session.other
        return [_listing(side, len(side.stages) - 1, focus, base=0) for side in sides]

    def to_frame(self, focus: Focus) -> Table:
        sides = {side: self.session.side(side) for side in ("main", "other")}
        rows = [_stage_row(self.session, side, len(each.stages) - 1) for side, each in sides.items()]
        return table(rows, index=[each.outline()["label"] for each in sides.values()])


def _listing(pipeline: PipelineModel, stage: int, focus: Focus, base: int | None = None) -> Picture:
    """It starts near the focus's subject, or else its function, if that is far down."""
    rows, old_lines = pipeline.rows(stage, base)
    if base is None and focus.decision is not None:
        rows = as_of(focus.decision, rows, old_lines, pipeline.model(stage).progress)
    function = pipeline.model(stage).functions.get(focus.function)
    wanted = filter(None, [focus.subject, function.id if function else 0])
    at = next((i for id_ in wanted for i, row in enumerate(rows) if _shows(row.line, id_)), 0)
    start = at - _CONTEXT if at > _MOST_LINES_ABOVE else 0
    lines = [(f"… {start:,} lines above", "ml-dim")] if start else []
    lines += [
        (f"{_MARKS[change]} {x.text}", f"ml-{change}") for x, change in rows[start : start + MOST_LINES]
    ]
    heading = f"{pipeline.model(stage).program.name} · {pipeline.stages[stage].name}"
    return first_lines([(heading, "ml-bold"), *lines], further=max(len(rows) - start - MOST_LINES, 0))


def _shows(line: Line, id_: int) -> bool:
    return any(node and node.id == id_ for node in (line.op, *(value for _, value in line.pieces)))


def _stage_row(session: Session, side: str, index: int) -> dict[str, object]:
    summary, verdict = (session.answer([topic, side, index]) for topic in ("summary", "verdict"))
    name = session.side(side).stages[index].name
    return {"stage": name, **summary.get("counts", {}), "verdict": verdict.get("verdict", "unreadable")}

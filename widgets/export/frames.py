"""Each pane's data as a DataFrame."""

from __future__ import annotations

import pandas as pd
from memlab.widgets.draw.wording import made_by
from memlab.widgets.session.pipeline_model import PipelineModel
from memlab.widgets.session.requests import Questions
from memlab.widgets.session.stage_model import Inputs


def frame(questions: Questions, pane: str, stage: int, function: str, inputs: Inputs) -> pd.DataFrame:
    main = questions.main
    if pane == "ir":
        lines = [
            (line.op and line.op.line, change, line.op and made_by(line.op), line.text)
            for line, change in main.rows(stage)[0]
        ]
        return pd.DataFrame(lines, columns=["line", "change", "made_by", "text"]).astype({"line": "Int64"})
    if pane == "passes":
        return pd.DataFrame([_stage_row(questions, "main", main, i) for i in range(len(main.stages))])
    if pane == "compare":
        sides = (("main", main), ("other", questions.other))
        rows = [_stage_row(questions, side, each, len(each.stages) - 1) for side, each in sides]
        return pd.DataFrame(rows, index=[each.outline()["label"] for _, each in sides])
    if pane == "faults":
        faults = [(f.kind, f.function, f.line, f.message, str(f.witness)) for f in main.model(stage).faults]
        return pd.DataFrame(faults, columns=["kind", "function", "line", "message", "witness"])
    return main.model(stage).picture_model(pane, function, inputs).to_frame()


def _stage_row(questions: Questions, side: str, pipeline: PipelineModel, index: int) -> dict[str, object]:
    summary, verdict = (questions.answer([topic, side, index]) for topic in ("summary", "verdict"))
    name = pipeline.stages[index].name
    return {"stage": name, **summary.get("counts", {}), "verdict": verdict.get("verdict", "unreadable")}

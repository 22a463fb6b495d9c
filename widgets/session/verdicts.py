"""The verdict on a stage as the views show it: the checker's, and that of `blame` if there is one.

static/parts/stage_facts.js describes the answer.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from memlab.checker import CheckResult
from memlab.checker.questions import Question
from memlab.checker.replay.overrun_runs import OF_BOUNDS
from memlab.checker.replay.overruns import CONDITIONAL, PROVED
from memlab.checker.replay.replays import MENDABLE
from memlab.diagnose import Blame
from memlab.diagnose.blaming.established import NOT_COMPARED
from memlab.diagnose.common.stages import REFUSED, Failure, ToolStage
from memlab.widgets.draw.wording import fault_title, place
from memlab.widgets.session.stage_model import StageModel
from memlab.widgets.session.subjects import Subject

_MOST_FAULTS = 50
_MOST_NOTES = 20
_MOST_MARKS = 2000
_PROVED = "Proved for all inputs and any trip count: no double free, use after free, invalid free or leak."
_PENDING = "Nothing is misused for any input. Leaks are pending until deallocation has run."
Verdict = dict[str, Any]
Note = tuple[int, str]  # the id of its op, or 0, and its text


def verdict_on(subject: Subject, index: int, model_of: Callable[[int], StageModel]) -> Verdict:
    stage, blame = subject.trace[index], subject.blame
    if isinstance(stage, ToolStage) and stage.failure:
        found = _of_failure(stage.failure)
    else:
        model = model_of(index)
        checked = model.stage.check()
        found = _of_faults(model) if model.faults else _without_fault(checked, model)
        found["sections"] = _sections(checked, is_proved=found["verdict"] == "safe")
        found["bounds"] = _accesses(checked)
        if blame:
            found = _as_blame_judges(found, blame, index, model)
            found["sections"] += _established(blame, index)
    return {"faults": [], "sections": [], **found, **(_guilt(blame, index) if blame else {})}


def too_long_to_check(alias_checks: int) -> Verdict:
    about = (
        f"These passes leave {alias_checks:,} alias checks for run time, so a proof would take long. "
        "To wait for one, check their result yourself."
    )
    return {"faults": [], "sections": [], **_headline("undecided", "not checked", about)}


def _headline(verdict: str, label: str, about: str) -> Verdict:
    return {"verdict": verdict, "label": label, "about": about}


def _of_failure(failure: Failure) -> Verdict:
    verdict = "undecided" if failure.kind == REFUSED else "fault"
    return _headline(verdict, failure.kind.replace("-ir", " IR"), "\n".join(map(str, failure.diagnostics)))


def _of_faults(model: StageModel) -> Verdict:
    first, *others = dict.fromkeys(fault.kind.replace("-", " ") for fault in model.faults)
    about = model.faults[0].message + (f". Also: {', '.join(others)}." if others else ".")
    titles = [f"{fault_title(fault.kind)}, {place(fault.op)}" for fault in model.faults[:_MOST_FAULTS]]
    label = f"{first} +{len(others)}" if others else first
    return {**_headline("fault", label, about), "faults": titles, "faultCount": len(model.faults)}


def _without_fault(checked: CheckResult, model: StageModel) -> Verdict:
    if checked.questions and checked.lifetimes == PROVED:
        about = f"{_PENDING if checked.pending else _PROVED} Some accesses are not proved to be in bounds."
        return _headline("undecided", "bounds undecided", about)
    if checked.questions:
        return _headline("undecided", "undecided", "No proof, and no input that fails.")
    if not model.program.functions:
        return _headline("empty", "nothing to check", "No function has a body, so nothing is proved.")
    if checked.pending:
        return _headline("pending", "pending", f"{_PENDING} {_bounds(checked)}".strip())
    label = "safe when…" if checked.bounds == CONDITIONAL else "safe"
    return _headline("safe", label, f"{_PROVED} {_bounds(checked)}".strip())


def _bounds(checked: CheckResult) -> str:
    if checked.bounds == CONDITIONAL:
        return f"Accesses are in bounds when {checked.conditions()}."
    return "Every access is in bounds." if checked.accesses else ""


def _sections(checked: CheckResult, is_proved: bool) -> list[dict[str, Any]]:
    questions = [_note(q, f"{q.reason}. To settle it, {q.remedy}") for q in checked.questions]
    hazards = [_note(q, f"{q.reason}; {q.remedy}") for q in checked.lowering_hazards]
    assumed = [(0, f"Assumed that {text}.") for text in checked.assumptions] if is_proved else []
    required = [
        (r.op.id, f"Line {r.line} requires {r.condition}. {r.witness} breaks that.") for r in checked.requires
    ]
    required += [
        (op.id, f"Line {op.line}: {op.name} must stay in bounds, which is not checked.")
        for op in checked.trusted
    ]
    is_hidden = checked.faults and checked.lifetimes == PROVED
    return [
        *_section("Lifetimes", [(0, _PENDING if checked.pending else _PROVED)] if is_hidden else []),
        *_section("Open questions", questions, warning="?"),
        *_section("Conditions for bounds", required),
        *_section("MLIR's lowering may break this", hazards, warning="⚠"),
        *_section("Pending until deallocation", [_note(q, q.reason) for q in checked.pending]),
        *_section("Assumptions", assumed),
    ]


def _accesses(checked: CheckResult) -> dict[str, tuple[str, str]]:
    """A mark for each access in the IR. In a long program, those that are proved go without."""
    texts = dict.fromkeys(checked.trusted, "It must stay in bounds, which is not checked.")
    texts |= {each.op: f"Requires {each.condition}." for each in checked.requires}
    texts |= {each.op: f"{each.reason}." for each in checked.questions}
    texts |= {fault.op: f"{fault.message}." for fault in checked.faults if fault.kind in OF_BOUNDS}
    usual = {PROVED: "In bounds for all inputs.", CONDITIONAL: _bounds(checked)}
    marks = checked.accesses | {
        op: "unchecked" for op in checked.trusted if checked.accesses[op] == CONDITIONAL
    }
    return {
        str(op.id): (status, texts.get(op) or usual.get(status, "Not proved. Mend the fault first."))
        for op, status in marks.items()
        if status != PROVED or len(checked.accesses) <= _MOST_MARKS
    }


def _note(question: Question, text: str) -> Note:
    return question.op.id, f"Line {question.line}: {text}."


def _section(title: str, notes: Sequence[Note], warning: str = "") -> list[dict[str, Any]]:
    """One with a `warning` glyph is counted on the badge and quoted under the panes."""
    section = {"title": title, "warning": warning, "notes": notes[:_MOST_NOTES], "count": len(notes)}
    return [section] if notes else []


def _as_blame_judges(found: Verdict, blame: Blame, index: int, model: StageModel) -> Verdict:
    """`blame` also compares results, and knows what the passes found and what they did."""
    if blame.excuses_leaks_at(index) and model.faults and all(f.kind in MENDABLE for f in model.faults):
        label = "leaks from the start" if blame.leaks_from_the_start else "leaks"
        about = "Nothing has deallocated these buffers, and no pass is blamed for that."
        found = found | _headline("pending", label, about) | {"isFromBlame": True}
    if (difference := blame.wrong_result_at(index)) and blame.witness:
        wrong = f"@{blame.witness.entry} {difference}."
        inputs = [(0, str(blame.witness))] if blame.witness.arguments or blame.witness.results else []
        memory = [(0, f"{found['label'].capitalize()}. {found['about']}")]
        sections = [*_section("Inputs that show it", inputs), *_section("Lifetimes", memory)]
        more = {"sections": sections + found["sections"], "isFromBlame": True}
        return found | _headline("fault", "wrong result", wrong) | more
    if index in blame.undecided and found["verdict"] in ("safe", "pending"):
        doubt = _section("Open questions", [(0, f"{blame.undecided[index]}.")], warning="?")
        about = "No fault was found, but a pass may have broken what no check of one stage shows."
        return found | _headline("undecided", "undecided", about) | {"sections": doubt + found["sections"]}
    return found


def _established(blame: Blame, index: int) -> list[dict[str, Any]]:
    """What `blame` found for the ranges of stages that this one lies in."""
    notes: dict[bool, list[Note]] = {False: [], True: []}
    for one in blame.established:
        if one.first <= index <= one.last:
            text = f"{one.about.capitalize()}, {one.stages_in(blame.trace)}: {one}."
            notes[one.verdict == NOT_COMPARED].append((0, text))
    return [*_section("Not compared", notes[True], warning="?"), *_section("Established", notes[False])]


def _guilt(blame: Blame, index: int) -> Verdict:
    """`edits` are the changed ops that have a part in the fault or, failing that, the likeliest."""
    if not (blame.found and blame.kind and blame.found.kind != REFUSED):
        return {}
    if not blame.found.earliest <= index <= blame.found.number:
        return {}
    story = {op.id for op in blame.provenance}
    changed = [change.op.id for change in blame.changes]
    edits = [op_id for op_id in changed if op_id in story] or changed[:1]
    return {"guilt": "suspect" if len(blame.suspects) > 1 else "culprit", "edits": edits}

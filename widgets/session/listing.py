"""The IR as rows to draw, compared by identity with the stage before."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from memlab.diagnose.blaming.op_diff import changes
from memlab.frontend.listing import Line
from memlab.ir import Module, Op, Value
from memlab.program import Program
from memlab.semantics import Role
from memlab.widgets.draw.wording import made_by, source_in_words
from memlab.widgets.session.progress import Progress

ADDED, REMOVED, CHANGED, MOVED = "added", "removed", "changed", "moved"
LEFT = "left"  # the place that a decision moved an op from
_WORDS = {"erased": REMOVED, "rewritten": CHANGED}
_LONGEST_PIECE = 600
_SHORT_LISTING = 150  # lines; a longer one opens with its scalar bodies folded


class Row(NamedTuple):
    line: Line
    change: str = ""


def changes_by_id(before: Module, after: Module, moved: Collection[int] = ()) -> dict[int, str]:
    """What became of each op that differs. New names and new numbers are no change.

    When two ops swap places, either may have moved. `moved` settles that, if the pass has said.
    """
    found = () if before is after else changes(before, after)
    changed = {op.id: _WORDS.get(action, action) for action, op in found if not (moved and action == MOVED)}
    return dict.fromkeys(moved, MOVED) | changed


def merged(
    lines: Sequence[Line], old_lines: Sequence[Line], changed: dict[int, str], left: Collection[int] = ()
) -> list[Row]:
    """The new lines, with those of removed ops, and of the moved ops in `left`, back where they stood."""
    if not changed and (lines is old_lines or not old_lines):
        return list(map(Row, lines))
    removed_before: dict[tuple[int, int] | None, list[Row]] = {}
    new_keys = _keys(lines)
    present = set(new_keys)
    waiting: list[Row] = []
    for key, line in zip(_keys(old_lines), old_lines):
        if changed.get(key[0]) == REMOVED:
            waiting.append(Row(line, REMOVED))
        elif key[0] in left:
            waiting.append(Row(line, LEFT))
        elif waiting and key in present and changed.get(key[0]) != MOVED:
            removed_before[key], waiting = waiting, []
    old_names = {line.block.id: _value_ids(line) for line in old_lines if line.block}
    rows: list[Row] = []
    for key, line in zip(new_keys, lines):
        change = changed.get(key[0], "")
        if line.block and change != ADDED:
            change = CHANGED if old_names.get(line.block.id, _value_ids(line)) != _value_ids(line) else ""
        elif change == CHANGED and not line.starts_op:
            change = ""
        if key in removed_before:
            # What is removed reads best above what replaces it.
            at = len(rows)
            while at and rows[at - 1].change == ADDED:
                at -= 1
            rows[at:at] = removed_before[key]
        rows.append(Row(line, change))
    return rows + waiting


def as_of(decision: int, rows: Sequence[Row], old_lines: Sequence[Line], progress: Progress) -> list[Row]:
    """The rows without the changes that later decisions make."""
    was, shown = _first_lines(old_lines), []
    for line, change in rows:
        if not (line.op and change) or _decision_of(line, line.op, change, progress) <= decision:
            shown.append(Row(line, change))
        elif change not in (ADDED, MOVED):
            shown.append(Row(was.get((line.block or line.op).id, line) if change == CHANGED else line))
    return shown


def _first_lines(lines: Sequence[Line]) -> dict[int, Line]:
    """By the id of each op and block."""
    return {node.id: line for line in lines if (node := line.block or (line.starts_op and line.op))}


def _keys(lines: Sequence[Line]) -> list[tuple[int, int]]:
    """Each line's op, and which of that op's lines it is."""
    seen: dict[int, int] = {}
    keys = []
    for line in lines:
        owner = line.op.id if line.op else 0
        seen[owner] = seen.get(owner, -1) + 1
        keys.append((owner, seen[owner]))
    return keys


def _value_ids(line: Line) -> list[int]:
    return [value.id for _, value in line.pieces if value]


def listing_rows(
    program: Program,
    rows: Sequence[Row],
    old_lines: Sequence[Line],
    progress: Progress | None,
    functions: Mapping[Op, str],
) -> list[dict[str, Any]]:
    """The rows as the front end takes them. static/core/types.js describes the fields."""
    was = _first_lines(old_lines) if any(change for _, change in rows) else {}
    last_row = {line.op: i for i, (line, _) in enumerate(rows)}
    function_names = {function.id: name for function, name in functions.items()}
    folded = _scalar_bodies(program) if len(rows) > _SHORT_LISTING else set()
    drawn = []
    for i, (line, change) in enumerate(rows):
        op, node = line.op, line.block or line.op
        row: dict[str, Any] = {"text": _pieces(line, program), "id": node.id if node else 0}
        if op and line.starts_op:
            row["line"] = op.line
            if op.generated or op.location or op.regions or last_row[op] > i:
                facts = {"made": made_by(op), "span": last_row[op] - i, "folded": op in folded}
                facts |= {"function": function_names.get(op.id), **source_fields(op)}
                row |= {key: fact for key, fact in facts.items() if fact}
        if op and change:
            row["change"] = change
            if progress:
                row["decision"] = _decision_of(line, op, change, progress)
            if change == MOVED and line.starts_op and op.id in was:
                row["from"] = (was[op.id].op or op).line
            if change == CHANGED and row["id"] in was:
                row["was"] = _pieces(was[row["id"]], program)
        drawn.append(row)
    return drawn


def source_fields(node: Op | Value) -> dict[str, Any]:
    """Where it comes from in the program's own source, if that is known: in words, and as a file and line."""
    source = node.source
    return {"source": source_in_words(node), "place": source.place and source.place[:2]} if source else {}


def _decision_of(line: Line, op: Op, change: str, progress: Progress) -> int:
    if change == CHANGED and line.block:
        births = (progress.value_span(value).since for value in line.block.args)
        return min((since for since in births if since >= 0), default=progress.last)
    return progress.changed_at(op)


def _pieces(line: Line, program: Program) -> list[str | int]:
    """A field or descriptor of a lowered buffer is selected as that buffer."""
    pieces: list[str | int] = []
    for text, value in line.pieces:
        pieces.append(text if len(text) <= _LONGEST_PIECE else f"{text[:_LONGEST_PIECE]}…{text[-80:]}")
        if value:
            pieces.append(program.stand_ins.get(value.id, value).id)
    return pieces


def _scalar_bodies(program: Program) -> set[Op]:
    """Ops such as linalg.generic, whose regions never touch a buffer."""
    effects = program.contracts.effects
    ops = program.module.walk()
    busy: set[Op | None] = set()
    for op in reversed(ops):
        if op in busy or effects(op).touches_buffers:
            busy.add(op.parent)
    bodies = (op for op in ops if op.regions and op not in busy)
    return {op for op in bodies if effects(op).role not in (Role.FUNCTION, Role.MODULE)}

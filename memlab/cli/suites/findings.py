"""Faults, open questions and errors in one form, each with a fingerprint that outlives edits around it."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from memlab.cli.internal_errors import InternalError
from memlab.errors import Diagnostic, InputError, MemlabError, ToolCrash
from memlab.ir import Op

if TYPE_CHECKING:
    from memlab.checker import CheckResult, Question
    from memlab.interpreter import Fault

INTERNAL, ERROR, FAULT, UNDECIDED = "internal error", "error", "fault", "undecided"
# The kinds of errors: what is wrong with the input, and what kept memlab from its work.
UNREADABLE, NOT_CHECKED = "unreadable", "not-checked"
_CAUSES = {
    "limit": "the proof went past the limit on its work",
    "escape": "a reference to a buffer is kept where it is not followed",
    "race": "no wait is known to cover pending work",
    "endless-task": "a task may never end, while the host goes on",
    "descriptor": "an unranked memref may outlive its descriptor",
    "out-of-bounds": "an access is not proved to be in bounds",
}


class Finding(NamedTuple):
    """`verdict` is what it makes of its file. `diagnostics` are its message and then its notes.

    `traits` say what it is without lines or names of values. `cause` is shared by those with one remedy.
    """

    verdict: str
    kind: str
    diagnostics: Sequence[Diagnostic]
    traits: tuple[str, ...]
    cause: str = ""
    error: str = ""  # of an error, its own text, which may name no file
    fingerprint: str = ""
    is_new: bool | None = None  # None without a baseline

    @property
    def head(self) -> Diagnostic:
        return self.diagnostics[0]

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def of_fault(fault: Fault) -> Finding:
    return Finding(FAULT, fault.kind, fault.diagnostics(), (fault.function, *_signature(fault.op)))


def of_question(question: Question, result: CheckResult) -> Finding:
    traits = (question.function, *_signature(question.op))
    return Finding(UNDECIDED, question.kind, result.diagnostics_of(question), traits, _cause_of(question))


def of_error(error: MemlabError, file: str) -> Finding:
    head, *notes = error.diagnostics
    verdict = INTERNAL if isinstance(error, InternalError) else ERROR
    kind = UNREADABLE if isinstance(error, InputError | ToolCrash) and head.file == file else NOT_CHECKED
    cause = re.split(r"; | \(", head.message)[0]
    return Finding(
        verdict, kind, [head._replace(file=head.file or file), *notes], (cause,), cause, str(error)
    )


def _signature(op: Op) -> list[str]:
    return [op.name, *(str(value.type) for value in (*op.operands, *op.results))]


def _cause_of(question: Question) -> str:
    if question.kind == "unknown-op":
        return f"ops of the dialect '{question.op.name.partition('.')[0]}' are not followed"
    return _CAUSES.get(question.kind, f"a possible {question.kind} is neither ruled out nor shown")


def portable_path(file: str) -> str:
    """The same for a file however it was named, and wherever the checkout is."""
    return PurePath(os.path.relpath(file)).as_posix()


def with_fingerprints(findings: Iterable[Finding], file: str) -> Iterator[Finding]:
    """A fingerprint is a hash and, after a colon, a count of the findings that have this hash."""
    seen: Counter[str] = Counter()
    for finding in findings:
        from hashlib import sha256

        facts = (portable_path(file), finding.verdict, finding.kind, *finding.traits)
        digest = sha256("\0".join(facts).encode(errors="replace")).hexdigest()[:20]
        seen[digest] += 1
        yield finding._replace(fingerprint=f"{digest}:{seen[digest]}")

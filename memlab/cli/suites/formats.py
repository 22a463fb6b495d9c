"""Findings as SARIF 2.1.0, and as the annotations of GitHub Actions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from memlab import __version__
from memlab.cli.suites.findings import NOT_CHECKED, UNDECIDED, Finding, portable_path
from memlab.errors import Diagnostic

FINGERPRINT_KEY = "memlab/v1"
_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ESCAPED_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_ESCAPED_IN_PROPERTY = _ESCAPED_IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_COMMAND_START = re.compile(r"(?:^|\r)[^\S\r\n]*:(?=:)|##(?=\[)", re.M)


def _level(finding: Finding) -> str:
    return "warning" if finding.verdict == UNDECIDED else "error"


def _rule(finding: Finding) -> str:
    return f"{UNDECIDED}/{finding.kind}" if finding.verdict == UNDECIDED else finding.kind


def annotation(finding: Finding) -> str:
    head, *notes = finding.diagnostics
    place = {"line": head.line, "col": head.caret + 1} if head.line else {}
    properties = {"file": portable_path(head.file), **place, "title": f"memlab: {_rule(finding)}"}
    listed = ",".join(
        f"{key}={str(value).translate(_ESCAPED_IN_PROPERTY)}" for key, value in properties.items()
    )
    lines = [
        _text(head),
        *(f"line {note.line}: {_text(note)}" if note.line else _text(note) for note in notes),
        f"fingerprint: {finding.fingerprint}",
    ]
    return f"::{_level(finding)} {listed}::" + "\n".join(lines).translate(_ESCAPED_IN_MESSAGE)


def without_commands(text: str) -> str:
    """GitHub Actions obeys a line that starts with `::` or holds `##[`, on standard error too."""
    return _COMMAND_START.sub(r"\g<0> ", text)


def _text(diagnostic: Diagnostic) -> str:
    return f"{diagnostic.message} [{diagnostic.source}]" if diagnostic.source else diagnostic.message


def sarif(findings: Sequence[Finding]) -> dict[str, Any]:
    rules = [
        {"id": rule, "shortDescription": {"text": rule.replace("/", ": ").replace("-", " ").capitalize()}}
        for rule in sorted(set(map(_rule, findings)))
    ]
    run = {
        "tool": {"driver": {"name": "memlab", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": all(finding.kind != NOT_CHECKED for finding in findings)}],
        "columnKind": "unicodeCodePoints",
        "results": list(map(_result, findings)),
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding) -> dict[str, Any]:
    head, *notes = finding.diagnostics
    related = [
        {"id": number, **_location(note if note.file else head), "message": {"text": sarif_text(note)}}
        for number, note in enumerate(notes, 1)
    ]
    state = {} if finding.is_new is None else {"baselineState": "new" if finding.is_new else "unchanged"}
    return {
        "ruleId": _rule(finding),
        "level": _level(finding),
        "message": {"text": sarif_text(head)},
        "locations": [_location(head)],
        "relatedLocations": related,
        "partialFingerprints": {FINGERPRINT_KEY: finding.fingerprint},
        **state,
    }


def sarif_text(diagnostic: Diagnostic) -> str:
    """In a message, braces would be a placeholder and `[text](target)` a link."""
    text = _text(diagnostic).replace("{", "{{").replace("}", "}}")
    return text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]") if "](" in text else text


def _location(diagnostic: Diagnostic) -> dict[str, Any]:
    place: dict[str, Any] = {"artifactLocation": {"uri": quote(portable_path(diagnostic.file))}}
    if diagnostic.line:
        column = {"startColumn": diagnostic.caret + 1} if diagnostic.source_line else {}
        place["region"] = {"startLine": diagnostic.line, **column}
    return {"physicalLocation": place}

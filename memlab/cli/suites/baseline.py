"""The findings of an earlier check, which do not fail this one."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from memlab.cli.suites.findings import NOT_CHECKED, Finding
from memlab.cli.suites.formats import FINGERPRINT_KEY, sarif_text
from memlab.errors import Diagnostic, InputError
from memlab.files import display_name, read_text

_NOT_BLANK = re.compile(r"\S")


class Baseline:
    """What `check` printed with `--format sarif` or `--json`."""

    def __init__(self, path: str) -> None:
        self._messages: dict[str, list[str]] = {}
        text = read_text(path)
        try:
            for fingerprint, message in (entry for each in _objects(text) for entry in _entries(each)):
                self._messages.setdefault(_hash(fingerprint), []).append(message)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            problem = "this is no baseline; make one with `memlab check --format sarif FILES > BASELINE`"
            raise InputError(Diagnostic(problem, display_name(path))) from None

    def compared(self, findings: Sequence[Finding]) -> list[Finding]:
        """One file's findings with `is_new` set.

        An earlier finding excuses only one of those with its hash, and first one with the same message.
        """
        left = {key: [*self._messages.get(key, ())] for key in {_hash(each.fingerprint) for each in findings}}
        known = set()
        for needs_message in (True, False):
            for finding in findings:
                earlier, message = left[_hash(finding.fingerprint)], finding.head.message
                fitting = [
                    text
                    for text in earlier
                    if not needs_message or text == sarif_text(finding.head) or message.endswith(text)
                ]
                if fitting and finding.fingerprint not in known and finding.kind != NOT_CHECKED:
                    earlier.remove(fitting[0])
                    known.add(finding.fingerprint)
        return [finding._replace(is_new=finding.fingerprint not in known) for finding in findings]


def _objects(text: str) -> Iterator[Any]:
    """One JSON value or more, however a formatter has laid them out."""
    end = 0
    while (start := _NOT_BLANK.search(text, end)) or not end:
        value, end = json.JSONDecoder().raw_decode(text, start.start() if start else 0)
        yield value


def _hash(fingerprint: str) -> str:
    return fingerprint.partition(":")[0]


def _entries(printed: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The fingerprint and the message of each finding."""
    if "runs" in printed:
        for result in (result for run in printed["runs"] for result in run["results"]):
            yield result["partialFingerprints"][FINGERPRINT_KEY], str(result["message"]["text"])
    else:
        for entry in (*printed["faults"], *printed.get("questions", ()), *printed.get("errors", ())):
            yield entry["fingerprint"], str(entry.get("message") or entry["reason"])

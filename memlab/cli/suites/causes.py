"""Sums up why files got no verdict, so that the remedy that settles most of them stands first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from memlab.cli.suites.findings import ERROR, UNDECIDED, Finding
from memlab.display import counted
from memlab.semantics.table import IN_A_FILE

_MOST_CAUSES = 12
_LONGEST_CAUSE = 110


def by_cause(findings: Sequence[Finding]) -> Iterator[str]:
    for verdict, title in ((UNDECIDED, "Undecided, by cause:"), (ERROR, "Not read, by cause:")):
        firsts: dict[str, dict[str, Finding]] = {}
        for finding in findings:
            if finding.verdict == verdict:
                firsts.setdefault(finding.cause[:_LONGEST_CAUSE], {}).setdefault(finding.head.file, finding)
        if firsts:
            yield title
        for cause, files in sorted(firsts.items(), key=lambda item: -len(item[1]))[:_MOST_CAUSES]:
            head = next(iter(files.values())).head
            place = f"{head.file}:{head.line}" if head.line else head.file
            yield f"{counted(len(files), 'file'):>12}  {cause} (first at {place})"
        if len(firsts) > _MOST_CAUSES:
            yield f"  and {counted(len(firsts) - _MOST_CAUSES, 'more cause')}"
        if verdict == UNDECIDED and any(
            IN_A_FILE in note.message for f in findings for note in f.diagnostics
        ):
            yield "`memlab contracts` on the same files starts a contracts file for the ops that have none"

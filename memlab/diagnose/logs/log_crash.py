"""Tells from the end of a log whether the tool crashed, and in which pass."""

from __future__ import annotations

import re
from collections import Counter

from memlab.diagnose.common.stages import CRASH, UNKNOWN_PASS, Failure
from memlab.diagnose.common.tool_pipeline import named_passes
from memlab.diagnose.logs.dump_order import LogMoment, positions_within
from memlab.diagnose.logs.dump_text import places
from memlab.diagnose.logs.dumps import STACK_DUMP, Index
from memlab.errors import Diagnostic, MemlabError
from memlab.passes.registry import OWNERSHIP

CRASH_MESSAGE = re.compile(
    r"^.*(?:Assertion .* failed|LLVM ERROR:|UNREACHABLE executed|ERROR: AddressSanitizer|terminate called"
    r"|PLEASE submit a bug report|Please report issues|Stack dump|Segmentation fault|Aborted \(core).*",
    re.M,
)
_PASS_FRAME = re.compile(r"(\w+?)(?:Pass)?::runOnOperation\(\)")
# Release builds name no pass in their stack traces, but they do name these entry points.
_ENTRY_POINTS = {"deallocateBuffersOwnershipBased": OWNERSHIP}


def crash_at_end(index: Index, moments: list[LogMoment]) -> Failure | None:
    """The crash that ends the log, if any, with the likeliest suspect first."""
    said = CRASH_MESSAGE.search(index.ending)
    if said is None or any(moment.failure for moment in moments):
        return None
    message = f"the log ends with a crash: {said[0].strip()[:300]}"
    diagnostic = Diagnostic(message, index.name, index.dumps[-1].line if index.dumps else 0, 1)
    return Failure(CRASH, [diagnostic], _suspects(index, moments))


def _suspects(index: Index, moments: list[LogMoment]) -> list[str]:
    if index.dumps and index.dumps[-1].is_before:
        return [index.dumps[-1].name]
    possible = _interrupted(index) + _planned(index, moments)
    named = [name for word, name in _ENTRY_POINTS.items() if word in index.ending]
    named += [
        re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", name).lower() for name in _PASS_FRAME.findall(index.ending)
    ]
    confirmed = [name for name in possible if any(_letters(name) == _letters(other) for other in named)]
    return confirmed[:1] or list(dict.fromkeys(possible)) or named[:1] or [UNKNOWN_PASS]


def _letters(name: str) -> str:
    return name.replace("-", "").removesuffix("r")


def _interrupted(index: Index) -> list[str]:
    """The passes that some functions of the last batch have been through and others were about to enter."""
    whole = [i for i, dump in enumerate(index.dumps) if dump.unit is None]
    batch = [dump for dump in index.dumps[whole[-1] + 1 if whole else 0 :] if not dump.is_before]
    progress = Counter(dump.unit for dump in batch)
    if not progress:
        return []
    furthest, most = progress.most_common(1)[0]
    names = [dump.name for dump in batch if dump.unit == furthest]
    behind = [names[count] for count in progress.values() if count < most]
    if behind or not whole or not furthest or not index.dumps[whole[-1]].digest:
        return behind
    total = len(list(places(index.dumps[whole[-1]].read().body, furthest.op)))
    return names[:1] if total > len(progress) else []


def _planned(index: Index, moments: list[LogMoment]) -> list[str]:
    """What the command line, which the stack dump quotes, would have run next."""
    arguments = STACK_DUMP.search(index.ending)
    # The tool prints its arguments without quotes, so a flag runs up to the next one.
    flags = re.findall(
        r" (--?[\w\-]+(?:[= ]\w+[\w.]*\(.*\)|=.*?)?)(?= -| \S+\.mlir|$)", arguments[1] if arguments else ""
    )
    try:
        planned = [
            one.name for one in named_passes([flag.replace("pipeline ", "pipeline=", 1) for flag in flags])
        ]
    except MemlabError:
        return []
    done = positions_within(planned, [m.name for m in moments if m.name in planned]) or []
    rest = planned[done[-1] + 1 :] if done else [] if moments else planned
    logs_every_pass = any("after-all" in flag for flag in flags) and not any(
        "after-change" in f for f in flags
    )
    return rest[:1] if logs_every_pass else rest

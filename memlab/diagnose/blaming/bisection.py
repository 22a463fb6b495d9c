"""Judges a long log by halving it, where judging each of its stages would take minutes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from memlab.diagnose.blaming.first_broken_stage import Break, Judge
from memlab.diagnose.common.stages import REFUSED, is_unchanged
from memlab.diagnose.logs.log import LogStage
from memlab.trace import Trace

_MOST_BYTES_JUDGED_IN_ORDER = 16 << 20


def first_break(trace: Trace, on_stage: Callable[[], object]) -> tuple[Judge, Break | None]:
    """Bisect for a pass that breaks a sound program. If none is found so, examine every stage."""

    def judged(numbers: Sequence[int]) -> tuple[Judge, Break | None]:
        def counting() -> Iterator[int]:
            for number in numbers:
                yield number
                on_stage()

        judge = Judge(trace)
        return judge, judge.find(counting())

    changed = [i for i in range(len(trace)) if not is_unchanged(trace, i)]
    stages = [stage for i in changed if isinstance(stage := trace[i], LogStage)]
    if sum(stage.moment.size for stage in stages) > _MOST_BYTES_JUDGED_IN_ORDER:
        chosen = sorted({0, *changed[-2:]})
        while True:
            judge, found = judged(chosen)
            low, high = _open_range(judge, found)
            between = [i for i in changed if low < i < high and i not in judge.statuses]
            if not between:
                break
            kept = [i for i in chosen if low <= i <= high]
            chosen = sorted({0, *kept, between[len(between) // 2]})
        if found and found.kind != REFUSED and found.earliest >= 0:
            return judge, found
    return judged(range(len(trace)))


def _open_range(judge: Judge, found: Break | None) -> tuple[int, int]:
    """The last stage known to be sound, and the next one that is broken or that nothing is known of."""
    if found and not found.failure:
        return found.earliest - 1, found.number
    low = max((i for i, status in judge.statuses.items() if status.is_known), default=0)
    return low, min((i for i in judge.statuses if i > low), default=low)

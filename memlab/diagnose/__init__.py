"""From a crash to its cause: the guilty pass, the fault behind a report, and a minimal reproducer.

blame    `blaming` has `judging` go through the stages of a `tool_pipeline` or a `log`
logs     `dumps` indexes one, `timeline` orders it, `splicing` builds its modules, `matching` pairs their ops
explain  `explaining` reads `reports` and maps their `frames`
reduce   `reducing` has `shrinking` try `rewrites` while one of the `reduction_goals` or `pass_goals` holds
"""

from memlab.diagnose.blame_result import Blame
from memlab.diagnose.blaming import blame
from memlab.diagnose.classic import replay_unsound_ownership
from memlab.diagnose.dumps import is_log
from memlab.diagnose.explaining import Explanation, explain
from memlab.diagnose.finding import Finding
from memlab.diagnose.log import Log, load_log
from memlab.diagnose.reduce_result import Reduction
from memlab.diagnose.reducing import reduce

__all__ = [
    "Blame",
    "Explanation",
    "Finding",
    "Log",
    "Reduction",
    "blame",
    "explain",
    "is_log",
    "load_log",
    "reduce",
    "replay_unsound_ownership",
]

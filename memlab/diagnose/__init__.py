"""From a crash to its cause: the guilty pass, the fault behind a report, and a minimal reproducer."""

from memlab.diagnose.blame_result import Blame
from memlab.diagnose.blaming import blame
from memlab.diagnose.classic import replay_unsound_ownership
from memlab.diagnose.dumps import is_log
from memlab.diagnose.explaining import Explanation, explain
from memlab.diagnose.finding import Finding
from memlab.diagnose.log import Log, load_log
from memlab.diagnose.reducing import Reduction, reduce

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

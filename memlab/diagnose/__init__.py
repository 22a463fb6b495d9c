"""From a crash to its cause: the guilty pass, the fault behind a report, and a minimal reproducer."""

from memlab.diagnose.blaming.blame import blame
from memlab.diagnose.blaming.result import Blame
from memlab.diagnose.common.finding import Finding
from memlab.diagnose.drafting.draft import draft_contracts
from memlab.diagnose.explaining.explain import Explanation, explain
from memlab.diagnose.logs.dumps import is_log
from memlab.diagnose.logs.log import Log, load_log
from memlab.diagnose.reducing.reduce import reduce
from memlab.diagnose.reducing.result import Reduction
from memlab.diagnose.unsound_ownership import replay_unsound_ownership

__all__ = [
    "Blame",
    "Explanation",
    "Finding",
    "Log",
    "Reduction",
    "blame",
    "draft_contracts",
    "explain",
    "is_log",
    "load_log",
    "reduce",
    "replay_unsound_ownership",
]

"""From a crash to its cause: the guilty pass, the fault behind a report, and a minimal reproducer."""

from memlab.diagnose.dumps import is_log
from memlab.diagnose.finding import Finding
from memlab.diagnose.log import Log, load_log

__all__ = ["Finding", "Log", "is_log", "load_log"]

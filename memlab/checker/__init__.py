"""Proves memory safety for all inputs, or shows an input that fails. docs/safety.md explains the method."""

from typing import TYPE_CHECKING

from memlab import lazy

if TYPE_CHECKING:
    from memlab.checker.checking import check
    from memlab.checker.questions import Question
    from memlab.checker.result import CheckResult

__all__ = ["CheckResult", "Question", "check"]
__getattr__ = lazy.exports(__name__, {"CheckResult": "result", "Question": "questions", "check": "checking"})

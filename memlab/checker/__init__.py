"""Proves memory safety for all inputs, or shows an input that fails. docs/safety.md explains the method."""

from memlab.checker.checking import check
from memlab.checker.questions import Question
from memlab.checker.result import CheckResult

__all__ = ["CheckResult", "Question", "check"]

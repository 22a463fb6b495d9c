"""Exercises that the engine marks. docs/teaching.md is the manual."""

from memlab.course.catalogue import Sample, catalogue
from memlab.course.exercise import Exercise
from memlab.course.marks import Mark
from memlab.course.place_frees import FreesExercise
from memlab.course.quiz import Item, Quiz
from memlab.course.remove_copies import CopiesExercise

__all__ = ["CopiesExercise", "Exercise", "FreesExercise", "Item", "Mark", "Quiz", "Sample", "catalogue"]

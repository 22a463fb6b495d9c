"""Generators of asynchronous programs, with verdicts from an enumeration of schedules."""

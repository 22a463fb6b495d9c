"""The shipped samples, each with what its opening comment says."""

from __future__ import annotations

from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from memlab.files import read_text
from memlab.samples import sample_paths

# In the order of the course. Any other folder comes last.
_TOPICS = (
    "views",
    "branches",
    "loops",
    "functions",
    "memory",
    "tensors",
    "resources",
    "miscompiles",
    "faults",
    "refusals",
)


class Sample(NamedTuple):
    name: str
    topic: str
    shows: str
    path: Path


def catalogue() -> dict[str, Sample]:
    samples = [Sample(name, path.parent.name, _comment(path), path) for name, path in sample_paths().items()]
    return {sample.name: sample for sample in sorted(samples, key=_place)}


def _place(sample: Sample) -> int:
    return (*_TOPICS, sample.topic).index(sample.topic)


def _comment(path: Path) -> str:
    lines = takewhile(lambda line: line.startswith("//"), read_text(path).split("\n"))
    return " ".join(line.removeprefix("//").strip() for line in lines)

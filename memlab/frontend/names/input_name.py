"""Some tools give their input a name of their own. Positions in it are found under `<stdin>`."""

from __future__ import annotations

import re

from memlab.files import STDIN_NAME

_IN_LOCATION = re.compile(r'(loc\("(?:within split at )?)([^"\\\n]+?)(?=(?::\d+ offset )?":\d+:\d+\))')
_IN_MESSAGE = re.compile(
    r"^((?:within split at )?)([^\\\n]+?)(?=(?::\d+ offset )?:\d+:\d+: (?:error|note): )", re.M
)


def with_standard_name(given: str, output: str, errors: str) -> tuple[str, str]:
    """The tool's output and errors. A file name that the `given` text does not hold is the tool's own."""
    names: dict[str, str] = {}

    def rename(place: re.Match[str]) -> str:
        name = place[2]
        if name not in names:
            names[name] = name if f'"{name}' in given else STDIN_NAME
        return place[1] + names[name]

    if STDIN_NAME not in output or STDIN_NAME in given:
        output = _IN_LOCATION.sub(rename, output)
    return output, _IN_MESSAGE.sub(rename, errors)

"""Text as it was copied from a terminal or a build log."""

from __future__ import annotations

import os
import re

from memlab.files import clean_text

UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")  # PowerShell's `>` writes UTF-16
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def plain_text(text: str) -> str:
    """Without colour codes, byte-order mark or carriage returns."""
    if "\r" in text:
        text = re.sub(r"\r+\n", "\n", text)  # a terminal on Windows doubles them
    return clean_text(_COLOUR.sub("", text) if "\x1b" in text else text)


def is_pasted(source: object) -> bool:
    """Whether a string is the text itself and not the name of a file."""
    if not isinstance(source, str):
        return False
    return "\n" in source or not (os.path.exists(source) or re.fullmatch(r"[^\s\0]+|[^\0]*\.\w{1,5}", source))

"""The order and the passes of a folder of numbered dumps that have no headers, as Catalyst writes it.

0_input.mlir
1_Lowering/1_InlinerPass.mlir
1_Lowering/2_CSEPass_main.mlir    after a pass on @main; it shows the whole module
1_AfterLowering.mlir
"""

from __future__ import annotations

import re
from pathlib import Path

from memlab.errors import Diagnostic, InputError

_NUMBERED = re.compile(r"(\d+)[_.\-](.+)")
# What runs the passes on nested ops. Its dump repeats the last of theirs.
ADAPTOR = "OpToOpPassAdaptor"


def numbered_files(folder: Path) -> list[tuple[Path, int, str]]:
    """Each file with its number and title, in order. A folder comes before the file of the same number."""
    entries = [
        (int(found[1]), path.is_file(), path, found[2].removesuffix(".mlir"))
        for path in folder.iterdir()
        if (found := _NUMBERED.fullmatch(path.name))
    ]
    files = []
    for number, is_file, path, title in sorted(entries):
        if is_file and path.suffix == ".mlir":
            files.append((path, number, title))
        elif path.suffix == ".mlirbc" and not path.with_suffix(".mlir").exists():
            # Without this stage, its faults would fall on the next pass.
            advice = f"print it as text, with `mlir-opt {path.name} -o {path.stem}.mlir`"
            raise InputError(Diagnostic(f"this dump is bytecode; {advice}", str(path)))
        elif path.is_dir() and not path.is_symlink():
            files += numbered_files(path)
    return files


def without_symbol(title: str) -> str:
    """A pass's class name may be followed by the name of the function that it ran on."""
    class_name = title.partition("_")[0]
    return title if class_name.islower() else class_name

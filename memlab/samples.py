"""The sample programs that ship with memlab."""

from __future__ import annotations

from importlib import resources
from pathlib import Path

from memlab.errors import InputError
from memlab.files import read_bytes
from memlab.program import Program, load


def sample_paths() -> dict[str, Path]:
    """Each sample's file, by name. Its folder is its topic."""
    folder = Path(str(resources.files("memlab.sample_programs")))
    return {path.stem: path for path in sorted(folder.glob("*/*.mlir"))}


def sample(name: str) -> Program:
    """A shipped program, with the contracts file of the same name if it has one."""
    paths = sample_paths()
    path = paths.get(Path(name).stem)
    if path is None:
        raise InputError(f"there is no sample '{name}'; choose from {', '.join(paths)}")
    contracts = path.with_suffix(".toml")
    program = load(read_bytes(path), name=path.name, contracts=contracts if contracts.exists() else None)
    program.module.source.folder = str(path.parent)
    return program

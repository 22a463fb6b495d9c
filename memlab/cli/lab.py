"""`memlab lab`: copy the missing lessons into a folder, and open JupyterLab there."""

from __future__ import annotations

import os
import shlex
import shutil
import sysconfig
from argparse import SUPPRESS, ArgumentParser, Namespace
from importlib import resources
from pathlib import Path

from jupyter_server import serverapp
from jupyterlab.labapp import LabApp

from memlab.cli import DONE
from memlab.errors import InputError
from memlab.files import make_folder, write_text
from memlab.frontend.tool import OptTool
from memlab.semantics import Contracts

TOUR = "01_tour.ipynb"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default="memlab-lessons", metavar="DIR", help="default: %(default)s"
    )
    parser.epilog = "Other flags, such as --no-browser and --port 8890, go to JupyterLab."
    parser.set_defaults(extra=[], forwarded=[])
    # Declared, so that the value of `--port 8890` is not taken for the folder.
    for name in LabApp.aliases.keys() | serverapp.aliases.keys():
        if isinstance(name, str):
            parser.add_argument(
                f"--{name}", action="append", dest="forwarded", type=f"--{name}={{}}".format, help=SUPPRESS
            )


def run(args: Namespace) -> int:
    if bare := [flag for flag in args.extra if flag.startswith("--") and "." in flag and "=" not in flag]:
        raise InputError(f"write {bare[0]}=VALUE, so that the value is not taken for the folder")
    os.environ.update(_kernel_environment(args))
    folder = Path(args.folder).resolve()
    copy_lessons(folder)
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    flags = [*args.forwarded, *args.extra, *["--allow-root"] * (as_root and "--allow-root" not in args.extra)]
    os.chdir(folder)
    LabApp.launch_instance([f"--LabApp.default_url=/lab/tree/{TOUR}", *flags])  # type: ignore[no-untyped-call]
    return DONE


def _kernel_environment(args: Namespace) -> dict[str, str]:
    """Kernels run in another folder, and in an environment that may not be activated."""
    scripts = sysconfig.get_path("scripts")
    environment = {"PATH": os.pathsep.join([scripts, *os.get_exec_path()]), "JUPYTER_PREFER_ENV_PATH": "1"}
    tool = OptTool(args.opt_tool)
    if not tool.is_bundled:
        tool.version()  # a mistake shows here, and not in every cell
        program = os.path.abspath(shutil.which(tool.path) or tool.path)
        environment["MEMLAB_OPT"] = shlex.join([program, *map(_absolute_if_file, tool.command[1:])])
    if contracts := args.contracts or os.environ.get("MEMLAB_CONTRACTS"):
        Contracts.load(contracts)
        environment["MEMLAB_CONTRACTS"] = os.path.abspath(contracts)
    return environment


def _absolute_if_file(word: str) -> str:
    return os.path.abspath(word) if os.path.isfile(word) else word


def copy_lessons(folder: Path) -> None:
    """A lesson that is there already may hold a learner's work, so it stays as it is."""
    make_folder(folder)
    for lesson in resources.files("memlab.notebooks").iterdir():
        if lesson.name.endswith(".ipynb") and not os.path.lexists(folder / lesson.name):
            write_text(folder / lesson.name, lesson.read_text(encoding="utf-8"))

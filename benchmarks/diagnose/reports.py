"""Make real reports of an MLIR program's @main, by the sanitizers, Valgrind and three allocators.

    python -m benchmarks.diagnose.reports OUT_FOLDER FILE.mlir...

Writes NAME.TOOL.txt, and NAME.TOOL-bare.txt from a build without line information.
Needs what native.py needs, valgrind and libtcmalloc-minimal4.
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.native import LOWERING

DRIVER = "void mlir_main(void);\nint main(void) { mlir_main(); return 0; }\n"
_FIXED_TAGS = ["env", "HWASAN_OPTIONS=random_tags=0"]  # random ones collide now and then
# For each tool, what to add to the build, and the command to run the program with.
_HOW = {
    "asan": (["-fsanitize=address"], []),
    "msan": (["-fsanitize=memory", "-fsanitize-memory-track-origins"], []),
    "hwasan": (["-fsanitize=hwaddress", "-fsanitize-hwaddress-experimental-aliasing"], _FIXED_TAGS),
    "tsan": (["-fsanitize=thread"], []),
    "scudo": (["-fsanitize=scudo"], []),
    "tcmalloc": (["-l:libtcmalloc_minimal.so.4"], []),
    "tcmalloc-debug": (["-l:libtcmalloc_minimal_debug.so.4"], []),
    "valgrind": ([], ["valgrind", "--leak-check=full", "--track-origins=yes"]),
    "glibc": ([], []),
}
TOOLS = tuple(_HOW)
_SANITIZED = "sanitize_address sanitize_memory sanitize_hwaddress sanitize_thread"


def _output(command: list[str], text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def _llvm_ir(program: Path, lines: bool) -> str:
    passes = [flag.removesuffix("=use-generic-functions") for flag in LOWERING]
    if lines:
        passes += ["--ensure-debug-info-scope-on-llvm-func", "--mlir-print-debuginfo"]
    lowered = _output(["mlir-opt-22", str(program), *passes])
    llvm = _output(["mlir-translate-22", "--mlir-to-llvmir"], lowered)
    llvm = llvm.replace("@main(", "@mlir_main(").replace('ame: "main"', 'ame: "mlir_main"')
    return re.sub(r"^(define [^!\n]*\))( .*)?\{$", rf"\1 {_SANITIZED}\2{{", llvm, flags=re.M)


def reports(program: Path, lines: bool = True, tools: tuple[str, ...] = TOOLS) -> dict[str, str]:
    """What each tool writes to standard error."""
    libraries = _output(["llvm-config-22", "--libdir"]).strip()
    found = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "program.ll").write_text(_llvm_ir(program, lines))
        (folder / "main.c").write_text(DRIVER)
        for tool in tools:
            build = ["clang-22", "-w", "-O0", "-o", "program", "program.ll", "main.c", f"-L{libraries}"]
            build += [f"-Wl,-rpath,{libraries}", "-lmlir_c_runner_utils", "-lm"]
            flags, runner = _HOW[tool]
            subprocess.run([*build, *flags, *(["-gdwarf-4"] if lines else [])], cwd=folder, check=True)
            command = [*runner, "./program"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
            found[tool] = done.stderr.replace(f"{folder}/", "")
    return found


def main(out: Path, programs: list[Path]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for program in programs:
        for lines in (True, False):
            for tool, text in reports(program, lines).items():
                if text:
                    (out / f"{program.stem}.{tool}{'' if lines else '-bare'}.txt").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(word) for word in sys.argv[2:]])

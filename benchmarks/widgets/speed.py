"""Times the workbench in real JupyterLab: python -m benchmarks.widgets.speed [FILE.mlir]...

"draw" runs from executing `Workbench(...)`, which loads and deallocates, until every open pane is painted;
"first draw" is the first in a kernel, after the imports. A step runs from the key until the same. Steps are
timed once the stages are checked, and also "cold": at once after a draw, while the kernel is still at work.
"""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page

from harness.browser import chromium, jupyter_lab, run_cells, settled, watched_page

_TIMED = """async (key) => {
    const frame = () => new Promise(requestAnimationFrame);
    const find = () => document.querySelector(".ml-root");
    const [old, start] = [find(), performance.now()];
    if (key) old.dispatchEvent(new KeyboardEvent("keydown", key));
    else {
        window.jupyterapp.shell.currentWidget.content.activeCellIndex = 1;
        window.jupyterapp.commands.execute("notebook:run-cell");
    }
    do await frame();
    while (!find() || (!key && find() === old) || find().dataset.state === "drawing");
    await new Promise((painted) => setTimeout(painted));
    return performance.now() - start;
}"""


def _steps(page: Page, count: int, key: str, shift: bool = False) -> list[float]:
    return [page.evaluate(_TIMED, {"key": key, "shiftKey": shift}) for _ in range(count)]


def measure_story(page: Page) -> dict[str, list[float]]:
    times = {"first draw": [page.evaluate(_TIMED)]}
    assert page.locator(".ml-life").is_visible()
    return times


def measure(page: Page) -> dict[str, list[float]]:
    times = {"first draw": [page.evaluate(_TIMED)]}
    view = settled(page.locator(".ml-root"))
    times["draw"] = [page.evaluate(_TIMED)]
    passes = view.locator(".ml-stage").count() - 1
    times["step, cold"] = _steps(page, passes, "ArrowRight")
    for pane in ("origins", "ownership", "timeline"):
        view.locator(f"[data-tab={pane}]").click()
        settled(view).press("Home")
        times[f"step by pass, {pane}"] = _steps(page, passes, "ArrowRight")
    times["step by decision"] = _steps(page, 10, "ArrowLeft", shift=True)
    return times


def with_double_free(file: Path, folder: Path) -> str | None:
    """A copy in which the middle free is made twice, explained from what glibc would say."""
    lines = file.read_text(encoding="utf-8").split("\n")
    frees = [i for i, line in enumerate(lines) if line.lstrip().startswith("memref.dealloc")]
    if not frees:
        return None
    middle = frees[len(frees) // 2]
    planted = folder / f"planted-{file.name}"
    planted.write_text("\n".join([*lines[: middle + 1], *lines[middle:]]), encoding="utf-8")
    return f"memlab.explain({str(planted)!r}, 'free(): double free detected in tcache 2\\n')"


def main() -> None:
    with tempfile.TemporaryDirectory() as home, jupyter_lab(Path(home)) as lab, chromium() as browser:
        subjects = [("sample", 'memlab.sample("refine_in_loop")', measure)]
        for file in (Path(name).resolve() for name in sys.argv[1:]):
            subjects.append((file.name, repr(str(file)), measure))
            if explained := with_double_free(file, Path(home)):
                subjects.append((f"{file.name} with a double free, explained", explained, measure_story))
        for name, subject, measuring in subjects:
            page = watched_page(browser, [])
            lab.notebook(page, "import memlab\n%load_ext memlab", f"memlab.Workbench({subject})")
            run_cells(page, 0)
            print(name)
            for what, times in measuring(page).items():
                print(f"  {what:<26} median {statistics.median(times):6.0f} ms, worst {max(times):6.0f} ms")
            lab.stop_kernels(page)


if __name__ == "__main__":
    main()

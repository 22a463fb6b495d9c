"""Times the workbench in real JupyterLab: python benchmarks/widgets_speed.py [FILE.mlir]...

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
from widgets_browser import chromium, jupyter_lab, run_cells, settled, watched_page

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


def main() -> None:
    files = [Path(file).resolve() for file in sys.argv[1:]]
    subjects = {"sample": 'memlab.sample("refine_in_loop")'} | {file.name: repr(str(file)) for file in files}
    with tempfile.TemporaryDirectory() as home, jupyter_lab(Path(home)) as lab, chromium() as browser:
        for name, subject in subjects.items():
            page = watched_page(browser, [])
            lab.notebook(page, "import memlab\n%load_ext memlab", f"memlab.Workbench({subject})")
            run_cells(page, 0)
            print(name)
            for what, times in measure(page).items():
                print(f"  {what:<26} median {statistics.median(times):6.0f} ms, worst {max(times):6.0f} ms")
            lab.stop_kernels(page)


if __name__ == "__main__":
    main()

"""Makes docs/workbench.png in real JupyterLab: python -m benchmarks.widgets.picture"""

from __future__ import annotations

import tempfile
from pathlib import Path

from harness.browser import chromium, jupyter_lab, run_cells, view_in, watched_page

CELL = """import memlab
view = memlab.Workbench(
    memlab.sample("refine_in_loop"),
    stage="ownership-based-buffer-deallocation",
    panes=["ir", "ownership", "timeline", "origins"],
    selection=["%prev"],
    height=498,
)
view"""


def main() -> None:
    with tempfile.TemporaryDirectory() as home, jupyter_lab(Path(home)) as lab, chromium() as browser:
        page = watched_page(browser, [], viewport={"width": 1600, "height": 1400}, device_scale_factor=1.5)
        lab.notebook(page, CELL)
        run_cells(page)
        view_in(page, 0).screenshot(path=Path(__file__).parents[2] / "docs" / "workbench.png")


if __name__ == "__main__":
    main()

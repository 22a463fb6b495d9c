"""Real JupyterLab in Chromium, started as a user starts it. Tests, the benchmark and the picture use this."""

from __future__ import annotations

import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

PATIENCE = 120_000  # ms
KERNEL_IS_IDLE = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
# What anywidget logs when a busy machine holds up its import. A view that suffers by it never becomes idle.
SLOW_IMPORT = "[anywidget] Failed to initialize model"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_ADDRESS = re.compile(r"http://localhost:(?P<port>[1-9]\d*)/\S*token=(?P<token>\w+)")
_numbers = itertools.count(1)
expect.set_options(timeout=30_000)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)


def watched_page(browser: Browser, errors: list[str], **options: object) -> Page:
    """A page whose console errors and exceptions go to `errors`."""
    page = browser.new_context(**{"viewport": {"width": 1280, "height": 900}, **options}).new_page()  # type: ignore[arg-type]
    page.set_default_timeout(PATIENCE)

    def note(text: str) -> None:
        if SLOW_IMPORT not in text:
            errors.append(text)

    page.on("pageerror", lambda error: note(error.stack or str(error)))
    page.on("console", lambda said: note(said.text) if said.type == "error" else None)
    return page


def code_notebook(*cells: str) -> nbformat.NotebookNode:
    content = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    content.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return content


class Lab:
    def __init__(self, folder: Path, address: str, token: str) -> None:
        self.folder = folder
        self.address = address
        self.token = token

    def write(self, content: nbformat.NotebookNode) -> str:
        """Write a notebook under a new name, which is returned."""
        name = f"notebook{next(_numbers)}.ipynb"
        nbformat.write(content, self.folder / name)
        return name

    def address_of(self, name: str) -> str:
        """Where a notebook opens, in a workspace of its own."""
        return f"{self.address}/lab/workspaces/{Path(name).stem}/tree/{name}?token={self.token}"

    def notebook(self, page: Page, *cells: str) -> None:
        """Write a notebook and open it."""
        page.goto(self.address_of(self.write(code_notebook(*cells))))
        wait_for_kernel(page)

    def stop_kernels(self, page: Page) -> None:
        context = page.context
        page.close()
        for session in context.request.get(f"{self.address}/api/sessions?token={self.token}").json():
            context.request.delete(f"{self.address}/api/sessions/{session['id']}?token={self.token}")
        context.close()


@contextmanager
def jupyter_lab(home: Path, *flags: str, program: list[str] | None = None) -> Iterator[Lab]:
    """`memlab lab`, with all of Jupyter's files under `home`."""
    folder, log = home / "lessons", home / "lab.log"
    settings = home / "settings" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "notification.jupyterlab-settings").write_text(json.dumps({"fetchNews": "false"}))
    (settings / "themes.jupyterlab-settings").write_text(json.dumps({"adaptive-theme": True}))
    places = {
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    places |= {"JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "JUPYTER_RUNTIME_DIR": "runtime"}
    environment = {**os.environ, **{name: str(home / place) for name, place in places.items()}}
    words = [
        *(program or [sys.executable, "-m", "memlab"]),
        "lab",
        "--no-browser",
        "--port",
        "0",
        str(folder),
        *flags,
    ]
    with open(log, "w") as output:
        server = subprocess.Popen(
            [*words, "--expose-app-in-browser"], stdout=output, stderr=output, env=environment
        )
    try:
        deadline = time.monotonic() + PATIENCE / 1000
        # Jupyter prints its address a moment before it listens.
        while not ((found := _ADDRESS.search(log.read_text())) and _is_listening(int(found["port"]))):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield Lab(folder, f"http://localhost:{found['port']}", found["token"])
    finally:
        server.terminate()
        server.wait()


def _is_listening(port: int) -> bool:
    with suppress(ConnectionError), socket.create_connection(("localhost", port)):
        return True
    return False


def wait_for_kernel(page: Page) -> None:
    page.wait_for_function(KERNEL_IS_IDLE)
    page.locator("#jupyterlab-splash").wait_for(state="detached")


def run_cells(page: Page, *indices: int) -> None:
    """Run these cells, or all, and wait until they have run."""
    script = """async (indices) => {
        const app = window.jupyterapp;
        if (!indices.length) await app.commands.execute("notebook:run-all-cells");
        for (const index of indices) {
            app.shell.currentWidget.content.activeCellIndex = index;
            await app.commands.execute("notebook:run-cell");
        }
    }"""
    page.evaluate(script, list(indices))


def command(page: Page, name: str, **arguments: object) -> None:
    """Run one of JupyterLab's commands, such as "docmanager:save"."""
    page.evaluate(
        "async (call) => void (await window.jupyterapp.commands.execute(...call))", [name, arguments]
    )


def edit_cell(page: Page, index: int, text: str) -> None:
    script = (
        "([i, text]) => window.jupyterapp.shell.currentWidget.model.cells.get(i).sharedModel.setSource(text)"
    )
    page.evaluate(script, [index, text])


def view_in(page: Page, cell: int) -> Locator:
    """The widget under a cell, scrolled to and with nothing left to ask."""
    page.evaluate("(i) => window.jupyterapp.shell.currentWidget.content.scrollToItem(i, 'end')", cell)
    return settled(page.locator(f'.jp-Cell[data-windowed-list-index="{cell}"] .ml-root'))


def settled(view: Locator) -> Locator:
    for each in view.all() or [view]:
        expect(each).to_have_attribute("data-state", "idle", timeout=PATIENCE)
    return view

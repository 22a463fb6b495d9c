"""One JupyterLab for all tests of the widgets, and pages that fail a test if they log an error."""

import re

import pytest
from support import require

from harness.browser import chromium, jupyter_lab, settled, watched_page

CONTRACTS = '[ops]\n"my.touch" = { reads = "all" }\n'

# What JupyterLab's own widget manager logs when a kernel has gone.
KERNEL_GONE = re.compile(r".*(widget model not found|reading 'kernel'\))\n.*/jupyterlab-manager/")


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    home = tmp_path_factory.mktemp("lab")
    (home / "my.toml").write_text(CONTRACTS)
    with jupyter_lab(home, "--contracts", str(home / "my.toml")) as lab:
        yield lab


@pytest.fixture
def page(browser, lab):
    errors = []
    page = watched_page(browser, errors)
    yield page
    assert not page.evaluate("window.hacked")
    assert [error for error in errors if not KERNEL_GONE.match(error)] == []
    lab.stop_kernels(page)


@pytest.fixture
def open_offline(browser):
    """Opens a file with the network cut off."""
    errors, requests = [], []
    page = watched_page(browser, errors, offline=True)
    page.on("request", lambda request: requests.append(request.url))

    def open_page(path):
        page.goto(path.as_uri())
        return settled(page.locator(".ml-root"))

    yield open_page
    assert not page.evaluate("window.hacked")
    assert errors == []
    assert all(url.startswith(("file:", "blob:", "data:")) for url in requests)
    page.context.close()

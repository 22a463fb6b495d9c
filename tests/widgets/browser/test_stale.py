"""A view without its kernel: after a restart or a reload, in a reopened notebook and in an export."""

import base64
import re

import nbformat
import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

import memlab
from harness.browser import command, run_cells, settled, view_in, wait_for_kernel

CELLS = (
    'import ipywidgets, memlab\nloop = memlab.sample("refine_in_loop")\nmemlab.Workbench(loop, height=200)',
    "from memlab.widgets import Timeline\nipywidgets.HBox([Timeline(loop, height=120)])",
)
SESSION = "window.jupyterapp.shell.currentWidget.sessionContext"
DRAW_WITH_CLOSED_CONNECTION = """async ([state, classes]) => {
    const widget = await import(URL.createObjectURL(new Blob([state._esm], { type: "text/javascript" })));
    const model = { get: (name) => state[name], on() {}, send() { throw new Error("Cannot send"); } };
    document.body.className = classes;
    widget.default.render({ model, el: document.body });
}"""
# The first script is the widget's module, for which anywidget waits 2 s. The others are made by its loader.
STALL_SECOND_SCRIPT = """() => {
    const create = URL.createObjectURL;
    window.scripts = 0;
    URL.createObjectURL = (blob) => {
        const until = blob.type === "text/javascript" && ++window.scripts === 2 ? Date.now() + 2100 : 0;
        while (Date.now() < until);
        return create(blob);
    };
}"""


def assert_shows_last_pictures(page):
    stills = page.locator(".ml-still")
    expect(stills).to_have_text([re.compile("Last picture.*Run the cells again")] * len(CELLS))
    for image in stills.locator("img").all():
        expect(image).to_be_visible()
        assert image.evaluate("async (image) => (await image.decode(), image.naturalWidth)") > 0
    source = stills.first.get_by_alt_text("timeline").get_attribute("src")
    assert "%next #5" in base64.b64decode(source.partition(",")[2]).decode()
    complaints = page.get_by_text(re.compile("model not found|Loading widget"))
    expect(complaints.filter(visible=True)).to_have_count(0)


def test_a_view_outlives_its_kernel_as_a_marked_picture(lab, page, tmp_path):
    page.set_viewport_size({"width": 1280, "height": 1400})
    lab.notebook(page, *CELLS)
    run_cells(page)
    view = view_in(page, 0)
    view.locator("[data-tab=timeline]").click()
    view.get_by_role("button", name="One run").click()
    view.get_by_label("%steps").fill("5")
    expect(view.locator(".ml-lane")).to_have_count(6)
    saved_picture = 'document.querySelector(".ml-still img[alt=timeline]").src.split(",")[1]'
    page.wait_for_function(f'atob({saved_picture}).includes("%next #5")')
    expect(page.get_by_text("Last picture").filter(visible=True)).to_have_count(0)

    # While the kernel lives, a reload brings back the view itself.
    command(page, "docmanager:save")
    page.reload()
    wait_for_kernel(page)
    expect(view_in(page, 0).get_by_label("%steps")).to_have_value("5")
    settled(page.locator(".ml-root"))
    expect(page.get_by_text("Last picture").filter(visible=True)).to_have_count(0)

    page.evaluate(f"{SESSION}.restartKernel()")
    expect(page.locator(".ml-stale-notice")).to_have_text([re.compile("Run the cells again")] * len(CELLS))
    expect(view.locator(".ml-lane")).to_have_count(6)
    expect(view.get_by_label("%steps")).to_be_disabled()
    view.locator("[data-tab=ownership]").click()
    expect(view.locator("[data-pane=ownership]")).to_contain_text("Run the cells again to see this")

    command(page, "docmanager:save")
    page.reload()
    wait_for_kernel(page)
    assert_shows_last_pictures(page)
    saved = nbformat.read(lab.folder / page.evaluate(f"{SESSION}.path"), 4)

    run_cells(page)
    view_in(page, 0)
    expect(page.get_by_text("Last picture").filter(visible=True)).to_have_count(0)
    page.evaluate(f"{SESSION}.shutdown()")
    expect(view.locator(".ml-stale-notice")).to_be_visible()

    page.evaluate("window.jupyterapp.shell.currentWidget.dispose()")
    command(page, "docmanager:open", path=lab.write(saved), kernelPreference={"shouldStart": False})
    assert_shows_last_pictures(page)

    exported = tmp_path / "exported.html"
    exported.write_text(HTMLExporter().from_notebook_node(saved)[0], encoding="utf-8")
    reader = page.context.browser.new_page(offline=True)
    reader.goto(exported.as_uri())
    assert_shows_last_pictures(reader)
    reader.close()


@pytest.mark.parametrize("classes", ["jupyter-widgets-disconnected", ""])
def test_a_view_that_is_first_drawn_after_its_kernel_has_gone_says_so(browser, classes):
    state = memlab.Workbench(memlab.sample("refine_in_loop")).get_state()
    with browser.new_page() as page:
        page.evaluate(DRAW_WITH_CLOSED_CONNECTION, [state, classes])
        expect(page.locator(".ml-stale-notice")).to_contain_text("Run the cells again")
        expect(settled(page.locator(".ml-root")).locator("[data-pane=ir]")).to_contain_text("has stopped")


def test_a_view_whose_scripts_load_slowly_still_hears_its_kernel(lab, page):
    lab.notebook(page, CELLS[0])
    page.evaluate(STALL_SECOND_SCRIPT)
    run_cells(page)
    expect(page.locator(".ml-root")).to_have_attribute("data-state", "idle")
    assert page.evaluate("window.scripts") > 2

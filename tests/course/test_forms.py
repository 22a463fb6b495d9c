"""Exercises and the gallery in real JupyterLab."""

import pytest
from playwright.sync_api import expect
from support import require

import memlab
from harness.browser import chromium, jupyter_lab, run_cells, watched_page

START = "import memlab\n%load_ext memlab\nprogram = memlab.sample('scratch_in_one_arm')"
MARKUP = """memlab.Exercise.frees('''func.func @f() {
  %a = memref.alloc() {note = "</pre><img src=x onerror='window.hacked=1'>"} : memref<f32>
  return
}''')"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    require("chromium")
    errors = []
    with chromium() as browser, jupyter_lab(tmp_path_factory.mktemp("course")) as lab:
        page = watched_page(browser, errors, viewport={"width": 1280, "height": 3000})
        cells = (
            "memlab.Exercise.frees(program, 'first')",
            "memlab.Exercise.ownership(program, 'first', ask=['%input', '%data'])",
        )
        lab.notebook(page, START, *cells, MARKUP, "memlab.Gallery()")
        run_cells(page)
        yield page
        assert errors == []


def cell(page, index):
    return page.locator(f'.jp-Cell[data-windowed-list-index="{index}"]')


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def test_frees_are_placed_by_button_and_a_draft_survives(page):
    form = cell(page, 1)
    press(form, "%data")
    press(form, "Check")
    expect(form.locator(".ml-outcome")).to_contain_text("%double = false gives an invalid-free")
    expect(form.get_by_role("button", name="Replay")).to_be_visible()
    press(form, "Start over")
    expect(form.get_by_role("button", name="Replay")).to_have_count(0)
    form.get_by_placeholder("%flag").fill("double")
    press(form, "%data")
    run_cells(page, 1)
    expect(form.get_by_placeholder("%flag")).to_have_value("")
    form.get_by_label("Your answer").press("Shift+Enter")
    expect(form.locator(".ml-outcome")).to_contain_text("Proved for all inputs")


def test_a_quiz_explains_and_then_shows_its_evidence(page):
    form = cell(page, 2)
    form.get_by_label("borrowed", exact=True).first.check()
    form.get_by_label("owned", exact=True).last.check()
    press(form, "Check")
    expect(form.locator(".ml-reason.ml-is-wrong")).to_contain_text("%input, which the caller lends")
    form.get_by_label("it depends", exact=True).last.check()
    press(form, "Check")
    expect(form.locator(".ml-outcome")).to_contain_text("2 of 2 right")
    expect(form.locator(".ml-root")).to_have_count(2)


def test_a_program_stays_text(page):
    form = cell(page, 3)
    press(form, "Check")
    press(form, "Show a solution")
    expect(form.locator(".ml-solution")).to_contain_text("<img src=x")
    assert not page.evaluate("window.hacked")


def test_the_gallery_opens_what_is_picked(page):
    gallery = cell(page, 4)
    press(gallery, "faults")
    gallery.locator("select[size]").select_option(label="frees the stack")
    expect(gallery).to_contain_text("An invalid free: small requests")
    expect(gallery.locator(".ml-root")).to_contain_text("frees_the_stack.mlir")


def test_the_gallery_from_python():
    gallery = memlab.Gallery("ping_pong")
    for name in gallery.to_frame().groupby("topic").name.last():
        gallery.name = name
        assert gallery.program.name == f"{name}.mlir"
    with pytest.raises(memlab.InputError, match="no topic or sample"):
        memlab.Gallery("nothing")

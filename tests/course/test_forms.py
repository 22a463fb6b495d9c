"""Exercises and the gallery in real JupyterLab."""

import re

import pytest
from playwright.sync_api import expect
from support import require

import memlab
import memlab.widgets
from harness.browser import (
    chromium,
    edit_cell,
    jupyter_lab,
    run_cells,
    settled,
    view_in,
    wait_for_kernel,
    watched_page,
)

LOGGED_ON_RESTART = re.compile("widget model not found|Could not restore the debugger state")  # by JupyterLab
START = "import memlab\n%load_ext memlab\nprogram = memlab.sample('scratch_in_one_arm')"
MARKUP = """memlab.Exercise.frees('''func.func @f() {
  %a = memref.alloc() {note = "</pre><img src=x onerror='window.hacked=1'>"} : memref<f32>
  return
}''')"""
CALLER = "view = memlab.widgets.ExerciseView(memlab.Exercise.frees(memlab.sample('dynamic_ownership'), 'first'))\nview"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    require("chromium")
    errors = []
    with chromium() as browser, jupyter_lab(tmp_path_factory.mktemp("course")) as lab:
        page = watched_page(browser, errors, viewport={"width": 1280, "height": 5000})
        cells = (
            "memlab.Exercise.frees(program, 'first')",
            "memlab.Exercise.ownership(program, 'first', ask=['%input', '%data'])",
        )
        lab.notebook(page, START, *cells, MARKUP, "memlab.Gallery()", CALLER)
        run_cells(page)
        page.folder = lab.folder
        yield page
        assert [error for error in errors if not LOGGED_ON_RESTART.search(error)] == []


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


def test_buttons_and_line_numbers_act_where_the_learner_is(page):
    form = cell(page, 5)
    area = form.get_by_label("Your answer")
    expect(form.locator(".ml-frees")).to_contain_text("of @first")
    press(form, "%data")
    assert re.search(r"@first.*dealloc %data[^\n]*\n  return", area.input_value(), re.DOTALL)
    form.locator(".ml-gutter").get_by_text("4", exact=True).click()
    expect(form.locator(".ml-frees")).to_contain_text("of @scaled")
    page.keyboard.type("// here")
    assert area.input_value().splitlines()[3].startswith("// here")


def test_every_change_can_be_undone_and_is_saved(page):
    form = cell(page, 5)
    area = form.get_by_label("Your answer")
    press(form, "Start over")
    blank = area.input_value()
    press(form, "%data")
    freed = area.input_value()
    page.keyboard.type("// mine ")
    typed = area.input_value()
    press(form, "Start over")
    expect(area).to_have_value(blank)
    press(form, "Undo")
    expect(area).to_have_value(typed)
    area.press("Control+z")
    expect(area).to_have_value(freed)
    area.press("Control+Shift+z")
    expect(area).to_have_value(typed)
    area.press("Control+s")
    page.wait_for_function("!window.jupyterapp.shell.currentWidget.model.dirty")
    (saved,) = page.folder.glob("notebook*.ipynb")
    assert "// mine " in saved.read_text()


def test_a_mark_belongs_to_its_answer_through_a_reload_and_choices_outlive_the_kernel(page):
    frees, quiz = cell(page, 1), cell(page, 2)
    press(frees, "Start over")
    frees.get_by_placeholder("%flag").fill("double")
    press(frees, "%data")
    press(frees, "Check")
    expect(frees.locator(".ml-outcome")).to_contain_text("Correct")
    press(frees, "%data")
    expect(frees.locator(".ml-outcome")).to_have_text("Changed since the last check.")
    press(frees, "Undo")
    expect(frees.locator(".ml-outcome")).to_contain_text("Correct")
    press(frees, "Redo")
    quiz.get_by_label("it depends", exact=True).first.check()
    page.evaluate("window.jupyterapp.commands.execute('docmanager:save')")
    page.reload()
    wait_for_kernel(page)
    expect(frees.locator(".ml-outcome")).to_have_text("Changed since the last check.")
    expect(quiz.get_by_label("it depends", exact=True).first).to_be_checked()

    page.evaluate("window.jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(quiz.locator(".ml-exercise")).to_contain_text("Run the cells again")
    wait_for_kernel(page)
    run_cells(page, 0, 2)
    expect(quiz.locator(".ml-stale-notice")).to_have_count(0)
    expect(quiz.get_by_label("it depends", exact=True).first).to_be_checked()


def test_a_step_to_the_fault_keeps_the_function_being_read_in_sight(page):
    edit_cell(
        page,
        4,
        "memlab.Workbench(memlab.blame(memlab.sample('packet_payload'), 'buffer-deallocation-pipeline'))",
    )
    run_cells(page, 0, 4)
    view = view_in(page, 4)
    view.locator(".ml-stage", has_text="buffer-deallocation-simplification").click()
    listing = settled(view).locator("[data-pane=ir] .ml-listing")
    listing.evaluate("(listing) => (listing.scrollTop = 0)")
    page.keyboard.press("ArrowRight")
    expect(listing.get_by_text("freed here")).to_be_in_viewport()


def test_an_answer_from_python_is_what_the_saved_picture_shows():
    view = memlab.widgets.ExerciseView(memlab.Exercise.frees(memlab.sample("ping_pong"), "swap"))
    assert view.check(memlab.load(view.exercise.solution())).correct
    form = view.children[0]
    assert "memref.dealloc" in form.still_html() and "Correct" in form.still_html()
    form.draft = view.exercise.text
    assert "Correct" not in form.still_html()


def test_the_gallery_from_python():
    gallery = memlab.Gallery("ping_pong")
    for name in gallery.to_frame().groupby("topic").name.last():
        gallery.name = name
        assert gallery.program.name == f"{name}.mlir"
    with pytest.raises(memlab.InputError, match="no topic or sample"):
        memlab.Gallery("nothing")

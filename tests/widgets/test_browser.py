"""The workbench in real JupyterLab, started by `memlab lab`, and as an offline page."""

import re
import time
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect
from support import CASES, memlab_command
from widget_programs import DOUBLE_FREE, HOSTILE, chain

import memlab
from harness.browser import (
    PATIENCE,
    edit_cell,
    run_cells,
    settled,
    view_in,
    wait_for_kernel,
)

OWNERSHIP = "ownership-based-buffer-deallocation"
LOOP = 'import memlab\nview = memlab.Workbench(memlab.sample("refine_in_loop"))\nview'


def value(view, name):
    return view.locator(".ml-listing .ml-value").get_by_text(name, exact=True).first


def open_tab(view, name):
    view.locator(f"[data-tab={name}]").click()
    return settled(view).locator(f"[data-pane={name}]")


def current_stage(view):
    return view.locator('.ml-stage[aria-current="true"] .ml-name')


def output_of(page, cell):
    run_cells(page, cell)
    return page.locator(f'.jp-Cell[data-windowed-list-index="{cell}"] .jp-OutputArea')


def assert_comes_to_print(page, cell, text):
    """A widget holds its changes back while the kernel is busy, so a cell can overtake them."""
    deadline = time.monotonic() + PATIENCE / 1000
    while text not in (printed := output_of(page, cell).inner_text()):
        assert time.monotonic() < deadline, printed
        wait_for_kernel(page)


def assert_nothing_overlaps(pane):
    """No text of a picture runs into another, or is drawn smaller than 9 px."""
    boxes = pane.locator("svg text:not(.ml-free)").evaluate_all(
        "all => all.map(t => ({...t.getBoundingClientRect().toJSON(), text: t.textContent}))"
    )
    assert boxes
    for i, a in enumerate(boxes):
        assert a["height"] >= 9, a
        for b in boxes[:i]:
            across, down = (
                min(a[high], b[high]) - max(a[low], b[low])
                for low, high in (("left", "right"), ("top", "bottom"))
            )
            assert across < 2 or down < 4, (a["text"], b["text"])


def test_the_server_wants_its_token(lab):
    with pytest.raises(HTTPError, match="403"):
        urlopen(f"{lab.address}/api/contents")


def test_lab_opens_on_the_tour_which_runs_and_steps(lab, page):
    page.goto(f"{lab.address}/?token={lab.token}")
    wait_for_kernel(page)
    expect(page.get_by_role("heading", name="A tour of memlab")).to_be_visible()
    run_cells(page)
    view = view_in(page, 3)
    view.get_by_title("Next pass").click()
    page.keyboard.press("ArrowRight")
    expect(current_stage(view)).to_have_text(OWNERSHIP)
    expect(view.locator(".ml-row.ml-added", has_text="bufferization.dealloc").first).to_be_attached()
    for name in ("origins", "ownership", "timeline"):
        expect(open_tab(view, name).locator("svg.ml-picture").last).to_contain_text("%seed")

    faulty = view_in(page, 7)
    expect(faulty.locator(".ml-event")).to_have_text(
        [re.compile(s) for s in ("allocated", "ran 0 times", "on as %last", "freed here", "freed again")]
    )
    expect(faulty.locator(".ml-card")).to_contain_text("%steps = 0")
    faulty.get_by_role("button", name="Replay").click()
    expect(faulty.locator(".ml-cell")).to_contain_text("live")
    faulty.get_by_role("button", name="To the fault").click()
    expect(faulty.locator(".ml-culprit")).to_contain_text("freed")
    expect(faulty.locator(".ml-cursor")).to_contain_text("memref.dealloc %last")
    faulty.get_by_label("Op of the run").press("ArrowLeft")
    expect(faulty.locator(".ml-cursor")).to_contain_text("memref.dealloc %seed")
    faulty.get_by_title("Next op").click()
    faulty.get_by_title("Previous op").click()
    expect(faulty.locator(".ml-cursor")).to_contain_text("memref.dealloc %seed")


def test_stepping_selection_and_traits_in_two_workbenches(lab, page):
    linked = """import ipywidgets
from memlab.widgets import Timeline
other = memlab.Workbench(view.trace)
ipywidgets.link((view, "selection"), (other, "selection"))
other"""
    lab.notebook(page, LOOP, linked, "print(view.stage, view.selected, other.stage)", "view.stage = -1")
    run_cells(page, 0, 1)
    second, view = view_in(page, 1), view_in(page, 0)
    expect(view.locator(".ml-stage .ml-verdict")).to_have_text(["◌ pending"] * 2 + ["✓ safe"] * 4)

    value(view, "%last").click()
    expect(view.locator(".ml-box.ml-selected")).to_contain_text("%last")
    expect(view.locator(".ml-box.ml-alias")).to_contain_text("%head")
    expect(view.locator(".ml-box.ml-maybe")).to_have_count(3)
    expect(second.locator(".ml-box.ml-selected")).to_contain_text("%last")
    value(view, "%input").click(modifiers=["Shift"])
    expect(view.get_by_role("status")).to_contain_text("Same allocation: no.")
    value(view, "%last").click()

    # The keys move this workbench alone, and the selected row stays where it is.
    view.get_by_role("button", name="Hide idle").click()
    before = value(view, "%last").bounding_box()["y"]
    page.keyboard.press("ArrowRight")
    expect(current_stage(settled(view))).to_have_text(OWNERSHIP)
    assert value(view, "%last").bounding_box()["y"] == pytest.approx(before, abs=1)
    expect(current_stage(second)).to_have_text("input")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Shift+ArrowRight")
    expect(view.locator(".ml-sentence")).to_contain_text(re.compile(r"^1 of \d+ .+ %"))
    expect(view.locator(".ml-later").first).to_be_attached()
    assert_comes_to_print(page, 2, "2 [%last] 0")
    run_cells(page, 3)
    expect(current_stage(view_in(page, 0))).to_have_text("bufferization-lower-deallocations")

    timeline = open_tab(view, "timeline")
    timeline.get_by_role("button", name="One run").click()
    timeline.get_by_label("%steps").select_text()
    page.keyboard.type("5")
    expect(timeline.locator(".ml-lane")).to_have_count(6)
    with page.expect_download() as download:
        timeline.get_by_role("button", name="SVG").click()
    assert "%next #5" in download.value.path().read_text()
    expect(open_tab(view, "compare").locator(".ml-toolbar b")).to_have_text(["memlab", "MLIR"])

    # What is typed into the view is no command of JupyterLab's, where "x" cuts a cell and "a" adds one.
    open_tab(view, "origins")
    page.keyboard.press("/")
    page.keyboard.type("%c1 = arith")
    expect(view.locator(".ml-match")).to_contain_text("%c1")
    value(view, "%c1").click()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(view.get_by_role("status")).to_contain_text("%c0 · line 4")
    expect(page.locator(".jp-Cell.jp-mod-active")).to_have_attribute("data-windowed-list-index", "0")

    # Other keys still reach JupyterLab.
    prompt = page.locator(".jp-InputPrompt").first
    expect(prompt).to_have_text("[1]:")
    page.keyboard.press("Shift+Enter")
    expect(prompt).to_have_text(re.compile(r"\[(?!1\])\d+\]:"))


def test_the_magic_shows_errors_in_place_and_keeps_its_place(lab, page):
    cell = '%%mlir\nfunc.func @f() {\n  %a = memref.alloc() : memref<4xf32>\n  "my.touch"(%a) : (memref<4xf32>) -> ()\n  return\n}'
    lab.notebook(page, "%load_ext memlab", cell, f"%%mlir\n{HOSTILE}")
    run_cells(page)
    view = view_in(page, 1)
    value(view, "%a").click()
    page.keyboard.press("End")
    expect(open_tab(view, "timeline")).to_contain_text("16 B")
    expect(view.locator(".ml-listing")).to_contain_text(
        "memref.dealloc %a"
    )  # so --contracts reached the kernel

    edit_cell(page, 1, cell.replace("(%a)", "(%typo)"))
    output = output_of(page, 1)
    expect(output.get_by_role("alert")).to_contain_text(
        re.compile(r'4 │   "my.touch"\(%typo\).*\s+│ +\^ error: use of undeclared')
    )
    expect(view_in(page, 1).locator(".ml-listing")).to_contain_text("memref.dealloc %a")

    edit_cell(page, 1, cell.replace("4xf32", "8xf32"))
    run_cells(page, 1)
    expect(output.get_by_role("alert")).to_have_count(0)
    expect(view_in(page, 1).locator(".ml-lane.ml-selected")).to_contain_text("32 B")

    hostile = view_in(page, 2)
    expect(hostile.locator(".ml-listing")).to_contain_text("<script>window.hacked=1</script>")
    for name in ("origins", "ownership", "timeline", "faults", "passes", "compare"):
        open_tab(hostile, name)
        expect(hostile.locator("script, img, [onmouseover], mjx-container")).to_have_count(0)


@pytest.mark.parametrize("sample", ["refine_in_loop", "copy_on_one_path"])
def test_every_pane_of_a_saved_page_works_offline(open_offline, tmp_path, sample):
    memlab.Workbench(memlab.sample(sample)).save(tmp_path / "page.html")
    view = open_offline(tmp_path / "page.html")
    for key in ("Home", "End"):
        view.press(key)
        for name in ("origins", "ownership", "timeline"):
            assert_nothing_overlaps(open_tab(view, name))
    view.get_by_role("button", name="One run").click()
    expect(view.locator(".ml-lane").first).to_be_visible()
    expect(open_tab(view, "faults")).to_contain_text("Proved for all inputs")
    expect(open_tab(view, "passes").locator("tbody tr")).to_have_count(6)
    expect(view.locator(".ml-problem")).to_have_count(0)
    expect(open_tab(view, "compare").locator(".ml-added").last).to_be_attached()


def test_the_keys_alone_select_and_compare(open_offline, tmp_path):
    memlab.Workbench(DOUBLE_FREE, deallocate=False, panes=["ir", "origins"]).save(tmp_path / "page.html")
    view = open_offline(tmp_path / "page.html")
    view.locator(".ml-listing").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter", "Space", "ArrowDown", "Enter"):
        view.page.keyboard.press(key)
    expect(view.get_by_role("status")).to_contain_text("%a and %b · Same allocation: no.")
    view.page.keyboard.press("Escape")
    expect(view.locator(".ml-selected")).to_have_count(0)


def test_a_long_program_is_windowed_and_search_reaches_all_of_it(open_offline, tmp_path):
    memlab.Workbench(chain(600), deallocate=False, panes=["ir", "timeline"]).save(tmp_path / "page.html")
    view = open_offline(tmp_path / "page.html")
    assert view.locator(".ml-row").count() < 200
    view.press("/")
    view.page.keyboard.type("%b555 =")
    expect(view.locator(".ml-match")).to_be_in_viewport()
    view.locator(".ml-match .ml-value").click()
    expect(view.locator(".ml-lane.ml-selected")).to_be_in_viewport()
    expect(view.locator("[data-pane=timeline]")).to_contain_text(re.compile(r"5\d\d–5\d\d of 600 lanes"))


@pytest.mark.parametrize("padding", [49, 149])
def test_the_ir_opens_on_the_function_below_long_lines_and_stays_there(open_offline, tmp_path, padding):
    long_lines = "".join(f'memref.global "private" @{"g" * 150}{i} : memref<f32>\n' for i in range(padding))
    memlab.Workbench(long_lines + chain(60)).save(tmp_path / "page.html")
    view = open_offline(tmp_path / "page.html")
    for key in ("Home", "End"):
        view.press(key)
        expect(view.locator(".ml-row", has_text="func.func @chain")).to_be_in_viewport()


def test_the_report_of_a_log_opens_on_its_culprit(open_offline, tmp_path):
    log = CASES / "reports" / "view_shift_retained_freed.print-ir-after-all.log"
    assert memlab_command("report", log, "-o", tmp_path / "log.html").returncode == 0
    view = open_offline(tmp_path / "log.html")
    expect(current_stage(view)).to_have_text("bufferization-lower-deallocations")
    view.get_by_role("button", name="Replay").click()
    view.get_by_role("button", name="To the fault").click()
    expect(view.locator(".ml-culprit")).to_be_visible()


def test_users_text_stays_text_in_a_saved_page(open_offline, tmp_path):
    program = memlab.load(HOSTILE, name="</title><script>window.hacked=1</script>")
    memlab.Workbench(program).save(tmp_path / "page.html")
    view = open_offline(tmp_path / "page.html")
    assert view.page.title().startswith(program.name)
    expect(open_tab(view, "ownership")).to_contain_text("@<script>")
    expect(open_tab(view, "origins")).to_contain_text('@"<b onmouse')

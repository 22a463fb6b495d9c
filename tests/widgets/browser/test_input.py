"""Every click and key has an effect or an answer."""

import pytest
from playwright.sync_api import expect
from support import CASES

import memlab
from memlab.widgets import Compare


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "page.html"
    memlab.Workbench(memlab.sample("refine_in_loop")).save(path)
    return path


@pytest.fixture
def view(open_offline, saved):
    return open_offline(saved)


def value(view, name):
    return view.locator(".ml-listing .ml-value").get_by_text(name, exact=True).first


def test_a_click_in_a_picture_selects_while_text_is_selected_and_a_drag_does_not(view):
    view.locator(".ml-row", has_text="%c0 =").first.select_text()
    box = view.locator("[data-pane=origins] [data-id]", has_text="%seed").first
    box.hover()
    view.page.mouse.down()
    at = box.bounding_box()
    view.page.mouse.move(at["x"] + at["width"] / 2 + 12, at["y"] + at["height"] / 2)
    view.page.mouse.up()
    expect(view.locator(".ml-selected")).to_have_count(0)
    box.click()
    expect(view.get_by_role("status")).to_contain_text("%seed :")


def test_arrows_step_by_pass_after_a_click_on_the_slider_or_the_function_menu(view):
    view.get_by_label("Step", exact=True).click(position={"x": 1, "y": 7})
    view.page.keyboard.press("ArrowRight")
    view.get_by_label("Function", exact=True).focus()
    view.page.keyboard.press("ArrowRight")
    expect(view.locator(".ml-sentence b").first).to_have_text("ownership-based-buffer-deallocation")


def test_keys_work_after_the_focused_button_has_gone(open_offline, tmp_path):
    log = CASES / "reports" / "view_shift_retained_freed.print-ir-after-all.log"
    memlab.Workbench(log, stage=0).save(tmp_path / "log.html")
    view = open_offline(tmp_path / "log.html")
    view.get_by_role("button", name="First fault").click()
    step = view.get_attribute("data-step")
    view.page.keyboard.press("Home")
    expect(view).not_to_have_attribute("data-step", step)


def test_a_shift_click_takes_the_focus_and_is_answered_across_functions(view):
    value(view, "%seed").click()
    view.page.evaluate("document.activeElement.blur()")
    value(view, "%ones").click(modifiers=["Shift"])
    expect(view.get_by_role("status")).to_contain_text("%seed in @refine and %ones in @main")
    view.page.keyboard.press("End")
    expect(view).not_to_have_attribute("data-step", "0")


def test_escape_closes_the_help_before_it_clears_the_selection(view):
    value(view, "%seed").click()
    view.get_by_title("Keys", exact=True).click()
    view.page.keyboard.press("Escape")
    expect(view.locator(".ml-help")).to_be_hidden()
    expect(view.get_by_role("status")).to_contain_text("%seed :")


def test_a_disabled_input_says_why(view):
    view.locator("[data-tab=timeline]").click()
    view.get_by_role("button", name="One run").click()
    expect(view.get_by_label("%steps")).to_be_disabled()
    expect(view.locator(".ml-form")).to_contain_text("This page has no kernel")


@pytest.mark.parametrize("width", [400, 720, 800])
def test_no_tab_is_cut_off(view, width):
    view.page.set_viewport_size({"width": width, "height": 700})
    for control in view.locator(".ml-header button").filter(visible=True).all():
        expect(control).to_be_in_viewport(ratio=0.99)


def test_compare_names_its_sides_gives_the_difference_and_follows_keys_and_menu(open_offline, tmp_path):
    program = memlab.sample("refine_in_loop")
    Compare(program.apply("--canonicalize"), program.deallocate()).save(tmp_path / "page.html")
    view = open_offline(tmp_path / "page.html")
    view.page.set_viewport_size({"width": 1280, "height": 400})
    expect(view.locator(".ml-difference")).to_contain_text("frees 0 → 4 +4")
    view.get_by_label("Function", exact=True).select_option("main")
    for side in view.locator(".ml-compare .ml-listing").all():
        expect(side.locator(".ml-row", has_text="func.func @main")).to_be_in_viewport()
    view.press("Home")
    expect(view.locator(".ml-difference")).to_contain_text("the same counts")
    view.press("ArrowRight")
    for menu in view.get_by_label("Stage", exact=True).all():
        expect(menu).to_have_value("1")

    Compare(program.deallocate(), program.deallocate(arena=True)).save(tmp_path / "page.html")
    left, right = (
        open_offline(tmp_path / "page.html").locator(".ml-compare .ml-toolbar > b").all_inner_texts()
    )
    assert left == "memlab" and "arena" in right

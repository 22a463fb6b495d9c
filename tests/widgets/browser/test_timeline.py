"""The timeline on an offline page, where nothing can be asked of a kernel."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect
from support import CASES
from widget_programs import chain

import memlab

OWNERSHIP = "ownership-based-buffer-deallocation"


@pytest.fixture(scope="module")
def long_page(tmp_path_factory):
    """300 buffers. %big is the largest, %idle is held for longest, and %late is a view of %b250."""
    lines = chain(300).split("\n")
    made = {re.search(r"%b\d+", line)[0]: i for i, line in enumerate(lines) if "memref.alloc" in line}
    type_ = lines[made["%b250"]].partition(" : ")[2]
    lines[made["%b250"]] += f"\n%late = memref.cast %b250 : {type_} to {type_}"
    lines[made["%b290"]] += "\n%big = memref.alloc() : memref<5000xi8>"
    lines[made["%b20"]] += "\n%idle = memref.alloc() : memref<4000xi8>"
    path = tmp_path_factory.mktemp("timeline") / "long.html"
    memlab.Workbench("\n".join(lines), panes=["ir", "timeline"], stage=OWNERSHIP).save(path)
    return path


def names(view):
    return [text.split()[1] for text in view.locator(".ml-lane .ml-name").all_text_contents()]


def lane(view, name):
    return view.locator(".ml-lane").filter(has=view.page.get_by_text(f"■ {name}", exact=True))


def axis(view):
    return view.locator(".ml-overview text.ml-middle.ml-dim").all_text_contents()


def test_only_the_lanes_in_sight_are_drawn_and_the_window_follows_them(open_offline, long_page):
    view = open_offline(long_page)
    assert "%big" in names(view) and len(names(view)) < 50
    view.locator(".ml-lanes").evaluate("lanes => lanes.scrollTop = 0")
    expect(lane(view, "%b1").locator(".ml-in-use")).to_be_in_viewport()
    overview = view.locator(".ml-overview")
    overview.click(position={"x": overview.bounding_box()["width"] - 80, "y": 35})
    expect(lane(view, "%b300")).to_be_in_viewport()


def test_zooming_and_dragging_move_the_axis_and_leave_the_names(open_offline, long_page):
    view = open_offline(long_page)
    mouse, name = view.page.mouse, lane(view, "%b290").locator(".ml-name")
    place, seen = name.bounding_box(), [axis(view)]
    mouse.move(place["x"] + 250, place["y"])
    view.page.keyboard.down("Control")
    mouse.wheel(0, -100)
    view.page.keyboard.up("Control")
    expect(view.locator(".ml-overview text.ml-middle.ml-dim")).not_to_have_text(seen[0])
    seen.append(axis(view))
    mouse.down()
    mouse.move(place["x"] + 400, place["y"], steps=4)
    mouse.up()
    assert int(axis(view)[0]) < int(seen[1][0])
    assert name.bounding_box() == place
    expect(view.locator(".ml-selected")).to_have_count(0)
    view.get_by_title("Show the whole function").click()
    expect(view.locator(".ml-window")).to_have_count(0)


def test_lanes_are_sorted_and_filtered(open_offline, long_page):
    view = open_offline(long_page)
    for order, first in (("By size", ["%big", "%idle"]), ("By waste", ["%idle", "%big"])):
        view.get_by_label("Order of the lanes").select_option(order)
        assert names(view)[:2] == first
    view.get_by_label("Lanes to show").select_option("1% of the peak or more")
    assert names(view) == ["%idle", "%big"]
    expect(view.locator("[data-pane=timeline]")).to_contain_text("2 lanes · 300 hidden")
    view.press("End")
    view.get_by_label("Lanes to show").select_option("At the peak")
    assert "%big" in names(view) and len(names(view)) < 5
    with view.page.expect_download() as download:
        view.locator("[data-pane=timeline]").get_by_role("button", name="SVG").click()
    assert "%big" in "".join(ElementTree.parse(download.value.path()).getroot().itertext())


def test_a_click_on_a_view_lights_its_allocation(open_offline, long_page):
    view = open_offline(long_page)
    view.get_by_label("Order of the lanes").select_option("By size")
    view.press("/")
    view.page.keyboard.type("%late =")
    view.locator(".ml-match .ml-value").first.click()
    expect(lane(view, "%b250")).to_have_class(re.compile("ml-alias"))
    expect(lane(view, "%b250")).to_be_in_viewport()


def test_each_decision_scrolls_to_its_buffer_and_shows_its_own_state(open_offline, long_page):
    view = open_offline(long_page)
    view.press("Shift+ArrowLeft")
    for step, frees in ((2, 0), (150, 0), (400, 1)):
        view.locator("input.ml-step").fill(str(step))
        name = re.search(r"%\w+", view.locator(".ml-sentence").inner_text())[0]
        expect(lane(view, name)).to_be_in_viewport()
        expect(lane(view, name).locator(".ml-free")).to_have_count(frees)


def test_a_race_is_drawn_between_the_launch_and_its_wait(open_offline, tmp_path):
    program = memlab.load(CASES / "async/free_before_wait.mlir")
    memlab.Workbench(program, panes=["ir", "timeline"]).save(tmp_path / "race.html")
    view = open_offline(tmp_path / "race.html")
    parts = (".ml-work .ml-slot", ".ml-race text", ".ml-wait polygon")
    launch, free, wait = (view.locator(part).last.bounding_box()["x"] for part in parts)
    assert launch < free < wait

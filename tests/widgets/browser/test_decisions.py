"""Panes and counts follow the decision, and a large function opens on what is selected."""

import pytest
from playwright.sync_api import expect
from widget_programs import chain

import memlab

OWNERSHIP = "ownership-based-buffer-deallocation"
VIEW = "  %part = memref.subview %b70[0] [4] [1] : memref<16xf32> to memref<4xf32, strided<[1]>>\n  return"


@pytest.fixture
def opened(open_offline, tmp_path):
    def open_at(program, stage, decision=None):
        view = memlab.Workbench(program, panes=["ir", "origins", "ownership"], stage=stage)
        if decision is not None:
            view.step += decision - len(view.trace[stage].steps)
        view.save(tmp_path / "page.html")
        return open_offline(tmp_path / "page.html")

    return open_at


def diamonds(count):
    """Each branch frees a buffer of its own, so the cards are too many for one drawing."""
    body = "".join(
        f"  scf.if %c {{\n    %t{i} = memref.alloc() : memref<4xf32>\n"
        f"    memref.copy %in, %t{i} : memref<4xf32> to memref<4xf32>\n  }}\n"
        for i in range(count)
    )
    return f"func.func @f(%c: i1, %in: memref<4xf32>) {{\n{body}  return\n}}"


def test_cards_counts_and_bar_follow_the_decision(opened):
    view = opened(memlab.sample("refine_in_loop"), OWNERSHIP, 0)
    freed = view.locator("[data-pane=ownership] text:visible", has_text="freed")
    expect(view.locator(".ml-why")).to_contain_text("0 frees")
    expect(view.locator(".ml-now")).to_contain_text("%seed = memref.alloc")
    expect(freed).to_have_count(0)
    for _ in range(3):
        view.press("Shift+ArrowRight")
    expect(view.locator(".ml-why")).to_contain_text("1 free")
    expect(view.locator(".ml-now")).to_contain_text("dealloc (%prev)")
    expect(freed).to_have_text(["freed if %prev_owned"])


def test_the_moved_free_is_marked(opened):
    view = opened(memlab.sample("refine_in_loop"), "early-frees", 0)
    expect(view.locator(".ml-now.ml-moved")).to_contain_text("(%seed) if (%true)moved from line 17")
    expect(view.locator(".ml-row.ml-left")).to_contain_text("(%seed)")


def test_groups_count_at_the_decision_and_open_on_a_view(opened):
    view = opened(chain(100).replace("  return", VIEW), OWNERSHIP, 139)
    cards = view.locator("[data-pane=ownership]")
    expect(cards.locator(".ml-group-words")).to_have_text(
        ["60 buffers owned, not freed", "40 buffers owned, freed"]
    )
    expect(cards.locator(".ml-mentioned")).to_have_text("%b40")
    view.locator("[data-pane=origins] .ml-value", has_text="%part").click()
    expect(cards.locator(".ml-alias")).to_have_text("%b70")
    cards.locator(".ml-group-heading").last.click()
    expect(cards.locator(".ml-group").last.locator(".ml-group-row")).to_have_count(40)


def test_a_far_card_is_drawn_and_scrolled_to(opened):
    view = opened(diamonds(40), OWNERSHIP, 79)
    expect(view.locator(".ml-sentence")).to_contain_text("%t39")
    expect(view.locator("[data-pane=ownership] .ml-mentioned:visible")).to_be_in_viewport()
    expect(view.locator("[data-pane=ownership] .ml-mentioned:visible")).to_contain_text("freed")

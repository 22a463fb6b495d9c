"""The Source pane and a conflict of bufferization, on an offline page."""

import shutil

from playwright.sync_api import expect

import memlab
from memlab.course import catalogue

MARKUP = "<img src=x onerror='window.hacked=1'>"


def test_a_line_its_buffer_its_conflict_and_the_advice_are_linked(open_offline, tmp_path):
    sample = catalogue()["key_cache"].path
    model = sample.with_suffix(".py").read_text().replace(".set(key)", f".set(key)  # {MARKUP}")
    (tmp_path / "key_cache.py").write_text(model)
    memlab.Workbench(shutil.copy(sample, tmp_path), embed_source=True).save(tmp_path / "page.html")
    view = open_offline(tmp_path / "page.html")
    ir, source = view.locator("[data-pane=ir]"), view.locator("[data-pane=source]")

    line = source.locator("[data-line='5']")
    expect(line).to_contain_text(MARKUP)
    expect(line.locator(".ml-held")).to_have_text("4 KiB")
    line.locator(".ml-text").click()
    expect(ir.locator(".ml-value.ml-selected").first).to_have_text("%updated")
    expect(source.locator(".ml-box.ml-selected")).to_have_text("%updated 4 KiB")
    ir.get_by_text("linalg.matvec").click()
    expect(source.locator(".ml-current")).to_contain_text("updated @ x")

    source.get_by_role("button", name="Call stack").click()
    source.get_by_role("button", name="key_cache.py:13").click()
    expect(source.locator(".ml-box.ml-buffer")).to_have_text(["%zeros 256 B"])

    source.get_by_role("button", name="copies 4 KiB: conflict").click()
    cards = view.locator(".ml-conflicting")
    expect(cards).to_contain_text(["argument", "key_cache.py:5", "key_cache.py:6"])
    cards.last.click()
    expect(ir.locator(".ml-row.ml-selected").first).to_contain_text("still reads %cache")
    expect(source.locator(".ml-current")).to_contain_text("still reads %cache")

    view.locator("[data-tab=advice]").click()
    expect(view.locator(".ml-entry").first).to_contain_text("−4 KiBRead %cache before it is written")


def test_a_page_without_source_text_keeps_the_figures_and_says_why(open_offline, tmp_path):
    memlab.Workbench(memlab.sample("key_cache")).save(tmp_path / "page.html")
    source = open_offline(tmp_path / "page.html").locator("[data-pane=source]")
    expect(source).to_contain_text("holds no source text")
    expect(source.locator("[data-line='5']")).to_contain_text("4 KiB4 KiB5cache/update")

"""A new pane needs only its class, its script and one registration."""

import json
import shutil

import pytest
from playwright.sync_api import expect
from support import require

import memlab
from harness.browser import chromium, settled, watched_page
from memlab.widgets import Workbench
from memlab.widgets.draw import assets
from memlab.widgets.draw.svg import first_lines
from memlab.widgets.panes import PANES
from memlab.widgets.session.requests import Pane, table

SCRIPT = """import { fill, h } from "../core/dom.js";

export default function sizePane(bench) {
  const element = h("section.pane");
  return { element, update: () => fill(element, `${bench.answers.get("size", bench.stage)?.ops} ops`) };
}
"""


class SizePane(Pane):
    name, label, script = "size", "Size", "size.js"
    about = "How many ops there are"

    def answer_size(self, stage):
        return {"ops": len(self.session.main.model(stage).program.module.walk())}

    def first_requests(self, focus):
        return [["size", focus.stage]]

    def still(self, focus):
        return [first_lines([(f"{self.answer_size(focus.stage)['ops']} ops", "")])]

    def to_frame(self, focus):
        return table([self.answer_size(focus.stage)])


@pytest.fixture
def view(monkeypatch, tmp_path):
    static = shutil.copytree(assets._STATIC, tmp_path / "static")
    (static / "panes" / "size.js").write_text(SCRIPT)
    monkeypatch.setattr(assets, "_STATIC", static)
    monkeypatch.setitem(PANES, "size", SizePane)
    return Workbench(memlab.sample("refine_in_loop"))


def test_a_new_pane_has_its_first_answer_a_still_and_a_table(view):
    view.panes, ops = ["size"], len(view.program.module.walk())
    bundle, _ = view._repr_mimebundle_()
    assert [["size", 0], {"ops": ops}] in json.loads(view._known)
    assert "sizePane" in view._esm
    assert f"{ops} ops" in bundle["image/svg+xml"]
    assert view.to_frame().ops.tolist() == [ops]


def test_a_new_pane_has_a_tab_and_every_stage_in_a_report(view, tmp_path):
    require("chromium")
    view.save(tmp_path / "page.html")
    errors = []
    with chromium() as browser:
        page = watched_page(browser, errors, offline=True)
        page.goto((tmp_path / "page.html").as_uri())
        settled(page.locator(".ml-root")).get_by_role("button", name="Size").click()
        for key, stage in (("Home", 0), ("End", -1)):
            page.keyboard.press(key)
            ops = len(view.trace[stage].program.module.walk())
            expect(page.locator("[data-pane=size]")).to_have_text(f"{ops} ops")
    assert errors == []

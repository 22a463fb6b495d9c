"""The replay of a fault and the culprit of a pipeline, on pages without a kernel."""

from playwright.sync_api import expect
from support import memlab_command

import memlab
from memlab.course import catalogue

PIPELINE = "--buffer-deallocation-pipeline"


def test_the_arrow_keys_move_the_replays_cursor_through_the_picture(open_offline, tmp_path):
    memlab.Workbench(memlab.sample("double_free_with_no_trips").check()).save(tmp_path / "page.html")
    view = open_offline(tmp_path / "page.html")
    expect(view.locator(".ml-lane-names text")).to_have_text(["%seed", "%last"])
    view.get_by_role("button", name="Replay").click()
    now, press = view.locator(".ml-happening").last, view.page.keyboard.press
    expect(now).to_contain_text("%seed is allocated here")
    press("ArrowRight")
    expect(now).to_contain_text("hands %seed on as %last")
    view.get_by_label("Op of the run").focus()
    press("Shift+ArrowRight")
    expect(now).to_contain_text("freed here as %seed")
    expect(view.locator(".ml-event.ml-to-come")).to_contain_text("freed again")
    press("End")
    expect(view.locator(".ml-cursor")).to_contain_text("memref.dealloc %last")
    view.press("Escape")
    expect(view.locator(".ml-playhead, .ml-to-come")).to_have_count(0)


def test_a_report_takes_the_passes_of_blame_and_shows_the_edit_on_both_sides(open_offline, tmp_path):
    path, passes = catalogue()["read_through_transpose"].path, f"{PIPELINE} --optimize-allocation-liveness"
    assert memlab_command("report", path, f"--passes={passes}", "-o", tmp_path / "page.html").returncode == 0
    view = open_offline(tmp_path / "page.html")
    culprit = view.locator("[data-guilt=culprit]")
    expect(culprit).to_contain_text("optimize-allocation-liveness")
    expect(culprit).to_be_in_viewport(ratio=0.9)
    expect(view.locator(".ml-guilty")).to_contain_text(["memref.dealloc"] * 2)
    for side in ("first", "last"):
        expect(view.locator(f".ml-sides > .ml-guilty:{side}-child")).to_be_in_viewport()


def test_a_hazard_of_lowering_shows_while_the_faults_pane_is_closed(open_offline, tmp_path):
    trace = memlab.sample("packet_payload").apply(PIPELINE, upstream=True)
    memlab.Workbench(trace["ownership-based-buffer-deallocation"]).save(tmp_path / "page.html")
    view = open_offline(tmp_path / "page.html")
    expect(view.locator(".ml-header .ml-verdict")).to_contain_text("⚠")
    view.locator(".ml-warnings").get_by_role("button").click()
    expect(view.locator(".ml-findings").first).to_contain_text("lowering may break")


def test_a_step_onto_the_culprit_keeps_the_function_being_read_in_sight(open_offline, tmp_path):
    blamed = memlab.blame(memlab.sample("packet_payload"), PIPELINE)
    memlab.Workbench(blamed).save(tmp_path / "page.html")
    view = open_offline(tmp_path / "page.html")
    view.locator(".ml-stage").nth(blamed.stage - 1).click()
    view.locator("[data-pane=ir] .ml-listing").evaluate("listing => listing.scrollTo(0, 0)")
    view.page.keyboard.press("ArrowRight")
    expect(view.locator("[data-pane=ir] .ml-note.ml-earlier")).to_be_in_viewport()
    expect(view.get_by_label("Fault", exact=True).locator("option")).to_have_count(3)

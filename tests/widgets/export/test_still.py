"""The picture that a view leaves in a notebook."""

from widget_programs import HOSTILE, chain

import memlab


def test_the_picture_of_a_long_listing_shows_the_selection_or_the_decision():
    view = memlab.Workbench(chain(200), panes=["ir"])
    assert "%b150 =" not in view.to_svg()
    view.selection = ["%b150"]
    assert "%b150 =" in view.to_svg()
    view.stage = "ownership-based-buffer-deallocation"
    view.step -= 1
    decisions = len(view.trace[view.stage].steps)
    assert f"Decision {decisions} of {decisions}" in view.still_html()
    assert "%b150 =" not in view.to_svg() and "return" in view.to_svg()


def test_users_text_stays_text():
    view = memlab.Workbench(HOSTILE)
    for step in range(view.last_step + 1):
        view.step = step
        assert "<script" not in view.still_html() and "<b onmouse" not in view.still_html()

"""The workbench in Firefox."""

from support import require

from harness.browser import KERNEL_IS_IDLE, SLOW_IMPORT, code_notebook
from harness.firefox import firefox

END = "\ue010"  # as WebDriver spells that key


def test_the_workbench_draws_steps_selects_and_notices_a_shutdown(lab, tmp_path):
    require("firefox-esr")
    name = lab.write(code_notebook('import memlab\nmemlab.Workbench(memlab.sample("refine_in_loop"))'))
    with firefox(tmp_path) as tab:
        tab.call("browsingContext.setViewport", context=tab.context, viewport={"width": 1280, "height": 900})
        tab.goto(lab.address_of(name))
        tab.wait_for(f'{KERNEL_IS_IDLE} && !document.querySelector("#jupyterlab-splash")')
        tab.evaluate('window.jupyterapp.commands.execute("notebook:run-all-cells")')
        tab.find('.ml-root[data-state="idle"]')
        tab.click("[data-pane=origins] .ml-heap[data-id]")
        tab.press(END)
        tab.find('.ml-stage:last-child[aria-current="true"] .ml-safe')
        for pane in ("ownership", "timeline"):
            tab.click(f"[data-tab={pane}]")
            tab.find(f"[data-pane={pane}] .ml-selected")
        assert not tab.evaluate('document.querySelector(".ml-still").checkVisibility()')["value"]
        fits = "(name) => name.offsetWidth < name.parentNode.offsetWidth"
        assert tab.evaluate(f'[...document.querySelectorAll(".ml-stage .ml-name")].every({fits})')["value"]
        assert [error for error in tab.errors if SLOW_IMPORT not in str(error)] == []
        tab.evaluate("window.jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        tab.find(".ml-stale-notice")

// The tabs, and the grid of open panes.

import { WIDE_PANE } from "../core/bench.js";
import { button, changeDetector, clamp, h, press } from "../core/dom.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Part } from "../core/types.js" */

/** The comparison needs the whole width. */
const openPanes = (/** @type {Bench} */ { traits }) => (traits.panes.includes("compare") ? ["compare"] : traits.panes);

/** @type {(bench: Bench) => Part} */
export function tabs(bench) {
  const buttons = Object.entries(bench.panes).map(([name, { label, about }]) => {
    const tab = button(label, name === "ir" ? about : `${about}. Shift-click to open it beside the others.`, (event) => bench.openPane(name, event.shiftKey));
    tab.dataset.tab = name;
    tab.hidden = name === WIDE_PANE && bench.outline.stages.length === 1;
    return { name, tab };
  });

  function update() {
    const isFaulty = bench.answers.peek("verdict", "main", bench.stage)?.verdict === "fault";
    for (const { name, tab } of buttons) {
      press(tab, openPanes(bench).includes(name));
      tab.classList.toggle("ml-alarm", name === "faults" && isFaulty);
    }
  }

  return { element: h("nav.tabs", { "aria-label": "Views" }, buttons.map(({ tab }) => tab)), update };
}

/** @type {(bench: Bench) => Required<Part>} */
export function paneGrid(bench) {
  /** @type {Record<string, Part>} a pane that is closed keeps its state */
  const made = {};
  const divider = h("div.divider", { title: "Drag to resize" });
  const element = h("div.grid", {}, divider);
  const hasChanged = changeDetector();
  /** @type {string[]} */ let open = [];

  divider.onpointerdown = (event) => divider.setPointerCapture(event.pointerId);
  divider.onpointermove = (event) => {
    if (!divider.hasPointerCapture(event.pointerId)) return;
    const { left, width } = element.getBoundingClientRect();
    element.style.setProperty("--ml-split", `${clamp((100 * (event.clientX - left)) / width, 20, 80)}%`);
  };

  function arrange() {
    for (const name of open) {
      if (!made[name]) {
        made[name] = bench.panes[name].make(bench, name);
        made[name].element.dataset.pane = name;
        element.append(made[name].element);
      }
    }
    const halves = open.filter((name) => name !== WIDE_PANE);
    for (const [name, { element: pane }] of Object.entries(made)) {
      const position = name === WIDE_PANE && open.includes(name) ? open.length : open.indexOf(name);
      pane.hidden = position < 0;
      pane.style.order = String(position);
      const isLeftOver = name === halves.at(-1) && halves.length % 2 === 1;
      pane.style.gridColumn = isLeftOver || name === WIDE_PANE ? "1 / -1" : "";
    }
    divider.hidden = halves.length < 2;
    divider.style.gridRow = `1 / ${Math.floor(halves.length / 2) + 1}`; // not across a pane that has a row to itself
  }

  function update() {
    open = openPanes(bench);
    if (hasChanged(open.join())) arrange();
    element.style.setProperty("--ml-height", `${bench.traits.height}px`);
    bench.shown = { notes: [], cursor: 0 };
    // The IR comes last, because the others say what to point at in it.
    for (const name of open.toSorted((a, b) => Number(a === "ir") - Number(b === "ir"))) made[name].update();
  }

  function prefetch(/** @type {number} */ stage) {
    for (const name of open) made[name].prefetch?.(stage);
  }

  const keys = () => Object.assign({}, ...open.map((name) => made[name].keys?.()));

  return { element, update, prefetch, keys };
}

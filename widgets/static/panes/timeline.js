// The timeline: live bytes above, and below a lane for each allocation, sorted and filtered as the user likes.

import { button, changeDetector, counted, fill, h, number, problem, select } from "../core/dom.js";
import { light } from "../core/selection.js";
import { Snapshot } from "../timeline/data.js";
import { followGestures } from "../timeline/gestures.js";
import { peakInWords, peakLine } from "../timeline/peak_line.js";
import { runForm } from "../timeline/run_form.js";
import { savePicture } from "../timeline/save.js";
import { Viewport } from "../timeline/viewport.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Keys, Part } from "../core/types.js" */
/** @import { Bar } from "../timeline/data.js" */

const ZOOM_STEP = 1.6;

/** Its bytes, times the ops for which they are held but not needed. */
const waste = (/** @type {Bar} */ bar) => (bar.counted_from === null ? 0 : (bar.size ?? 1) * Math.max(bar.end - bar.needed - 1, 0));

/** @type {Record<string, (bar: Bar) => number>} the lowest comes first */
const ORDERS = { "By time": (bar) => bar.start, "By size": (bar) => -(bar.size ?? Number.MAX_VALUE), "By waste": (bar) => -waste(bar) };

/** @type {Record<string, (bar: Bar, snapshot: Snapshot) => boolean>} */
const FILTERS = {
  "All lanes": () => true,
  "At the peak": (bar, snapshot) => snapshot.isAtPeak(bar),
  "Wasteful": (bar) => waste(bar) > 0,
  "1% of the peak or more": (bar, snapshot) => bar.size === null || bar.size * 100 >= snapshot.peak,
};

/** The ids that may have the lane of a value, best first: itself, its allocation, and whatever may flow into it. */
function lanesOfValue(/** @type {number} */ id, /** @type {any} */ buffers) {
  const owned = Object.keys(buffers?.values ?? {}).map(Number).filter((value) => buffers.values[value][4] === id);
  const found = new Set([id, ...owned].flatMap((value) => [value, buffers?.values?.[value]?.[3] ?? value]));
  const sources = Map.groupBy(/** @type {number[][]} */ (buffers?.edges ?? []), (edge) => edge[1]);
  for (const value of found) for (const [source] of sources.get(value) ?? []) found.add(source);
  return [...found];
}

/** @type {(bench: Bench) => Part} */
export default function timelinePane(bench) {
  const run = runForm(bench);
  const view = new Viewport(afterDraw);
  const changed = { snapshot: changeDetector(), rows: changeDetector(), subject: changeDetector(), choice: changeDetector(), target: changeDetector(), peak: changeDetector() };
  /** @type {Snapshot | undefined} */ let snapshot;
  /** @type {number[]} the lanes that the decision or the selection is about */ let wanted = [];

  const menu = (
    /** @type {string} */ label,
    /** @type {object} */ options,
  ) => /** @type {HTMLSelectElement} */ (fill(select(label, () => bench.redraw()), Object.keys(options).map((name) => h("option", {}, name))));
  const [order, filter] = [menu("Order of the lanes", ORDERS), menu("Lanes to show", FILTERS)];
  const showAll = () => view.zoom(0);
  const zoomers = h("span.pair", {}, button("−", "Zoom out (s, or Ctrl+wheel)", () => view.zoom(1 / ZOOM_STEP)),
    button("+", "Zoom in (w, or Ctrl+wheel)", () => view.zoom(ZOOM_STEP)), button("↔", "Show the whole function", showAll));
  const save = button("SVG", "Save what is in sight", () => snapshot && savePicture(view, `@${snapshot.answer.function} · peak ${peakInWords(snapshot).size}`));
  const tools = h("span.lane-tools", {}, zoomers, save);
  const [peak, notice, caption, legend] = [h("div.peak-line"), h("div"), h("span.caption-text"), h("div.legend")];
  const body = h("div.fill", {}, peak, h("div.lane-heading", {}, view.overview, h("div.lane-menus", {}, order, filter)), view.scroller, legend);
  const element = h("section.pane.timeline", {}, h("div.toolbar", {}, run.tools, tools), run.form, notice, body);
  followGestures(view);

  function afterDraw() {
    const [first, last] = view.rowsInSight;
    const [rows, all] = [view.rows.length, view.snapshot.lanes.length];
    const range = last - first < rows && last > first ? `${number(first + 1)}–${number(last)} of ` : "";
    caption.textContent = `${range}${counted(rows, "lane")}${rows < all ? ` · ${number(all - rows)} hidden by “${filter.value}”` : ""}`;
    light(element, bench);
  }

  function listThePeak() {
    [order.value, filter.value] = ["By size", "At the peak"];
    bench.redraw();
  }

  /** @type {(stage: number, byDecision?: boolean) => [string, ...unknown[]]} */
  const request = (stage, byDecision = false) => ["timeline", stage, bench.traits.function, bench.traits.inputs, byDecision];

  function takeIn(/** @type {any} */ answer) {
    snapshot = answer.error ? undefined : new Snapshot(answer, bench);
    if (!snapshot?.lanes.length) snapshot = undefined;
    body.hidden = tools.hidden = !snapshot;
    fill(notice, answer.error ? problem(answer.error) : !snapshot && h("p.empty", {}, answer.outcome || answer.empty));
    fill(legend, caption, (answer.legend ?? []).map((/** @type {string[]} */ [glyph, style, words]) => h("span", {}, h("b", { class: style }, glyph), words)));
  }

  /** Work out `wanted` anew when the user steps or selects. Says whether they did. */
  function findTarget() {
    const { decision } = bench;
    const id = bench.traits.selection.at(-1);
    const buffers = id === undefined ? undefined : bench.answers.get("buffers", bench.twin, bench.traits.function);
    const isNewDecision = changed.subject(decision) && decision !== undefined;
    const isNewSelection = changed.target(id, Boolean(buffers));
    if (isNewDecision) wanted = [...decision.buffers, ...decision.ops.toReversed()];
    else if (isNewSelection) wanted = id === undefined ? [] : lanesOfValue(id, buffers);
    return isNewDecision || isNewSelection;
  }

  /** Go to the first wanted lane, at the free that the decision places or else at its start; failing that, to an op. */
  function revealTarget(/** @type {Snapshot} */ { ops, slots, answer }, /** @type {number | undefined} */ id) {
    const [first, last] = view.rowsInSight;
    const near = view.rows.findIndex((bar, row) => bar.id === id && row >= first && row < last);
    const row = near >= 0 ? near : view.rows.findIndex((bar) => bar.id === id);
    const bar = view.rows[row] ?? slots.find((slot) => slot.id === id);
    const placed = bar?.frees.find((time) => bench.decisionNumber !== undefined && answer.opSpans[time]?.[0] === bench.decisionNumber);
    const time = bar ? placed ?? bar.start : ops.findLastIndex((op) => wanted.includes(op.id));
    if (time < 0 || (near >= 0 && placed === undefined && bar.start < view.to && bar.end > view.from)) return;
    if (bar && row < 0) view.scroller.scrollTop = 0;
    view.reveal(bar ? row : view.rows.findIndex((each) => each.uses.includes(time) || each.frees.includes(time)), time);
  }

  function arrange(/** @type {Snapshot} */ now) {
    const hasTarget = findTarget();
    const known = hasTarget || filter.selectedIndex > 0 || view.snapshot !== now ? new Set([...now.slots, ...now.lanes].map((bar) => bar.id)) : undefined;
    const target = wanted.find((id) => known?.has(id));
    const isNewChoice = changed.choice(order.value, filter.value, now.answer.function, JSON.stringify(bench.traits.inputs));
    if (!changed.rows(now, filter.selectedIndex > 0 && target) && !isNewChoice && !hasTarget) return;
    const [rank, passes] = [ORDERS[order.value], FILTERS[filter.value]];
    view.isInOrder = order.selectedIndex === 0;
    const isFirst = !view.snapshot;
    view.show(now, now.lanes.filter((bar) => bar.id === target || passes(bar, now)).sort((a, b) => rank(a) - rank(b)), target);
    if (isNewChoice) view.reset();
    if (hasTarget || isFirst || (isNewChoice && view.isInOrder)) revealTarget(now, target);
    view.draw();
  }

  function update() {
    run.update();
    const followsDecision = bench.decisionNumber !== undefined && !bench.traits.inputs;
    const answer = bench.answers.get(...(followsDecision ? request(bench.stage, true) : request(bench.twin)));
    if (!answer) return;
    if (changed.snapshot(answer, bench.decisionNumber)) takeIn(answer);
    if (!snapshot) return;
    const summary = bench.outline.stages.length > 1 ? bench.answers.peek("summary", "main", bench.stage) : undefined;
    if (changed.peak(snapshot, summary)) fill(peak, peakLine(snapshot, summary, listThePeak));
    // Sizes can be measured only once the pane is on the page.
    if (view.scroller.clientWidth) arrange(snapshot);
  }

  new ResizeObserver(() => snapshot && view.scroller.clientWidth && view.snapshot !== snapshot && bench.redraw()).observe(element);

  function prefetch(/** @type {number} */ stage) {
    bench.answers.wish(...request(stage));
    for (const each of bench.traits.inputs ? [] : [bench.stage, bench.stage + 1]) if (bench.outline.stages[each]?.decisions) bench.answers.wish(...request(each, true));
  }

  const pan = (/** @type {number} */ windows) => () => view.panTo(view.from + windows * view.width);
  const keys = () => /** @type {Keys} */ (snapshot ? { w: () => view.zoom(ZOOM_STEP), s: () => view.zoom(1 / ZOOM_STEP), a: pan(-0.25), d: pan(0.25) } : {});

  return { element, update, prefetch, keys };
}

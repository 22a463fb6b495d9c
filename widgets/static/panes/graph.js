// The origins and ownership panes: graphs that Python drew, and groups that sum up the trivial, on one scrolling page.

import { bringIntoView, button, changeDetector, clamp, counted, fill, h, isInView, problem } from "../core/dom.js";
import { holds } from "../core/progress.js";
import { Drawing, Group } from "./graph_sections.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Span } from "../core/progress.js" */
/** @import { Part } from "../core/types.js" */

const PADDING = 24;
const AHEAD = 300; // pixels beyond the view within which a drawing is asked for

/** @type {(bench: Bench, view: string) => Part} */
export default function graphPane(bench, view) {
  /** @type {(Drawing | Group)[]} */ let sections = [];
  /** @type {Map<string, boolean>} */ const opened = new Map();
  /** @type {number[]} what to scroll to, once it is drawn; the first that this pane has */ let sought = [];
  let [zoom, isSaving] = [1, false];
  const changed = { answer: changeDetector(), function: changeDetector(), decision: changeDetector(), selection: changeDetector() };
  const canvas = h("div.scroller.canvas.graphs", { tabindex: 0, role: "group", "aria-label": view });
  const [caption, legend] = [h("span.caption-text"), h("div.legend")];
  const save = button("SVG", "Save this picture", () => {
    isSaving = true;
    bench.redraw();
  });
  const zoomPair = h("span.pair", {}, button("−", "Zoom out", () => zoomBy(0.8)), button("+", "Zoom in", () => zoomBy(1.25)));

  const drawings = () => sections.filter((section) => section instanceof Drawing);

  /** Where a buffer shows. Of several places, the one that the decision has just changed. */
  function elementOf(/** @type {number} */ id) {
    const shown = `[data-id="${id}"]:not(.ml-stub, .ml-absent *, [hidden] *)`;
    return canvas.querySelector(`[data-span^="[${bench.decisionNumber},"] > ${shown}`) ?? canvas.querySelector(shown);
  }

  function resize() {
    for (const drawing of drawings()) drawing.resize(canvas.clientWidth - PADDING, zoom);
  }

  function zoomBy(/** @type {number} */ factor) {
    const [across, down] = [(canvas.scrollLeft + canvas.clientWidth / 2) / canvas.scrollWidth, canvas.scrollTop / canvas.scrollHeight];
    zoom = clamp(zoom * factor, 0.25, 12);
    resize();
    canvas.scrollTo(across * canvas.scrollWidth - canvas.clientWidth / 2, down * canvas.scrollHeight);
  }

  /** What is selected, and then the allocation that it is a view of. */
  function selected() {
    const ids = bench.traits.selection.toReversed();
    const values = ids.length ? bench.answers.get("buffers", bench.twin, bench.traits.function)?.values : undefined;
    return ids.flatMap((id) => [id, ...(values?.[id] ? [values[id][3]] : [])]);
  }

  function build(/** @type {any} */ answer) {
    const [left, top] = changed.function(bench.traits.function) ? [0, 0] : [canvas.scrollLeft, canvas.scrollTop];
    sections = (answer.sections ?? []).map((/** @type {any} */ data) => (data.ids ? new Drawing(data) : new Group(data, opened, () => bench.redraw())));
    fill(canvas, answer.error ? problem(answer.error) : sections.length ? sections.map(({ element }) => element) : h("p.empty", {}, answer.empty));
    resize();
    zoomPair.hidden = !drawings().length;
    fill(legend, sections.length > 0 && [caption, ...answer.legend.map((/** @type {string[]} */ [glyph, style, words]) => h("span", {}, h("b", { class: style }, glyph), words))]);
    return () => canvas.scrollTo(left, top);
  }

  /** The drawings that are still blank, and are sought or nearly in view. */
  function missing() {
    const blank = drawings().filter((drawing) => !drawing.picture);
    if (!blank.length) return [];
    const id = sought.find((each) => sections.some((section) => section.has(each)));
    const holders = id === undefined ? [] : drawings().filter((drawing) => drawing.has(id));
    const holder = holders.find(({ decisions }) => decisions.includes(bench.decisionNumber ?? NaN)) ?? holders[0];
    const { top, bottom } = canvas.getBoundingClientRect();
    const isNear = (/** @type {DOMRect} */ box) => box.height > 0 && box.bottom > top - AHEAD && box.top < bottom + AHEAD;
    return holder && !holder.picture ? [holder] : blank.filter((drawing) => isNear(drawing.element.getBoundingClientRect()));
  }

  /** Draw what is missing, and scroll to what is sought. Each drawing's true height moves those below it. */
  function fetchAndSeek(/** @type {unknown[]} */ details) {
    while (canvas.clientHeight) {
      const target = sought.map(elementOf).find(Boolean);
      if (target && !isInView(target, canvas)) bringIntoView(target, canvas);
      const [drawing] = missing();
      if (!drawing) sought = [];
      const picture = drawing && bench.answers.get("drawing", ...details, sections.indexOf(drawing));
      if (!picture) return;
      drawing.draw(picture);
      drawing.update(bench);
      resize();
    }
  }

  function update() {
    const { decision, decisionNumber, traits } = bench;
    const details = decisionNumber === undefined ? [view, bench.twin, traits.function, false] : [view, bench.stage, traits.function, true];
    const answer = bench.answers.get("graphs", ...details);
    if (decisionNumber === undefined && bench.outline.stages[bench.stage].decisions) bench.answers.wish("graphs", view, bench.stage, traits.function, true);
    const [chosen, named] = [selected(), decision?.buffers ?? []];
    if (!answer) return;

    const isNew = changed.answer(answer);
    const pinned = isNew && chosen.map(elementOf).find((element) => element && isInView(element, canvas));
    const pin = pinned && { id: Number(pinned.getAttribute("data-id")), box: pinned.getBoundingClientRect() };
    const restoreScroll = isNew && build(answer);
    for (const section of sections) section.update(bench, [...chosen, ...named]);
    if (restoreScroll) restoreScroll();
    // The selected node keeps its place on the screen.
    const moved = pin && elementOf(pin.id)?.getBoundingClientRect();
    if (moved) canvas.scrollBy(moved.left - pin.box.left, moved.top - pin.box.top);

    if (changed.selection(chosen.join(), answer) && chosen.length) sought = chosen;
    if (changed.decision(decision, answer) && named.length) sought = named;
    fetchAndSeek(details);
    caption.textContent = tally(answer.tallies ?? [], bench);
    save.hidden = !sections.length || !bench.answers.send;
    const file = isSaving && bench.answers.get("graphs_svg", view, bench.stage, traits.function, decisionNumber ?? null);
    if (file) {
      isSaving = false;
      h("a", { download: `${view}.svg`, href: `data:image/svg+xml,${encodeURIComponent(file.text)}` }).click();
    }
  }

  new ResizeObserver(() => {
    resize();
    if (sought.length || missing().length) bench.redraw();
  }).observe(canvas);
  canvas.addEventListener("scroll", () => missing().length && bench.redraw());
  canvas.addEventListener("pointermove", (event) => event.buttons === 1 && canvas.scrollBy(-event.movementX, -event.movementY));
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoomBy(event.deltaY < 0 ? 1.1 : 1 / 1.1);
  });

  const toolbar = h("div.toolbar", {}, h("span.spacer"), zoomPair, save);
  return { element: h("section.pane", {}, toolbar, canvas, legend), update, prefetch: (stage) => bench.answers.wish("graphs", view, stage, bench.traits.function, false) };
}

/** @type {(tallies: [noun: string, always: number, others: Span[]][], bench: Bench) => string} */
function tally(tallies, bench) {
  const counts = tallies.map(([noun, always, others]) => ({ noun, count: always + others.filter((span) => holds(span, bench)).length }));
  return counts.filter(({ count }) => count).map(({ count, noun }) => counted(count, noun)).join(", ");
}

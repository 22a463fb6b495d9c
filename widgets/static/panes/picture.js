// A graph or timeline that Python drew, with pages, zoom and panning.

import { bringIntoView, button, changeDetector, clamp, enable, fill, h, isInView, number, problem } from "../core/dom.js";
import { valueChip } from "../core/selection.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Part } from "../core/types.js" */

const SMALLEST_FIT = 0.82; // any smaller and the text is hard to read, so the pane scrolls instead
const PADDING = 24;

/**
 * @param {Bench} bench
 * @param {string} view the name of the pane
 * @param {{tools: HTMLElement, form: HTMLElement, update: () => void}} [extras] the form of a pane that follows one run
 * @returns {Part}
 */
export default function picturePane(bench, view, extras) {
  let page = 0;
  /** @type {number | undefined} until the user zooms, the picture fits */ let zoom;
  /** @type {any} */ let drawn;
  let isSaving = false;
  const changed = { function: changeDetector(), follow: changeDetector(), reveal: changeDetector() };
  const canvas = h("div.scroller.canvas", { tabindex: 0, role: "img", "aria-label": view });
  const [pageNumber, peak, legend] = [h("span"), h("div.peak-line"), h("div.legend")];
  const turnTo = (/** @type {number} */ target) => {
    page = clamp(target, 0, drawn.pages.length - 1);
    bench.redraw();
  };
  const turners = [button("‹", "Previous page", () => turnTo(drawn.page - 1)), button("›", "Next page", () => turnTo(drawn.page + 1))];
  const pager = h("span.pair", { hidden: "" }, turners[0], pageNumber, turners[1]);
  const save = button("SVG", "Save this picture", () => {
    isSaving = true;
    bench.redraw();
  });
  const zoomPair = h("span.pair", {}, button("−", "Zoom out", () => zoomBy(0.8)), button("+", "Zoom in", () => zoomBy(1.25)));

  const details = (/** @type {number} */ stage) => [view, stage, bench.traits.function, page, extras ? bench.traits.inputs : null];
  const scale = () => zoom ?? (drawn?.width ? clamp((canvas.clientWidth - PADDING) / drawn.width, SMALLEST_FIT, 1) : 1);

  function resize() {
    const svg = canvas.querySelector("svg");
    if (!svg) return;
    const [left, right] = drawn.margins;
    svg.style.width = drawn.width ? `${drawn.width * scale()}px` : `calc(${100 * scale()}% - ${left + right}px)`;
    svg.style.height = `${drawn.height * (drawn.width ? scale() : 1)}px`;
    svg.style.margin = drawn.width ? "0 auto" : `0 ${right}px 0 ${left}px`;
  }

  function zoomBy(/** @type {number} */ factor) {
    const centre = (canvas.scrollLeft + canvas.clientWidth / 2) / canvas.scrollWidth;
    zoom = clamp(scale() * factor, drawn?.width ? 0.25 : 1, 12);
    resize();
    canvas.scrollLeft = centre * canvas.scrollWidth - canvas.clientWidth / 2;
  }

  const selected = () => canvas.querySelector(`[data-id="${bench.traits.selection.at(-1)}"]`);

  /** The selected node keeps its place on the screen. */
  function draw(/** @type {any} */ answer) {
    const pinned = selected();
    const before = pinned && isInView(pinned, canvas) ? pinned.getBoundingClientRect() : undefined;
    const [left, top] = drawn?.page === answer.page ? [canvas.scrollLeft, canvas.scrollTop] : [0, 0];
    drawn = answer;
    if (answer.body) {
      const box = answer.width ? `viewBox="0 0 ${answer.width} ${answer.height}"` : "";
      canvas.innerHTML = `<svg class="ml-picture" ${box}>${answer.body}</svg>`; // svg.py has escaped all text
    } else fill(canvas, answer.error ? problem(answer.error) : h("p.empty", {}, answer.empty));
    resize();
    canvas.scrollTo(left, top);
    const after = selected()?.getBoundingClientRect();
    if (before && after) canvas.scrollBy(after.left - before.left, after.top - before.top);

    zoomPair.hidden = !answer.body;
    pager.hidden = !(answer.pages?.length > 1);
    pageNumber.textContent = `${number(answer.page + 1)}/${number(answer.pages?.length ?? 0)}`;
    enable(turners[0], answer.page > 0);
    enable(turners[1], answer.page < answer.pages?.length - 1);
    const entries = answer.body ? answer.legend : [];
    fill(legend, answer.body && h("span.caption-text", {}, answer.caption),
      entries.map((/** @type {string[]} */ [glyph, style, words]) => h("span", {}, h("b", { class: style }, glyph), words)));
    fill(peak, answer.peak?.count > 0 && peakLine(answer.peak, Boolean(peak.querySelector("[open]"))), answer.outcome && h("div.warning", {}, answer.outcome));
  }

  function update() {
    extras?.update();
    if (changed.function(bench.traits.function)) page = 0;
    const answer = bench.answers.get("picture", ...details(bench.twin));
    if (!answer) return;
    const id = bench.traits.selection.at(-1);
    if (changed.follow(id, bench.stage) && answer.pages && !answer.pages[answer.page].includes(id)) {
      const holder = answer.pages.findIndex((/** @type {unknown[]} */ ids) => ids.includes(id));
      if (holder >= 0) {
        page = holder;
        return update();
      }
    }
    const hasTurned = answer.page !== drawn?.page;
    if (answer !== drawn) draw(answer);
    save.hidden = !answer.body || !bench.answers.send;
    const target = selected() ?? (hasTurned ? canvas.querySelector(".ml-block, .ml-origin") : null);
    if ((changed.reveal(id) || hasTurned) && target && !isInView(target, canvas)) bringIntoView(target, canvas);
    const file = isSaving && bench.answers.get("svg", ...details(bench.stage));
    if (file) {
      isSaving = false;
      h("a", { download: `${view}.svg`, href: `data:image/svg+xml,${encodeURIComponent(file.text)}` }).click();
    }
  }

  new ResizeObserver(resize).observe(canvas);
  canvas.addEventListener("click", (event) => {
    const target = /** @type {Element} */ (event.target).getAttribute("data-page");
    if (target) turnTo(Number(target));
  });
  canvas.addEventListener("pointermove", (event) => event.buttons === 1 && canvas.scrollBy(-event.movementX, -event.movementY));
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoomBy(event.deltaY < 0 ? 1.1 : 1 / 1.1);
  });

  const toolbar = h("div.toolbar", {}, extras?.tools, h("span.spacer"), pager, zoomPair, save);
  return { element: h("section.pane", {}, toolbar, extras?.form, peak, canvas, legend), update, prefetch: (stage) => bench.answers.wish("picture", ...details(stage)) };
}

/**
 * @param {{size: string, place: string, count: number, largest: [number, string, string][]}} peak
 * @param {boolean} isOpen
 */
function peakLine({ size, place, count, largest }, isOpen) {
  const heading = [h("b", {}, `Peak ${size}`), ` at ${place}: `];
  const buffers = largest.flatMap(([id, name, each]) => [h("span.together", {}, valueChip(id, name), h("span.dim", {}, ` ${each}`)), " "]);
  if (count <= 3) return h("div", {}, heading, buffers);
  return h("details", { open: isOpen ? "" : undefined }, h("summary", {}, heading, `${number(count)} buffers`),
    h("div.peak-buffers", {}, buffers, count > largest.length && h("span.dim", {}, `and ${number(count - largest.length)} no larger`)));
}

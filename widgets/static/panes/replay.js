// A failing run, op by op, as a cursor in the picture and with the heap as it stood. All is here, so scrubbing asks nothing.

import { bringIntoView, button, changeDetector, clamp, counted, enable, fill, h, input, number, problem } from "../core/dom.js";
import { valueChip } from "../core/selection.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Keys } from "../core/types.js" */

/**
 * @typedef {{step: number, op: number, place: string, text: string, facts: string, fault: string, names: [id: number, name: string, buffer: number][]}} Moment
 * @typedef {{number: number, about: string, born: number, ended: number | null, ending: string}} Buffer
 * @typedef {{frames: Moment[], heap: Buffer[], culprit: number, dropped: number, error?: string}} Replay
 */

const MOST_BUFFERS = 10;
const MOST_NAMES = 4;

const stepOf = (/** @type {Element} */ event) => Number(event.getAttribute("data-step"));

/** Fades what has yet to happen, and puts the cursor under the last row that has. Gives the rows that have. */
function moveCursor(/** @type {HTMLElement} */ canvas, /** @type {Moment} */ { step, fault }) {
  for (const each of canvas.querySelectorAll("[data-step]")) each.classList.toggle("ml-to-come", stepOf(each) > step || (each.matches("[data-kind=bad]") && !fault));
  const rows = [...canvas.querySelectorAll(".ml-event")];
  for (const row of rows) row.classList.toggle("ml-happening", stepOf(row) === step && !row.matches(".ml-to-come"));
  const passed = rows.filter((row) => !row.matches(".ml-to-come"));
  const last = passed.at(-1);
  const band = /** @type {SVGRectElement} */ ((last ?? rows[0]).querySelector(".ml-band"));
  const y = band.y.baseVal.value + (last ? band.height.baseVal.value : 0);
  canvas.querySelector(".ml-playhead")?.remove();
  canvas.firstElementChild?.insertAdjacentHTML("beforeend", `<path class="ml-playhead" d="M0 ${y - 5}l7 5l-7 5zM0 ${y}H${band.width.baseVal.value}"/>`);
  return passed;
}

/** `canvas` holds the picture, which scrolls in `scroller`. */
export function replayer(/** @type {Bench} */ bench, /** @type {HTMLElement} */ canvas, /** @type {HTMLElement} */ scroller) {
  let position = 0;
  /** @type {Moment[]} */ let frames = [];
  const goTo = (/** @type {number} */ target) => {
    position = clamp(target, 0, frames.length - 1);
    bench.redraw();
  };
  const frameOf = (/** @type {Element} */ row) => (row.matches("[data-kind=bad]") ? frames.length - 1 : frames.findIndex((frame) => frame.step >= stepOf(row)));
  const slider = input({ type: "range", class: "ml-step", min: 0, "aria-label": "Op of the run", oninput: () => goTo(Number(slider.value)) });
  const buttons = [button("‹", "Previous op (←)", () => goTo(position - 1)), button("›", "Next op (→)", () => goTo(position + 1))];
  const [counter, current, dropped, heap] = [h("span.dim"), h("div.frame-op"), h("div.dim.dropped"), h("div.heap-state")];
  const changed = { replay: changeDetector(), frame: changeDetector() };

  function drawHeap(/** @type {Replay} */ { heap, culprit }) {
    const frame = frames[position];
    const latest = new Map(frames.slice(0, position + 1).flatMap((each) => each.names).map((name) => [name[0], name]));
    const names = Map.groupBy(latest.values(), ([, , buffer]) => buffer);
    const touched = new Set(frame.names.map(([, , buffer]) => buffer));
    const isFreed = (/** @type {Buffer} */ buffer) => buffer.ended !== null && buffer.ended <= frame.step;
    const rank = (/** @type {Buffer} */ buffer) => (buffer.number === culprit ? 0 : touched.has(buffer.number) ? 1 : isFreed(buffer) ? 3 : 2);
    const born = heap.filter((buffer) => buffer.born <= frame.step);
    const shown = born.toSorted((a, b) => rank(a) - rank(b) || b.born - a.born).slice(0, MOST_BUFFERS);
    const rows = shown.map((buffer) => {
      const styles = [isFreed(buffer) && "freed", touched.has(buffer.number) && "touched", frame.fault && buffer.number === culprit && "culprit"];
      return h(["div.cell", ...styles.filter(Boolean)].join("."), {}, h("span.state", {}, isFreed(buffer) ? `⊗ ${buffer.ending}` : "● live"),
        h("span", {}, `#${buffer.number} ${buffer.about}`),
        h("span.names", {}, (names.get(buffer.number) ?? []).slice(-MOST_NAMES).flatMap(([id, name]) => [valueChip(id, name), " "])));
    });
    return [
      h("div.caption", {}, h("span", {}, "Heap"), h("span", {}, "names that refer to it")),
      ...(rows.length ? rows : [h("p.dim", {}, "Nothing is allocated yet.")]),
      born.length > shown.length && h("p.dim", {}, `${counted(born.length - shown.length, "more buffer")} not shown`),
    ];
  }

  function start(/** @type {Replay} */ replay) {
    frames = replay.frames ?? [];
    slider.max = String(frames.length - 1);
    position = Math.max(frames.findIndex((frame) => frame.names.some((name) => name[2] === replay.culprit)), 0);
    dropped.textContent = replay.dropped ? `${counted(replay.dropped, "earlier op")} dropped; those in the picture are kept.` : "";
    fill(current, replay.error && problem(replay.error));
    fill(heap);
  }

  function show(/** @type {Replay | undefined} */ replay) {
    if (!replay) return;
    if (changed.replay(replay)) start(replay);
    if (replay.error) return;
    const [frame, last] = [frames[position], frames.length - 1];
    bench.shown.cursor = frame.op;
    if (!changed.frame(frame, canvas.firstChild)) return;
    slider.value = String(position);
    enable(buttons[0], position > 0);
    enable(buttons[1], position < last);
    counter.textContent = `${number(frame.step)} of ${number(frames[last].step)}`;
    fill(current, h("div", { title: frame.text }, h("span.dim", {}, `${frame.place} `), h("span.mono", {}, frame.text)),
      frame.fault ? h("div.fault", { title: frame.fault }, `✕ ${frame.fault}`) : h("div.dim", {}, frame.facts));
    fill(heap, drawHeap(replay));
    const passed = moveCursor(canvas, frame);
    // The names of the lanes cover about two rows at the top.
    for (const each of [passed.at(-3) ?? canvas, ...passed.slice(-1)]) bringIntoView(each, scroller);
  }

  /** To the next op or, with Shift, to the next row of the picture. */
  const step = (/** @type {1 | -1} */ direction) => (/** @type {KeyboardEvent} */ event) => {
    const stops = event.shiftKey ? [...canvas.querySelectorAll(".ml-event")].map(frameOf) : [position + direction];
    goTo((direction > 0 ? stops.find((stop) => stop > position) : stops.findLast((stop) => stop < position)) ?? position);
  };
  /** @type {Keys} */
  const keys = { ArrowLeft: step(-1), ArrowRight: step(1), Home: () => goTo(0), End: () => goTo(Infinity) };

  const controls = h("div.replay", {},
    h("div.controls", {}, h("span.pair", {}, buttons[0], "Op", buttons[1]), slider, counter, button("To the fault", "Go to the end of the run (End)", () => goTo(Infinity))),
    dropped, current);
  canvas.addEventListener("click", ({ target }) => {
    const row = /** @type {Element} */ (target).closest(".ml-event");
    if (row && !controls.hidden) goTo(frameOf(row));
  });
  return { controls, heap, show, keys };
}

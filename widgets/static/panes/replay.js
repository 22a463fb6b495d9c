// A failing run, op by op, with the heap as it stood. The whole run is here, so scrubbing asks nothing.

import { button, changeDetector, clamp, counted, enable, fill, h, input, number, problem } from "../core/dom.js";
import { valueChip } from "../core/selection.js";

/** @import { Bench } from "../core/bench.js" */

/**
 * @typedef {{step: number, op: number, place: string, text: string, facts: string, fault: string, names: [id: number, name: string, buffer: number][]}} Moment
 * @typedef {{number: number, about: string, born: number, ended: number | null, ending: string}} Buffer
 * @typedef {{frames: Moment[], heap: Buffer[], culprit: number, skipped: number, error?: string}} Replay
 */

const MOST_BUFFERS = 10;
const MOST_NAMES = 4;

export function replayer(/** @type {Bench} */ bench) {
  let position = 0;
  let last = 0;
  const goTo = (/** @type {number} */ target) => {
    position = clamp(target, 0, last);
    bench.redraw();
  };
  const slider = input({ type: "range", min: 0, "aria-label": "Op of the run", oninput: () => goTo(Number(slider.value)) });
  const buttons = [button("‹", "Previous op", () => goTo(position - 1)), button("›", "Next op", () => goTo(position + 1))];
  const [counter, scene] = [h("span.dim"), h("div")];
  const changed = { replay: changeDetector(), frame: changeDetector() };

  function drawHeap(/** @type {Replay} */ { frames, heap, culprit }) {
    const frame = frames[position];
    const latest = new Map(frames.slice(0, position + 1).flatMap((each) => each.names).map((name) => [name[0], name]));
    const names = Map.groupBy(latest.values(), ([, , buffer]) => buffer);
    const touched = new Set(frame.names.map(([, , buffer]) => buffer));
    const isFreed = (/** @type {Buffer} */ buffer) => buffer.ended !== null && buffer.ended <= frame.step;
    const rank = (/** @type {Buffer} */ buffer) => (buffer.number === culprit || touched.has(buffer.number) ? 0 : isFreed(buffer) ? 2 : 1);
    const born = heap.filter((buffer) => buffer.born <= frame.step);
    const shown = born.toSorted((a, b) => rank(a) - rank(b) || b.born - a.born).slice(0, MOST_BUFFERS).sort((a, b) => a.number - b.number);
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

  function show(/** @type {Replay | undefined} */ replay) {
    if (!replay) return;
    if (changed.replay(replay)) {
      last = (replay.frames?.length ?? 1) - 1;
      slider.max = String(last);
      position = replay.error ? 0 : Math.max(replay.frames.findIndex((frame) => frame.names.some((name) => name[2] === replay.culprit)), 0);
    }
    if (replay.error) return void fill(scene, problem(replay.error));
    const frame = replay.frames[position];
    bench.shown.cursor = frame.op;
    if (!changed.frame(frame)) return;
    slider.value = String(position);
    enable(buttons[0], position > 0);
    enable(buttons[1], position < last);
    counter.textContent = `${number(replay.skipped + position + 1)} of ${number(replay.skipped + last + 1)}`;
    fill(scene,
      h("div.frame-op", {}, h("div", {}, h("span.dim", {}, `${frame.place} `), h("span.mono", {}, frame.text)),
        frame.fault ? h("b.fault", {}, `✕ ${frame.fault}`) : h("span.dim", {}, frame.facts)), drawHeap(replay));
  }

  const controls = h("div.controls", {}, h("span.pair", {}, buttons[0], "Op", buttons[1]), slider, counter, button("To the fault", "Go to the end of the run", () => goTo(last)));
  return { element: h("div.replay", {}, controls, scene), show };
}

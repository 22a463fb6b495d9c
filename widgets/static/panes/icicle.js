// The peak as an icicle chart. A click on a scope or frame zooms in on it, and one on a buffer selects that.

import { button, changeDetector, fill, h, press } from "../core/dom.js";
import { light } from "../core/selection.js";
import { sizeInWords } from "../timeline/data.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Place } from "../core/types.js" */

/** @typedef {[depth: number, start: number, bytes: number, name: string, place: Place | null, id: number, isNeeded: boolean]} Box as in icicle.py */

const ROW = 20;
const NARROWEST = 1 / 500; // of the width; a narrower box shows once the user zooms in

/** `onPlace` is called with the place of a frame that is clicked. */
export function icicle(/** @type {Bench} */ bench, /** @type {(place: Place) => void} */ onPlace) {
  let by = "Scope";
  /** @type {Box | undefined} */ let zoomed;
  const [canvas, switches] = [h("div.icicle"), h("span.switch")];
  const legend = h("span.dim.hollow-legend", {}, "▭ held, not needed");
  const element = h("div.chart", {}, h("div.chart-heading", {}, h("span.spacer.dim", {}, "The peak by"), switches, legend), h("div.scroller", {}, canvas));
  const hasChanged = changeDetector();

  function zoom(/** @type {Box} */ box) {
    zoomed = box;
    if (box[4]) onPlace(box[4]);
    bench.redraw();
  }

  /** @type {(box: Box, frame: Box, total: number) => HTMLElement} */
  function drawBox(box, frame, total) {
    const [depth, start, bytes, name, place, id, isNeeded] = box;
    const [left, width] = depth <= frame[0] ? [0, 1] : [(start - frame[1]) / frame[2], bytes / frame[2]];
    const title = [
      `${name}: ${sizeInWords(bytes)}, ${Math.round((100 * bytes) / total)}% of the peak`,
      place && (place[0] ? place.join(":") : `line ${place[1]}`),
      !isNeeded && "Held, but no longer needed",
      !id && (depth < frame[0] ? "Click to zoom out" : box !== frame && "Click to zoom in"),
    ];
    const style = `left:${100 * left}%;width:${100 * width}%;top:${depth * ROW}px`;
    return h(`button.box${id ? ".buffer" : ""}${isNeeded ? "" : ".unneeded"}${depth < frame[0] ? ".outer" : ""}`, {
      type: "button",
      style,
      title: title.filter(Boolean).join("\n"),
      "data-id": id || undefined,
      onclick: () => id || zoom(box),
    }, h("span", {}, name, h("span.dim", {}, ` ${sizeInWords(bytes)}`)));
  }

  function show(/** @type {Record<string, Box[]>} */ charts) {
    const boxes = charts[by];
    if (!hasChanged(boxes, zoomed)) return;
    element.hidden = !boxes.length;
    if (!boxes.length) return;
    const frame = zoomed && boxes.includes(zoomed) ? zoomed : boxes[0];
    const shown = boxes.filter(([, start, bytes]) => start < frame[1] + frame[2] && start + bytes > frame[1] && bytes >= frame[2] * NARROWEST);
    legend.hidden = shown.every((box) => box[6]);
    canvas.style.height = `${ROW * (1 + Math.max(...shown.map(([depth]) => depth)))}px`;
    fill(canvas, shown.map((box) => drawBox(box, frame, boxes[0][2])));
    if (!switches.firstChild) fill(switches, Object.keys(charts).map((name) => button(name, `Split the peak by ${name.toLowerCase()}`, () => choose(name))));
    for (const each of switches.querySelectorAll("button")) press(each, each.textContent === by);
    light(canvas, bench);
  }

  function choose(/** @type {string} */ name) {
    by = name;
    bench.redraw();
  }

  return { element, show };
}

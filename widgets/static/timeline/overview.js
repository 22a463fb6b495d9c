// The live bytes of the whole function, with the stretch that the lanes show, and the axis of that stretch.

import { sizeInWords } from "./data.js";
import { CHARACTER, MARGIN, s, STARTS_AT, tip } from "./shapes.js";

/** @import { Snapshot } from "./data.js" */
/** @import { Scale, Shape } from "./shapes.js" */

const [TOP, BOTTOM, AXIS] = [13, 57, 68];
export const OVERVIEW_HEIGHT = AXIS + 15;

/** Each pixel keeps the highest value under it. The steps line up with the ends of the lanes' bars. */
function area(/** @type {Float64Array} */ amounts, /** @type {number} */ top, /** @type {Scale} */ whole) {
  const stride = Math.ceil(1 / whole.pixelsPerOp);
  let [path, before] = [`M${whole.left} ${BOTTOM}`, 0];
  for (let time = 0; time < amounts.length + stride; time += stride) {
    const amount = amounts.subarray(time, time + stride).reduce((most, each) => Math.max(most, each), 0);
    const edge = Math.min(time, amounts.length) + (amount > before ? STARTS_AT : -0.5);
    if (amount !== before) path += `H${whole.x(edge).toFixed(1)}V${(BOTTOM - ((BOTTOM - TOP) * amount) / top).toFixed(1)}`;
    before = amount;
  }
  return `${path}Z`;
}

/** The part that does not change as the user zooms. @type {(snapshot: Snapshot, whole: Scale) => Shape[]} */
export function chart({ live, needed, peak, peakTime }, whole) {
  return [
    s("path.live", { d: area(live, peak || 1, whole) }),
    s("path.needed", { d: area(needed, peak || 1, whole) }),
    s("line.rule", { x1: whole.left, x2: whole.right, y1: BOTTOM, y2: BOTTOM }),
    peak > 0 && s("text.small.middle", { x: whole.x(peakTime + 0.5), y: TOP - 2 }, "▼", tip("the peak")),
    s("text.small.dim", { x: whole.right + 16, y: (TOP + BOTTOM) / 2 - 2 }, "live"),
    s("text.small.dim", { x: whole.right + 16, y: (TOP + BOTTOM) / 2 + 11 }, "bytes"),
  ];
}

/** What the pointer is over. @type {(snapshot: Snapshot, time: number) => string} */
export const reading = (snapshot, time) => `${snapshot.place(time)}: ${sizeInWords(snapshot.live[time])} live, ${sizeInWords(snapshot.needed[time])} needed`;

/** The times that get a label: those of users' own ops, as close as the labels allow. @type {(snapshot: Snapshot, scale: Scale) => number[]} */
export function ticks({ ops }, scale) {
  const room = (String(ops.at(-1)?.line).length + 2) * CHARACTER;
  // Strides are counted from time 0, so that labels move with the bars.
  const stride = 2 ** Math.max(Math.ceil(Math.log2(room / scale.pixelsPerOp)), 0);
  /** @type {number[]} */ const found = [];
  for (let first = Math.floor(scale.from / stride) * stride; first < scale.to; first += stride) {
    const offset = ops.slice(first, first + Math.min(stride, 16)).findIndex((op) => op.line && !op.generated);
    const [time, last] = [first + offset, found.at(-1) ?? -Infinity];
    if (offset < 0 || !scale.shows(time)) continue;
    const continuesLine = [last, time - 1].every((earlier) => ops[earlier]?.line === ops[time].line);
    if (!continuesLine && (time - last) * scale.pixelsPerOp > room - CHARACTER) found.push(time);
  }
  return found;
}

/** @type {(snapshot: Snapshot, whole: Scale, scale: Scale, labelled: number[]) => Shape[]} */
export function windowAndAxis({ ops }, whole, scale, labelled) {
  const isZoomed = scale.to - scale.from < ops.length;
  const funnel = `M${whole.x(scale.from)} ${BOTTOM}H${whole.x(scale.to)}L${scale.right} ${AXIS}H${scale.left}Z`;
  return [
    isZoomed && whole.bar("window", scale.from, scale.to, TOP, BOTTOM - TOP),
    isZoomed && s("path.funnel", { d: funnel }),
    s("text.small.dim", { x: MARGIN, y: AXIS + 11 }, "line"),
    ...labelled.map((time) => s("text.small.dim.middle", { x: scale.x(time + 0.5), y: AXIS + 11 }, String(ops[time].line))),
  ];
}

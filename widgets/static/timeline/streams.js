// The host and its streams or tasks: pending work as bars, and waits as arrows back to the host.

import { number } from "../core/dom.js";
import { CHARACTER, MARGIN, s, tip } from "./shapes.js";

/** @import { Snapshot } from "./data.js" */
/** @import { Scale, Shape } from "./shapes.js" */
/** @import { Track } from "./tracks.js" */

/**
 * @typedef {object} PendingBar as in widgets/session/streams.py
 * @property {number} id
 * @property {number} row
 * @property {number} start
 * @property {number} end
 * @property {boolean} is_awaited
 * @property {string} label
 * @property {string} about
 * @property {number[]} after
 * @property {number | null} race
 */

const ROW = 26;
const HOST = 18;
const HALF = 8; // of a bar's height

const middleOf = (/** @type {PendingBar} */ bar) => HOST + (bar.row + 1) * ROW;

/** A vertical arrow at a time. @type {(scale: Scale, style: string, time: number, from: number, to: number) => Shape} */
function arrow(scale, style, time, from, to) {
  const [x, back] = [scale.x(time + 0.5), to + Math.sign(from - to) * 6];
  return scale.shows(time) &&
    s("g.arrow", { class: style }, s("path", { d: `M${x} ${from}V${back}` }), s("polygon", { points: `${x},${to} ${x - 3.5},${back} ${x + 3.5},${back}` }));
}

/** @type {(snapshot: Snapshot) => Track | undefined} */
export function streamsTrack(snapshot) {
  /** @type {{rows: string[], bars: PendingBar[], hidden: number}} */
  const { rows, bars, hidden } = snapshot.answer.streams;
  if (!bars.length) return undefined;
  const height = HOST + (rows.length + 0.5) * ROW + 8;
  // A bar gives way to the next one of its row, which cannot end before it.
  const stops = bars.map((bar, i) => Math.min(bar.end, bars.find((next, j) => j > i && next.row === bar.row && next.start > bar.start)?.start ?? bar.end));

  function pending(/** @type {PendingBar} */ bar, /** @type {number} */ stop, /** @type {Scale} */ scale) {
    const y = middleOf(bar);
    const left = Math.max(scale.x(bar.start + 0.5), scale.left);
    const room = Math.floor((Math.min(scale.x(Math.min(stop, bar.race ?? stop) + 0.5), scale.right) - left - 8) / CHARACTER);
    const label = [bar.label, bar.label.split(" ")[0]].find((each) => each.length <= room + 1);
    return s("g.work.argument", { "data-id": bar.id }, tip(bar.about), scale.bar("slot", bar.start + 0.5, stop + 0.5, y - HALF, 2 * HALF),
      label && s("text.small", { x: left + 4, y: y + 4 }, label), arrow(scale, "ml-dashed", bar.start, HOST, y - HALF),
      bar.after.map((other) => arrow(scale, "", bar.start, middleOf(bars[other]), y - Math.sign(y - middleOf(bars[other])) * HALF)));
  }

  function wait(/** @type {PendingBar} */ bar, /** @type {Scale} */ scale) {
    const op = snapshot.ops[bar.end];
    return s("g.wait", { "data-id": op.id }, tip(`${op.name} waits, ${snapshot.place(bar.end)}`), arrow(scale, "ml-hand-over", bar.end, middleOf(bar) - HALF, HOST),
      scale.shows(bar.end) && s("text.small.middle", { x: scale.x(bar.end + 0.5), y: HOST - 6 }, "wait"));
  }

  function race(/** @type {PendingBar} */ bar, /** @type {number} */ time, /** @type {Scale} */ scale) {
    const [y, op] = [middleOf(bar), snapshot.ops[time]];
    return s("g.race", { "data-id": op.id }, tip(`${op.name} ends a buffer that this work may still use, ${snapshot.place(time)}`),
      scale.bar("too-late", time + 0.5, bar.end + 0.5, y + HALF - 4, 4), scale.line("race", time, HOST, y + HALF),
      scale.shows(time) && s("text.free.warning.halo.middle", { x: scale.x(time + 0.5), y: HOST + 5 }, "✕"));
  }

  function draw(/** @type {Scale} */ scale) {
    const inSight = [...bars.entries()].filter(([, bar]) => bar.start < scale.to && bar.end + 1 > scale.from);
    const waits = new Map(inSight.filter(([, bar]) => bar.is_awaited).map(([, bar]) => [`${bar.row} ${bar.end}`, bar]));
    return [
      s("line.rule", { x1: scale.left, x2: scale.right, y1: HOST, y2: HOST }),
      ...["host", ...rows].map((name, i) => s("text.small.dim", { x: MARGIN, y: HOST + i * ROW + 4 }, name)),
      ...inSight.map(([i, bar]) => pending(bar, stops[i], scale)),
      ...[...waits.values()].map((bar) => wait(bar, scale)),
      ...inSight.map(([, bar]) => bar.race !== null && race(bar, bar.race, scale)),
      hidden > 0 && s("text.small.dim", { x: scale.right + 16, y: height - 12 }, `+${number(hidden)} more`),
    ];
  }

  return { height, draw };
}

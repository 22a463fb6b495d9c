// What scrolls under the axis: tracks, one below the other, that share its scale.

import { clamp, number } from "../core/dom.js";
import { sizeInWords } from "./data.js";
import { CHARACTER, MARGIN, s, shortened, STARTS_AT, tip } from "./shapes.js";
import { streamsTrack } from "./streams.js";

/** @import { Bar, Snapshot } from "./data.js" */
/** @import { Scale, Shape } from "./shapes.js" */

/**
 * `draw` measures y from the track's own top, and need only cover `top` to `bottom`, which are in sight.
 * @typedef {{height: number, draw: (scale: Scale, top: number, bottom: number) => Shape[]}} Track
 */

export const LANE = 21;
const ARENA = 110;
const MOST_SLOTS = 1500;
const SMALL_CHARACTER = 6.1; // its width in a source label
const SHORTEST_LABEL = 6;
const CLOSEST_MARKS = 5; // pixels

/** The tracks above the lanes. One that has nothing to show gives undefined. @type {((snapshot: Snapshot) => Track | undefined)[]} */
export const TRACKS = [streamsTrack, arenaTrack];

/** Offsets against time. @type {(snapshot: Snapshot) => Track | undefined} */
function arenaTrack({ slots }) {
  if (!slots.length) return undefined;
  const size = slots.reduce((most, slot) => Math.max(most, (slot.offset ?? 0) + (slot.size ?? 0)), 0);
  const largestFirst = slots.toSorted((a, b) => (b.size ?? 0) - (a.size ?? 0));

  function slotShape(/** @type {Bar} */ slot, /** @type {Scale} */ scale) {
    const height = (ARENA * (slot.size ?? 0)) / size;
    const y = 2 + ARENA * (1 - (slot.offset ?? 0) / size) - height;
    const [left, right] = [Math.max(scale.x(slot.start), scale.left), Math.min(scale.x(slot.end + 1), scale.right)];
    const name = shortened(slot.name, 14);
    return s("g.heap", { "data-id": slot.id }, tip(`${slot.name}: ${sizeInWords(slot.size)} at offset ${number(slot.offset ?? 0)}, ${slot.fate}`),
      scale.bar("slot", slot.start, slot.end + 1, y, Math.max(height, 1)),
      height > 13 && right - left > CHARACTER * name.length && s("text.small.middle", { x: (left + right) / 2, y: y + height / 2 + 4 }, name));
  }

  function draw(/** @type {Scale} */ scale) {
    const inSight = largestFirst.filter((slot) => slot.start < scale.to && slot.end + 1 > scale.from);
    return [
      scale.bar("arena", scale.from, scale.to, 2, ARENA),
      s("text.small.dim", { x: MARGIN, y: ARENA / 2 }, "arena"),
      s("text.small.dim", { x: MARGIN, y: ARENA / 2 + 13 }, "offset"),
      s("text.small.dim", { x: scale.right + 16, y: 12 }, sizeInWords(size)),
      s("text.small.dim", { x: scale.right + 16, y: ARENA + 2 }, "0"),
      ...inSight.slice(0, MOST_SLOTS).map((slot) => slotShape(slot, scale)),
      inSight.length > MOST_SLOTS && s("text.small.dim.halo", { x: scale.left + 4, y: 14 }, `${number(inSight.length - MOST_SLOTS)} small slots hidden; zoom in`),
    ];
  }

  return { height: ARENA + 8, draw };
}

/** A lane for each of `rows`. @type {(snapshot: Snapshot, rows: Bar[]) => Track} */
export function laneTrack(snapshot, rows) {
  function draw(/** @type {Scale} */ scale, /** @type {number} */ top, /** @type {number} */ bottom) {
    const first = Math.max(Math.floor(top / LANE), 0);
    return rows.slice(first, Math.ceil(bottom / LANE)).map((bar, i) => lane(snapshot, bar, scale, (first + i) * LANE));
  }
  return { height: rows.length * LANE, draw };
}

/** Those of the times that are in sight, leaving out any that would cover another. */
function marked(/** @type {Snapshot} */ snapshot, /** @type {number[]} */ times, /** @type {Scale} */ scale) {
  const found = [];
  for (const time of times)
    if (scale.shows(time) && snapshot.stands(time) && (time - (found.at(-1) ?? -Infinity)) * scale.pixelsPerOp >= CLOSEST_MARKS) found.push(time);
  return found;
}

/** @type {(snapshot: Snapshot, bar: Bar) => string} */
function story(snapshot, bar) {
  if (bar.name.startsWith("@")) return `${bar.name}: ${bar.about}`;
  const ending = bar.fate === "freed" ? `freed on ${snapshot.place(bar.end)}` : bar.fate;
  return `${bar.name} : ${bar.about}\nallocated on ${snapshot.place(bar.start)}\nlast needed on ${snapshot.place(bar.needed)}\n${ending}`;
}

/** Where a buffer comes from, beside its bar or, if that leaves no room, over its end. @type {(bar: Bar, scale: Scale, y: number) => Shape} */
function sourceLabel(bar, scale, y) {
  const [start, end] = [bar.start, bar.end + 1].map((time) => clamp(scale.x(time), scale.left, scale.right));
  const [before, after] = [start - scale.left - 6, scale.right - end - 14];
  const placeAlone = /\(([^()]*)\)$/.exec(bar.source)?.[1] ?? bar.source;
  const room = Math.floor(Math.max(before, after) / SMALL_CHARACTER);
  if (room < SHORTEST_LABEL) return s("text.source-label.on-bar.end", { x: scale.right - 14, y }, shortened(placeAlone, 24));
  const words = bar.source.length <= room ? bar.source : placeAlone.length <= room ? placeAlone : `…${placeAlone.slice(1 - room)}`;
  return after >= before ? s("text.source-label.halo", { x: end + 14, y }, words) : s("text.source-label.halo.end", { x: start - 6, y }, words);
}

/** @type {(snapshot: Snapshot, bar: Bar, scale: Scale, y: number) => Shape} */
function lane(snapshot, bar, scale, y) {
  const { ops, answer } = snapshot;
  const baseline = y + LANE / 2 + 4;
  const [glyph, style] = bar.look;
  const ending = answer.endings[bar.fate];
  const opTip = (/** @type {string} */ verb, /** @type {number} */ time) => tip(`${verb} by ${ops[time].name}, ${snapshot.place(time)}`);
  // Dots would hide a very short bar.
  const uses = (bar.needed - bar.start + 1) * scale.pixelsPerOp > 2 * CLOSEST_MARKS ? marked(snapshot, bar.uses, scale) : [];
  const freeX = (/** @type {number} */ time) => Math.max(scale.x(time + 0.5), scale.x(bar.start + STARTS_AT) + 9);
  return s("g.lane", { class: style, "data-id": bar.id }, tip(story(snapshot, bar)), s("rect.band", { x: 4, y, width: "100%", height: LANE, rx: 4 }),
    s("text.name", { x: MARGIN, y: baseline }, `${glyph} ${shortened(bar.name, Math.round((scale.left - 2 * MARGIN) / CHARACTER) - 3)}`),
    scale.bar("allocated", bar.start + STARTS_AT, bar.end + 0.5, y + 6, 10), scale.bar("in-use", bar.start + STARTS_AT, Math.min(bar.needed, bar.end) + 0.5, y + 6, 10),
    bar.needed > bar.end && scale.bar("too-late", bar.end + 0.5, bar.needed + 0.5, y + 9, 4),
    uses.map((time) => s(time > bar.end ? "circle.use.too-late" : "circle.use", { cx: scale.x(time + 0.5), cy: y + 11, r: 2.6, "data-id": ops[time].id }, opTip("used", time))),
    marked(snapshot, bar.frees, scale).map((time) => s("text.free.halo.middle", { x: freeX(time), y: baseline + 1, "data-id": ops[time].id }, "✕", opTip("freed", time))),
    bar.source && sourceLabel(bar, scale, baseline), bar.start + STARTS_AT < scale.from && s("text.dim.end", { x: scale.left - 2, y: baseline }, "«"),
    bar.end + 0.5 > scale.to && s("text.dim", { x: scale.right + 3, y: baseline }, "»"),
    ending && scale.shows(bar.end) && s("text", { class: ending[1], x: scale.x(bar.end + 0.5) + 3, y: baseline + 1 }, ending[0]),
    s("text.small.dim", { x: scale.right + 16, y: baseline }, sizeInWords(bar.size)));
}

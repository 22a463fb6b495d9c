// The part of the timeline that is in sight: a window of time, and the rows scrolled to. Only that is drawn.

import { changeDetector, clamp, h } from "../core/dom.js";
import { chart, OVERVIEW_HEIGHT, reading, ticks, windowAndAxis } from "./overview.js";
import { CHARACTER, MARGIN, present, s, Scale } from "./shapes.js";
import { LANE, laneTrack, TRACKS } from "./tracks.js";

/** @import { Bar, Snapshot } from "./data.js" */
/** @import { Track } from "./tracks.js" */

const SIZES_WIDTH = 78;
const SHORT_NAME = 9; // characters; the menus above the names need this much room
const FEWEST_LANES = 5; // a pane too low for these scrolls as a whole
const FEWEST_OPS = 4; // in the window
const LANES_AT_FIRST = 36; // the window opens on the time in which so many are made
const EDGE = 0.06; // of the window; what is nearer its edge counts as out of sight

export class Viewport {
  /** @param {() => void} onDraw */
  constructor(onDraw) {
    this.onDraw = onDraw;
    /** @type {Snapshot} */ this.snapshot = /** @type {any} */ (undefined);
    /** @type {Bar[]} */ this.rows = [];
    /** @type {Track[]} the lanes come last */ this.tracks = [];
    /** Whether the rows are in order of time. Then scrolling through one moves through the other. */
    this.isInOrder = true;
    this.from = 0;
    this.to = 1;
    this.drawnTop = 0;
    this.chartChanged = changeDetector();
    this.chartLayer = s("g");
    this.windowLayer = s("g");
    this.readout = s("g");
    this.overview = s("svg.picture.overview", { height: OVERVIEW_HEIGHT, role: "img", "aria-label": "live bytes" }, this.chartLayer, this.windowLayer, this.readout);
    this.detail = s("svg.picture.detail");
    this.scroller = h("div.scroller.lanes", { tabindex: 0, role: "img", "aria-label": "timeline" }, this.detail);
    this.scroller.addEventListener("scroll", () => {
      if (this.scroller.scrollTop === this.drawnTop) return;
      this.followRows();
      this.draw();
    });
    new ResizeObserver(() => {
      this.scroller.scrollTop = this.drawnTop; // a cell that is taken off the page and put back forgets it
      this.draw();
    }).observe(this.scroller);
  }

  get length() {
    return this.snapshot.ops.length;
  }

  get width() {
    return this.to - this.from;
  }

  /** @type {(from: number, to: number) => Scale} */
  scaleOf(from, to) {
    const room = this.scroller.clientWidth;
    const left = 2 * MARGIN + CHARACTER * (3 + clamp(this.snapshot.longestName, SHORT_NAME, Math.max(Math.floor(room / 3 / CHARACTER) - 3, SHORT_NAME)));
    return new Scale(from, to, left, Math.max(room - SIZES_WIDTH, left + 20));
  }

  get scale() {
    return this.scaleOf(this.from, this.to);
  }

  get whole() {
    return this.scaleOf(0, this.length);
  }

  /** Where the lanes start, below the other tracks. */
  get lanesTop() {
    return this.tracks.slice(0, -1).reduce((sum, track) => sum + track.height, 0);
  }

  /** The number of the first row that is in sight, and of the one after the last. */
  get rowsInSight() {
    const top = this.scroller.scrollTop - this.lanesTop;
    return [top, top + this.scroller.clientHeight].map((y) => clamp(Math.round(y / LANE), 0, this.rows.length));
  }

  /** New data. The ops in the window stay there, and so does the row of `pinned`, or else the top one. */
  show(/** @type {Snapshot} */ snapshot, /** @type {Bar[]} */ rows, /** @type {number | undefined} */ pinned) {
    const [old, oldTop] = [this.snapshot, this.lanesTop];
    const [first, last] = this.rowsInSight;
    const inSight = this.rows.slice(first, last);
    const anchor = inSight.find((bar) => bar.id === pinned) ?? (this.scroller.scrollTop > oldTop ? inSight[0] : undefined);
    const anchorY = anchor && oldTop + (first + inSight.indexOf(anchor)) * LANE - this.scroller.scrollTop;
    this.snapshot = snapshot;
    this.rows = rows;
    this.tracks = [...TRACKS.flatMap((make) => make(snapshot) ?? []), laneTrack(snapshot, rows)];
    const height = this.lanesTop + rows.length * LANE + 2;
    this.detail.style.height = `${height}px`;
    this.scroller.style.minHeight = `${Math.min(height, FEWEST_LANES * LANE)}px`;
    if (old && old.ops !== snapshot.ops) this.carryWindow(old);
    const row = rows.findIndex((bar) => bar.id === anchor?.id && bar.name === anchor.name);
    if (row >= 0) this.scroller.scrollTop = this.lanesTop + row * LANE - (anchorY ?? 0);
  }

  carryWindow(/** @type {Snapshot} */ old) {
    if (this.width >= old.ops.length) return this.setWindow(0, this.length);
    const middle = Math.floor(this.from + this.width / 2);
    const ids = new Map(old.ops.slice(middle, middle + 50).map((op, i) => [op.id, middle + i]));
    const time = this.snapshot.ops.findIndex((op) => ids.has(op.id));
    const shift = time < 0 ? middle * (this.length / old.ops.length - 1) : time - (ids.get(this.snapshot.ops[time].id) ?? 0);
    this.setWindow(this.from + shift, this.width);
  }

  setWindow(/** @type {number} */ from, /** @type {number} */ width) {
    const fitting = clamp(width, Math.min(FEWEST_OPS, this.length), this.length);
    this.from = clamp(from, 0, this.length - fitting);
    this.to = fitting === this.length ? fitting : this.from + fitting;
  }

  /** Many rows in order of time open on those around the peak. Any others open whole, from the top. */
  reset() {
    const isLong = this.isInOrder && this.rows.length > 1.5 * LANES_AT_FIRST;
    this.scroller.scrollTop = 0;
    this.setWindow(0, this.length);
    if (!isLong) return;
    const before = this.rows.findLastIndex((bar) => bar.start <= this.snapshot.peakTime);
    const first = clamp(before - LANES_AT_FIRST / 2, 0, this.rows.length - 1 - LANES_AT_FIRST);
    const width = Math.max(this.rows[first + LANES_AT_FIRST].start - this.rows[first].start, LANES_AT_FIRST);
    this.setWindow(this.snapshot.peakTime - width / 2, width);
    if (!this.lanesTop) this.centreRow(before);
  }

  /** The time `around` keeps its place. */
  zoom(/** @type {number} */ factor, around = this.from + this.width / 2) {
    const width = clamp(this.width / factor, Math.min(FEWEST_OPS, this.length), this.length);
    this.setWindow(around - ((around - this.from) * width) / this.width, width);
    this.draw();
  }

  /** Move the window, and bring the rows along. */
  panTo(/** @type {number} */ from) {
    this.setWindow(from, this.width);
    if (this.isInOrder && this.width < this.length && !this.showsOtherTracks) {
      const share = this.from / (this.length - this.width); // so that both ends can be reached
      const time = this.from + this.width * clamp(0.5, (share - 0.9) * 10, share * 10);
      this.centreRow(this.rows.findLastIndex((bar) => bar.start <= time));
    }
    this.draw();
  }

  get showsOtherTracks() {
    return this.scroller.scrollTop < this.lanesTop;
  }

  centreRow(/** @type {number} */ row) {
    this.scroller.scrollTop = this.lanesTop + (row + 0.5) * LANE - this.scroller.clientHeight / 2;
  }

  /** Move the window as little as keeps the starts of the rows in sight. */
  followRows() {
    const [first, last] = this.rowsInSight;
    if (!this.isInOrder || first >= last || this.showsOtherTracks) return;
    const latest = this.rows[first].start - EDGE * this.width;
    const earliest = this.rows[last - 1].start - (1 - 3 * EDGE) * this.width;
    const middle = this.rows[(first + last - 1) >> 1].start - this.width / 2;
    this.setWindow(earliest <= latest ? clamp(this.from, earliest, latest) : middle, this.width);
  }

  /** Bring a row and a time into sight. What is there already stays where it is. */
  reveal(/** @type {number} */ row, /** @type {number} */ time) {
    const [first, last] = this.rowsInSight;
    const share = (time + 0.5 - this.from) / this.width;
    if (row >= 0 && (row < first || row >= last)) this.centreRow(row);
    if (share < EDGE || share > 1 - EDGE) this.setWindow(time - this.width / 2, this.width);
  }

  /** Say what is live at a place in the overview, or without one say nothing. */
  read(/** @type {number | undefined} */ x) {
    const { whole } = this;
    const time = x === undefined ? -1 : Math.floor(whole.timeAt(x));
    this.readout.replaceChildren(this.snapshot.ops[time] ? s("text.small.halo", { x: whole.left, y: 10 }, reading(this.snapshot, time)) : "");
  }

  draw() {
    const { snapshot, scroller } = this;
    if (!snapshot || !scroller.clientWidth) return;
    const { scale, whole } = this;
    const [top, bottom] = [scroller.scrollTop - 2 * LANE, scroller.scrollTop + scroller.clientHeight + 2 * LANE];
    this.drawnTop = scroller.scrollTop;
    const labelled = ticks(snapshot, scale);
    if (this.chartChanged(snapshot, whole.left, whole.right)) this.chartLayer.replaceChildren(...present(chart(snapshot, whole)));
    this.windowLayer.replaceChildren(...present(windowAndAxis(snapshot, whole, scale, labelled)));
    const shapes = labelled.map((time) => scale.line("grid", time, top, bottom));
    let y = 0;
    for (const track of this.tracks) {
      if (y < bottom && y + track.height > top) shapes.push(s("g", { transform: `translate(0 ${y})` }, track.draw(scale, top - y, bottom - y)));
      y += track.height;
    }
    this.detail.replaceChildren(...present([...shapes, snapshot.peak > 0 && scale.line("peak", snapshot.peakTime, top, bottom)]));
    this.onDraw();
  }
}

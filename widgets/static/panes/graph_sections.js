// The two kinds of section on a page of graphs: a drawing, and a group of rows that are alike.

import { changeDetector, clamp, counted, fill, h, problem } from "../core/dom.js";
import { holds } from "../core/progress.js";
import { valueChip } from "../core/selection.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Span } from "../core/progress.js" */

/**
 * @typedef {(string | [id: number, name: string])[]} Words
 * @typedef {{body: string, width: number, height: number, error?: string}} Picture
 * @typedef {{ids: number[], height: number, decisions: number[], picture?: Picture}} DrawingData
 * @typedef {{glyph: string, style: string, noun: string, words: Words, remark: string, rows: [Span, Words][]}} GroupData
 */

const SMALLEST_FIT = 0.82; // any smaller and the text is hard to read, so the pane scrolls instead
const FEW_ROWS = 3; // a group of so few is open until the user closes it
const MOST_PEEKED = 6;

export class Drawing {
  constructor(/** @type {DrawingData} */ data) {
    this.ids = new Set(data.ids);
    this.decisions = data.decisions;
    /** @type {Picture | undefined} */ this.picture = undefined;
    /** @type {[Element, Span][]} */ this.timed = [];
    this.element = h("div.drawing", { style: `height:${data.height}px` });
    if (data.picture) this.draw(data.picture);
  }

  has(/** @type {number} */ id) {
    return this.ids.has(id);
  }

  draw(/** @type {Picture} */ picture) {
    this.picture = picture;
    this.element.style.height = "";
    if (picture.error) return void fill(this.element, problem(picture.error));
    this.element.innerHTML = `<svg class="ml-picture" viewBox="0 0 ${picture.width} ${picture.height}">${picture.body}</svg>`; // svg.py has escaped all text
    this.timed = [...this.element.querySelectorAll("[data-span]")].map((each) => [each, JSON.parse(each.getAttribute("data-span") ?? "")]);
  }

  /** Fit into `room` pixels, times the user's zoom. */
  resize(/** @type {number} */ room, /** @type {number} */ zoom) {
    const svg = this.element.querySelector("svg");
    if (!svg || !this.picture) return;
    const scale = clamp(room / this.picture.width, SMALLEST_FIT, 1) * zoom;
    Object.assign(svg.style, { width: `${this.picture.width * scale}px`, height: `${this.picture.height * scale}px` });
  }

  update(/** @type {Bench} */ bench) {
    for (const [element, span] of this.timed) {
      const isFaint = element.hasAttribute("data-foreshadowed") && !holds([span[0], null], bench);
      element.classList.toggle("ml-to-come", isFaint);
      element.classList.toggle("ml-absent", !isFaint && !holds(span, bench));
    }
  }
}

/** @type {(words: Words) => HTMLElement[]} */
const nodesOf = (words) => words.map((word) => (typeof word === "string" ? h("span", {}, word) : valueChip(...word)));

/** @type {(words: Words) => number[]} */
const idsOf = (words) => words.flatMap((word) => (typeof word === "string" ? [] : [word[0]]));

export class Group {
  /**
   * @param {GroupData} data
   * @param {Map<string, boolean>} opened the user's choices, which last from stage to stage
   * @param {() => void} redraw
   */
  constructor(data, opened, redraw) {
    this.data = data;
    this.opened = opened;
    this.key = JSON.stringify([data.glyph, data.words, data.remark]);
    this.rowsWith = Map.groupBy(data.rows.flatMap(([, words], row) => idsOf(words).map((id) => ({ id, row }))), ({ id }) => id);
    /** @type {Map<number, HTMLElement>} the rows that have been made */ this.made = new Map();
    this.hasChanged = changeDetector();
    this.isOpen = false;
    this.arrow = h("span.group-arrow");
    this.count = h("b");
    this.list = h("div");
    const toggle = (/** @type {MouseEvent} */ event) => {
      if (/** @type {Element} */ (event.target).matches("[data-id]")) return;
      opened.set(this.key, !this.isOpen);
      redraw();
    };
    this.heading = h("button.group-heading", { type: "button", onclick: toggle }, this.arrow, h("b", { class: `ml-mono ${data.style}` }, data.glyph),
      h("span.group-words", {}, this.count, " ", nodesOf(data.words)), h("span.dim", {}, data.remark));
    this.element = h("div.group", {}, this.heading, this.list);
  }

  has(/** @type {number} */ id) {
    return this.rowsWith.has(id) || idsOf(this.data.words).includes(id);
  }

  row(/** @type {number} */ index) {
    const row = this.made.get(index) ?? h("div.group-row", {}, nodesOf(this.data.rows[index][1]));
    this.made.set(index, row);
    return row;
  }

  /** While closed, it still shows the rows of the buffers in `wanted`. */
  update(/** @type {Bench} */ bench, /** @type {number[]} */ wanted) {
    const { rows, noun } = this.data;
    const present = [...rows.keys()].filter((row) => holds(rows[row][0], bench));
    const peeked = new Set(wanted.flatMap((id) => this.rowsWith.get(id) ?? []).map(({ row }) => row));
    this.isOpen = this.opened.get(this.key) ?? present.length <= FEW_ROWS;
    const shown = this.isOpen ? present : present.filter((row) => peeked.has(row)).slice(0, MOST_PEEKED);
    this.element.hidden = !present.length;
    this.count.textContent = counted(present.length, noun);
    this.arrow.textContent = this.isOpen ? "▾" : "▸";
    this.heading.setAttribute("aria-expanded", String(this.isOpen));
    if (this.hasChanged(shown.join())) fill(this.list, shown.map((row) => this.row(row)));
  }
}
